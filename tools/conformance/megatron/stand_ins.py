"""Stand-ins for the packages that are compiled for a GPU: DeepEP, HybridEP, Mamba's kernels and Apex."""

import os
import sys
import types
from math import comb
from pathlib import Path
from typing import Any

import engine_kernels
import gpu
import sparse_kernels
import torch
from gpu import PROPERTIES, Queue, nothing
from hollow import HOLLOW, evenly

_NODE = 8


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise AssertionError(what)


class Buffer:
    """DeepEP's, with the assertions of its kernels. Its own memory is not PyTorch's."""

    set_num_sms = staticmethod(nothing)

    def __init__(self, group: Any, num_nvl_bytes: int, num_rdma_bytes: int) -> None:
        self.group, self.num_nvl_bytes, self.num_rdma_bytes = group, num_nvl_bytes, num_rdma_bytes

    @staticmethod
    def get_dispatch_config(ranks: int) -> Any:
        _require(ranks in (2, 4, 8, 16, 24, 32, 64, 128, 144, 160), f"DeepEP takes no group of {ranks}")
        return types.SimpleNamespace(get_nvl_buffer_size_hint=max, get_rdma_buffer_size_hint=max)

    get_combine_config = get_dispatch_config

    def get_dispatch_layout(self, chosen: torch.Tensor, experts: int, **_: Any) -> tuple[Any, ...]:
        held, across = experts // self.group.size(), self.group.size() > _NODE
        _require(chosen.shape[1] <= 32, "DeepEP takes at most 32 experts for a token")
        _require(held * _NODE <= 256 if across else held <= 128, f"DeepEP takes no {held} experts on a rank")
        return None, None, experts, None, Queue()

    def dispatch(self, tokens: torch.Tensor, handle: Any = None, **more: Any) -> tuple[Any, ...]:
        (sent, width), ranks = tokens.shape, self.group.size()
        _require(tokens.dtype == torch.bfloat16, "DeepEP sums tokens in bf16")
        _require(
            width % (256 if ranks > _NODE else 8) == 0, f"DeepEP takes no width of {width} on {ranks} GPUs"
        )
        if handle:
            return tokens.new_empty(handle[1], width), None, None, None, None, Queue()
        experts, top_k = more["num_tokens_per_expert"], more["topk_idx"].shape[1]
        missed = comb(experts - experts // ranks, top_k) / comb(experts, top_k)
        received = round(sent * ranks * (1 - missed))  # A token comes once, for all its experts on this rank.
        chosen, weights = (more[name].new_empty(received, top_k) for name in ("topk_idx", "topk_weights"))
        counts = evenly(sent * top_k, experts // ranks)
        return tokens.new_empty(received, width), chosen, weights, counts, (sent, received), Queue()

    def combine(
        self, tokens: torch.Tensor, handle: Any, topk_weights: Any = None, **_: Any
    ) -> tuple[Any, ...]:
        weights = None if topk_weights is None else topk_weights.new_empty(handle[0], topk_weights.shape[1])
        return tokens.new_empty(handle[0], tokens.shape[1]), weights, Queue()


class HybridEPBuffer:
    """Its source was not to be had. It is taken to hold room for every token of the group."""

    def __init__(self, group: Any, hidden_dim: int, max_num_of_tokens_per_rank: int, **_: Any) -> None:
        peers = int(os.environ["NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN"])
        _require(group.size() % peers == 0, f"HybridEP cannot split {group.size()} ranks into {peers}s")
        self.group = group
        self.room = gpu.empty(group.size() * max_num_of_tokens_per_rank, hidden_dim, dtype=torch.bfloat16)

    def dispatch_with_permute(self, hidden: Any, probs: Any = None, **more: Any) -> tuple[Any, ...]:
        if not (handle := more.get("handle")):
            pad = more["pad_multiple"] or 1
            routed = len(hidden) * HOLLOW.top_k * PROPERTIES.expert_tp
            counts = [count + -count % pad for count in evenly(routed, more["num_of_experts_per_rank"])]
            handle = len(hidden), counts, probs.shape[1]
        rows = sum(handle[1])
        weights = None if probs is None else probs.new_empty(rows)
        return hidden.new_empty(rows, hidden.shape[1]), weights, None, torch.tensor(handle[1]), handle

    def combine_with_unpermute(
        self, hidden: Any, handle: Any, probs: Any = None, **_: Any
    ) -> tuple[Any, Any]:
        weights = None if probs is None else probs.new_empty(handle[0], handle[2])
        return hidden.new_empty(handle[0], hidden.shape[1]), weights


class _Kernel(torch.autograd.Function):
    """It keeps its inputs, and its output too if asked, and gives each input a gradient."""

    @staticmethod
    def forward(ctx: Any, shape: tuple[int, ...], keeps_output: bool, *inputs: torch.Tensor) -> torch.Tensor:
        output = inputs[0].new_empty(shape)
        ctx.save_for_backward(output if keeps_output else None, *inputs)
        return output

    @staticmethod
    def backward(ctx: Any, _: torch.Tensor) -> tuple[Any, ...]:
        return None, None, *map(torch.empty_like, ctx.saved_tensors[1:])


def mamba_split_conv1d_scan_combined(
    projected: torch.Tensor, taps: torch.Tensor, *weights: torch.Tensor, D: torch.Tensor, **more: Any
) -> torch.Tensor:
    heads = len(D)
    _require(heads % more["ngroups"] == 0, "Mamba's groups must divide its heads")
    _require(len(taps) % 8 == 0, "Mamba's convolution needs channels in multiples of 8")
    shape = (*projected.shape[:-1], heads * more["headdim"])
    return _Kernel.apply(shape, True, projected, taps, *weights, D)


class GatedNorm(torch.nn.Module):
    def __init__(self, width: int, *, device: Any, dtype: torch.dtype, **_: Any) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width, device=device, dtype=dtype))

    def forward(self, hidden: torch.Tensor, gate: torch.Tensor | None = None) -> torch.Tensor:
        return _Kernel.apply(hidden.shape, False, hidden, self.weight, *([] if gate is None else [gate]))


