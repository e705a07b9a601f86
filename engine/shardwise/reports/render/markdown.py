"""A report as Markdown. A job's keys become code, and text is escaped."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import assert_never

from shardwise.frameworks.common.comments import one_line
from shardwise.job.sentence import JobKey, Sentence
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

# CommonMark's inline marks, and GitHub's: tables, struck text, maths, emoji, mentions and bare links.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$@{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# The place before a mark that would make a list or a rule of a line.
_LIST_MARK = re.compile(r"^(?=[-+])|^\d+(?=[.)](?: |$))")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _code(text: str) -> str:
    """Nothing can be escaped inside backticks, so only plain words go there."""
    return f"`{text}`" if re.fullmatch(r"[\w. -]+", text) else _escaped(text)


def _inline(part: Inline) -> str:
    match part:
        case JobKey():
            return _code(part)
        case Sentence():
            return "".join(map(_inline, part.parts))
        case None | str():
            return _escaped(part or "")
        case list():
            return "".join(map(_inline, part))
        case Strong(text):
            return f"**{_line(text)}**"
        case InlineCode(text):
            return _code(text)
        case PageLink(text):
            return _inline(text)
        case Badge(text) | SmallPrint(text):
            return f" ({_inline(text)})"
        case ChapterPointer(topic):
            return _inline(f" The chapter explains {topic}.")
        case OnPage(elsewhere=elsewhere):
            return _inline(elsewhere)
    assert_never(part)


def _line(text: Inline) -> str:
    return _LIST_MARK.sub(r"\g<0>\\", one_line(_inline(text)))


def _fenced(language: str, lines: Sequence[str]) -> str:
    """The fence is longer than any line of backticks inside it."""
    inner = [len(line.strip()) for line in lines if set(line.strip()) == {"`"}]
    fence = "`" * (max([2, *inner]) + 1)
    return "\n".join([fence + language, *lines, fence])


def _item(item: Item, mark: str) -> str:
    edits = [*(f"- {line}" for line in item.remove), *(f"+ {line}" for line in item.add)]
    diff = "\n" + indent(_fenced("diff", edits), " " * len(mark)) if edits else ""
    return mark + _line(item.text) + diff


def _table(table: Table) -> str:
    columns = [
        [
            _line(column.title),
            "--:" if column.role in ("rank", "figure") else "---",
            *map(_line, column.cells),
        ]
        for column in table.shown(on_page=False)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _fact(fact: Fact) -> str:
    note = f"\n  - {_line(fact.note)}" if fact.note else ""
    return f"- **{fact.label}:** {_line(fact.value)}{note}"


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Title(text, level):
            yield f"{'#' * level} {_line(text)}"
        case Paragraph():
            yield _line(block.text)
        case Items(items, numbered):
            yield "\n".join(_item(item, f"{at}. " if numbered else "- ") for at, item in enumerate(items, 1))
        case Warnings(sentences) if sentences:
            yield "## Warnings"
            yield "\n".join(f"- {_line(sentence)}" for sentence in sentences)
        case Facts(facts):
            yield "\n".join(map(_fact, facts))
            yield from (_table(fact.breakdown()) for fact in facts if fact.shares)
        case Table():
            yield _table(block)
        case Listing(language, text):
            yield _fenced(language, text.splitlines())


def render(*sections: Section) -> str:
    written = (paragraph for section in sections for block in section for paragraph in _paragraphs(block))
    return "\n\n".join(filter(None, written)) + "\n"
