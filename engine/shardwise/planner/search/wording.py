"""Layouts in words, the same on the page and on the command line."""

from shardwise.estimator.job import Job
from shardwise.notation import count, number, percent, seconds
from shardwise.parallel.layout import Layout
from shardwise.planner.estimate import Estimate

_NBSP = "\N{NO-BREAK SPACE}"


def degrees(layout: Layout) -> dict[str, int]:
    """The mesh's axes that are in use, innermost first."""
    axes = {"TP": layout.tp, "CP": layout.cp, "DP": layout.dp, "PP": layout.pp}
    return {axis: degree for axis, degree in axes.items() if degree > 1} or {"DP": 1}


def mesh_words(layout: Layout) -> str:
    """TP 8 × DP 16 × PP 4, EP 32"""
    mesh = " × ".join(f"{axis}{_NBSP}{degree:,}" for axis, degree in degrees(layout).items())
    carved = {"EP": layout.ep, f"expert{_NBSP}TP": layout.expert_tp}
    return ", ".join([mesh, *(f"{axis}{_NBSP}{degree:,}" for axis, degree in carved.items() if degree > 1)])


def sharding_words(layout: Layout) -> str:
    stage = ("no ZeRO", "ZeRO-1", "ZeRO-2", "ZeRO-3 (FSDP)")[layout.zero]
    return stage if layout.replicas == 1 else f"{stage} in {layout.replicas:,} replicas"


def schedule_words(layout: Layout) -> str:
    names = {"1f1b": "1F1B", "interleaved": f"interleaved in {layout.virtual_stages} chunks"}
    return names.get(layout.schedule, layout.schedule) if layout.pp > 1 else ""


def setting_words(layout: Layout) -> str:
    """ZeRO-1, interleaved in 4 chunks, microbatch 1, no recompute"""
    recompute = "no" if layout.recompute == "none" else layout.recompute
    parts = (
        sharding_words(layout),
        schedule_words(layout),
        f"microbatch{_NBSP}{layout.microbatch:,}",
        f"{recompute} recompute",
    )
    return ", ".join(filter(None, parts))


def chips_words(chips: int) -> str:
    return f"{chips:,} chip{'s' * (chips != 1)}"


def job_words(job: Job) -> str:
    return (
        f"{job.model.name} on {job.chips:,} × {job.hardware.name}, "
        f"{job.global_batch:,} × {job.seq_len:,} tokens a step"
    )


def days_words(days: float) -> str:
    return seconds(days * 86_400) if days < 1 else f"{number(days)}{_NBSP}day{'s' * (number(days) != '1')}"


def speed_words(result: Estimate) -> str:
    """3.91 s a step at 47.5% MFU, or 162 days for 15T tokens"""
    speed = f"{seconds(result.step_time_s)} a step at {percent(result.mfu)}{_NBSP}MFU"
    if result.days is None or result.job.tokens is None:
        return speed
    return f"{speed}, or {days_words(result.days)} for {count(result.job.tokens)} tokens"


def slower_words(step_s: float, best_s: float) -> str:
    """4% slower, 2.3 times as slow, 3% faster"""
    ratio = step_s / best_s
    if abs(ratio - 1) < 0.0005:
        return "as fast"
    if ratio >= 2:
        return f"{number(round(ratio, 1))} times as slow"
    share = abs(ratio - 1)
    return f"{share:.{0 if share >= 0.0995 else 1}%} {'slower' if ratio > 1 else 'faster'}"


def layout_words(layout: Layout) -> str:
    """TP 8 × PP 4 with ZeRO-1 and the 1F1B schedule"""
    schedule = f" and the {layout.schedule.replace('1f1b', '1F1B')} schedule" if layout.pp > 1 else ""
    return f"{mesh_words(layout)} with {sharding_words(layout)}{schedule}"


def rival_words(rival: Estimate, best: Estimate) -> str:
    return f"{layout_words(rival.layout)}, {slower_words(rival.step_time_s, best.step_time_s)}"