_MODULES: dict[str, dict[str, Any]] = {
    "deep_ep": {
        "Buffer": Buffer, "HybridEPBuffer": HybridEPBuffer, "EventHandle": Queue, "EventOverlap": Queue,
    },
    "mamba_ssm.ops.triton.layernorm_gated": {"RMSNorm": GatedNorm},
    "mamba_ssm.ops.triton.ssd_combined": {
        "mamba_chunk_scan_combined": nothing,
        "mamba_split_conv1d_scan_combined": mamba_split_conv1d_scan_combined,
    },
    "flash_mla": {"flash_mla_sparse_fwd": sparse_kernels.flash_mla_sparse_fwd},
    "cudnn": {"DSA": sparse_kernels.DSA},
    "fast_hadamard_transform": {"hadamard_transform": lambda tensor, scale: tensor * scale},
    "emerging_optimizers.legacy_soap": {"SOAP": None},  # It is not in release 0.3.
    "fused_weight_gradient_mlp_cuda": {"wgrad_gemm_accum_fp32": nothing, "wgrad_gemm_accum_fp16": nothing},
}  # fmt: skip


def install() -> None:
    """Call this before Megatron-LM is imported."""
    # Transformer Engine cannot be imported without its stand-in, so it is kept from torchtitan's sight.
    sys.path.append(str(Path(sys.prefix, "megatron-extras")))
    gpu.pretend()
    for name, members in _MODULES.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(members)
    engine_kernels.install()


def stubbed(args: Any) -> list[str]:
    """The packages that these arguments need, and that had stand-ins."""
    needs = {
        "transformer_engine_torch": True,
        "apex": True,
        "deep_ep": args.num_experts and args.moe_token_dispatcher_type == "flex",
        "flash_mla": args.experimental_attention_variant in ("dsa", "dsv4_hybrid"),
        "mamba_ssm": "M" in (args.hybrid_layer_pattern or ""),
    }
    return [package for package, needed in needs.items() if needed]
