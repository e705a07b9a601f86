"""Runs, errors and sources, in the accuracy page's words."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardwise.notation import seconds, size
from shardwise_site.measured.report import Comparison, Row


class Quantity(NamedTuple):
    key: str  # the field of a Row, and of the report
    title: str
    show: Callable[[float], str]

    def of(self, rows: Iterable[Row]) -> list[tuple[Row, Comparison]]:
        """The runs that measured it."""
        return [(row, found) for row in rows if (found := getattr(row, self.key))]


TIME = Quantity("time", "Step time", seconds)
MEMORY = Quantity("memory", "Peak memory", size)
QUANTITIES = {quantity.key: quantity for quantity in (TIME, MEMORY)}


class Source(NamedTuple):
    key: str
    label: str
    title: str
    runs: int
    caveat: str
    published_as: list[str]
    credits: list[Mapping[str, str]]


def signed(error: float, decimals: int = 1) -> str:
    """+4.2%, −12.0%, and no sign on what rounds to nothing."""
    magnitude = f"{abs(error):.{decimals}%}"
    return magnitude if not float(magnitude[:-1]) else ("+" if error > 0 else "−") + magnitude


def cluster(row: Row) -> str:
    return f"{row.run.job.chips:,}\xa0×\xa0{row.run.job.hardware.name}"


def headline(row: Row) -> str:
    return f"{row.run.job.model.name} on {cluster(row)}"


def setting(row: Row) -> str:
    """The batch and what sets the layout apart. A choice that its source did not publish is left out."""
    job, layout = row.run.job, row.estimate.layout
    degrees = [
        f"{axis.upper()}\xa0{n:,}"
        for axis in ("tp", "cp", "pp", "dp", "ep")
        if (n := getattr(layout, axis)) > 1
    ]
    choices = {
        "zero": f"ZeRO-{layout.zero}" if layout.zero > 1 else "",
        "recompute": f"{layout.recompute} recompute" if layout.recompute != "none" else "",
        "precision": "fp8" if layout.precision == "fp8" else "",
    }
    stated = [words for key, words in choices.items() if words and key in job.layout]
    parts = (*degrees, *stated, f"{job.global_batch:,}\xa0×\xa0{job.seq_len:,} tokens")
    return ", ".join(parts)


def sources(rows: Iterable[Row]) -> list[Source]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.run.source, []).append(row)
    listed = []
    for key, members in grouped.items():
        runs = [row.run for row in members]
        forms = [re.sub(r"^[\d.]+ ", "", run.published_as) for run in runs if run.published_as]
        credits = {tuple(run.credit.values()): run.credit for run in runs}
        first = runs[0]
        listed.append(
            Source(
                key, first.source_label, first.source_title, len(runs), first.caveats[-1],
                list(dict.fromkeys(forms)), list(credits.values()),
            )
        )  # fmt: skip
    return listed
