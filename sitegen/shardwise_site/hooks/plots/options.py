"""The `:key: value` lines that open a plot's block."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from shardwise.errors import unknown_name
from shardwise_site.place import Place

OPTIONS = ("title", "x", "y", "unit", "labels", "colours", "x-label", "y-label", "controls", "name")
_MOST_CHARACTERS = 500


class Options(NamedTuple):
    start: Place
    texts: Mapping[str, str]
    places: Mapping[str, Place]
    lines: int  # of the block, before its caption

    @contextmanager
    def reading(self, key: str) -> Iterator[str]:
        with self.places.get(key, self.start).blamed():
            yield self.texts.get(key, "")

    def listed(self, key: str) -> list[str]:
        text = self.texts.get(key, "")
        return [part.strip() for part in text.split(";" if ";" in text else ",") if part.strip()]


def read_options(body: str, start: Place, known: Collection[str] = OPTIONS) -> Options:
    texts: dict[str, str] = {}
    places: dict[str, Place] = {}
    lines, has_caption = 0, False
    for row, line in enumerate(body.split("\n"), start=1):
        place, found = start.below(row), re.match(r"\s*(:?)([\w-]+):(.*)", line)
        key = found[2].lower().replace("colors", "colours") if found else ""
        if not found or not found[1] or has_caption:
            if found and key in known and (found[1] or (key == found[2] and not has_caption)):
                place.warn(f"this shows in the caption; an option reads “:{key}: …”, before the caption")
            has_caption = has_caption or bool(line.strip())
            continue
        if key not in known:
            raise place.error(unknown_name("option", found[2], known))
        if key in texts:
            raise place.error(f"this block already has :{key}:")
        if re.search(r"\{\w+\}`", found[3]):
            place.warn(f"a hook in :{key}: is shown as typed; hooks work only in the caption")
        if len(found[3]) > _MOST_CHARACTERS:
            raise place.error(f"an option holds up to {_MOST_CHARACTERS} characters")
        texts[key], places[key], lines = " ".join(found[3].split()), place, row
    return Options(start, texts, places, lines)
