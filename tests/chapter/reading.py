"""Reads a page in any state without a browser: the engine's answers, put into the built HTML."""

import re
from functools import cache
from html.parser import HTMLParser
from urllib.parse import parse_qsl

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.session import Session
from shardwise_site.output.builder import read_pages
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

_VOID = {"br", "hr", "img", "input", "wbr"}
_BLOCKS = {"p", "li", "tr", "h2", "h3", "div", "figcaption", "summary"}


class Node:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []

    @property
    def elements(self):
        return [child for child in self.children if isinstance(child, Node)]

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)


class _TreeBuilder(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Node("root", {})]

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(node := Node(tag, dict(attrs)))
        if tag not in _VOID:
            self.open.append(node)

    def handle_endtag(self, tag):
        if tag not in _VOID:
            self.open.pop()

    def handle_data(self, data):
        self.open[-1].children.append(data)


def tree_of(markup):
    builder = _TreeBuilder()
    builder.feed(re.sub(r"<svg.*?</svg>", "", str(markup), flags=re.DOTALL))
    return builder.open[0]


def linear(math):
    """MathML as one would type it, with brackets round both parts of a fraction."""
    parts = [linear(child) for child in math.elements]
    match math.tag:
        case "mfrac":
            return "(({})/({}))".format(*parts)
        case "msub":
            return "{}_{}".format(*parts)
        case "msup":
            return "({})^({})".format(*parts)
        case "msqrt":
            return f"√({''.join(parts)})"
    return "".join(parts) if parts else math.text


@cache
def chapter():
    return next(page for page in read_pages(CHAPTER, training_site) if page.source.name == "index")


@cache
def _chapter_tree():
    return tree_of("".join(chapter().sections))


class Reading:
    """`values` has each value that shows, as (source, text, slot), and `text` the prose and captions."""

    def __init__(self, link):
        self.session = Session(TRAINING, chapter().manifest()["engine"])
        settings = parse_qsl(link) if isinstance(link, str) else link
        self._reply = self.session.update({"actions": [{"load": settings}]})
        self.values, self.figures = [], []
        lines = self._read(_chapter_tree()).replace("\xa0", " ").replace("\u2062", "").split("\0")
        self.text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))

    def drawings(self, layout="wide"):
        return self.session.update({"figures": self.figures, "layout": layout})["figures"].values()

    def _read(self, node):
        if isinstance(node, str):
            return node
        given = node.attributes
        if "data-var" in given:
            return self._reply["controls"][given["data-var"]]["text"]
        if "data-figure-slot" in given:
            self.figures.append(int(given["data-figure-slot"]))
            return "".join(self._read(child) for child in node.elements if child.tag == "figcaption")
        if "data-slot" in given:
            text, value = self._reply["values"][slot := int(given["data-slot"])]
            if source := given.get("data-out") or given.get("data-formula"):
                self.values.append((source, text, slot))
                if "data-out" in given:
                    return text
                filled = tree_of(text)
                return f"{self._read(filled)}\0" if node.tag == "p" else linear(filled)
            if (value not in ("", "0", "false")) == ("data-unless" in given):
                return ""
        if node.tag in ("mfrac", "msub", "msup", "msqrt"):
            return linear(node)
        inside = "".join(map(self._read, node.children))
        return (
            f"\0{inside}\0" if node.tag in _BLOCKS else f"{inside} | " if node.tag in ("td", "th") else inside
        )
