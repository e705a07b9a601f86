"""Fit the estimator's constants to the measured runs, and cross-validate the fit.

Run `python tools/fit_constants.py` after any change to the estimator, a framework, the hardware presets or
the runs. It rewrites engine/shardwise/estimator/fitted.json, training/measured/validation.json
and the tables of errors in docs/accuracy.md. With `--keep` it fits nothing, and only estimates the runs
again with the constants that it found last, which takes a few seconds.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from statistics import median

from fitting import RobustFit, sample

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator import fitted
from shardwise.estimator.constants import STACK_CONSTANTS, Constants
from shardwise.estimator.flops import peak_flops_per_s
from shardwise.estimator.workload import Workload
from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise.parallel.layout import TRANSFORMERS, Layout
from shardwise.planner import trust
from shardwise_site.training.measured import hugging_face
from shardwise_site.training.measured.memory_ranges import coverage, memory_errors
from shardwise_site.training.measured.report import accuracy_report
from shardwise_site.training.measured.runs import Run, measured_runs, transformers_runs
from shardwise_site.training.measured.validation import (
    SCHEMES,
    VALIDATION,
    Estimated,
    fold_constants,
    folds,
    recorded_coverage,
    source_weights,
    stack_fold_constants,
    summarize,
)
from shardwise_site.training.measured.wording import errors_table, memory_ranges_table, time_ranges_table

MANUAL = Path(__file__).parents[1] / "docs" / "accuracy.md"
LEAST_TIME_ERROR = 0.15  # a handful of sources cannot vouch for less
# The timed runs that have it offload only frozen weights, and update nothing of size on the host.
MEASURED_IN_PART = {"weights or optimizer state offloaded"}


def _p90(errors: Mapping[Run, float]) -> float:
    return summarize(errors.values(), source_weights(list(errors))).p90


def time_errors(errors: Mapping[Run, float]) -> dict[str, float]:
    """For each kind of job."""
    kinds: dict[str, dict[Run, float]] = {}
    for run, error in errors.items():
        kinds.setdefault(trust.kind_of(run.job), {})[run] = error
    return {kind: round(max(LEAST_TIME_ERROR, _p90(kinds[kind])), 3) for kind in sorted(kinds)}


@cache
def _traits(run: Run) -> frozenset[str]:
    return frozenset(trust.traits(Workload(run.job), run.layout)) - MEASURED_IN_PART


def measured_traits(runs: Iterable[Run]) -> frozenset[str]:
    """One cluster with changed figures says nothing of another."""
    return frozenset[str]().union(*map(_traits, runs)) - {trust.OTHER_HARDWARE}


def trait_counts(timed: Sequence[Run]) -> dict[str, int]:
    """Every trait that an estimate on a preset chip can warn of, the chips first."""
    seen = Counter(trait for run in timed for trait in _traits(run))
    jobs = [replace(timed[0].job, hardware=chip) for chip in HARDWARE.values()]
    checklists = [trust.trait_checklist(Workload(job), Layout()) for job in jobs]
    # A framework's trait is in no generic layout's list.
    checklists += [
        trust.trait_checklist(Workload(job), Layout(framework=key))
        for job in jobs
        for key in REAL_FRAMEWORKS
        if not framework_named(key).cluster_refusal(job)
    ]
    return {trait: seen[trait] for alike in zip(*checklists, strict=True) for trait in alike}


@cache
def _time_at_peak_s(run: Run) -> float:
    job, flops = run.job, Workload(run.job).flops_per_token.total * run.job.batch_tokens
    return flops / (job.chips * peak_flops_per_s(job.hardware, run.layout.precision))


def baseline(training: Sequence[Run]) -> Callable[[Run], float]:
    """Step time from one utilisation for each chip type: the median of its runs, or of all if it has none."""
    seen: dict[str, list[float]] = {}
    for run in training:
        seen.setdefault(run.job.hardware.name, []).append(_time_at_peak_s(run) / (run.step_time_s or 0))
    usual = {name: median(utilisations) for name, utilisations in seen.items()}
    overall = median(utilisation for chip in seen.values() for utilisation in chip)
    return lambda run: _time_at_peak_s(run) / usual.get(run.job.hardware.name, overall)


def fit_folds() -> tuple[Constants, dict[str, dict[str, Constants]]]:
    """The constants for all runs, and for each scheme those without each of its folds."""
    fit = RobustFit(sample(measured_runs()))
    refits = {
        scheme: {fold: fit.without(set(runs)) for fold, runs in folds(scheme).items()} for scheme in SCHEMES
    }
    return fit.constants, refits


def fit_stack(common: Constants) -> tuple[Constants, dict[str, Constants]]:
    """The Hugging Face stack's own constants for all its runs, and without each of their sources."""
    runs = sample(transformers_runs())
    fit, sources = RobustFit(runs, STACK_CONSTANTS, common), dict.fromkeys(run.source for run in runs)
    return fit.constants, {
        one.key: fit.without({run for run in runs if run.source == one}) for one in sources
    }


