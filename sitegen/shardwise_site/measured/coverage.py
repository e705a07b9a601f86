"""Which of the traits that strain the estimator have been timed, and how often."""

from collections import Counter
from dataclasses import replace

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.planner.trust import trait_checklist, traits
from shardwise_site.measured.report import AccuracyReport


def timed_runs_by_trait(report: AccuracyReport) -> dict[str, int]:
    """Every trait that an estimate on a preset chip can warn of, the chips first."""
    seen = Counter(
        trait
        for row in report.rows
        if row.time
        for trait in traits(Workload(row.run.job), row.estimate.layout)
    )
    any_job = report.rows[0].run.job
    checklists = [
        trait_checklist(Workload(replace(any_job, hardware=chip)), Layout()) for chip in HARDWARE.values()
    ]
    return {trait: seen[trait] for alike in zip(*checklists, strict=True) for trait in alike}
