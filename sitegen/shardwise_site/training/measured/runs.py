"""The published runs, and the estimator's answer for each.

Each source is a file in published/. The measurements are their authors', and the rows are model-transcribed.
A row's cells follow "columns", and "shared" has the cells that all rows have in common. In a column that
"lists" names, a cell is a place in that list. A null, like a missing column, was not published.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from shardwise.estimator.constants import Constants
from shardwise.estimator.memory.peak import Peak, capacity, stage_peaks
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.job import JOB_KEYS, Job
from shardwise.job.load import load_job
from shardwise.parallel.layout import KEYS, Layout
from shardwise.planner.defaults import complete_layout

FOLDER = Path(__file__).with_name("published")
# What a figure of memory counts: tensors, the allocator's pool too, the runtime too, or rank 0's tensors.
ALLOCATED, RESERVED, WHOLE_DEVICE, FIRST_STAGE = "allocated", "reserved", "nvidia-smi", "first stage"
UNSTATED = "unstated"  # It is compared with the whole device, which is what most users read.


@dataclass(frozen=True)
class Publication:
    key: str
    label: str
    title: str
    caveat: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    source: Publication
    spec: Mapping[str, Any]  # the job, as a job file has it
    credit: Mapping[str, str]  # repository, path, commit and licence, or paper
    id: str | None = None  # a name for a well-known run, which the fit always takes
    line: int | None = None  # in the credited file
    sweep: int | None = None  # a source's runs of one number share a model, a cluster and a batch
    step_time_s: float | None = None
    published_as: str | None = None  # the figure from which the step time follows
    memory_bytes: float | None = None
    memory_kind: str | None = None
    out_of_memory: bool = False
    length_is_a_cap: bool = False  # samples were shorter than `seq_len`, and the longest may have been too
    is_bucketed: bool = False  # a batch's samples were alike in length, which a job cannot state
    chip_is_stated: bool = True  # or else the job's chip stands in, and the run says nothing on fitting

    @cached_property
    def job(self) -> Job:
        return load_job(self.spec)

    @cached_property
    def layout(self) -> Layout:
        """A microbatch that its source left out is taken to leave no headroom, as in a tuned run."""
        return complete_layout(Workload(replace(self.job, headroom=0.0))).layout

    @cached_property
    def _peaks(self) -> list[Peak]:
        return stage_peaks(Workload(self.job), framework_named(self.layout.framework), self.layout)

    @property
    def estimated_memory_bytes(self) -> float:
        """Of the kind that the run reported. No fitted constant bears on it."""
        if self.memory_kind == FIRST_STAGE:
            return next(peak.memory.total for peak in self._peaks if peak.stage.has_embedding)
        tensors = max(peak.memory.total for peak in self._peaks)
        reserve = framework_named(self.layout.framework).reserve(self.job)
        pool = tensors * (1 + reserve.slack)
        if self.memory_kind in (WHOLE_DEVICE, UNSTATED):
            return pool + reserve.runtime_bytes
        return pool if self.memory_kind == RESERVED else tensors

    @property
    def estimated_to_fit(self) -> bool:
        room = capacity(self.job, framework_named(self.layout.framework))
        return all(room.holds(peak.memory.total, peak.host_bytes) for peak in self._peaks)

    def estimated_s(self, constants: Constants) -> float:
        job = self.job
        if self.is_bucketed:
            job = replace(job, seq_len=job.lengths.mean, mean_seq_len=None)
        return step_time(Workload(job, constants), framework_named(self.layout.framework), self.layout).total


def _runs_in(path: Path) -> Iterator[Run]:
    table = json.loads(path.read_bytes())
    source, lists = Publication(path.stem, table["label"], table["title"], table["caveat"]), table["lists"]
    for row in table["rows"]:
        cells = table["shared"] | {
            name: lists[name][cell] if name in lists else cell
            for name, cell in zip(table["columns"], row, strict=True)
            if cell is not None
        }
        spec = {key: cells.pop(key) for key in JOB_KEYS if key in cells}
        spec["layout"] = {key: cells.pop(key) for key in KEYS if key in cells}
        yield Run(source=source, spec=spec, **cells)


def _runs_under(folder: Path) -> tuple[Run, ...]:
    return tuple(run for path in sorted(folder.glob("*.json")) for run in _runs_in(path))


@cache
def finetuning_runs() -> tuple[Run, ...]:
    """No constant is fitted to these."""
    return _runs_under(FOLDER / "fine-tuning")


@cache
def transformers_runs() -> tuple[Run, ...]:
    """Those of the Hugging Face stack. Only that stack's own constants are fitted to them."""
    return _runs_under(FOLDER / "transformers")


@cache
def measured_runs() -> tuple[Run, ...]:
    return _runs_under(FOLDER)
