"""What a report is made of. All of it is plain data, and a string is always text, never markup."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias


class Strong(NamedTuple):
    text: "Inline"


class InlineCode(NamedTuple):
    text: str


class Badge(NamedTuple):
    word: str


class SmallPrint(NamedTuple):
    """It stands under the text of a table's cell."""

    text: "Inline"


class PageLink(NamedTuple):
    """To another page of the site. Off the site, only its text remains."""

    text: str
    page: str


class ChapterPointer(NamedTuple):
    """A sentence that names the section of the chapter on a topic."""

    topic: str
    section: str
    numbers: Mapping[str, int]  # the chapter's variables for the job at hand


class OnPage(NamedTuple):
    """What HTML shows, and what text and Markdown have in its place."""

    shown: "Inline"
    elsewhere: "Inline" = None


# A list is its items, one after another. A string may be a `Sentence` or a `JobKey`.
Inline: TypeAlias = (
    str
    | Strong
    | InlineCode
    | Badge
    | SmallPrint
    | PageLink
    | ChapterPointer
    | OnPage
    | list["Inline"]
    | None
)


class Title(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: Inline
    role: Literal["plain", "headline", "aside", "caption", "empty"] = "plain"
    data: Mapping[str, object] = {}  # for programs that read the HTML


class Item(NamedTuple):
    text: Inline
    remove: Sequence[str] = ()  # lines of a file of settings
    add: Sequence[str] = ()


class Items(NamedTuple):
    items: Sequence[Item]
    numbered: bool = False


class Warnings(NamedTuple):
    sentences: Sequence[str]


class Share(NamedTuple):
    name: str
    amount: str
    fraction: float


class Fact(NamedTuple):
    label: str
    value: Inline
    shares: Sequence[Share] = ()  # the parts that make up the value
    note: Inline = None

    def breakdown(self) -> "Table":
        columns = [
            Column("part", [share.name for share in self.shares], "name"),
            Column(self.label.lower(), [share.amount for share in self.shares]),
            Column("share", [f"{share.fraction:.1%}" for share in self.shares]),
        ]
        return Table(columns, "shares")


class Facts(NamedTuple):
    facts: Sequence[Fact]


class Column(NamedTuple):
    title: Inline
    cells: Sequence[Inline]
    role: Literal["rank", "name", "figure", "words"] = "figure"
    # The page has room for fewer columns than a terminal, so some are for one of them only.
    only: Literal["on page", "elsewhere"] | None = None
    width: int | None = None  # in text; by default, that of its longest cell


class Table(NamedTuple):
    columns: Sequence[Column]
    style: str = "ranking"  # its class in HTML

    def shown(self, *, on_page: bool) -> list[Column]:
        here = "on page" if on_page else "elsewhere"
        return [column for column in self.columns if column.only in (None, here)]

    @property
    def has_titles(self) -> bool:
        return any(column.title for column in self.columns)


class Listing(NamedTuple):
    """The text of a file."""

    language: str
    text: str


Block: TypeAlias = Title | Paragraph | Items | Warnings | Facts | Table | Listing
Section: TypeAlias = list[Block]  # in text, a blank line parts it from the next
Report: TypeAlias = list[Section]


def paragraphs(sentences: Sequence[str], role: Literal["plain", "aside"] = "plain") -> Section:
    return [Paragraph(sentence, role) for sentence in sentences]


def in_turn(parts: Sequence[Inline], separator: Inline) -> list[Inline]:
    return [one for part in parts for one in (separator, part)][1:]
