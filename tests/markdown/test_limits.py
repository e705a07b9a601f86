"""Up to a limit all the text shows. Past it, one line says which limit."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from shardwise_site.markdown import limits


def boxes(depth, inside="END"):
    for level in range(depth):
        inside = f"{':' * (level + 3)}{{box}}\n{inside}\n{':' * (level + 3)}"
    return inside


def aliases(levels, first):
    later = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(levels))
    return "\n".join(["---", f"a0: &a0 {first}", *later, "---"])


def nouns(phrase):
    return re.sub(r" (?:an?|the) ", " ", phrase.lower())


NESTED = {
    "lists": lambda depth: (
        "".join(f"{'  ' * level}- item\n" for level in range(depth - 1)) + f"{'  ' * (depth - 1)}- END"
    ),
    "quotes": lambda depth: ">" * depth + " END",
    "boxes": boxes,
    "all three": lambda depth: boxes(depth - 20, "> 1. " * 10 + "END"),
    "a box in quotes": lambda depth: "\n".join(">" * (depth - 1) + line for line in boxes(1).split("\n")),
}
PAST = {
    "FILE_BYTES": lambda most: " " * (most + 1),
    "FILE_CHARACTERS": lambda most: "x" * (most + 1),
    "FILE_LINES": lambda most: "\n" * (most + 1),
    "HOOKS": lambda most: "{live}`B`\n\n" * (most + 1),
    "FIGURES": lambda most: ":::{figure} board\n:::\n" * (most + 1),
    "MACROS": lambda most: f"$\\def\\a{{{' ' * 9000}}}$" + " $\\a$" * (most // 9000 + 1),
    "DOLLARS": lambda most: "$" * (most + 1),
    "CELLS": lambda most: "|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "|\n" * (most // 1000),
    "PARAGRAPH": lambda most: "[" * (most + 1),
    "MATTER_CHARACTERS": lambda _: aliases(3, "x" * 200),
    "MATTER_VALUES": lambda _: aliases(9, "[]"),
    "MATTER_NESTING": lambda most: f"---\na: {'[' * (most + 1)}{']' * (most + 1)}\n---",
    "EQUATION": lambda _: r"$\def\a#1{\a{#1#1}} \a x$",
    "EQUATION_NESTING": lambda most: f"${'{' * (most + 1)}x{'}' * (most + 1)}$",
}


@pytest.mark.parametrize("kind", NESTED)
def test_nesting_never_drops_text(read, kind):
    assert read(NESTED[kind](50) + "\n\nAFTER").text.endswith("END AFTER")
    assert "more than 50 levels" in read(NESTED[kind](51)).error


@pytest.mark.parametrize("opening", ["[", "![", "*a ", "**", "("])
def test_deep_nesting_within_a_line_keeps_its_text(read, opening):
    closing = {"[": "](#top)", "![": "]", "(": ")"}.get(opening, opening[::-1])
    text = read(f"{opening * 200}END{closing * 200} AFTER").text
    assert "END" in text and text.endswith("AFTER")


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused_by_name(read, name):
    limit = getattr(limits, name)
    error = read(PAST[name](limit.most)).error
    assert error.startswith("a.md:") and error.endswith(str(limit.error()))


@pytest.mark.parametrize("name", ["FILE_CHARACTERS", "HOOKS", "FIGURES", "DOLLARS", "MATTER_VALUES"])
def test_a_limit_is_met_before_the_figures_and_the_planner_are_loaded(tmp_path, name):
    """Loading them, or setting what comes first, would take most of the second that a refusal may."""
    limit = getattr(limits, name)
    (tmp_path / "a.md").write_text(":::{figure} board\n:::\n")
    (tmp_path / "b.md").write_text(PAST[name](limit.most))
    program = "import sys; from shardwise_site.cli import main; main(); print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", program, "build", tmp_path], capture_output=True, text=True)
    assert str(limit.error()) in ran.stderr
    assert not {"shardwise.chapter.figures.registry", "shardwise.planner", "latex2mathml"} & {
        *ran.stdout.split()
    }


def test_macros_that_come_to_nothing_still_count(read):
    definitions = "$\\def\\e{}\\def\\a{" + "\\e" * 3000 + "}$"
    assert str(limits.MACROS.error()) in read(f":::{{box}}\n{definitions}\n:::\n" + "$\\a$ " * 9).error


def test_an_equation_nested_without_braces_is_refused_too(read):
    assert "nested too deep" in read("$" + "\\sqrt" * 200 + " x$").error


def test_a_definition_counts_each_time_that_it_is_used(read):
    error = read(f"[a]: https://example.org/{'a' * 50_000}\n\n" + "[a] " * 401).error
    assert error == f"a.md:3: {limits.FILE_BYTES.error()}"


def test_a_pasted_image_does_not_count_as_text(read):
    image = "data:image/png;base64," + "A" * (limits.PARAGRAPH.most + 4)
    assert image in read(f"![A plot]({image})").html


def test_a_linked_file_is_measured_before_it_is_read(read, tmp_path):
    with (tmp_path / "weights.bin").open("wb") as file:
        file.truncate(limits.ATTACHMENT.most + 1)
    assert read("\n[x](weights.bin)").error == f"a.md:2: {limits.ATTACHMENT.error()}"


def test_the_docs_state_every_limit():
    docs = (Path(__file__).parents[2] / "docs" / "markdown.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.*) \| ([\d,]+) \|$", docs, re.MULTILINE)
    kept = [limit for limit in vars(limits).values() if isinstance(limit, limits.SizeLimit)]
    assert {nouns(counted): most for counted, most in rows} == {
        nouns(limit.counted): f"{limit.most:,}" for limit in kept
    }
