"""The checked problem and the anchor, on a page with no subject."""

import re
from pathlib import Path

import pytest

from shardwise.errors import InputError
from shardwise.explorable.session import Session
from shardwise_site.hooks.claims.sweep import sweep
from shardwise_site.output.builder import read_pages
from shardwise_site.training import training_site

FRONT = "---\nsubject: none\nvariables:\n  side: {default: 1, min: 0, max: 10, step: 1}\n---\n"
MANUAL = (Path(__file__).parents[2] / "docs" / "markdown.md").read_text(encoding="utf-8")
(FENCE,) = re.findall(r"::::\{problem\}.*?\n::::\n", MANUAL, re.DOTALL)


def page_of(folder, text):
    (folder / "a.md").write_text(FRONT + text, encoding="utf-8")
    return read_pages(folder, training_site)[0]


def holding(page, side):
    """The conditions that are true in that state."""
    session = Session(page.scope.subject, page.manifest()["engine"])
    values = session.update({"actions": [{"set": [["side", str(side)]]}]})["values"]
    return [page.values[slot][0] for slot, (_, value) in values.items() if value == "true"]


def test_the_manuals_problem_is_marked_in_each_state(tmp_path):
    page = page_of(tmp_path, FENCE)
    html = "".join(page.sections)
    slot = re.search(r'class="solved" data-when data-slot="(\d+)" hidden>✓ Solved', html)[1]
    solved = page.values[int(slot)][0]
    assert [side for side in range(11) if solved in holding(page, side)] == [3, 4, 5, 6, 7]
    assert [side for side in range(11) if any("abs(25)" in one for one in holding(page, side))] == [5]
    assert re.findall("<summary>(.*?)<", html) == ["Hint", "Answer"]
    assert 'role="status"' in html and "problem" in page.styles


@pytest.mark.parametrize(("par", "beaten_in"), [(25, 0), (24, 1), (21, 3)])
def test_checking_a_page_finds_a_par_that_can_be_beaten(tmp_path, par, beaten_in):
    page = page_of(tmp_path, FENCE.replace(":par: 25", f":par: {par}"))
    (outcome,) = sweep(page, [[("side", str(side))] for side in range(11)])
    assert (outcome.tried, outcome.false_in) == (5, beaten_in)


def test_a_problem_needs_no_score(tmp_path):
    page = page_of(tmp_path, "::::{problem}\n:::{goal} side > 2\nLong.\n:::\n::::\n")
    assert "Not solved yet<" in page.sections[0] and page.claims == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (":::{problem} A\nWords.\n:::", "a.md:6: a problem needs a goal"),
        (":::{goal} side > 1\nWords.\n:::", "a.md:6: a {goal} belongs inside a {problem}"),
        ("::::{problem}\n:::{goal} side > 1\n:::\n::::", "a.md:7: a goal needs a condition"),
        (FENCE.replace(":par: 25\n", ""), "needs both :score: and :par:"),
        (FENCE.replace(":par: 25", ":par: sid"), "a.md:8: unknown name “sid”"),
        (FENCE.replace(":best: most", ":best: big"), "a.md:9: unknown direction"),
        (FENCE.replace(":par:", ":parr:"), "a.md:8: unknown option"),
        (f":::::{{problem}}\n{FENCE}:::::", "cannot stand inside another"),
        ("{anchor}`a b`", "letters, digits and hyphens"),
        ("## Old {#old}\n\n{anchor}`old`", "already has the anchor"),
    ],
)
def test_a_mistake_stops_the_build_at_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        page_of(tmp_path, text)
