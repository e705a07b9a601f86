"""The share of a run's time that trains the model, once failures and checkpoints have taken theirs.

Failures come at random. Each loses the work since the last checkpoint, and the time to restart.
"""

from math import exp, expm1, log1p
from typing import NamedTuple

from shardwise.catalog.parameters import total_params
from shardwise.job.adapters import adapter_params
from shardwise.job.job import Job

DAY_S = 86_400
# These sources were read in copies and quotations. Rates for GPUs range from 0.0003 (Meta's RSC-2) to 0.0018
# (OPT-175B).
# 419 unexpected interruptions of 16,384 H100 in 54 days (The Llama 3 Herd of Models, arXiv 2407.21783).
_GPU_FAILURES = 419 / (16_384 * 54)
# 0.08% of TPU v4 machines fail in a day, and each has four chips (Google's TPUv4 paper, NSDI 2024).
_TPU_FAILURES = 0.0008 / 4
_RESTART_S = 600.0  # Meta reports 5 to 20 minutes (arXiv 2410.21680)
# BLOOM's 384 GPUs wrote 2.3 TB for 176B parameters in 40 s (BigScience's notes on tr11-176B-ml).
_CHIP_S_A_PARAMETER = 384 * 40 / 176e9
_QUICKEST_CHECKPOINT_S = 10.0  # assumed, since storage does not grow with the chips for ever
_LARGEST_EXPONENT = 100  # beyond it a run makes no progress, and more would overflow


class Goodput(NamedTuple):
    share: float
    checkpoint_interval_s: float  # the training between two checkpoints that makes the share largest
    failure_interval_s: float  # the mean time between the job's failures
    checkpoint_s: float
    restart_s: float
    days: float | None  # with failures and checkpoints
    cost: float | None


def _best_interval(checkpoint: float) -> float:
    """The root of x + checkpoint + ln(1 - x), with both times in units of the time between failures."""
    low, high = 0.0, 1 - 1e-12
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle + checkpoint + log1p(-middle) > 0 else (low, middle)
    return high


def goodput(job: Job, days: float | None, cost: float | None) -> Goodput:
    """`days` and `cost` are those of an uninterrupted run."""
    rate = job.failures_per_chip_day or (_TPU_FAILURES if job.hardware.platform == "tpu" else _GPU_FAILURES)
    failure_s = DAY_S / (rate * job.chips)
    trained = adapter_params(job.layers) if job.finetune else total_params(job.model)
    writing_s = _CHIP_S_A_PARAMETER * trained / job.chips
    checkpoint_s = job.checkpoint_s or max(_QUICKEST_CHECKPOINT_S, writing_s)
    restart_s = _RESTART_S if job.restart_s is None else job.restart_s
    checkpoint, restart = (min(_LARGEST_EXPONENT, time / failure_s) for time in (checkpoint_s, restart_s))
    interval = _best_interval(checkpoint)
    # To get through a time t without a failure takes exp(restart)·(exp(t) - 1) on average.
    share = interval / (exp(restart) * expm1(interval + checkpoint))
    longer = (None if whole is None else whole / share for whole in (days, cost))
    return Goodput(share, interval * failure_s, failure_s, checkpoint_s, restart_s, *longer)
