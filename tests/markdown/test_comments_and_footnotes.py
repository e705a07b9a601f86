"""Two things that CommonMark without HTML lacks, and that people write all the same."""

import re

import pytest


@pytest.mark.parametrize(
    "markdown",
    [
        "One <!-- $5, *a, `b --> two",
        "One\n<!-- a -->\ntwo",
        "| One |\n|---|\n<!-- | a | -->\n| two |",
        "## One {#a} <!-- b -->\ntwo",
        "<!-- a --> One two <!-- b\nc -->",
        "One\n<!--\n## Old\n\n{live}`nope`\n\n:::{figure} nope\n:::\n--> two",
        "- One\n  <!-- a\n\n  b -->\n- two",
        ":::{when} B > 0\nOne <!-- a -->\n:::\n<!-- b -->\n:::{otherwise}\ntwo\n:::",
    ],
)
def test_a_comment_is_left_out(read, markdown):
    outcome = read(markdown)
    assert (outcome.text, outcome.warnings) == ("One two", [])


@pytest.mark.parametrize(
    "markdown", ["`<!-- a -->`", "```\n<!-- a -->\n```", "    <!-- a -->", r"\<!-- a -->"]
)
def test_a_comment_in_code_or_after_a_backslash_shows(read, markdown):
    assert read(markdown).text == "<!-- a -->"


def test_a_dollar_sign_in_a_comment_closes_no_equation(read):
    assert read("For $5 <!-- was 6$ --> now").text == "For $5 now"


def test_a_comment_that_is_never_closed_is_not_published(read):
    assert read("One\n\n<!-- private\n\nTwo").error == "a.md:3: this comment is never closed; end it with -->"


def test_footnotes_are_numbered_through_the_page_and_linked_both_ways(read):
    outcome = read(
        {
            "a.md": ":::{box}\nA[^z] B[^1] C[^z]\n:::\n\n[^z]: {live}`2 * 4` chips\n\n    More.\n[^1]: Word",
            "b.md": "D[^1]\n\n[^1]: Its own.",
        }
    )
    assert (outcome.text, outcome.warnings) == ("A[1] B[2] C[1] 1 8 chips More. 2 Word D[3] 3 Its own.", [])
    ids, targets = (re.findall(pattern, outcome.html) for pattern in (' id="(.*?)"', 'href="#(.*?)"'))
    assert len(ids) == len({*ids}) and len(targets) == 7 and {*targets} <= {*ids}


def test_a_label_with_two_notes_gets_a_warning(read):
    outcome = read("A[^1]\n\n[^1]: One.\n\n[^1]: Two.")
    assert outcome.warnings == ["a.md:5: the footnote “[^1]” is also on line 3; rename one"]
