"""Layouts in words, the same on the page and on the command line."""

from collections.abc import Callable, Sequence

from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.notation import count, number, percent, seconds, size
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.planner.estimate import Estimate
from shardwise.planner.goodput import rate_source

_NBSP = "\N{NO-BREAK SPACE}"
_LEAST_MARGIN = 1e7  # bytes; no estimate can tell less than this from none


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
    schedule = SCHEDULES[layout.schedule]
    chunks = (
        f" in {layout.virtual_stages} chunks"
        if layout.virtual_stages > 1 and not schedule.most_chunks
        else ""
    )
    return f"{schedule.title}{chunks}{', uneven stages' * bool(layout.stage_layers)}" if layout.pp > 1 else ""


def _layers_words(layout: Layout, layers: int) -> str:
    return f" in {layers:,} layer{'s' * (layers > 1)}{' a chunk' * (layout.pp > 1)}" if layers else ""


def recompute_words(layout: Layout) -> str:
    if layout.recompute_modules:
        return f"recompute {' + '.join(layout.recompute_modules)}"
    recompute = "no" if layout.recompute == "none" else layout.recompute
    return f"{recompute} recompute{_layers_words(layout, layout.recompute_layers)}"


def offload_words(layout: Layout) -> str:
    offloaded = " and ".join(layout.offload)
    return offloaded and f"{offloaded} offloaded{_layers_words(layout, layout.offload_layers)}"


def framework_words(layout: Layout) -> str:
    return framework_named(layout.framework).title


def setting_words(layout: Layout) -> str:
    """ZeRO-1, 1F1B, microbatch 1, no recompute"""
    parts = (
        sharding_words(layout),
        schedule_words(layout),
        f"microbatch{_NBSP}{layout.microbatch:,}",
        recompute_words(layout),
        offload_words(layout),
        "chunked loss" * layout.chunked_loss,
        "DeepEP" * (layout.ep > 1 and layout.dispatcher == "deepep"),
        "expert overlap" * (layout.ep > 1 and layout.expert_overlap),
    )
    return ", ".join(filter(None, parts))


def peak_words(result: Estimate) -> str:
    """What the MFU is a share of."""
    formats = {"fp8": result.job.hardware.eight_bit, "fp4": "fp4"}
    return f"{formats.get(result.layout.precision, 'bf16')} peak"


def _spare_words(result: Estimate) -> str:
    margin = result.memory_margin_bytes
    return f"{size(margin) if margin >= _LEAST_MARGIN else 'nothing'} to spare"


def fit_verdict(result: Estimate) -> str:
    if not result.fits:
        return "does not fit"
    return "fits" if result.fits_is_sure else "may fit"


def fit_words(result: Estimate) -> str:
    """fits with 8.4 GB to spare"""
    if result.fits:
        return f"{fit_verdict(result)} with {_spare_words(result)}"
    over = -result.memory_margin_bytes
    return f"does not fit, by {size(over)}" if over > 0 else "does not fit the host"


def _error_words(result: Estimate) -> str:
    return f"the estimate’s error of {percent(round(result.error.peak_memory, 2))}"


def margin_words(result: Estimate) -> str:
    """For a layout that fits, but not surely: 298 MB to spare, which is within the estimate’s error of 10%"""
    return f"{_spare_words(result)}, which is within {_error_words(result)}"


def memory_words(result: Estimate) -> str:
    """The verdict on memory, its margin and how sure it is, in whole sentences."""
    sure = f"That margin is {'larger than' if result.fits_is_sure else 'within'} {_error_words(result)}"
    if not result.has_range:
        sure = "That holds only if the model was read rightly"
    advice = "" if result.fits_is_sure else ", so try a few steps first"
    return (
        f"It {fit_words(result)}: tensors take {size(result.peak_memory_bytes)} a chip, and can use "
        f"{size(result.memory_limit_bytes)} of its {size(result.job.hardware.HBM)}. {sure}{advice}."
    )


def likely_words(result: Estimate, ends: tuple[float, float], unit: Callable[[float], str]) -> str:
    """A range in brackets, to follow its estimate."""
    return f" (likely {unit(ends[0])} to {unit(ends[1])})" if result.has_range else ""


