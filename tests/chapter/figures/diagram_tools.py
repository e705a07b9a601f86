"""Draws a figure at a link's state, and reads the drawing back."""

import re
from xml.etree import ElementTree

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.state import State


def setup_at(link=""):
    return setup_of(State.of(TRAINING).with_all([tuple(pair.split("=")) for pair in link.split("&") if pair]))


class Drawing:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.summary = self.root.get("aria-label").replace("\xa0", " ")
        self.texts = [words_of(text) for text in self.root.findall(".//{*}text")]

    def having(self, key):
        return self.root.findall(f".//*[@data-{key}]")

    def values(self, key):
        return [mark.get(f"data-{key}") for mark in self.having(key)]

    def styled(self, *classes):
        return [mark for mark in self.root.iter() if set(classes) <= set(mark.get("class", "").split())]


def drawn(name, link="", layout="wide"):
    return Drawing(FIGURES[name].svg(setup_at(link), layout))


def words_of(mark):
    return "".join(mark.itertext()).replace("\u200b", "").replace("\xa0", " ")


def boxes_of(path):
    """The left, top and width of each box in a path."""
    return [tuple(map(float, box)) for box in re.findall(r"M([\d.]+) ([\d.]+)h([\d.]+)", path.get("d"))]
