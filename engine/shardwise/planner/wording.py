"""The phrases that the planner's own sentences are made of. Those that only reports need are in reports/."""

from collections.abc import Sequence

from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.job.sentence import separated
from shardwise.notation import count, number, percent, seconds, size
from shardwise.parallel.layout import TRANSFORMERS, Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.planner import trainer_wording
from shardwise.planner.estimate import Estimate

_NBSP = "\N{NO-BREAK SPACE}"
_NOTABLE_HOST_BYTES = 4e9
_LEAST_MARGIN = 0.005  # of the usable memory; no estimate can tell less than this from none


def counted(amount: int, noun: str) -> str:
    """1 chip, 1,024 chips"""
    return f"{amount:,} {noun}" if amount == 1 else f"{amount:,} {noun}s"


def degrees(layout: Layout) -> dict[str, int]:
    """The mesh's axes that are in use, innermost first."""
    axes = {"TP": layout.tp, "CP": layout.cp, "DP": layout.dp, "PP": layout.pp}
    return {axis: degree for axis, degree in axes.items() if degree > 1} or {"DP": 1}


def mesh_words(layout: Layout) -> str:
    """TP 8 × DP 16 × PP 4, EP 32"""
    if layout.framework == TRANSFORMERS:
        return trainer_wording.mesh_words(layout)
    if layout.chips == 1:
        return f"1{_NBSP}chip"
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
    uneven = ", uneven stages" if layout.stage_layers else ""
    return f"{schedule.title}{chunks}{uneven}" if layout.pp > 1 else ""


def _layers_words(layout: Layout, layers: int) -> str:
    each = " a chunk" if layout.pp > 1 else ""
    return f" in {counted(layers, 'layer')}{each}" if layers else ""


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
    if layout.framework == TRANSFORMERS:
        return ", ".join(trainer_wording.setting_phrases(layout))
    parts = (
        sharding_words(layout) if layout.chips > 1 else "",
        schedule_words(layout),
        f"microbatch{_NBSP}{layout.microbatch:,}",
        recompute_words(layout),
        offload_words(layout),
        "chunked loss" if layout.chunked_loss else "",
        "DeepEP" if layout.ep > 1 and layout.dispatcher == "deepep" else "",
        "expert overlap" if layout.ep > 1 and layout.expert_overlap else "",
    )
    return ", ".join(filter(None, parts))


def chips_words(chips: int) -> str:
    return counted(chips, "chip")


def days_words(days: float) -> str:
    if 2 <= (minutes := days * 1440) < 120:
        return f"{number(minutes)}{_NBSP}min"
    if days < 1:
        return seconds(days * 86_400)
    return f"{number(days)}{_NBSP}{'day' if number(days) == '1' else 'days'}"


def budget_words(job: Job) -> str:
    """15T tokens, or 3 epochs of 52,000 samples"""
    if job.samples is None:
        return f"{count(job.tokens or 0)} tokens"
    samples = f"{count(job.samples)} {'sample' if job.training_pass.sequences == 1 else 'pair'}"
    samples += "" if job.samples == 1 else "s"
    return samples if job.epochs == 1 else f"{number(job.epochs)} epochs of {samples}"


def speed_words(result: Estimate) -> str:
    """3.91 s a step at 47.5% MFU, or 162 days for 15T tokens"""
    speed = f"{seconds(result.step_time_s)} a step at {percent(result.mfu)}{_NBSP}MFU"
    if result.days is None:
        return speed
    costing = f", which costs {cost}" if (cost := cost_words(result)) else ""
    return f"{speed}, or {days_words(result.days)} for {budget_words(result.job)}{costing}"


def cost_words(result: Estimate) -> str:
    """7.96M at 2 a chip-hour. It is in the price's own currency, and empty without a price and a budget."""
    price = result.job.price_per_chip_hour
    return (
        "" if price is None or result.cost is None else f"{count(result.cost)} at {number(price)} a chip-hour"
    )


def listed(phrases: Sequence[str]) -> str:
    """a, b and c"""
    return separated(" and ", filter(None, [separated(", ", phrases[:-1]), *phrases[-1:]]))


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


def _headline_phrases(layout: Layout, microbatches: int) -> list[str]:
    if layout.framework == TRANSFORMERS:
        return trainer_wording.setting_phrases(layout, microbatches)
    phrases = [sharding_words(layout)]
    if layout.chips == 1:
        phrases = [f"a microbatch of {layout.microbatch:,}", recompute_words(layout)]
    if layout.pp > 1:
        phrases.append(f"the {_in_a_sentence(SCHEDULES[layout.schedule].title)} schedule")
    if layout.offload:
        phrases.append(f"offloaded {listed(layout.offload).replace('optimizer', 'optimizer state')}")
    return phrases


def layout_words(layout: Layout, microbatches: int = 1) -> str:
    """TP 8 × PP 4 with ZeRO-1 and the 1F1B schedule, in Megatron-LM"""
    phrases = listed(_headline_phrases(layout, microbatches))
    return f"{mesh_words(layout)} with {phrases}, in {framework_words(layout)}"


def launch_words(result: Estimate) -> str:
    """Its layout, with the accumulation steps for users who set those themselves."""
    return layout_words(result.layout, result.microbatches)


def spare_words(result: Estimate) -> str:
    margin = result.memory_margin_bytes
    is_slight = margin < _LEAST_MARGIN * result.memory_limit_bytes
    return f"{'next to nothing' if is_slight else size(margin)} to spare"


def host_condition(result: Estimate) -> str:
    """People who fine-tune often have far less RAM than the preset's host, so they are told what it takes."""
    if result.framework != TRANSFORMERS or result.host_memory_bytes < _NOTABLE_HOST_BYTES:
        return ""
    each = "" if result.job.chips == 1 else " for each GPU"
    return f", if the host has {size(result.host_memory_bytes)} of RAM free{each}"


def fit_sentence(result: Estimate) -> str:
    """What every answer leads with."""
    each = "" if result.job.chips == 1 else " on each chip"
    if result.fits:
        spare = f"{spare_words(result)}{each}{host_condition(result)}"
        return f"It {'fits' if result.fits_is_sure else 'may fit'}, with {spare}."
    verdict = "It does not fit" if result.fits_is_sure else "It probably does not fit"
    if result.memory_margin_bytes >= 0:
        return f"{verdict}: the host has too little memory for what is offloaded."
    return f"{verdict}: it needs {size(-result.memory_margin_bytes)} more{each}."