def stack_time_error(rows: Iterable[hugging_face.Scored]) -> dict[str, float]:
    errors = {row.run: row.time for row in rows if row.time is not None}
    return {framework_named(TRANSFORMERS).title: round(max(LEAST_TIME_ERROR, _p90(errors)), 3)}


def cross_validate(in_use: Constants, refits: Mapping[str, Mapping[str, Constants]]) -> dict[Run, Estimated]:
    by_row = {
        run: run.estimated_s(refits["by_row"][fold]) for fold, runs in folds("by_row").items() for run in runs
    }
    without = refits["by_source"]
    errors = {run: run.estimated_s(without[run.source.key]) / (run.step_time_s or 0) - 1 for run in by_row}
    said = {}
    for source, runs in groupby(measured_runs(), lambda run: run.source):
        others = {run: error for run, error in errors.items() if run.source != source}
        ranges, seen, usual_s = time_errors(others), measured_traits(others), baseline(list(others))
        families = {run.job.hardware.family for run in others}
        for run in runs:
            # A run that ran out of memory has an estimate too, since a sweep's pick may fall on it.
            unseen_s = run.estimated_s(without[source.key]) if source.key in without else None
            timed = bool(run.step_time_s)
            said[run] = Estimated(
                fitted_s=run.estimated_s(in_use) if timed else None,
                by_row_s=by_row.get(run),
                by_source_s=unseen_s,
                baseline_s=usual_s(run) if timed else None,
                time_error=trust.time_error(run.job, _traits(run) <= seen, ranges, families)
                if timed
                else None,
                memory_bytes=run.estimated_memory_bytes if run.memory_bytes else None,
                fits=run.estimated_to_fit,
                is_moe=run.job.model.is_moe,
            )
    return said


def _lines(rows: Iterable[Iterable[object]]) -> str:
    short = ([float(f"{cell:.5g}") if isinstance(cell, float) else cell for cell in row] for row in rows)
    return ",\n".join(json.dumps(row, separators=(",", ":")) for row in short)


def _write_tables(*tables: str) -> None:
    """Each replaces the table in the manual that has its heading."""
    manual = MANUAL.read_text(encoding="utf-8")
    for table in tables:
        heading = re.escape(table.splitlines()[0])
        manual = re.sub(rf"^{heading}\n(\|.*\n)*", table, manual, flags=re.M)
        print(table)
    MANUAL.write_text(manual, encoding="utf-8")


def main() -> None:
    constants, refits = (fitted.CONSTANTS, fold_constants()) if "--keep" in sys.argv else fit_folds()
    constants, stack = (constants, stack_fold_constants()) if "--keep" in sys.argv else fit_stack(constants)
    scored = hugging_face.scored_runs(stack)
    timed, said = [run for run in measured_runs() if run.step_time_s], cross_validate(constants, refits)
    times = time_errors({run: (said[run].by_source_s or 0) / (run.step_time_s or 0) - 1 for run in timed})
    times |= stack_time_error(scored)
    timed += [run for run in transformers_runs() if run.step_time_s]
    ranges = memory_errors()
    found = {
        "constants": constants._asdict(),
        "time_errors": times,
        "memory_errors": ranges,
        "measured_families": sorted({run.job.hardware.family for run in timed}),
        "measured_traits": sorted(measured_traits(timed)),
    }
    fitted.FITTED_FILE.write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")
    kept = json.dumps(refits, separators=(",", ":")).replace("],", "],\n")
    traits = json.dumps(trait_counts(timed), indent=0)
    tables = f'"coverage":[\n{_lines(coverage(ranges))}\n],\n"runs":[\n{_lines(said.values())}\n]'
    own = {source: {name: getattr(one, name) for name in STACK_CONSTANTS} for source, one in stack.items()}
    record = f'{{"stack":{json.dumps(own)},\n"constants":{kept},\n"traits":{traits},\n{tables}}}\n'
    VALIDATION.write_text(record, encoding="utf-8")
    _write_tables(
        errors_table(accuracy_report()),
        hugging_face.targets_table(scored),
        hugging_face.sources_table(scored),
        time_ranges_table(times),
        memory_ranges_table(ranges, recorded_coverage()),
    )


if __name__ == "__main__":
    main()
