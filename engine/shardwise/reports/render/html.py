"""A report as HTML, with the classes that the planner's style sheets know."""

import json
from typing import assert_never

from shardwise.chapter.variables import VARIABLES
from shardwise.reports.document import (
    Badge,
    Block,
    ChapterPointer,
    Column,
    Fact,
    Facts,
    Inline,
    InlineCode,
    Item,
    Items,
    Listing,
    OnPage,
    PageLink,
    Paragraph,
    Section,
    SmallPrint,
    Strong,
    Table,
    Title,
    Warnings,
)
from shardwise.reports.render.tags import Html, joined, tag

_CLASSES = {"rank": ".rank", "name": ".words", "words": ".words", "figure": ""}
_PARAGRAPHS = {
    "plain": "p",
    "headline": "p.headline",
    "aside": "p.aside",
    "caption": "p.aside.caption",
    "empty": "p.empty",
}


def _pointer(pointer: ChapterPointer) -> Html:
    """The link opens the chapter at this layout's degrees, as far as the chapter's ranges go.

    The page's script adds the reader's state, whose batch may be in sequences, which the chapter lacks.
    """
    values = [[name, str(value)] for name, value in pointer.numbers.items() if value <= VARIABLES[name].high]
    address = f"index.html#{pointer.section}"
    link = tag("a", pointer.topic, href=address, data_carry=pointer.section, data_with=json.dumps(values))
    return tag("span.pointer", " The chapter explains ", link, ".")


def inline(part: Inline) -> Html:
    match part:
        case None | str():
            return joined(part)
        case list():
            return joined(*map(inline, part))
        case Strong(text):
            return tag("strong", inline(text))
        case InlineCode(text):
            return tag("code", text)
        case Badge(word):
            return joined(" ", tag("span.badge", word))
        case SmallPrint(text):
            return tag("small", inline(text))
        case PageLink(text, page):
            return tag("a", text, href=f"{page}.html", data_carry="")
        case ChapterPointer():
            return _pointer(part)
        case OnPage(shown):
            return inline(shown)
    assert_never(part)


def _change(item: Item) -> Html:
    lines = [*(tag("del", line) for line in item.remove), *(tag("ins", line) for line in item.add)]
    return tag("li", tag("p", inline(item.text)), tag("pre", *lines) if lines else None)


def _cell(column: Column, cell: Inline) -> Html:
    if column.role == "name":
        return tag("th", inline(cell), scope="row")
    return tag(f"td{_CLASSES[column.role]}", inline(cell))


def _table(table: Table) -> Html:
    columns = table.shown(on_page=True)
    titles = (tag(f"th{_CLASSES[one.role]}", inline(one.title), scope="col") for one in columns)
    head = tag("thead", tag("tr", *titles)) if table.has_titles else None
    rows = zip(*(column.cells for column in columns), strict=True)
    return tag(
        f"table.{table.style}", head, tag("tbody", *(tag("tr", *map(_cell, columns, row)) for row in rows))
    )


def _fact(fact: Fact) -> Html:
    shares = _table(fact.breakdown()) if fact.shares else None
    note = tag("p.aside", inline(fact.note)) if fact.note else None
    return joined(tag("dt", fact.label), tag("dd", inline(fact.value), shares, note))


def _block(block: Block) -> Html | None:
    match block:
        case Title(text, level):
            return tag(f"h{level}.minor", text)
        case Paragraph():
            attributes = {f"data_{name}": value for name, value in block.data.items()}
            content = inline(block.text)
            return tag(_PARAGRAPHS[block.role], content, **attributes) if content else None
        case Items(items, numbered):
            if numbered:
                return tag("ol.changes", *map(_change, items))
            return tag("ul", *(tag("li", inline(item.text)) for item in items))
        case Warnings(sentences):
            return tag("ul.warnings", *(tag("li", sentence) for sentence in sentences)) if sentences else None
        case Facts(facts):
            return tag("dl", *map(_fact, facts))
        case Table():
            return _table(block)
        case Listing(text=text):
            return tag("pre", text)
    assert_never(block)


def render(*sections: Section) -> Html:
    return joined(*(_block(block) for section in sections for block in section))
