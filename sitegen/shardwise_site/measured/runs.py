"""The table of measured runs, and the estimator's answer for each."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shardwise.estimator.job import Job, load_job
from shardwise.planner.constants import Constants
from shardwise.planner.defaults import complete_layout
from shardwise.planner.memory import peak_memory
from shardwise.planner.step_time import step_time
from shardwise.planner.workload import Workload

TABLE = Path(__file__).with_name("runs.json")
VALIDATION = Path(__file__).with_name("validation.json")  # written by tools/fit_constants.py


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    source: str
    source_label: str
    source_title: str
    credit: Mapping[str, str]  # repository, path, commit and licence, or paper
    caveats: tuple[str, ...]  # the run's own, then its source's
    job: Job
    step_time_s: float | None
    published_as: str | None  # the figure from which the step time follows
    peak_memory_bytes: float | None


class Prediction(NamedTuple):
    step_time_s: float
    peak_memory_bytes: float


@cache
def measured_runs() -> tuple[Run, ...]:
    table = json.loads(TABLE.read_text(encoding="utf-8"))
    runs = []
    for row in table["runs"]:
        source = table["sources"][row["source"]]
        runs.append(
            Run(
                id=row["id"],
                source=row["source"],
                source_label=source["label"],
                source_title=source["title"],
                credit=row.get("credit", source["credit"]),
                caveats=tuple(entry["caveat"] for entry in (row, source) if "caveat" in entry),
                job=load_job({**row["job"], "model": table["models"][row["job"]["model"]]}),
                step_time_s=row.get("step_time_s"),
                published_as=row.get("published_as"),
                peak_memory_bytes=row.get("peak_memory_bytes"),
            )
        )
    return tuple(runs)


def predict(run: Run, constants: Constants) -> Prediction:
    work = Workload(run.job, constants)
    layout = complete_layout(work)
    return Prediction(step_time(work, layout).total, peak_memory(work, layout).total)
