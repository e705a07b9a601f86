"""What the Hugging Face stack needs of a GPU, beyond the pretended one that all judges share."""

import functools
from typing import Any

import gpu
import hollow
import torch
import torch.distributed.fsdp  # (registers its operators)
from hollow import HOLLOW, LEDGER

aten = torch.ops.aten
# Autocast runs these in fp32 on a GPU, and leaves them alone on a CPU.
_FP32_ON_A_GPU = ("pow.Tensor_Scalar", "rsqrt", "exp", "log", "softplus", "layer_norm")
_SUMMED_IN_FP32 = ("softmax.int", "log_softmax.int", "sum", "sum.dim_IntList", "cumsum")
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)
_library = torch.library.Library("aten", "IMPL")


def _is_half(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in (torch.bfloat16, torch.float16)


def _operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def _in_fp32(operator: Any, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        return operator(*(one.float() if _is_half(one) else one for one in args), **kwargs)


def _into_fp32(operator: Any, *args: Any, **kwargs: Any) -> Any:
    is_stated = kwargs.get("dtype") or isinstance(args[-1], torch.dtype)
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        if _is_half(args[0]) and not is_stated:
            return operator(*args, **kwargs | {"dtype": torch.float32})
        return operator(*args, **kwargs)


def _autocast() -> None:
    """The tensors are really the CPU's, so its autocast stands in, with a GPU's list of operators."""
    start = torch.autocast.__init__
    torch.autocast.__init__ = lambda self, device_type, *args, **kwargs: start(self, "cpu", *args, **kwargs)
    is_enabled, dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    torch.is_autocast_enabled, torch.get_autocast_dtype = (
        lambda *_: is_enabled("cpu"),
        lambda *_: dtype("cpu"),
    )
    for names, cast in ((_FP32_ON_A_GPU, _in_fp32), (_SUMMED_IN_FP32, _into_fp32)):
        for name in names:
            _library.impl(name, functools.partial(cast, _operator(name)), "AutocastCPU")


def autocast_copies(*tensors: torch.Tensor) -> list[torch.Tensor]:
    dtype = torch.get_autocast_dtype() if torch.is_autocast_enabled() else None
    return [tensor.to(dtype or tensor.dtype) for tensor in tensors]


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """PyTorch's choice on a GPU: the flash kernel where it can, and else the one that reads a mask."""
    query, key, value = autocast_copies(query, key, value)
    has_flash = gpu.PROPERTIES.major >= 8 and _is_half(query)
    if attn_mask is None and has_flash and key.shape[-1] == value.shape[-1] <= 256:
        return aten._scaled_dot_product_flash_attention(query, key, value, 0.0, is_causal, scale=scale)[0]
    if key.shape[1] != query.shape[1]:  # Only the flash kernel takes grouped queries.
        with torch.autocast("cpu", enabled=False):
            return aten._scaled_dot_product_attention_math(
                query, key, value, None, 0.0, is_causal, scale=scale, enable_gqa=True
            )[0]
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, query.new_zeros(()), -torch.inf)
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    return aten._scaled_dot_product_efficient_attention(query, key, value, attn_mask, True, 0.0, is_causal)[0]


def _masked_rows(tensor: torch.Tensor, indices: list[Any]) -> Any:
    """Choosing by a mask would really run, and its result would not be counted."""
    if len(indices) != 1 or indices[0].dtype != torch.bool or not hollow.block_of(tensor):
        return NotImplemented
    mask = indices[0]
    return HOLLOW.made_like(tensor, (int(mask.sum()), *tensor.shape[mask.dim() :]), tensor.dtype)


def _grouped_mm(tokens: torch.Tensor, weights: torch.Tensor, offs: torch.Tensor, *_: Any) -> torch.Tensor:
    """The meta kernel takes only bf16, where a GPU's falls back to a loop."""
    if weights.dim() == 3:
        return HOLLOW.made_like(tokens, (tokens.shape[0], weights.shape[2]), tokens.dtype)
    return HOLLOW.made_like(tokens, (len(offs), tokens.shape[0], weights.shape[1]), tokens.dtype)


def _all_reduce(tensors: list[torch.Tensor], group: Any, *_: Any) -> tuple[Any, Any]:
    """DDP reads the result from the work's future, which the fake group leaves empty."""
    if tensors[0].dim() == 0 and tensors[0].is_floating_point():  # DeepSpeed counts the ranks that agree.
        tensors[0].mul_(torch.distributed.ProcessGroup.unbox(group).size())
    future: torch.futures.Future[Any] = torch.futures.Future()
    future.set_result(tensors)
    return tensors, torch._C._distributed_c10d._create_work_from_future(future).boxed()


def _own_part(_: Any, gathered: torch.Tensor, __: Any, size: int, rank: int) -> tuple[Any, Any]:
    """FSDP2 copies a rank's weights into the buffer that it gathers into, and returns views of that."""
    return gathered.narrow(0, size * rank, size), gathered


def pretend() -> None:
    # An adapter of rank 8 must be counted, and the mask of a long batch must have values.
    hollow.MOST_REAL |= {"bytes": 2**12, "of masks": 2**18}
    gpu.pretend()
    _autocast()
    torch.nn.functional.scaled_dot_product_attention = attention
    HOLLOW.kernels |= {aten.index.Tensor: _masked_rows, aten._grouped_mm.default: _grouped_mm}
    HOLLOW.kernels[torch.ops.fsdp.all_gather_copy_in.default] = _own_part
    HOLLOW.kernels[torch.ops._c10d_functional._wrap_tensor_autograd.default] = aten.alias.default
    HOLLOW.kernels[aten.histc.default] = lambda chosen, bins, *_: chosen.new_zeros(bins)
    HOLLOW.kernels[torch.ops.c10d.allreduce_.default] = _all_reduce
    vars(gpu.PROPERTIES).update(memory_clock_rate=1593000, memory_bus_width=5120, clock_rate=1410000)
    torch.version.cuda = "13.0"
    torch.accelerator.current_accelerator = lambda *_, **__: torch.device("cuda")
    torch.accelerator.set_device_index = gpu.nothing
    torch._C._get_accelerator = lambda *_, **__: torch.device("cuda")
    torch.cuda.max_memory_allocated = lambda *_: LEDGER.peak
