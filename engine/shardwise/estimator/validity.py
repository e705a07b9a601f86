"""The rules that a layout must meet to run at all, and the nearest layout that meets them.

Each rule writes a job's keys in backticks, which `problem` turns into the parts of a `Sentence`.
"""

from collections.abc import Iterable
from math import gcd, log

from shardwise.catalog.model import Model
from shardwise.errors import InputError
from shardwise.estimator.stages import pipeline_of
from shardwise.job.job import Job
from shardwise.job.sentence import with_keys
from shardwise.parallel.layout import Layout, spelt
from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.torus import divisors


def _split_problem(job: Job, tp: int, cp: int) -> str | None:
    for limit in job.split_limits:
        if not limit.allows(tp, cp):
            ranks = f"`tp`·`cp` is {tp * cp:,}, which" if limit.with_cp and cp > 1 else f"`tp` {tp:,}"
            return f"{ranks} does not divide the model's {limit.number} {limit.things}"
    return None


def splits_blocks(job: Job, tp: int, cp: int = 1) -> bool:
    """Each block states what its ranks must share out evenly, such as heads."""
    return all(limit.allows(tp, cp) for limit in job.split_limits)


def most_stages(model: Model) -> int:
    """No pipeline schedule loops, or sends what a layer hands to a later one beside its output."""
    return 1 if model.loops > 1 or model.shared_kv_layers or model.layer_embedding else model.layers


