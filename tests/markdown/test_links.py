"""Every link within the site leads somewhere, or is named in a warning."""

import re

import pytest

from shardwise_site.paths import CHAPTER

SITE = {
    "b.md": "---\npage: two\n---\n# Two\n## What's left\n## Two",
    "part/index.md": "Part",
    "runs.csv": "1",
}


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("Runs.cvs", "“Runs.cvs” leads nowhere, as the site has no such file; the nearest is “runs.csv”"),
        ("sub/", "“sub/” leads nowhere"),
        ("three.html", "“three.html” leads nowhere"),
        ("embed/planner.html", "leads nowhere"),
        ("../elsewhere.pdf", "leads nowhere"),
        ("#cots", "unknown heading “cots”; the nearest is “costs”"),
        ("two.html#B=4M&at=nowhere", "unknown heading “nowhere”"),
        ("www.example.org", "https://"),
        ("", "no address"),
    ],
)
def test_a_dead_link_is_kept_with_a_warning(read, address, cause):
    outcome = read(SITE | {"a.md": f"# Costs\n$a\n+b$\n[x]({address})"})
    (warning,) = outcome.warnings
    assert warning.startswith("a.md:4: ") and cause in warning
    assert f'<a href="{address.replace("&", "&amp;")}">x</a>' in outcome.html


@pytest.mark.parametrize(
    ("address", "published"),
    [
        *((same, same) for same in ("#costs", "#top", "#B=4M", "./", "two.html#two", "embed/board.html")),
        ("#Costs", "#costs"),
        ("two.html#whats-left", "two.html#what-s-left"),
        ("b.md#two-1", "two.html#two-2"),
        ("two/", "two.html"),
        *((other, "two.html#file-b-md") for other in ("b", "b/", "/b.html")),
        ("b/#whats-left", "two.html#what-s-left"),
        ("part/", "#file-part-index-md"),
    ],
)
def test_a_link_as_other_tools_spell_it_finds_its_place(read, address, published):
    outcome = read(SITE | {"a.md": f"# Costs\n[x]({address})"})
    assert (re.findall('href="(.*?)"', outcome.html), outcome.warnings) == ([published], [])


def test_a_copy_of_the_planner_links_only_to_what_the_site_has(read):
    outcome = read({"a.md": "# Notes", "planner.md": (CHAPTER / "planner.md").read_bytes()})
    assert (re.findall('<a href="(?!https:|#)(.*?)"', outcome.html), outcome.warnings) == ([], [])
    assert "likely to take" in outcome.text and "The chapter explains" not in outcome.text
    assert 'data-reachable="index.html index.html#notes planner.html"' in outcome.html
