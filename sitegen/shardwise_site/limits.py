"""How much one Markdown file may hold. The table in docs/markdown.md states each of these."""

import re
from typing import NamedTuple

from shardwise.errors import InputError


class Limit(NamedTuple):
    most: int
    counted: str
    remedy: str

    def error(self) -> InputError:
        return InputError(f"there are more than {self.most:,} {self.counted}; {self.remedy}")

    def check(self, count: int) -> None:
        if count > self.most:
            raise self.error()


_SPLIT = "split it into several files"

FILES = Limit(5_000, "Markdown files in the folder", "name a folder that holds only the site")
FILE_BYTES = Limit(20_000_000, "bytes in the file", "split it, and keep images in files of their own")
FILE_CHARACTERS = Limit(2_000_000, "characters of text in the file", _SPLIT)
FILE_LINES = Limit(50_000, "lines in the file", _SPLIT)
HOOKS = Limit(10_000, "hooks in the file", _SPLIT)
DOLLARS = Limit(40_000, "dollar signs in the file", _SPLIT)
CELLS = Limit(100_000, "table cells in the file", _SPLIT)
PARAGRAPH = Limit(100_000, "characters in the paragraph", "break it up with blank lines")
NESTING = Limit(50, "levels of blocks, lists and quotes", "they are nested too deep, so take some out")
MATTER_CHARACTERS = Limit(100_000, "characters in the front matter", "shorten it, or use fewer aliases")
MATTER_VALUES = Limit(10_000, "keys and values in the front matter", "shorten it, or use fewer aliases")
MATTER_NESTING = Limit(50, "levels in the front matter", "it is nested too deep, so take some out")
EQUATION = Limit(20_000, "characters in the equation", "split it, or use fewer macros")
EQUATION_NESTING = Limit(50, "levels of groups in the equation", "it is nested too deep, so take some out")
ATTACHMENT = Limit(250_000_000, "bytes in the linked file", "publish it elsewhere, and give its web address")

_EMBEDDED_IMAGE = re.compile(r";base64,[A-Za-z0-9+/=]++")


def text_length(text: str) -> int:
    """Editors paste images into the text. Those are long, but cost the parser little."""
    return len(_EMBEDDED_IMAGE.sub("", text))
