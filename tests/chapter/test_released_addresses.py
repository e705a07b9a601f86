"""Every section and embed that the released chapter had can still be opened."""

import re

from chapter.reading import chapter

from shardwise.chapter.figures.registry import FIGURES
from shardwise_site.output.builder import read_pages
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

SUBSECTIONS = (
    *("one-layer-two-matrices", "writing-down-a-sharding", "which-bandwidth", "critical-batch"),
    *("the-batch-sets-the-size-of-the-cluster", "the-best-split", "the-floor-of-the-mix"),
    *(
        "what-the-tokens-cost",
        "what-the-weights-save",
        "the-bubble",
        "what-it-buys-and-its-fight-with-zero-3",
    ),
    *("newer-is-not-easier", "measured-against-spec", "llama-3-405b", "deepseek-v3"),
)
MOVED = ("notation", "models", "hardware", "credits")


def test_the_subsections_keep_their_anchors():
    """tests/released checks those of the sections."""
    assert set(SUBSECTIONS) <= chapter().ids


def test_what_moved_leads_to_its_heading_on_the_page_of_tables():
    link = r'<a href="tables\.html#?(\w*)"[^>]*><span class="anchor" id="(\w+)"'
    forwarded = {old: new for new, old in re.findall(link, "".join(chapter().sections))}
    assert forwarded == {"tables": "", **{name: name for name in MOVED}}
    tables = next(page for page in read_pages(CHAPTER, training_site) if page.source.name == "tables")
    assert set(MOVED) <= tables.ids


def test_the_figures_that_left_the_page_can_still_be_embedded():
    schemes = ("dp", "tp", "mixed", "ep", "pipeline", "pods")
    assert {"board", *(f"meter-{scheme}" for scheme in schemes)} <= FIGURES.keys()
    assert "plot-index--critical-batch" in chapter().plots
