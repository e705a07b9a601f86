"""The estimator's constants, for a reader: what each means, and how far the fit moves it."""

from typing import NamedTuple

from shardwise.estimator.constants import STACK_CONSTANTS, Constants
from shardwise.estimator.fitted import CONSTANTS
from shardwise.notation import number, seconds
from shardwise_site.training.measured.validation import fold_constants, stack_fold_constants

MEANINGS = {
    "ampere_rate": "What an Ampere GPU keeps of its kernels’ benchmarked rates in a long run",
    "hopper_rate": "The same for a Hopper GPU, and for any family with no measured run",
    "blackwell_rate": "The same for a Blackwell GPU",
    "small_tpu_rate": "The same for TPUs up to the v5p, against the v7’s benchmark",
    "large_tpu_rate": "The same for TPUs from the v6e on",
    "quantized_rate": "A further factor for matmuls in 8 or 4 bits",
    "attention_rate": "A further factor for fused attention on GPUs",
    "tpu_attention_rate": "Fused attention on TPUs, against an H100’s at the same matmul rate",
    "tpu_grouped_rate": "The experts’ grouped matmuls on TPUs, against dense ones",
    "compiled_passes": "Trips through memory of what a compiled norm, gate or sum reads and writes",
    "fused_passes": "The same with kernels that were fused by hand",
    "mixed_passes": "The same in a generic framework",
    "eager_passes": "The same in eager PyTorch",
    "routing_passes": "Trips through memory of the tokens that are sorted by expert",
    "loss_passes": "Tensors the size of the logits that the loss reads or writes",
    "cast_passes": "Trips through memory to cast a matmul’s operand to fp8",
    "block_cast_passes": "The same with a scale for each block",
    "score_passes": "Trips through memory of an attention score, without flash attention",
    "launch_s": "The host’s time for each kernel that it launches",
    "routing_launches": "Launches that sorting tokens by expert, or putting them back, is worth",
    "rack_launches": "The share of those that a rack’s dispatcher needs",
    "step_overhead_s": "The host’s time between steps",
    "nvlink_rate": "Collectives inside a domain of GPUs, against their benchmarks",
    "scale_out_rate": "The same on the scale-out network",
    "all_to_all_rate": "A further factor for a plain AllToAll on that network",
    "rendezvous_s": "The wait for the last TP rank in a collective, for each doubling of the ranks",
    "ring_hop_s": "The time for a piece to pass one rank of a ring that spans nodes",
    "activation_overlap": "The share of TP, CP and pipeline traffic that compute can hide",
    "expert_overlap": "A further factor for tokens on their way to and from experts",
    "weight_overlap": "The share of the weights’ and gradients’ traffic that compute can hide",
    "straggling": "The share of compute lost to the slowest chip, for each doubling of the domains in use",
    "attention_ageing": "What each year of the software’s age adds to attention’s time",
    "fusion_ageing": "The same for the traffic of norms, gates, sums and casts",
    "expert_ageing": "The same for the traffic of sorting tokens",
    "overlap_ageing": "The rate at which overlap shrinks with each year of age",
    "network_ageing": "What each year of age adds to time on the scale-out network",
    "untuned_attention": "Attention’s time before a family of GPUs had a kernel written for it",
    "fused_experts": "What is left of the traffic and launches around experts, once they are fused",
    "module_passes": "Trips through memory of what a norm, gate or sum of Transformers reads and writes",
    "module_matmuls": "What is added to a matmul’s time there, where no two matrices are fused",
    "module_launches": "The host’s time for a layer of Transformers, against one of fused kernels",
    "adapter_passes": "The traffic of PEFT’s casts, dropout and sums, against a count of it",
    "untuned_attention_tflops": "The most TFLOP/s that FlashAttention 2 reaches, on any GPU",
    "hook_s": "The host’s time to fetch one module’s weights under DeepSpeed’s ZeRO-3",
}


class ConstantRow(NamedTuple):
    name: str
    meaning: str
    prior: str
    fitted: str
    least: str  # over the fits that each leave out a source
    most: str


def constant_rows() -> list[ConstantRow]:
    common, stack, rows = fold_constants()["by_source"].values(), stack_fold_constants().values(), []
    for name, prior in Constants()._asdict().items():
        show = seconds if name.endswith("_s") else number
        spread = [getattr(refit, name) for refit in (stack if name in STACK_CONSTANTS else common)]
        values = (prior, getattr(CONSTANTS, name), min(spread), max(spread))
        rows.append(ConstantRow(name, MEANINGS[name], *map(show, values)))
    return rows
