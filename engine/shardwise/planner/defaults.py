"""A whole layout from the choices that a job states. docs/jobs.md lists these defaults."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shardwise.estimator.memory.peak import capacity
from shardwise.estimator.software import has_arrived
from shardwise.estimator.validity import LayoutError, check, most_virtual_stages, problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import COMMON_OPTIMIZERS, Job
from shardwise.job.sentence import Sentence, choice_words, separated
from shardwise.parallel.layout import DISPATCH_KEYS, FSDP1, FSDP2, GENERIC, TRANSFORMERS, Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.torus import divisors
from shardwise.planner.headroom import estimated_peak, headroom
from shardwise.planner.stand_ins import StandIn, stand_in

_TOLERABLE_BUBBLE = 0.05
_MOST_CHUNKS = 4
_AMPLE_TOKENS = 16_384
_FEW_GPUS = 16
# `generic` has neither, so it cannot stand in for a run that fails on one.
_FORMAT_AND_KERNEL = ("weight_dtype", "attention_kernel")


class Completed(NamedTuple):
    layout: Layout
    refusal: str | None = None  # why it is `generic`, though the job names another framework


def is_on_few_gpus(job: Job) -> bool:
    return job.chips <= _FEW_GPUS and job.hardware.is_gpu


def usual_framework(job: Job) -> str | None:
    """For a job that names none. Pre-training has no usual one.

    On a few GPUs, a model from the Hub with no budget of tokens is taken to be fine-tuned.
    """
    is_from_the_hub = is_on_few_gpus(job) and job.model.hub_id and job.tokens is None
    is_its_kind = job.is_fine_tuning or job.optimizer not in COMMON_OPTIMIZERS or is_from_the_hub
    return TRANSFORMERS if is_its_kind and job.hardware.is_gpu else None


def implied_choices(job: Job) -> dict[str, Any]:
    """The stated keys that apply to the model, and those that follow from them."""
    stated = {key: value for key, value in job.layout.items() if job.model.is_moe or key not in DISPATCH_KEYS}
    if stated.get("sharding") in (FSDP1, FSDP2) and "weights" in stated.get("offload", ()):
        # FSDP has one switch, and the optimizer's state is made beside the weights.
        stated["offload"] = tuple(sorted({*stated["offload"], "optimizer"}))
    implied = {
        "recompute": "selective"
        if stated.get("recompute_modules")
        else stated.get("recompute_layers") and "full",
        "precision": not job.hardware.bf16 and "fp16",
        "offload": stated.get("offload_layers") and ("activations",),
        "virtual_stages": "pp" in stated and len(stated.get("stage_layers", ())) // stated["pp"],
    }
    return {key: value for key, value in implied.items() if value} | stated


def _virtual_stages(job: Job, layout: Layout) -> Iterator[int]:
    """The fewest that make the bubble small, as someone launching the run would choose. Then fewer."""
    asked, microbatches = job.layout.get("schedule"), job.microbatches(layout)
    schedule = SCHEDULES[asked or "1f1b"]
    if microbatches and (schedule.most_chunks == 0 if asked else microbatches % layout.pp == 0):
        most = min(_MOST_CHUNKS, most_virtual_stages(job.model, layout.pp))
        fewer = range(schedule.fewest_chunks, most)
        enough = next((v for v in fewer if layout.pp - 1 <= _TOLERABLE_BUBBLE * v * microbatches), most)
        yield from range(enough, schedule.fewest_chunks, -1)
    yield schedule.fewest_chunks


def _microbatches(job: Job, layout: Layout) -> Iterator[int]:
    """A pipeline wants many microbatches. Otherwise larger is faster, above all under ZeRO 2 and 3."""
    for size in reversed(divisors(job.global_batch // layout.dp)[1:]) if layout.pp == 1 else ():
        if layout.zero >= 2 or size * job.seq_len <= _AMPLE_TOKENS * layout.cp:
            yield size


def _with_defaults(job: Job, framework: Framework, layout: Layout) -> StandIn:
    stated = implied_choices(job)
    if "schedule" not in stated and layout.virtual_stages > 1:
        layout = layout._replace(schedule="interleaved")
    layout = layout.settled()
    check(job, layout)
    usual = {
        key: value
        for key, value in framework.defaults(job, layout).items()
        if key not in stated and has_arrived(key, job.software_date)
    }
    tuned = layout._replace(**usual).settled()
    return stand_in(job, framework, layout if problem(job, tuned) else tuned, stated)


def _fits(work: Workload, framework: Framework, layout: Layout, free: float = 0.0) -> bool:
    limit = capacity(work.job, framework).less(free)
    return not framework.objection(work.job, layout) and limit.holds(*estimated_peak(work, framework, layout))


def _modules_that_fit(work: Workload, framework: Framework, layout: Layout) -> Layout:
    """The usual modules, unless only one of the framework's other sets makes the layout fit."""
    others = framework.menu(work.job.pinned(flash_attention=layout.flash_attention)).recompute_modules
    tried = (layout, *(layout._replace(recompute_modules=modules) for modules in others))
    return next((one for one in tried if _fits(work, framework, one)), layout)


def layout_under(work: Workload, framework: Framework) -> StandIn:
    """Raises `LayoutError` if the stated choices cannot run, whatever the framework."""
    job, stated = work.job, implied_choices(work.job)
    layout = Layout(**stated)._replace(framework=framework.key)
    if "dp" not in stated:
        layout = layout._replace(dp=max(1, job.chips // layout.chips))
    for chunks in (layout.virtual_stages,) if "virtual_stages" in stated else _virtual_stages(job, layout):
        found = _with_defaults(job, framework, layout._replace(virtual_stages=chunks))
        if not found.obstacle:
            break
    if not found.obstacle and found.layout.recompute == "selective" and "recompute_modules" not in stated:
        found = found._replace(layout=_modules_that_fit(work, framework, found.layout))
    for size in () if "microbatch" in stated or found.obstacle else _microbatches(job, found.layout):
        larger = found.layout._replace(microbatch=size)
        # A default that may be launched leaves the headroom. A generic one guesses at a run that was tuned.
        free = headroom(job, larger) if framework.export else job.headroom or 0.0
        if _fits(work, framework, larger, free):
            return found._replace(layout=larger)
    return found


def _check_format_and_kernel(job: Job, found: StandIn) -> None:
    for key in _FORMAT_AND_KERNEL:
        if key in job.layout and (instead := getattr(found.layout, key)) != job.layout[key]:
            reasons, way = separated(" ", found.differences), choice_words(key, instead)
            reason = Sentence("Transformers does not run it as stated. ", reasons, " It runs with ", way)
            error = LayoutError(reason)
            error.reason, error.nearest = reason, found.layout
            raise error


def complete_layout(work: Workload) -> Completed:
    """Under the job's framework, or the usual one, if that runs it as stated, and else under `generic`."""
    framework = framework_named(work.job.framework or usual_framework(work.job) or GENERIC)
    refusal = framework.refusal(work.job)
    if refusal is None:
        found = layout_under(work, framework)
        refusal = found.obstacle or separated(" ", found.differences)
        if not refusal:
            return Completed(found.layout)
        if framework.key == TRANSFORMERS and not found.obstacle:
            _check_format_and_kernel(work.job, found)
    said = Sentence(
        f"{framework.title} does not run this job as stated, so it is priced as generic. ", refusal
    )
    return Completed(layout_under(work, framework_named(GENERIC)).layout, said)
