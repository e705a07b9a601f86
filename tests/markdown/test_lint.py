"""Near misses of hooks, other tools' syntax, and anything else that would lose or garble text."""

import pytest

from shardwise_site.hooks.hook import HookRule
from shardwise_site.hooks.registry import BLOCKS
from shardwise_site.output.builder import read_pages
from shardwise_site.paths import CHAPTER
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

ROLE, BLOCK = "write {live}`…`", "write :::{note}"


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        *((slip, ROLE) for slip in ("{live} `B`", "{live}B", "{live}(B)", "{live}`B", "{ Live }`B`")),
        *((slip, ROLE) for slip in ("{live`B`", "live}`B`", "(live)`B`", ":live:`B`", "**{live: B}**")),
        *((slip, BLOCK) for slip in ("::{note} Hi\ntext\n::", "so :::{note}", "::note", "```{note}\nx\n```")),
        *((slip, BLOCK) for slip in ("!!! note\n    text", "> [!note]\n> text")),
        ("word[^1]", "[^label]: The note."),
        ("??? tip", ":::{details}"),
        ("```\nnever closed", "never closed"),
        ("```mermaid\na\n```", "nothing runs or draws it"),
        ("![{live}`B`](https://example.org/a.png)", "is dropped"),
        ("B*D*F", "make italics"),
        ("##Heading", "a space after the #"),
        ("[text](my file.md)", "%20"),
        ("[text][label]", "defines it"),
        ("a<br>b", "HTML is not read"),
        ("so <!-- private", "this comment is shown"),
        ("%% private %%", "<!-- and -->"),
        ("% private", "<!-- and -->"),
        ("{% include a.html %}", "templates are not run"),
        ("{{< figure src=a >}}", "templates are not run"),
        ("{: .wide}", "attributes"),
        ("[[Other note]]", "[text](file.md)"),
        ("![[plot.png]]", "(file.png)"),
        ("\x1b[32mgreen", "control character"),
        ("(label)=", "{#name}"),
    ],
)
def test_markup_that_shows_as_text_gets_a_warning_at_its_line(read, markdown, cause):
    outcome = read(f"::::{{box}}\nOne\n{markdown}\n::::")
    (warning,) = outcome.warnings
    assert warning.startswith("a.md:3: ") and cause in warning and not outcome.error


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("| a | b |\n|---|---|\n| $|x|$ | c |", "the last are dropped"),
        ("\n| a | b |\n|---|\n| 1 | 2 |", "this table is shown as text"),
        ("\n:::{note}\n    Indented\n:::", "because it is indented"),
    ],
)
def test_a_table_or_block_that_loses_its_shape_gets_a_warning(read, markdown, cause):
    (warning,) = read(markdown).warnings
    assert warning.startswith("a.md:3: ") and cause in warning


@pytest.mark.parametrize(
    "markdown",
    [
        r"`{live}` and \{live} and $\text{note}$ and {other} and the set {a, b}",
        "```\n{live} `B` <br> {% raw %}\n```\n\n    ::{note}",
        r"x[i][j], a == b == c, [[1, 2]], <model>, a<b, \<br>, &lt;br&gt;, 5% or 2 * 3 * 4, #tag",
        "[text][label], [label][] and [[x]](#top)\n\n[label]: https://example.org",
        "## Heading {#name}\n## Other { #other }",
        "| a | b |\n|---|---|\n| `x \\| y` | c | |",
    ],
)
def test_text_that_only_resembles_markup_passes_in_silence(read, markdown):
    assert read(markdown)[1:] == ([], "")


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        ("{note}`x`", "a.md:1: “note” is not a role; write :::{note}"),
        (":::{live} B\n:::", "a.md:1: “live” is not a block; write {live}`…`"),
        (":::{warning}\nx\n:::", "a.md:1: unknown block “warning”; write :::{box}"),
        ("Text\n:::", "a.md:2: this ::: closes no block"),
        (":::{box}\n\n:::{note}\nx\n:::\n:::", "a.md:3: this block or the one on line 1 is never closed"),
        ("- :::{note}\n  x\n\n:::", "a.md:1: this block is never closed"),
    ],
)
def test_a_misplaced_hook_stops_with_the_right_form(read, markdown, message):
    assert read(markdown).error.startswith(message)


def test_text_in_a_block_that_has_no_place_for_it_gets_a_warning(read, monkeypatch):
    monkeypatch.setitem(BLOCKS, "bare", HookRule(lambda hook, page: hook.body()[:0], "", ""))
    (warning,) = read(":::{bare}\n:::\n:::{bare}\nText\n:::").warnings
    assert warning.startswith("a.md:4: this block has no place for text")


def test_a_link_defined_outside_a_block_works_inside_it(read):
    html = read(":::{note}\n[text][label]\n:::\n\n[label]: https://example.org").html
    assert '<a href="https://example.org">text</a>' in html


def test_the_chapter_has_no_warning():
    with collected_warnings() as warnings:
        read_pages(CHAPTER, training_site)
    assert warnings == []
