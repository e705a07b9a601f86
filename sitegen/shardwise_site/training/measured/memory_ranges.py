"""The error that each kind of run states for its memory, and how many real peaks that error covers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.planner.estimate import estimate
from shardwise.planner.memory_uncertainty import (
    ADAPTERS,
    UNCHECKED_MEMORY_ERROR,
    is_unchecked,
    memory_error,
    memory_evidence,
    uncertain_share,
)
from shardwise_site.training.measured.records import records_of
from shardwise_site.training.measured.runs import ALLOCATED, finetuning_runs, measured_runs, transformers_runs
from shardwise_site.training.measured.validation import Coverage, percentile, summarize

LEAST_ERROR = 0.03  # a handful of checks cannot vouch for less
# With fp32 adapters and dropout, PEFT keeps 92 bytes for each 45 that we count; counted on a Llama's layer.
LEAST_ADAPTERS_ERROR = 1 - 45 / 92
COVERED = 0.9  # of each source's peaks


class RealPeak(NamedTuple):
    """A published run's peak, or the one that a framework's own code counted for an export."""

    source: str
    job: Job
    layout: Layout
    shortfall: float  # of the estimate, as a share of the real peak; negative where the estimate is over it
    published: bool

    @property
    def kind(self) -> str:
        return memory_evidence(self.job, self.layout.framework)

    def is_covered(self, errors: Mapping[str, float]) -> bool:
        return self.shortfall <= memory_error(self.job, self.layout, errors)


def _checked_peaks(framework: str) -> Iterator[RealPeak]:
    """Each tests `generic` too, which stands for software that we know nothing of."""
    source = f"{framework_named(framework).title}'s own counts"
    for record in records_of(framework):
        if record.peak_memory_bytes:
            layout = {**record.job["layout"], "framework": GENERIC}
            for found in (record.estimate, estimate({**record.job, "framework": GENERIC, "layout": layout})):
                shortfall = 1 - found.peak_memory_bytes / record.peak_memory_bytes
                yield RealPeak(source, found.job, found.layout, shortfall, published=False)


@cache
def real_peaks() -> tuple[RealPeak, ...]:
    # The stack's pool grows into whatever room there is, and gives it back before it runs out.
    allocated = (run for run in transformers_runs() if run.memory_kind == ALLOCATED)
    published = (
        RealPeak(
            run.source.label, run.job, run.layout, 1 - run.estimated_memory_bytes / run.memory_bytes, True
        )
        for run in (*measured_runs(), *finetuning_runs(), *allocated)
        if run.memory_bytes
    )
    return (*published, *(peak for key in REAL_FRAMEWORKS for peak in _checked_peaks(key)))


def _grouped(peaks: Iterable[RealPeak], key: Callable[[RealPeak], str]) -> dict[str, list[RealPeak]]:
    groups: dict[str, list[RealPeak]] = {}
    for peak in peaks:
        groups.setdefault(key(peak), []).append(peak)
    return dict(sorted(groups.items()))


def _needed_error(peak: RealPeak) -> float:
    """Of its kind of run, for the peak to be covered. The error of an unchecked layout may be enough."""
    if is_unchecked(peak.job, peak.layout) and peak.shortfall <= UNCHECKED_MEMORY_ERROR:
        return 0.0
    return peak.shortfall / max(LEAST_ERROR, uncertain_share(peak.job, peak.layout))


def _least_error(peaks: Sequence[RealPeak]) -> float:
    """Sources differ far more than one source's runs do, so each must be covered on its own."""
    least = LEAST_ADAPTERS_ERROR if peaks[0].kind == ADAPTERS else LEAST_ERROR
    sources = _grouped(peaks, lambda peak: peak.source).values()
    return max(least, *(percentile(list(map(_needed_error, own)), COVERED) for own in sources))


def errors_from(peaks: Iterable[RealPeak]) -> dict[str, float]:
    """For each kind of run. They are rounded up, so that the peaks that set them stay covered."""
    kinds = _grouped(peaks, lambda peak: peak.kind)
    return {kind: round(_least_error(own) + 0.0005, 3) for kind, own in kinds.items()}


def memory_errors() -> dict[str, float]:
    """A framework's error is also no less than nine in ten of its checks' errors, in either direction."""
    errors = errors_from(real_peaks())
    for key in REAL_FRAMEWORKS:
        counted = [
            record
            for record in records_of(key)
            if record.peak_memory_bytes and not is_unchecked(record.estimate.job, record.estimate.layout)
        ]
        for records in filter(None, (counted, [record for record in counted if record.set_aside])):
            kind = memory_evidence(records[0].estimate.job, key)
            seen = summarize(record.memory_error or 0.0 for record in records).p90
            errors[kind] = max(errors[kind], round(seen, 3))
    return errors


def coverage(errors: Mapping[str, float]) -> Iterator[Coverage]:
    """For each kind of run and each source."""
    peaks = real_peaks()
    without = {
        source: errors_from(peak for peak in peaks if peak.source != source)
        for source in {peak.source for peak in peaks}
    }
    for kind, alike in _grouped(peaks, lambda peak: peak.kind).items():
        for source, own in _grouped(alike, lambda peak: peak.source).items():
            covered, unseen = (sum(peak.is_covered(one) for peak in own) for one in (errors, without[source]))
            yield Coverage(kind, source, own[0].published, len(own), covered, unseen)
