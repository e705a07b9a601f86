"""Numbers a page's footnotes in reading order, and links each mark with its note."""

from collections.abc import Hashable

from markupsafe import Markup

from shardwise_site.page import Page


class Footnotes:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._notes: dict[Hashable, tuple[int, str]] = {}
        self._first_marks: dict[Hashable, str] = {}

    def _note(self, key: Hashable) -> tuple[int, str]:
        """Its number and its id."""
        if key not in self._notes:
            number = len(self._notes) + 1
            self._notes[key] = number, self._page.unique_id(f"footnote-{number}")
        return self._notes[key]

    def mark(self, key: Hashable) -> Markup:
        number, note_id = self._note(key)
        own_id = self._page.unique_id(f"{note_id}-mark")
        self._first_marks.setdefault(key, own_id)
        # Without brackets, a mark after a number would read as a power.
        return Markup('<sup>[<a id="{}" href="#{}" role="doc-noteref">{}</a>]</sup>').format(
            own_id, note_id, number
        )

    def opening(self, key: Hashable) -> Markup:
        """Opens the note, which stays where it was written. Its number leads back to a mark above it."""
        number, note_id = self._note(key)
        back = Markup('<a href="#{}" role="doc-backlink">{}</a>')
        label = back.format(self._first_marks[key], number) if key in self._first_marks else number
        return Markup('<div class="footnote" id="{}" role="note"><span>{}</span> <div>').format(
            note_id, label
        )
