"""The rates that one job's kernels reach: its chip's curves, in a long run and with its software."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.estimator.constants import Constants
from shardwise.estimator.software import Software
from shardwise.estimator.time.curves import Curves
from shardwise.job.job import Job

MEMORY_RATE = 0.8  # the share of HBM's bandwidth that a streaming kernel reaches
_LARGE_TPU = 6e14  # FLOP/s: from the v6e on, the matrix units are 256 wide and not 128

_WITHOUT_FLASH = 0.5  # assumed: the rate of SDPA's memory-efficient kernel, against the flash one's


class Rates(NamedTuple):
    """FLOP/s of very large operators."""

    matmul: float
    quantized: float  # in fp4 if the job says so, and else in 8 bits
    grouped: float  # as a share of those two
    attention: float  # stands for the peak in the attention curve


def _sustained(hardware: Hardware, constants: Constants) -> float:
    """A family of GPUs with no measured run is taken to keep as much of its rate as a Hopper does."""
    if hardware.platform == "tpu":
        return constants.large_tpu_rate if hardware.C > _LARGE_TPU else constants.small_tpu_rate
    own = {"ampere": constants.ampere_rate, "blackwell": constants.blackwell_rate}
    return own.get(hardware.family, constants.hopper_rate)


def rates_of(job: Job, curves: Curves, constants: Constants, software: Software) -> Rates:
    hardware, on_tpus = job.hardware, job.hardware.platform == "tpu"
    sustained = job.corrections.kernel_rate if curves.is_capped else _sustained(hardware, constants)
    matmul = hardware.C * min(1.0, sustained * curves.matmul.share)
    in_fp4 = job.layout.get("precision") == "fp4"
    peak, share = (hardware.C_fp4, curves.fp4_share) if in_fp4 else (hardware.C_fp8, curves.fp8_share)
    quantized = (peak or 0.0) * min(1.0, sustained * constants.quantized_rate * share)
    fused = sustained * (constants.tpu_attention_rate if on_tpus else constants.attention_rate)
    if not hardware.flash_attention:
        fused *= _WITHOUT_FLASH
    return Rates(
        matmul,
        max(matmul, quantized),
        min(1.0, curves.grouped.share * (constants.tpu_grouped_rate if on_tpus else 1.0)),
        hardware.C * fused * curves.attention.in_training / software.attention,
    )
