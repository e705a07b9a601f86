"""The phrases and sentences on an estimate that several reports share."""

from shardwise.job.job import Job
from shardwise.job.objectives import LM
from shardwise.notation import count, percent, seconds, size
from shardwise.parallel.layout import Layout
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import (
    budget_words,
    cost_words,
    days_words,
    framework_words,
    mesh_words,
    setting_words,
    spare_words,
)


def format_words(result: Estimate) -> str:
    """The number format whose peak the chip offers for its matmuls."""
    formats = {"fp8": result.job.hardware.eight_bit, "fp4": "fp4"}
    return formats.get(result.layout.precision, result.job.hardware.half)


def peak_words(result: Estimate) -> str:
    """What the MFU is a share of."""
    return f"{format_words(result)} peak"


def fit_verdict(result: Estimate) -> str:
    if not result.fits:
        return "does not fit" if result.fits_is_sure else "probably does not fit"
    return "fits" if result.fits_is_sure else "may fit"


def fit_words(result: Estimate) -> str:
    """fits with 8.4 GB to spare"""
    if result.fits:
        return f"{fit_verdict(result)} with {spare_words(result)}"
    over = -result.memory_margin_bytes
    return f"{fit_verdict(result)}, by {size(over)}" if over > 0 else "does not fit the host"


def _error_words(result: Estimate) -> str:
    return f"the estimate’s error of {percent(round(result.error.peak_memory, 2))}"


def margin_words(result: Estimate) -> str:
    """For a layout that fits, but not surely: 298 MB to spare, which is within the estimate’s error of 10%"""
    return f"{spare_words(result)}, which is within {_error_words(result)}"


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


def step_range_words(result: Estimate) -> str:
    low, high = result.step_time_range_s
    return f"likely to take {seconds(low)} to {seconds(high)}"


def outcome_words(result: Estimate) -> str:
    """A phrase with none of a user's text."""
    return (
        f"{seconds(result.step_time_s)} a step, {percent(result.mfu)} MFU, and "
        f"{size(result.peak_memory_bytes)} a chip, which {fit_words(result)}"
    ) + (f"; the run costs {cost}" if (cost := cost_words(result)) else "")


def batch_words(job: Job) -> str:
    pairs = "" if job.training_pass.sequences == 1 else " pairs"
    if job.mean_seq_len is None:
        return f"{job.global_batch:,}{pairs} × {job.seq_len:,} tokens a step"
    if job.packing:
        samples = f"packed from samples of {job.mean_seq_len:,} on average"
        return f"{job.global_batch:,}{pairs} × {job.seq_len:,} tokens a step, {samples}"
    lengths = f"{job.mean_seq_len:,} tokens on average and {job.seq_len:,} at most"
    return f"{job.global_batch:,}{pairs or ' samples'} a step, of {lengths}"


def training_words(job: Job) -> str:
    """Qwen3 8B with DPO and LoRA of rank 16"""
    ways = [] if job.objective == LM else [job.objective.upper()]
    if job.finetune:
        ways.append(job.finetune.title)
    return f"{job.model.name} with {' and '.join(ways)}" if ways else job.model.name


def job_words(job: Job) -> str:
    return f"{training_words(job)} on {job.chips:,} × {job.hardware.name}, {batch_words(job)}"


def whole_layout_words(layout: Layout) -> str:
    """Megatron-LM: TP 8 × DP 16; ZeRO-1, microbatch 1, no recompute"""
    return f"{framework_words(layout)}: {mesh_words(layout)}; {setting_words(layout)}"


def taking_words(result: Estimate) -> str:
    """takes 162 days and costs 7.96M at 2 a chip-hour"""
    cost = cost_words(result)
    return f"takes {days_words(result.days or 0)}{cost and f' and costs {cost}'}"


def run_words(result: Estimate) -> str:
    """The estimate's job must have a token budget."""
    return f"Without interruptions, a run of {budget_words(result.job)} {taking_words(result)}."


def _rate_source(job: Job) -> str:
    """Whose rate of failures it takes, as a phrase."""
    if job.failures_per_chip_day:
        return "the rate that the job states"
    return (
        "the rate of Google’s TPU v4 fleet"
        if job.hardware.platform == "tpu"
        else "the rate of Meta’s Llama 3 run"
    )


def goodput_words(result: Estimate) -> str:
    """What failures and checkpoints take, in whole sentences."""
    good = result.goodput
    said = f"At {_rate_source(result.job)}, the job fails every {seconds(good.failure_interval_s)}."
    if good.share < 0.01:
        return f"{said} With {seconds(good.restart_s)} to restart, it would make almost no progress."
    said += (
        f" With {seconds(good.checkpoint_s)} to checkpoint and {seconds(good.restart_s)} to restart, "
        f"it is best to checkpoint every {seconds(good.checkpoint_interval_s)}, "
        f"and {percent(good.share)} of the time is then spent training."
    )
    cost = "" if good.cost is None else f" and costs {count(good.cost)}"
    return said if good.days is None else f"{said} So the run takes {days_words(good.days)}{cost}."
