"""Runs, errors and sources, in the accuracy page's words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shardwise.notation import seconds, size
from shardwise_site.training.measured.report import AccuracyReport, MeasuredAndEstimated, Row
from shardwise_site.training.measured.validation import Coverage

_AXES = ("tp", "cp", "pp", "dp", "ep")
_MOST_PATHS = 3
SCHEMES = {
    "by_source": "By source",
    "by_row": "By row",
    "moe.by_source": "By source, for mixtures of experts",
    "moe.by_row": "By row, for mixtures of experts",
    "fitted": "With nothing hidden",
    "baseline": "The baseline, by source",
}


class Metric(NamedTuple):
    key: str  # the field of a Row, and of the report
    title: str
    show: Callable[[float], str]
    most_shown: int  # of one source

    def of(self, rows: Iterable[Row]) -> list[tuple[Row, MeasuredAndEstimated]]:
        """The runs that measured it."""
        return [(row, found) for row in rows if (found := getattr(row, self.key))]

    def shown(self, report: AccuracyReport) -> list[tuple[Row, MeasuredAndEstimated]]:
        """An even spread of each source's runs, so that the page stays light."""
        spreads = (self.of(one.rows) for one in report.sources)
        return [
            runs[index * len(runs) // min(len(runs), self.most_shown)]
            for runs in spreads
            for index in range(min(len(runs), self.most_shown))
        ]

    def worst(self, report: AccuracyReport, how_many: int) -> list[tuple[Row, MeasuredAndEstimated]]:
        """The largest errors, with no more than one from a source."""
        spreads = filter(None, (self.of(one.rows) for one in report.sources))
        misses = [max(runs, key=lambda run: abs(run[1].error)) for runs in spreads]
        return sorted(misses, key=lambda run: -abs(run[1].error))[:how_many]


TIME = Metric("time", "Step time", seconds, 10)
MEMORY = Metric("memory", "Peak memory", size, 16)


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
    job, stated = row.run.job, row.run.job.layout
    degrees = [f"{axis.upper()}\xa0{stated[axis]:,}" for axis in _AXES if stated.get(axis, 1) > 1]
    choices = (
        f"ZeRO-{stated['zero']}" if stated.get("zero", 0) > 1 else "",
        f"{stated['recompute']} recompute" if stated.get("recompute", "none") != "none" else "",
        "fp8" if stated.get("precision") == "fp8" else "",
    )
    batch = f"{job.global_batch:,}\xa0×\xa0{job.seq_len:,} tokens"
    return ", ".join((*degrees, *filter(None, choices), batch))


def credits(rows: Iterable[Row]) -> list[Mapping[str, str]]:
    """One for each repository and commit, or paper. Many files of one commit are counted, not listed."""
    paths: dict[tuple[tuple[str, str], ...], dict[str, None]] = {}
    for credit in (row.run.credit for row in rows):
        place = tuple(item for item in credit.items() if item[0] != "path")
        paths.setdefault(place, {})[credit.get("path", "")] = None
    return [
        {**dict(place), "path": ", ".join(files) if len(files) <= _MOST_PATHS else f"{len(files)} files"}
        for place, files in paths.items()
    ]


def errors_table(report: AccuracyReport) -> str:
    """In Markdown, for docs/accuracy.md."""
    source, rows, time = "a whole source", "a tenth of the rows", report.time
    lines = (
        ("step time", source, time["by_source"]),
        ("step time", rows, time["by_row"]),
        ("step time", "nothing", time["fitted"]),
        ("step time, by the baseline", source, time["baseline"]),
        ("step time of mixtures of experts", source, time["moe.by_source"]),
        ("step time of mixtures of experts", rows, time["moe.by_row"]),
        ("peak memory", "nothing is fitted", report.memory),
    )
    head = "| runs | left out of the fit | mean | median | 90th percentile |\n|---|---|---|---|---|\n"
    return head + "".join(
        f"| {name} ({found.runs:,}) | {hidden} | {found.mean:.1%} | {found.median:.1%} | {found.p90:.1%} |\n"
        for name, hidden, found in lines
    )


def time_ranges_table(errors: Mapping[str, float]) -> str:
    head = "| kind of job | error allowed for |\n|---|---|\n"
    return head + "".join(f"| {kind} | {error:.0%} |\n" for kind, error in errors.items())


def memory_ranges_table(errors: Mapping[str, float], rows: Sequence[Coverage]) -> str:
    lines = [
        "| kind of run | error | peaks | under the top | with their source left out |",
        "|---|" + "--:|" * 4,
    ]
    for kind, error in errors.items():
        counts = [(row.peaks, row.covered, row.covered_unseen) for row in rows if row.kind == kind]
        peaks, covered, unseen = map(sum, zip(*counts, strict=True))
        lines.append(f"| {kind} | {error:.0%} | {peaks} | {covered / peaks:.0%} | {unseen / peaks:.0%} |")
    return "\n".join(lines) + "\n"
