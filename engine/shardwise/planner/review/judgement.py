"""Whether the estimate explains what was measured. Where it does not, no advice can rest on it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from shardwise.job.calibration import LinkTest
from shardwise.job.job import Job
from shardwise.job.measurements import SMALL_SHARE, Measured
from shardwise.job.sentence import with_keys
from shardwise.notation import percent, seconds, size
from shardwise.parallel.layout import TRANSFORMERS
from shardwise.planner.calibration import calibrating
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.failure import FRAGMENTATION, LIMIT, OTHER_PROCESS, OUTSIDE, Diagnosis, diagnose
from shardwise.planner.steps import Steps
from shardwise.planner.wording import listed

# One run in ten lies outside the estimate's range, so a miss is far only at twice the range's reach.
# These bound that reach, as a factor.
_NEAREST_FAR, _FARTHEST_NEAR = 1.25, 2.0
# torchtitan logs reserved memory, which in its published runs is up to this many times the estimate.
_MOST_RESERVED = {"torchtitan": 1.4}
_FAILURE = "why this run ran out of memory"
_PROVEN = {
    "chunked_loss": "no chunked loss",
    "flash_attention": "no fused attention",
    "microbatch": "a microbatch of {:,}",
}
# Only a step of training is estimated.
_BESIDE_TRAINING = {
    "evaluation": "Evaluation has a batch of its own, and may gather its logits. Lower that batch "
    "(per_device_eval_batch_size in Trainer), or keep only the loss (prediction_loss_only).",
    "saving": "Saving may gather all the weights on one chip. Save a sharded checkpoint.",
    "loading": "The step has room, so check the format in which the weights are loaded, and that no rank "
    "puts the whole model on a chip before it is sharded or quantized.",
}


class Judgement(NamedTuple):
    job: Job  # with any choices that the failed tensor proves
    estimate: Estimate  # before any measured run has calibrated it
    diagnosis: Diagnosis | None  # of a run that is out of memory
    beside: tuple[str, ...]  # sentences that put each measurement beside the estimate
    unexplained: tuple[str, ...]  # clauses that follow "cannot explain"


class _Finding(NamedTuple):
    sentences: str
    unexplained: str = ""


def _is_far(measured: float, estimated: float, likely: tuple[float, float]) -> bool:
    low, high = likely
    reach = high / estimated if measured > estimated else estimated / low
    factor = max(measured / estimated, estimated / measured)
    return factor > max(reach, min(_FARTHEST_NEAR, max(_NEAREST_FAR, reach**2)))


def _side_by_side(measured: str, estimated: str, is_within: bool, when: str) -> str:
    side = "within" if is_within else "beyond"
    return f"{measured}, and is estimated at {estimated}{when}. That is {side} the estimate’s error."


def _length_may_be_a_cap(result: Estimate) -> bool:
    job = result.job
    return result.framework == TRANSFORMERS and not job.packing and job.mean_seq_len is None


def _step(result: Estimate, measured: Measured, when: str) -> Iterator[_Finding]:
    if not (step_s := measured.step_time_s):
        return
    low, high = result.step_time_range_s
    mfu = result.mfu * result.step_time_s / step_s
    seen = f"A step was measured at {seconds(step_s)} ({percent(mfu)} MFU)"
    yield _Finding(_side_by_side(seen, seconds(result.step_time_s), low <= step_s <= high, when))
    is_far = _is_far(step_s, result.step_time_s, (low, high))
    if step_s < low and (is_far or mfu > 1) and _length_may_be_a_cap(result):
        yield _Finding(
            with_keys(
                "The estimate takes every sample to be as long as the limit, and unpacked ones are usually "
                "far shorter. Give their mean length as `mean_seq_len`."
            ),
            "so fast a step",
        )
    elif mfu > 1:
        yield _Finding(
            "No chip is that fast. Check the number of chips, the batch and the model.", "so fast a step"
        )
    elif not is_far:
        return
    elif step_s < low:
        yield _Finding(
            "Check the chips, the batch, the model, and whether the sequences are as long as stated.",
            "so fast a step",
        )
    else:
        # A run that fails at its start has only slow steps, and they say nothing of its memory.
        yield _Finding(
            "The layout does not explain so slow a step. Look at the data loader, a slow chip or link, "
            "and whether the time is of a warm-up step.",
            "" if measured.out_of_memory else "so slow a step",
        )


def _is_far_peak(result: Estimate, peak: float) -> bool:
    is_small = abs(peak - result.peak_memory_bytes) < SMALL_SHARE * result.job.hardware.HBM
    return not is_small and _is_far(peak, result.peak_memory_bytes, result.peak_memory_range_bytes)


def _peak(result: Estimate, measured: Measured, when: str) -> Iterator[_Finding]:
    low, high = result.peak_memory_range_bytes
    if peak := measured.peak_memory_bytes:
        seen = f"The peak was measured at {size(peak)}"
        yield _Finding(_side_by_side(seen, size(result.peak_memory_bytes), low <= peak <= high, when))
        allocated = peak / _MOST_RESERVED.get(result.job.framework or "", 1)
        if allocated > high and _is_far_peak(result, allocated):
            yield _Finding(
                "Check the layout and the model, and whether the figure is of allocated tensors, not of "
                "reserved memory.",
                "so high a peak",
            )
        elif peak < low and _is_far_peak(result, peak) and not measured.out_of_memory:
            yield _Finding(
                "Check the layout and the model, and whether the figure is of the fullest chip, after a "
                "whole step.",
                "so low a peak",
            )
    if measured.step_time_s and not measured.out_of_memory and not result.fits:
        could_fit = result.capacity.holds(low, result.host_memory_bytes)
        yield _Finding(
            "The run took steps, so it fits, though the estimate says that it does not.",
            "" if could_fit else "how this run fits",
        )


def _message(result: Estimate, measured: Measured, diagnosis: Diagnosis) -> Iterator[_Finding]:
    """What an out-of-memory message shows by itself. A single tensor stands in the answer."""
    hardware, allocation = result.job.hardware, diagnosis.allocation
    uncertain = allocation.sentence if allocation and not allocation.is_single else ""
    if said := f"{diagnosis.request} {uncertain}".strip():
        yield _Finding(said)
    if diagnosis.proven:
        proven = listed([_PROVEN[key].format(value) for key, value in diagnosis.proven.items()])
        yield _Finding(f"That tensor shows that the run had {proven}, and the review goes by that.")
    if measured.capacity_bytes and not measured.is_of_chip_with(hardware.HBM):
        stated = f"the {hardware.name} has {size(hardware.HBM)}"
        has = f"Its chip has {size(measured.capacity_bytes)}"
        yield _Finding(f"{has}, but {stated}. Check the hardware.", _FAILURE)
    if diagnosis.reason:
        yield _Finding(diagnosis.reason, _FAILURE if diagnosis.blame == OUTSIDE else "")
    if measured.failed_during in _BESIDE_TRAINING and (result.fits or measured.failed_during != "loading"):
        yield _Finding(_BESIDE_TRAINING[measured.failed_during], _FAILURE)


def _overflow(result: Estimate, measured: Measured, diagnosis: Diagnosis, when: str) -> Iterator[_Finding]:
    high = result.peak_memory_range_bytes[1]
    estimated = f"Its tensors are estimated at {size(result.peak_memory_bytes)}{when}"
    shown = list(_message(result, measured, diagnosis))
    yield from shown
    if measured.failed_during in _BESIDE_TRAINING:
        return
    needed, is_crowded = measured.needed_bytes, diagnosis.blame in (FRAGMENTATION, OTHER_PROCESS, LIMIT)
    is_roomy = result.capacity.holds(high, result.host_memory_bytes)
    if (is_roomy and not is_crowded) or (needed > high and _is_far_peak(result, needed)):
        hint = " Check that the layout, the model, the batch and the length are those of the run that failed."
        if not measured.allocated_bytes:
            hint += " Then look for another process on the chip."
        has_cause = any(finding.unexplained for finding in shown)
        short = "too little to fill the chip" if is_roomy else f"far less than the {size(needed)} it needed"
        yield _Finding(f"{estimated}, which is {short}.{'' if has_cause else hint}", _FAILURE)
        if diagnosis.allocation and diagnosis.allocation.lever:
            yield _Finding(diagnosis.allocation.lever)
    elif result.fits and not is_crowded:
        yield _Finding(f"{estimated}. That leaves less room than the estimate’s error, so it can overflow.")


def judged(job: Job, measured: Measured) -> Steps[Judgement]:
    """An estimate that was fitted to a run agrees with it whatever went wrong, so only links' tests count."""
    tests = tuple(entry for entry in job.calibration if isinstance(entry, LinkTest))
    result = estimate((yield from calibrating(replace(job, calibration=tests))))
    when = "" if tests == tuple(job.calibration) else " before calibration"
    found: list[_Finding] = []
    diagnosis = diagnose(job, result.layout, measured) if measured.out_of_memory else None
    if diagnosis and diagnosis.proven:
        job = diagnosis.as_it_ran(job, result.layout)
        result = estimate(diagnosis.as_it_ran(result.job, result.layout))
    if diagnosis:
        found += _overflow(result, measured, diagnosis, when)
    found += [finding for judge in (_step, _peak) for finding in judge(result, measured, when)]
    unexplained = dict.fromkeys(finding.unexplained for finding in found if finding.unexplained)
    return Judgement(job, result, diagnosis, tuple(one.sentences for one in found), tuple(unexplained))
