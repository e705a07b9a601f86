"""A report for a terminal."""

from collections.abc import Iterator
from textwrap import fill
from typing import assert_never

from shardwise.reports.document import (
    Badge,
    Block,
    ChapterPointer,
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


def _inline(part: Inline) -> str:
    match part:
        case None | str():
            return part or ""
        case list():
            return "".join(map(_inline, part))
        case Strong(text) | InlineCode(text) | PageLink(text):
            return _inline(text)
        case Badge(text) | SmallPrint(text):
            return f" ({_inline(text)})"
        case ChapterPointer(topic, section):
            return f" The chapter explains {topic} (index.html#{section})."
        case OnPage(elsewhere=elsewhere):
            return _inline(elsewhere)
    assert_never(part)


def _wrapped(line: str, width: int | None, indent: str = "") -> str:
    if width is None:
        return indent + line
    return fill(line, width, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False)


def _item(item: Item, number: str, width: int | None) -> Iterator[str]:
    yield _wrapped(number + _inline(item.text), width, indent="  ")
    for label, lines in (("remove", item.remove), ("add", item.add)):
        yield from (f"       {'' if at else label:<8}{line}" for at, line in enumerate(lines))


def _fact(fact: Fact) -> Iterator[str]:
    yield f"{fact.label:<10} {_inline(fact.value)}"
    yield from (f"  {share.name:<21}{share.amount:>10}{share.fraction:>8.1%}" for share in fact.shares)
    if fact.note:
        yield f"  {_inline(fact.note)}"


def _table(table: Table) -> Iterator[str]:
    """A table without titles is indented, as a list is."""
    padded = []
    for column in table.shown(on_page=False):
        cells = [
            _inline(cell) for cell in ([column.title, *column.cells] if table.has_titles else column.cells)
        ]
        width = column.width or max(map(len, cells), default=0)
        padded.append([cell.ljust(width) for cell in cells])
    indent = "" if table.has_titles else "  "
    return (indent + "  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _lines(block: Block, width: int | None) -> Iterator[str]:
    match block:
        case Title(text=text) | Listing(text=text):
            yield text
        case Paragraph():
            yield _wrapped(_inline(block.text), width)
        case Items(items, numbered):
            for number, item in enumerate(items, 1):
                yield from _item(item, f"{number}. " if numbered else "", width)
        case Warnings(sentences):
            yield from (f"Warning: {sentence}" for sentence in sentences)
        case Facts(facts):
            yield from (line for fact in facts for line in _fact(fact))
        case Table():
            yield from _table(block)
        case _:
            assert_never(block)


def render(*sections: Section, width: int | None = None) -> str:
    """Paragraphs and lists are wrapped only if a `width` is given."""
    texts = ("\n".join(line for block in one for line in _lines(block, width) if line) for one in sections)
    return "\n\n".join(filter(None, texts)).replace("\N{NO-BREAK SPACE}", " ")
