"""Finds a page's opening: the controls, values and figures that a reader meets first."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser

from shardwise_site.page import Page

# A page may be one long section, so the opening also ends at these counts.
_MOST_SECTIONS, _MOST_VALUES, _MOST_FIGURES = 3, 200, 3


@dataclass
class Opening:
    sections: int = 0
    controls: list[str] = field(default_factory=list)
    scenarios: list[list[list[str]]] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    figures: list[int] = field(default_factory=list)


class _Marks(HTMLParser):
    """The distinct values of each attribute, in the order of the page."""

    def __init__(self) -> None:
        super().__init__()
        self._found: dict[str, dict[str, None]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name in ("data-var", "data-set", "data-slot", "data-figure-slot") and value:
                self._found.setdefault(name, {})[value] = None

    def __getitem__(self, attribute: str) -> list[str]:
        return list(self._found.get(attribute, ()))


def opening_of(page: Page) -> Opening:
    """The sections up to the first that has something to set."""
    marks, sections = _Marks(), 0
    for section in page.sections[:_MOST_SECTIONS]:
        marks.feed(section)
        sections += 1
        if marks["data-var"] or marks["data-set"]:
            break
    slow = {name for name, figure in page.scope.subject.figures.items() if figure.needs_late_code}
    figures = [slot for slot in map(int, marks["data-figure-slot"]) if page.figures[slot][0] not in slow]
    return Opening(
        sections,
        marks["data-var"],
        [json.loads(entries) for entries in marks["data-set"]],
        [int(slot) for slot in marks["data-slot"][:_MOST_VALUES]],
        figures[:_MOST_FIGURES],
    )
