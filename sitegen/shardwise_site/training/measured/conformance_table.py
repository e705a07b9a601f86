"""What the frameworks' own code said of our exports, summed up for the accuracy page."""

from collections.abc import Sequence
from typing import NamedTuple

from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise_site.training.measured.records import ACCEPTED, OUT_OF_MEMORY, REFUSED, Record, records_of
from shardwise_site.training.measured.validation import Errors, summarize


class ConformanceRow(NamedTuple):
    key: str
    title: str
    release: str
    accepted: int
    out_of_memory: int
    refused: int
    false_fits: int  # of those out of memory, the ones that were estimated to fit
    memory: Errors | None
    memory_set_aside: Errors | None
    best_plans: int
    best_plans_accepted: int


def _memory_errors(records: Sequence[Record]) -> Errors | None:
    errors = [error for record in records if (error := record.memory_error) is not None]
    return summarize(errors) if errors else None


def conformance_row(key: str, records: Sequence[Record]) -> ConformanceRow:
    framework, outcomes = framework_named(key), [record.outcome for record in records]
    best = [record.outcome for record in records if record.best_plan]
    return ConformanceRow(
        key=key,
        title=framework.title,
        release=framework.release,
        accepted=outcomes.count(ACCEPTED),
        out_of_memory=outcomes.count(OUT_OF_MEMORY),
        refused=outcomes.count(REFUSED),
        false_fits=sum(record.estimate.fits for record in records if record.outcome == OUT_OF_MEMORY),
        memory=_memory_errors(records),
        memory_set_aside=_memory_errors([record for record in records if record.set_aside]),
        best_plans=len(best),
        best_plans_accepted=best.count(ACCEPTED),
    )


def conformance_rows() -> list[ConformanceRow]:
    return [conformance_row(key, records_of(key)) for key in REAL_FRAMEWORKS]
