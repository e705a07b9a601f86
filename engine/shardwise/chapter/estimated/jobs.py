"""The chapter's state as a job of the planner's, and that job's peak under the textbook execution."""

from functools import lru_cache
from math import ceil

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.catalog.model import Model
from shardwise.chapter.rooflines.setup import Setup
from shardwise.errors import InputError
from shardwise.estimator.memory.peak import Memory, capacity, peak_memory
from shardwise.estimator.workload import Workload
from shardwise.explorable.quantity import NotApplicable
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, Layout

TEXTBOOK = framework_named(GENERIC)
# A chunked loss goes with full recomputation, since the logits are what is left once the layers keep little.
LEANEST = {"recompute": "full", "chunked_loss": True}
_Settings = tuple[tuple[str, str], ...]


@lru_cache(maxsize=16)
def _hardware(settings: _Settings) -> Hardware:
    (_, base), *changed = settings
    try:
        return load_hardware({"base": base, **dict(changed)})
    except InputError as error:
        raise NotApplicable(f"The planner refuses this hardware: {error}.") from error


def hardware_of(s: Setup) -> Hardware:
    """The planner's figures for the chip, with the reader's changes."""
    return _hardware(s.hardware_settings)


@lru_cache(maxsize=128)
def _workload(model: Model, settings: _Settings, chips: int, seq_len: int, sequences: int) -> Workload:
    hardware, layout = _hardware(settings), {"framework": GENERIC}
    return Workload(
        Job(
            model=model,
            hardware=hardware,
            chips=chips,
            seq_len=seq_len,
            global_batch=sequences,
            layout=layout,
        )
    )


def workload(s: Setup, chips: int, seq_len: float, sequences: int) -> Workload:
    return _workload(s.model, s.hardware_settings, chips, ceil(seq_len), sequences)


def memory_limit(s: Setup) -> float:
    """The planner's limit, but never more than the chapter's round figure for the chip."""
    return min(capacity(workload(s, 1, 1, 1).job, TEXTBOOK).chip, float(s.HBM))


def peak(s: Setup, layout: Layout, tokens: float, microbatches: int = 1) -> Memory:
    """For microbatches of so many tokens on each rank. With flash attention, only their count matters."""
    work = workload(s, layout.chips, tokens, layout.dp * microbatches)
    return peak_memory(work, TEXTBOOK, layout).memory


def mesh(s: Setup, dp: float, tp: float = 1, pp: float = 1, ep: float = 1) -> Layout:
    """As in the chapter, TP slices every expert. ZeRO-3 goes with no pipeline, and ZeRO-1 with one."""
    slices = round(tp) if s.is_moe else 1
    zero = 3 if pp == 1 else 1
    return Layout(dp=round(dp), tp=round(tp), pp=round(pp), ep=round(ep), expert_tp=slices, zero=zero)


def cheap_modules(job: Job) -> tuple[str, ...]:
    """What the planner's selective recomputation tries first."""
    return TEXTBOOK.menu(job).recompute_modules[0]
