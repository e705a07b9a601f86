"""The estimate of one job with one layout."""

from dataclasses import dataclass
from typing import Any

from shardwise.estimator.job import Job, JobSpec, load_job
from shardwise.notation import percent
from shardwise.parallel.layout import Layout
from shardwise.planner.bottleneck import Bottleneck, bottleneck
from shardwise.planner.defaults import complete_layout
from shardwise.planner.flops import peak_flops_per_s
from shardwise.planner.memory import USABLE_MEMORY, Memory, peak_memory
from shardwise.planner.step_time import StepTime, step_time
from shardwise.planner.trust import ErrorRange, error_range, unmeasured_traits
from shardwise.planner.workload import Workload


def _true_range(estimated: float, error: float) -> tuple[float, float]:
    """The measurements from which an estimate is off by at most `error`."""
    return estimated / (1 + error), estimated / (1 - error)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    job: Job
    layout: Layout
    microbatches: int
    flops_per_step: float  # what the model needs: causal attention, no recomputation
    time: StepTime
    memory: Memory
    bottleneck: Bottleneck
    error: ErrorRange
    warnings: tuple[str, ...]

    @property
    def step_time_s(self) -> float:
        return self.time.total

    @property
    def mfu(self) -> float:
        """Of the dense bf16 peak, or of the dense fp8 peak for an fp8 run."""
        return self.flops_per_s_per_chip / peak_flops_per_s(self.job.hardware, self.layout.precision)

    @property
    def flops_per_s_per_chip(self) -> float:
        return self.flops_per_step / (self.step_time_s * self.job.chips)

    @property
    def tokens_per_s(self) -> float:
        return self.job.batch_tokens / self.step_time_s

    @property
    def tokens_per_s_per_chip(self) -> float:
        return self.tokens_per_s / self.job.chips

    @property
    def peak_memory_bytes(self) -> float:
        return self.memory.total

    @property
    def fits(self) -> bool:
        return self.peak_memory_bytes <= self.job.hardware.HBM

    @property
    def days(self) -> float | None:
        return None if self.job.tokens is None else self.job.tokens / self.tokens_per_s / 86_400

    @property
    def cost(self) -> float | None:
        price, days = self.job.price_per_chip_hour, self.days
        return None if price is None or days is None else price * self.job.chips * 24 * days

    @property
    def step_time_range_s(self) -> tuple[float, float]:
        return _true_range(self.step_time_s, self.error.step_time)

    @property
    def peak_memory_range_bytes(self) -> tuple[float, float]:
        return _true_range(self.peak_memory_bytes, self.error.peak_memory)

    @property
    def defaulted(self) -> tuple[str, ...]:
        """The layout's keys that the job did not state."""
        return tuple(key for key in Layout._fields if key not in self.job.layout)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise estimate`; docs/jobs.md explains each key."""
        figures = (
            "step_time_s", "mfu", "tokens_per_s", "tokens_per_s_per_chip", "flops_per_s_per_chip",
            "flops_per_step", "peak_memory_bytes", "fits", "days", "cost", "microbatches",
        )  # fmt: skip
        return {
            **{name: getattr(self, name) for name in figures},
            "time_s": self.time._asdict(),
            "memory_bytes": self.memory._asdict(),
            "bottleneck": self.bottleneck._asdict(),
            "layout": self.layout._asdict(),
            "defaulted": list(self.defaulted),
            "error_range": {
                "step_time_s": list(self.step_time_range_s),
                "peak_memory_bytes": list(self.peak_memory_range_bytes),
                "like_measured_runs": self.error.like_measured_runs,
            },
            "warnings": list(self.warnings),
        }


def _cautions(work: Workload, layout: Layout, memory: Memory) -> list[str]:
    job = work.job
    filled = memory.total / job.hardware.HBM
    cautions = {
        f"Memory is {percent(filled)} full, which leaves little for the runtime and for error.": (
            USABLE_MEMORY < filled <= 1
        ),
        "Routing is taken as even; a busier expert slows the step and takes more memory.": job.model.is_moe,
        "On a TPU, fp8 is priced at the int8 rate.": layout.precision == "fp8" and job.hardware.is_torus,
        "Most frameworks interleave only when the microbatches are a multiple of pp.": (
            layout.virtual_stages > 1 and work.microbatches(layout) % layout.pp > 0
        ),
        "A pipeline accumulates whole gradients, so ZeRO does not shard them here.": (
            layout.zero >= 2 and layout.pp > 1
        ),
        "A cost needs a token budget (tokens) as well as a price.": (
            job.price_per_chip_hour is not None and job.tokens is None
        ),
    }
    return [caution for caution, applies in cautions.items() if applies]


def estimate_layout(work: Workload, layout: Layout) -> Estimate:
    """For a whole layout that can run."""
    time, memory = step_time(work, layout), peak_memory(work, layout)
    unmeasured = unmeasured_traits(work, layout)
    unlike = f"No measured run is like this one: none has {', or '.join(unmeasured)}."
    return Estimate(
        job=work.job,
        layout=layout,
        microbatches=work.microbatches(layout),
        flops_per_step=work.flops_per_token.total * work.job.batch_tokens,
        time=time,
        memory=memory,
        bottleneck=bottleneck(work, layout, time, memory),
        error=error_range(like_measured_runs=not unmeasured),
        warnings=(*([unlike] if unmeasured else []), *work.model.warnings, *_cautions(work, layout, memory)),
    )


def estimate(job: JobSpec) -> Estimate:
    """Estimate a `Job`, a mapping or a job file. Missing layout keys get their defaults."""
    work = Workload(load_job(job))
    return estimate_layout(work, complete_layout(work))