def most_virtual_stages(model: Model, pp: int) -> int:
    """The embedding, the output head and a prediction head may each take a chunk of their own."""
    return 1 if pp == 1 else max(1, (model.layers + 3) // pp)


def _mesh_problem(job: Job, layout: Layout) -> str | None:
    model, tp, pp, dp, cp = job.model, layout.tp, layout.pp, layout.dp, layout.cp
    if uneven := _split_problem(job, tp, cp):
        return uneven
    if pp > model.layers:
        return f"`pp` {pp:,} is more than the model's {model.layers} layers"
    if pp > most_stages(model):
        return "a pipeline cannot cut this model, whose layers loop or share tensors with later ones"
    if job.seq_len % cp:
        return f"`cp` {cp:,} does not divide a sequence of {job.seq_len:,} tokens"
    if layout.chips != job.chips:
        if job.chips % (tp * pp * cp):
            return f"`tp`·`pp`·`cp` is {tp * pp * cp:,}, which does not divide the {job.chips:,} chips"
        return f"`tp`·`pp`·`dp`·`cp` is {layout.chips:,}, but the job has {job.chips:,} chips"
    if dp > job.global_batch:
        return (
            f"each of {dp:,} data-parallel ranks needs a whole sequence and the batch has "
            f"{job.global_batch:,}; splitting a sequence is context parallelism (`cp`)"
        )
    if job.global_batch % dp:
        return f"`dp` {dp:,} does not divide the batch of {job.global_batch:,} sequences"
    if dp % layout.replicas:
        return f"{layout.replicas:,} replicas do not divide `dp` {dp:,}"
    if job.global_batch // dp % layout.microbatch:
        return (
            f"microbatch {layout.microbatch:,} does not divide a rank's {job.global_batch // dp:,} sequences"
        )
    return None


def _expert_problem(model: Model, layout: Layout) -> str | None:
    ep, expert_tp = layout.ep, layout.expert_tp
    if ep == expert_tp == 1:
        return None
    if not model.is_moe:
        return "`ep` and `expert_tp` need routed experts, and the model is dense"
    if model.experts % ep:
        return f"`ep` {ep:,} does not divide the model's {model.experts:,} routed experts"
    if model.expert_ffn % expert_tp:
        return f"`expert_tp` {expert_tp:,} does not divide an expert's width of {model.expert_ffn:,}"
    ranks = layout.tp * layout.dense_shards
    if ranks % (ep * expert_tp):
        carved = f"`ep` {ep:,}" if expert_tp == 1 else f"`ep`·`expert_tp` {ep * expert_tp:,}"
        pool = "`tp`·`dp`·`cp`" if layout.replicas == 1 else "`tp`·`dp`·`cp`/replicas"
        return f"{carved} does not divide {pool}, which is {ranks:,}"
    return None


def schedule_problem(job: Job, layout: Layout) -> str | None:
    pp, chunks, layers = layout.pp, layout.virtual_stages, job.model.layers
    schedule = SCHEDULES[layout.schedule]
    if pp == 1 and max(chunks, schedule.fewest_chunks) > 1:
        return "interleaving needs a pipeline, and `pp` is 1"
    if chunks > most_virtual_stages(job.model, pp):
        return f"{pp:,} stages of {chunks:,} virtual stages are too many for the model's {layers} layers"
    if chunks < schedule.fewest_chunks:
        return (
            f"the `{layout.schedule}` schedule needs `virtual_stages` of 2 or more, "
            "and layers enough for them"
        )
    if chunks > schedule.most_chunks > 0:
        return f"`virtual_stages` {chunks:,} needs the interleaved schedule, not `{layout.schedule}`"
    if layout.stage_layers and sum(layout.stage_layers) != layers:
        return f"`stage_layers` add up to {sum(layout.stage_layers):,}, but the model has {layers} layers"
    return schedule.problem(pipeline_of(job, layout))


def memory_problem(layout: Layout) -> str | None:
    by_layers = layout.recompute_layers or layout.offload_layers
    if by_layers and layout.recompute == "full" and "activations" in layout.offload:
        return "with both full recomputation and offloaded activations, all layers must do both"
    return None


def problem(job: Job, layout: Layout) -> str | None:
    """Why the layout cannot run, or None if it can. Whether it fits in memory is another question."""
    if lacking := job.precision_problem(layout.precision):
        return lacking
    marked = (
        _mesh_problem(job, layout)
        or _expert_problem(job.model, layout)
        or schedule_problem(job, layout)
        or memory_problem(layout)
    )
    return marked and with_keys(marked)


def _closest(wanted: float, options: Iterable[int]) -> int:
    return min(options, key=lambda option: (round(abs(log(option / wanted)), 9), option))


def _nearest_mesh(job: Job, wanted: Layout) -> Layout:
    """It keeps the job's chips if any mesh can use them all, and else takes a count that suits the batch."""
    model = job.model
    tps = [tp for tp in divisors(model.heads) if splits_blocks(job, tp)]
    meshes = [
        (tp, pp, job.chips // (tp * cp * pp), cp)
        for tp in tps
        if job.chips % tp == 0
        for cp in divisors(gcd(job.chips // tp, job.seq_len))
        if splits_blocks(job, tp, cp)
        for pp in divisors(job.chips // (tp * cp))
        if pp <= most_stages(model) and job.global_batch % (job.chips // (tp * cp * pp)) == 0
    ]
    if meshes:
        # Changing dp disturbs a run least, then cp, pp and tp.
        degrees, weights = (wanted.tp, wanted.pp, wanted.dp, wanted.cp), (1.2, 1.1, 0.5, 1.0)
        tp, pp, dp, cp = min(
            meshes,
            key=lambda mesh: sum(w * abs(log(a / b)) for w, a, b in zip(weights, mesh, degrees, strict=True)),
        )
    else:
        tp, pp = _closest(wanted.tp, tps), min(wanted.pp, most_stages(model))
        cp = _closest(wanted.cp, (cp for cp in divisors(job.seq_len) if splits_blocks(job, tp, cp)))
        dp = _closest(job.chips / (tp * pp * cp), divisors(job.global_batch))
    return wanted._replace(tp=tp, pp=pp, dp=dp, cp=cp)


def nearest_layout(job: Job, wanted: Layout) -> Layout:
    """A layout that can run and differs little from `wanted`. It may need another number of chips."""
    model, near = job.model, _nearest_mesh(job, wanted)
    replicas = _closest(near.replicas, divisors(near.dp))
    ranks = near.tp * near.dp * near.cp // replicas if model.is_moe else 1
    ep = _closest(near.ep, divisors(gcd(ranks, model.experts)))
    schedule = SCHEDULES[near.schedule]
    chunks = max(near.virtual_stages, schedule.fewest_chunks)
    near = near._replace(
        replicas=replicas,
        ep=ep,
        expert_tp=_closest(near.expert_tp, divisors(gcd(ranks // ep, model.expert_ffn))),
        microbatch=_closest(near.microbatch, divisors(job.global_batch // near.dp)),
        virtual_stages=min(chunks, schedule.most_chunks or chunks, most_virtual_stages(model, near.pp)),
        precision=job.hardware.half if job.precision_problem(near.precision) else near.precision,
        stage_layers=near.stage_layers if sum(near.stage_layers) == model.layers else (),
    ).settled()
    if memory_problem(near):
        near = near._replace(recompute_layers=0, offload_layers=0)
    return near._replace(schedule="1f1b", virtual_stages=1).settled() if schedule_problem(job, near) else near


class LayoutError(InputError):
    """A layout that cannot run."""

    reason: str
    nearest: Layout


def check(job: Job, layout: Layout) -> None:
    """Raise a `LayoutError` unless the layout can run."""
    reason = problem(job, layout)
    if reason is None:
        return
    nearest = nearest_layout(job, layout)
    shown = ", ".join(
        f"{key} {spelt(new)}"
        for key, old, new in zip(Layout._fields, layout, nearest, strict=True)
        if new != old or key in ("tp", "pp", "dp", "cp")
    )
    chips = "" if nearest.chips == job.chips else f", on {nearest.chips:,} chips"
    error = LayoutError(f"{reason}; the nearest layout that can run has {shown}{chips}")
    error.reason, error.nearest = reason, nearest
    raise error
