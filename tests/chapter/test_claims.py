"""The claim hook and `shardwise check`, on small pages whose truth can be seen."""

import re
from pathlib import Path

import pytest

from shardwise.errors import InputError
from shardwise_site.cli import main
from shardwise_site.hooks.claims.sweep import sweep
from shardwise_site.output.builder import read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

STATES = [[], [("DP", "1")], [("T", "128"), ("model", "kimi-k3")], [("B", "1000")]]


def page_of(folder, text):
    (folder / "a.md").write_text(text, encoding="utf-8")
    return read_pages(folder, training_site)[0]


@pytest.mark.parametrize(
    ("claim", "tried", "false_in", "link"),
    [
        ("B >= 1000", 4, 0, ""),
        ("B > 1000", 4, 1, "B=1000"),
        ("fsdp.comms_time > 0", 4, 1, "DP=1"),
        ("fsdp.comms_time > 0 where DP > 1", 3, 0, ""),
        ("fsdp.comms_time > 0 after DP=2", 4, 0, ""),
        ("0.1 * 3 * B equals 0.3 * B", 4, 0, ""),
        ("dp.floor equals dp.alpha", 4, 1, "model=kimi-k3"),
        ("dp.floor ignores F, L", 4, 0, ""),
        ("dp.floor ignores F, D", 4, 1, "model=kimi-k3"),
        ("dp.ratio rises with C", 4, 1, "DP=1"),
        ("dp.tokens falls with DP", 4, 0, ""),
        ("dp.tokens rises with DP where B < 1e6", 1, 1, "B=1000"),
        ("ep.ratio > 0", 4, 3, ""),  # a condition with no value is false
    ],
)
def test_what_a_claim_can_say(tmp_path, claim, tried, false_in, link):
    [outcome] = sweep(page_of(tmp_path, f"So it is. {{claim}}`{claim}`"), STATES)
    assert outcome[1:] == (tried, false_in, link)


def test_a_claim_counts_only_where_its_passage_shows(tmp_path):
    inner = ":::{when} DP > 1\n{claim}`DP > 1`\n:::\n:::{otherwise}\n{claim}`DP == 1`\n:::\n"
    outcomes = sweep(page_of(tmp_path, "::::{when} B > 1000\n" + inner + "::::\n\n{claim}`True`"), STATES)
    assert [outcome[1:3] for outcome in outcomes] == [(2, 0), (1, 0), (4, 0)]


def test_a_claim_shows_nothing_and_warns_if_it_is_false_at_first(tmp_path):
    with collected_warnings() as warnings:
        page = page_of(tmp_path, "Text.\n\nIt is small.{claim}`B < 5`")
    assert "".join(page.sections).split() == ["<p>Text.</p>", "<p>It", "is", "small.</p>"]
    assert page.values == []
    assert [str(warning).partition("a.md")[2] for warning in warnings] == [
        ":3: this claim is false as the page opens: B < 5"
    ]


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("B ignores model", "is a menu"),
        ("B ignores dp.floor", "a variable is needed"),
        ("words.model", "is text"),
        ("B > 1 after DP", "a setting reads like"),
        ("B > 1 after DP=0", "DP"),
    ],
)
def test_a_bad_claim_stops_at_its_line(tmp_path, claim, cause):
    with pytest.raises(InputError, match=f"a.md:2: .*{cause}"):
        page_of(tmp_path, f"Text\n{{claim}}`{claim}`")


def test_the_command_names_a_false_claim_and_a_link_that_shows_it(tmp_path, capsys):
    page_of(tmp_path, "{claim}`B > 0`\n{claim}`not model.latent`")
    assert main(["check", str(tmp_path)]) == 2
    printed = capsys.readouterr()
    assert "a.md:2: not model.latent" in printed.out
    assert "such as index.html#model=kimi-k3\n" in printed.out
    assert "1 of the claims failed, and 1 held" in printed.err


def test_the_manuals_examples_build_and_hold(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "markdown.md").read_text(encoding="utf-8")
    page = page_of(tmp_path, re.search(r"(?s)## Claims.*?```markdown\n(.*?)```", manual)[1])
    assert [outcome[1:3] for outcome in sweep(page, STATES)] == [(4, 0), (3, 0)]
