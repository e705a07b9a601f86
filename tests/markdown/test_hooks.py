import re

import pytest

from shardwise import InputError
from shardwise_site.markdown.content import read_page_sources
from shardwise_site.markdown.render import render_page
from shardwise_site.training import training_site


@pytest.fixture
def html_of(tmp_path):
    def render(markdown):
        (tmp_path / "page.md").write_text(markdown, encoding="utf-8")
        return "".join(render_page(read_page_sources(tmp_path, training_site)[0]).sections)

    return render


def test_a_live_value_is_in_the_html_with_its_expression_and_exact_value(html_of):
    html = html_of("{live}`B / DP : tokens`")
    assert re.search(r'data-out="B / DP" data-value="3906.25"[^>]*>3,906<', html)


def test_a_lone_name_brings_its_unit(html_of):
    assert ">180\xa0GB/s<" in html_of("{live}`W_ici`")


def test_a_slider_is_a_named_control(html_of):
    html = html_of("{slider}`B`")
    assert 'data-var="B"' in html
    assert 'aria-label="batch in tokens (B)"' in html
    assert ">2M<" in html


def test_a_verdict_follows_the_pages_defaults(html_of):
    assert ">compute-bound<" in html_of("{verdict}`fsdp`")
    assert ">communication-bound<" in html_of("---\ndefaults: {B: 1M}\n---\n{verdict}`fsdp`")


def test_only_the_passage_that_holds_is_shown(html_of):
    html = html_of(":::{when} model.moe\nsparse\n:::\n:::{otherwise}\ndense\n:::\n")
    assert re.findall(r"<div[^>]*?( hidden)?><p>(\w+)", html) == [(" hidden", "sparse"), ("", "dense")]


def test_a_figure_is_drawn_in_both_layouts(html_of):
    html = html_of(":::{figure} meter-fsdp\nA caption.\n:::\n")
    assert re.findall(r'viewBox="0 0 (\d+)', html) == ["680", "328"]
    assert 'data-figure="meter-fsdp"' in html
    assert "A caption." in html


def test_math_is_mathml_with_whole_symbols(html_of):
    html = html_of(r"$\frac{B}{DP} \ge C / W_{ici}$")
    assert "<mfrac>" in html
    assert re.findall(r'data-sym="(\w+)"', html) == ["B", "DP", "C", "W_ici"]


def test_a_title_is_one_line_of_text_even_if_it_looks_like_a_list(html_of):
    assert '<p class="title">1. Does <em>it</em> fit?</p>' in html_of(":::{box} 1. Does *it* fit?\n:::\n")


def test_punctuation_stays_with_the_equation_before_it(html_of):
    assert re.search(r'<span class="unbroken"><math>.*?</math>,</span> so', html_of("$B$, so"))


def test_prices_are_not_math(html_of):
    assert "<math" not in html_of("It costs $2 an hour, or $48 a day.")


def test_an_authors_text_stays_text(html_of):
    html = html_of("<script>1</script> {text}`'<img src=x>'` {scenario}`a & b <B=4M>`")
    assert "<script" not in html
    assert "<img" not in html
    assert ">a &amp; b</button>" in html


def test_headings_get_ids_that_never_repeat(html_of):
    html = html_of("## One thing\n## One thing\n## Other {#chosen}\n")
    assert re.findall(r'id="([^"]+)"', html) == ["one-thing", "one-thing-2", "chosen"]


@pytest.mark.parametrize(
    ("markdown", "line", "cause"),
    [
        ("one\ntwo\nthree {live}`fsdp.flor`", 3, "the nearest is “fsdp.floor”"),
        ("\n\n{slider}`Dp`", 3, "the nearest is “DP”"),
        ("{slider}`fsdp.floor`", 1, "is worked out from other values"),
        ("{live}`B : token`", 1, "the nearest is “tokens”"),
        ("{live}`B +`", 1, "not an expression"),
        ("{lvie}`B`", 1, "the nearest is “live”"),
        ("{live}`words.model`", 1, "show it with {text}"),
        ("{verdict}`fdsp`", 1, "the nearest is “fsdp”"),
        ("{scenario}`Go <k=4>`", 1, "cannot use k = 4"),
        ("text\n\n:::{figure} bord\n:::", 3, "the nearest is “board”"),
        ("::::{box}\n:::{note}\nfine\n\n{live}`Q9`\n:::\n::::", 5, "unknown name"),
        ("| a |\n|---|\n| 1 |\n| {live}`Q9` |", 4, "unknown name"),
        ("text\n\n:::{note}\nno end", 3, "never closed"),
        (":::{otherwise}\nalone\n:::", 1, "directly follow"),
        ("---\ntitle: T\n---\n\n$\\frak{B} \\nonsense$", 5, "LaTeX"),
        ("---\ndefaults:\n  B: 4M\n  Dp: 8\n---\n", 4, "the nearest is “DP”"),
    ],
)
def test_a_mistake_fails_with_its_file_line_and_cause(html_of, markdown, line, cause):
    with pytest.raises(InputError) as raised:
        html_of(markdown)
    assert f"page.md:{line}: " in str(raised.value)
    assert cause in str(raised.value)
