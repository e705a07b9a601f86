"""Reads a chart as a reader would: values come from the marks' places against the printed ticks."""

import json
import re
from itertools import pairwise
from math import exp, log
from xml.etree import ElementTree

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.state import State

UNITS = {"": 1, "×": 1, "s": 1, "k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12, "%": 0.01}
UNITS |= {"ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def setup(**settings):
    return setup_of(State.of(TRAINING).with_all([(name, str(value)) for name, value in settings.items()]))


def number(text):
    digits, unit = re.fullmatch(r"([\d,.]+)\s?(\D*)", text).groups()
    return float(digits.replace(",", "")) * UNITS[unit]


def _logarithmic(ticks):
    (first_at, first), (last_at, last) = ticks[0], ticks[-1]
    return lambda pixel: first * exp(log(last / first) * (pixel - first_at) / (last_at - first_at))


class Drawing:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.summary = self.root.get("aria-label").replace("\xa0", " ")
        self.texts = [
            "".join(text.itertext()).replace("\xa0", " ") for text in self.root.iterfind(".//{*}text")
        ]

    @classmethod
    def of(cls, name, layout="wide", **settings):
        return cls(FIGURES[name].svg(setup(**settings), layout))

    def marks(self, **data):
        return [
            mark
            for mark in self.root.iter()
            if all(mark.get(f"data-{key}") == value for key, value in data.items())
        ]

    def spec(self, name):
        return json.loads(self.root.find(f".//*[@data-{name}]").get(f"data-{name}"))

    def _ticks(self, anchor, coordinate, shift):
        return [
            (float(text.get(coordinate)) - shift, number(text.text))
            for text in self.root.iterfind(f".//*[@class='small muted {anchor}']")
            if not len(text) and re.fullmatch(r"[\d,.]+\s?\D{0,2}", text.text)
        ]

    def x(self, pixel):
        # The last label may have been nudged off its tick, to stay on the canvas.
        return _logarithmic(self._ticks("middle", "x", 0)[:-1])(pixel)

    def y(self, pixel):
        """On whichever plot the pixel lies. Each plot's ticks run upwards."""
        plots = [[]]
        for tick in self._ticks("end", "y", 4):
            if plots[-1] and tick[0] > plots[-1][-1][0]:
                plots.append([])
            plots[-1].append(tick)
        return _logarithmic(min(plots, key=lambda ticks: min(abs(at - pixel) for at, _ in ticks)))(pixel)

    def pixels(self, **data):
        (mark,) = self.marks(**data)
        return [(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.-]+) ([\d.-]+)", mark.get("d"))]

    def line(self, **data):
        return [(self.x(x), self.y(y)) for x, y in self.pixels(**data)]

    def height_at(self, x, **data):
        points = self.line(**data)
        for (left, start), (right, end) in pairwise(points):
            if left * 0.995 <= x <= right * 1.005 and left < right:
                return start * (end / start) ** (log(x / left) / log(right / left))
        raise AssertionError(f"the line does not reach {x}")

    def rule(self, mark):
        return self.line(mark=mark)[0][0]

    def dot(self, **data):
        (mark,) = self.marks(**data)
        return self.x(float(mark.get("cx"))), self.y(float(mark.get("cy")))

    def marker(self):
        (grip,) = self.root.iterfind(".//*[@class='grip']")
        return self.x(float(grip.get("cx"))), self.y(float(grip.get("cy")))

    def reading(self, heading):
        spec = self.spec("readout")
        (values,) = [row[3] for row in spec["rows"] if row[2].replace("\xa0", " ") == heading]
        return {
            name: value.replace("\xa0", " ") for (name, _), value in zip(spec["series"], values, strict=True)
        }


def span(mark):
    return float(mark.get("x")), float(mark.get("x")) + float(mark.get("width"))
