"""The README and the pages in docs/, parsed."""

import re
import shlex
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The commands that make a site have tests of their own.
COMMAND = r"shardwise (?:plan|fit|estimate|review|import|compare|model|bounds) (?:.*\\\n)*.*"


def text_of(page):
    return page.read_text(encoding="utf-8")


def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(text_of(page))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def code_blocks(page, *languages):
    return [token.content for token in _tokens(page) if token.type == "fence" and token.info in languages]


def sessions(page):
    """Each command after a $, with the output that follows it."""
    pattern = re.compile(rf"(?m)^\$ ({COMMAND})\n((?:(?!\$ ).*\n)*)")
    return [found for block in code_blocks(page, "console") for found in pattern.findall(block)]


def arguments_of(command):
    words = shlex.split(command.replace("\\\n", " "), comments=True)
    return words[1 : words.index(">") if ">" in words else None]


def prints_as_shown(printed, shown):
    """In a page, three dots stand for any text."""
    return OutputChecker().check_output(shown, printed, ELLIPSIS)


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def local_links(page):
    """The file and the anchor of each link or image that stays in the repository."""
    addresses = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    local = (address.partition("#") for address in addresses if address and "://" not in address)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in local]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
