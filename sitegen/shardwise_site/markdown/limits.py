"""How much one Markdown file may hold. The table in docs/markdown.md states each of these."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from shardwise.errors import InputError
from shardwise_site.place import Place


class LimitError(InputError):
    """Input past a limit."""


class SizeLimit(NamedTuple):
    most: int
    counted: str
    remedy: str

    def error(self) -> LimitError:
        return LimitError(f"there are more than {self.most:,} {self.counted}; {self.remedy}")

    def check(self, count: int) -> None:
        if count > self.most:
            raise self.error()


_SPLIT = "split it into several files"
_SHORTEN = "shorten it, or use fewer aliases"
_UNNEST = "it is nested too deep, so take some out"

FILES = SizeLimit(5_000, "Markdown files in the folder", "name a folder that holds only the site")
FILE_BYTES = SizeLimit(20_000_000, "bytes in the file", "split it, and keep images in files of their own")
FILE_CHARACTERS = SizeLimit(2_000_000, "characters of text in the file", _SPLIT)
FILE_LINES = SizeLimit(50_000, "lines in the file", _SPLIT)
HOOKS = SizeLimit(10_000, "hooks in the file", _SPLIT)
FIGURES = SizeLimit(500, "figures and built-in tables in the file", _SPLIT)
DOLLARS = SizeLimit(40_000, "dollar signs in the file", _SPLIT)
MACROS = SizeLimit(50_000, "characters that macros add to the file", _SPLIT)
CELLS = SizeLimit(100_000, "table cells in the file", _SPLIT)
PARAGRAPH = SizeLimit(100_000, "characters in the paragraph", "break it up with blank lines")
NESTING = SizeLimit(50, "levels of blocks, lists and quotes", "they are nested too deep, so take some out")
MATTER_CHARACTERS = SizeLimit(100_000, "characters in the front matter", _SHORTEN)
MATTER_VALUES = SizeLimit(10_000, "keys and values in the front matter", _SHORTEN)
MATTER_NESTING = SizeLimit(50, "levels in the front matter", _UNNEST)
EQUATION = SizeLimit(20_000, "characters in the equation", "split it, or use fewer macros")
EQUATION_NESTING = SizeLimit(50, "levels of groups in the equation", _UNNEST)
ATTACHMENT = SizeLimit(
    250_000_000, "bytes in the linked file", "publish it elsewhere, and give its web address"
)
MODULE_BYTES = SizeLimit(
    50_000_000,
    "bytes in the module and its files",
    "every reader downloads them, so keep only what the page needs",
)

_EMBEDDED_IMAGE = re.compile(r";base64,[A-Za-z0-9+/=]++")
_HOOK = re.compile(r"\{[\w-]++\}`|:::[ \t]*+\{")
_FIGURE = re.compile(r":::[ \t]*+\{(?:figure|table|planner|accuracy)\}")
_FENCE = re.compile(r"^ {0,3}(:{3,}+)[ \t]*+(\{|$)", re.MULTILINE)


def text_length(text: str) -> int:
    """Editors paste images into the text. Those are long, but cost the parser little."""
    return len(_EMBEDDED_IMAGE.sub("", text))


def _too_deep_blocks(text: str) -> Iterator[re.Match[str]]:
    """The parser reads a block's body once for each block around it, so it would be slow to find these."""
    colons: list[int] = []
    for fence in _FENCE.finditer(text):
        while colons and colons[-1] <= len(fence[1]):
            colons.pop()
        if fence[2]:
            colons.append(len(fence[1]))
        if len(colons) > NESTING.most:
            yield fence


def check_text(text: str, top: Place) -> None:
    """These counts need no parsing, so a file far past a limit is refused at once."""
    with top.blamed():
        FILE_LINES.check(text.count("\n"))
        FILE_CHARACTERS.check(text_length(text))
        DOLLARS.check(text.count("$"))
    for limit, excess in (
        (HOOKS, islice(_HOOK.finditer(text), HOOKS.most, None)),
        (FIGURES, islice(_FIGURE.finditer(text), FIGURES.most, None)),
        (NESTING, _too_deep_blocks(text)),
    ):
        if first := next(excess, None):
            raise top.below(text.count("\n", 0, first.start())).error(limit.error())