def outcome_words(result: Estimate) -> str:
    """A phrase with none of a user's text."""
    return (
        f"{seconds(result.step_time_s)} a step, {percent(result.mfu)} MFU, and "
        f"{size(result.peak_memory_bytes)} a chip, which {fit_words(result)}"
    ) + (f"; the run costs {cost}" if (cost := cost_words(result)) else "")


def chips_words(chips: int) -> str:
    return f"{chips:,} chip{'s' * (chips != 1)}"


def job_words(job: Job) -> str:
    adapters = f" with {job.finetune.title}" if job.finetune else ""
    return (
        f"{job.model.name}{adapters} on {job.chips:,} × {job.hardware.name}, "
        f"{job.global_batch:,} × {job.seq_len:,} tokens a step"
    )


def days_words(days: float) -> str:
    return seconds(days * 86_400) if days < 1 else f"{number(days)}{_NBSP}day{'s' * (number(days) != '1')}"


def speed_words(result: Estimate) -> str:
    """3.91 s a step at 47.5% MFU, or 162 days for 15T tokens"""
    speed = f"{seconds(result.step_time_s)} a step at {percent(result.mfu)}{_NBSP}MFU"
    if result.days is None or result.job.tokens is None:
        return speed
    return (
        f"{speed}, or {days_words(result.days)} for {count(result.job.tokens)} tokens{costing_words(result)}"
    )


def cost_words(result: Estimate) -> str:
    """7.96M at 2 a chip-hour. It is in the price's own currency, and empty without a price and a budget."""
    price = result.job.price_per_chip_hour
    return (
        "" if price is None or result.cost is None else f"{count(result.cost)} at {number(price)} a chip-hour"
    )


def costing_words(result: Estimate) -> str:
    """A clause to end a sentence with, or nothing."""
    return f", which costs {cost}" if (cost := cost_words(result)) else ""


def goodput_words(result: Estimate) -> str:
    """What failures and checkpoints take, in whole sentences."""
    good = result.goodput
    said = f"At {rate_source(result.job)}, the job fails every {seconds(good.failure_interval_s)}."
    if good.share < 0.01:
        return f"{said} With {seconds(good.restart_s)} to restart, it would make almost no progress."
    said += (
        f" With {seconds(good.checkpoint_s)} to checkpoint and {seconds(good.restart_s)} to restart, "
        f"it is best to checkpoint every {seconds(good.checkpoint_interval_s)}, "
        f"and {percent(good.share)} of the time is then spent training."
    )
    cost = "" if good.cost is None else f" and costs {count(good.cost)}"
    return said if good.days is None else f"{said} So the run takes {days_words(good.days)}{cost}."


def listed(phrases: Sequence[str]) -> str:
    """a, b and c"""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def slower_words(step_s: float, best_s: float) -> str:
    """4% slower, 2.3 times as slow, 3% faster"""
    ratio = step_s / best_s
    if abs(ratio - 1) < 0.0005:
        return "as fast"
    if ratio >= 2:
        return f"{number(round(ratio, 1))} times as slow"
    share = abs(ratio - 1)
    return f"{share:.{0 if share >= 0.0995 else 1}%} {'slower' if ratio > 1 else 'faster'}"


def _in_a_sentence(title: str) -> str:
    return title.replace("Interleaved", "interleaved")


def layout_words(layout: Layout) -> str:
    """TP 8 × PP 4 with ZeRO-1 and the 1F1B schedule, in Megatron-LM"""
    parts = [sharding_words(layout)]
    if layout.pp > 1:
        parts.append(f"the {_in_a_sentence(SCHEDULES[layout.schedule].title)} schedule")
    if layout.offload:
        parts.append(f"offloaded {listed(layout.offload).replace('optimizer', 'optimizer state')}")
    return f"{mesh_words(layout)} with {listed(parts)}, in {framework_words(layout)}"


def rival_words(rival: Estimate, best: Estimate) -> str:
    return f"{layout_words(rival.layout)}, {slower_words(rival.step_time_s, best.step_time_s)}"
