"""The estimate of one job with one layout."""

from dataclasses import dataclass, replace
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.estimator.flops import peak_flops_per_s
from shardwise.estimator.memory.peak import Capacity, Memory, capacity, peak_memory
from shardwise.estimator.routing import imbalance
from shardwise.estimator.time.step_time import StepTime, step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.job.load import JobSpec, load_job
from shardwise.job.not_understood import ignored_warning
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.parallel.layout import KEYS, Layout
from shardwise.planner.bottleneck import Bottleneck, bottleneck
from shardwise.planner.calibration import calibrated
from shardwise.planner.cautions import cautions
from shardwise.planner.defaults import complete_layout
from shardwise.planner.display import Displayed
from shardwise.planner.goodput import Goodput, goodput
from shardwise.planner.headroom import headroom
from shardwise.planner.trust import ErrorRange, error_range, unmeasured_traits


def _true_range(estimated: float, error: float) -> tuple[float, float]:
    """The measurements from which an estimate is off by at most `error`."""
    return estimated / (1 + error), estimated / (1 - error)


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(Displayed):
    job: Job
    layout: Layout
    microbatches: int
    flops_per_step: float  # what the model needs: causal attention, no recomputation
    time: StepTime
    scoring_s: float = 0.0  # for a precomputed reference to score one step's pairs, once before training
    memory: Memory
    host_memory_bytes: float  # what one chip keeps there
    capacity: Capacity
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
        return self.job.trained_tokens / self.step_time_s

    @property
    def tokens_per_s_per_chip(self) -> float:
        return self.tokens_per_s / self.job.chips

    @property
    def peak_memory_bytes(self) -> float:
        return self.memory.total

    @property
    def fits(self) -> bool:
        return self.capacity.holds(self.peak_memory_bytes, self.host_memory_bytes)

    @property
    def memory_limit_bytes(self) -> float:
        """What tensors can use of a chip's memory."""
        return self.capacity.chip

    @property
    def memory_margin_bytes(self) -> float:
        return self.memory_limit_bytes - self.peak_memory_bytes

    @property
    def fits_is_sure(self) -> bool:
        """Whether `fits` says the same over the whole range of the estimate's error."""
        ends = (self.capacity.holds(end, self.host_memory_bytes) for end in self.peak_memory_range_bytes)
        return self.has_range and all(holds == self.fits for holds in ends)

    @property
    def headroom(self) -> float:
        """The share of `memory_limit_bytes` that a plan with this layout must leave free."""
        return headroom(self.job, self.layout)

    @property
    def leaves_headroom(self) -> bool:
        return self.capacity.less(self.headroom).holds(self.peak_memory_bytes, self.host_memory_bytes)

    @property
    def framework(self) -> str:
        return self.layout.framework

    @property
    def days(self) -> float | None:
        tokens = self.job.run_tokens
        if tokens is None:
            return None
        steps = tokens / self.job.trained_tokens
        return steps * (self.step_time_s + self.scoring_s / self.job.epochs) / 86_400

    @property
    def cost(self) -> float | None:
        price, days = self.job.price_per_chip_hour, self.days
        return None if price is None or days is None else price * self.job.chips * 24 * days

    @property
    def goodput(self) -> Goodput:
        """`days` and `cost` are of an uninterrupted run. This allows for failures and checkpoints."""
        return goodput(self.job, self.days, self.cost)

    @property
    def has_range(self) -> bool:
        """The error on measured runs says nothing of an estimate for what may be the wrong model."""
        return not self.job.model.not_understood

    @property
    def step_time_range_s(self) -> tuple[float, float]:
        return _true_range(self.step_time_s, self.error.step_time)

    @property
    def peak_memory_range_bytes(self) -> tuple[float, float]:
        return _true_range(self.peak_memory_bytes, self.error.peak_memory)

    @property
    def defaulted(self) -> tuple[str, ...]:
        """The layout's keys that the job did not state, and that bear on the run."""
        return tuple(key for key in KEYS if key not in self.job.layout and key not in self.layout.idle_keys)

    def summary(self) -> str:
        # The wording is of estimates, so that module imports this one.
        from shardwise.planner.wording import fit_sentence, layout_words, speed_words

        return f"{layout_words(self.layout)}, at {speed_words(self)}. {fit_sentence(self)}"

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise estimate`; docs/jobs.md explains each key."""
        figures = (
            "step_time_s", "mfu", "tokens_per_s", "tokens_per_s_per_chip", "flops_per_s_per_chip",
            "flops_per_step", "peak_memory_bytes", "fits", "days", "cost", "microbatches", "framework",
            "memory_limit_bytes", "memory_margin_bytes", "fits_is_sure", "headroom", "host_memory_bytes",
        )  # fmt: skip
        return {
            "not_understood": list(self.job.model.not_understood),
            **{name: getattr(self, name) for name in figures},
            "routing_imbalance": imbalance(self.job, self.layout.ep),
            "goodput": self.goodput._asdict(),
            "time_s": self.time._asdict(),
            "memory_bytes": self.memory._asdict(),
            "bottleneck": self.bottleneck._asdict(),
            "layout": self.layout.to_dict(),
            "defaulted": list(self.defaulted),
            "error_range": {
                "step_time_s": list(self.step_time_range_s) if self.has_range else None,
                "peak_memory_bytes": list(self.peak_memory_range_bytes) if self.has_range else None,
                "like_measured_runs": self.error.like_measured_runs and self.has_range,
            },
            **({"calibration": self.job.corrections._asdict()} if self.job.calibration else {}),
            "warnings": list(map(str, self.warnings)),
        }


def _scoring_s(job: Job, layout: Layout, step_s: float) -> float:
    """A precomputed reference makes the same forward pass that another makes in each step."""
    if job.reference != PRECOMPUTED:
        return 0.0
    scored = Workload(replace(job, reference=None))
    return step_time(scored, framework_named(layout.framework), layout).total - step_s


def estimate_layout(work: Workload, layout: Layout, refusal: str | None = None) -> Estimate:
    """Estimates a whole layout that its framework runs."""
    job, framework = work.job, framework_named(layout.framework)
    room, unmeasured = capacity(job, framework), unmeasured_traits(work, layout)
    error = error_range(job, layout, like_measured_runs=not unmeasured)
    time, peak = step_time(work, framework, layout), peak_memory(work, framework, layout, error.peak_memory)
    unlike = unmeasured and f"No measured run is like this one: none has {', or '.join(unmeasured)}."
    ignored = ignored_warning(job.ignore) if job.ignore else None
    warnings = (
        doubt(job.model),
        ignored,
        refusal,
        unlike or None,
        *job.model.warnings,
        *cautions(job, layout),
    )
    return Estimate(
        job=job,
        layout=layout,
        microbatches=job.microbatches(layout),
        flops_per_step=work.flops_per_token.total * job.trained_tokens,
        time=time,
        scoring_s=_scoring_s(job, layout, time.total),
        memory=peak.memory,
        host_memory_bytes=peak.host_bytes,
        capacity=room,
        bottleneck=bottleneck(work, layout, time, peak, room),
        error=error,
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
    )


def estimate(job: JobSpec) -> Estimate:
    """Estimate a `Job`, a mapping or a job file. Missing layout keys get their defaults."""
    work = Workload(calibrated(load_job(job)))
    return estimate_layout(work, *complete_layout(work))
