"""The estimator's constants, for a reader: what each means, and how far the fit moves it."""

from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import CONSTANTS
from shardwise.notation import number, seconds
from shardwise_site.measured.report import fold_constants

MEANINGS = {
    "matmul_ampere": "A large matmul’s rate on Ampere GPUs, as a multiple of their benchmarked rate",
    "matmul_hopper": "The same on Hopper GPUs",
    "matmul_blackwell": "The same on Blackwell GPUs",
    "matmul_tpu": "The same on TPUs",
    "fp8_rate": "The share of the fp8 peak’s gain that a matmul keeps",
    "attention_rate": "Fused attention’s rate over a matmul’s",
    "operand_traffic": "The share of a matmul’s memory traffic that its arithmetic does not hide",
    "elementwise_passes": "Trips through memory of what a norm, a gate or a sum reads and writes",
    "score_passes": "The same for an attention score, without flash attention",
    "kernel_gap_s": "Time lost around each kernel",
    "compiler_fusion": "The share of elementwise traffic and kernel gaps that a whole-step compiler leaves",
    "nvlink_rate": "NVLink collectives in a run, as a multiple of their benchmarked rate",
    "scale_out_rate": "The same for the scale-out network",
    "activation_overlap": "The share of TP, CP, EP and pipeline traffic that compute can hide",
    "weight_overlap": "The same for weights and gradients",
    "zero3_ring_nodes": "Nodes at which a ZeRO-3 ring loses half the gain of extra NICs (empirical)",
    "straggling": "The share of compute lost to the slowest chip, for each doubling of the domains in use",
}


class ConstantRow(NamedTuple):
    name: str
    meaning: str
    prior: str
    fitted: str
    least: str  # over the fits that each leave out a source
    most: str


def constant_rows() -> list[ConstantRow]:
    refits, rows = fold_constants("by_source").values(), []
    for name, prior in Constants()._asdict().items():
        show = seconds if name.endswith("_s") else number
        spread = [getattr(refit, name) for refit in refits]
        values = (prior, getattr(CONSTANTS, name), min(spread), max(spread))
        rows.append(ConstantRow(name, MEANINGS[name], *map(show, values)))
    return rows
