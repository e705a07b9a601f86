"""Stands in for torchao's MXFP8 kernels, which need a Blackwell GPU. Each makes outputs of the right size."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace
from typing import Any

import torch

BLOCK = 32
used: set[str] = set()


def _quantized(tensor: torch.Tensor, wanted: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
    used.add("torchao's MXFP8 kernels")
    values = tensor.new_empty(tensor.shape if wanted else 0, dtype=torch.float8_e4m3fn)
    return values, tensor.new_empty(values.numel() // BLOCK, dtype=torch.float8_e8m0fnu)


def _activation(tensor: torch.Tensor, rowwise: bool, colwise: bool, **_: Any) -> tuple[torch.Tensor, ...]:
    (rows, row_scales), (columns, column_scales) = _quantized(tensor, rowwise), _quantized(tensor, colwise)
    return rows, columns, row_scales, column_scales


def _weight(tensor: torch.Tensor) -> tuple[torch.Tensor, ...]:
    values, scales = _quantized(tensor)
    return values, scales, torch.empty_like(scales)


def _scaled_mm(left: torch.Tensor, right: torch.Tensor, output_dtype: torch.dtype, **_: Any) -> torch.Tensor:
    return left.new_empty((left.shape[0], right.shape[1]), dtype=output_dtype)


def _grouped_mm(tokens: torch.Tensor, weights: torch.Tensor, offs: torch.Tensor, **_: Any) -> torch.Tensor:
    used.add("torchao's grouped matmul, which runs in bf16")
    return torch._grouped_mm(tokens, weights, offs=offs)


def _permute_and_pad(tokens: Any, counts: Any, ranks: int, experts: int, multiple: int) -> tuple[Any, ...]:
    order = torch.zeros(len(tokens) + experts * multiple, dtype=torch.long)
    return None, tokens[order], order, counts.view(ranks, experts).sum(0), None


_MODULES: dict[str, dict[str, Any]] = {
    "torchao.prototype.mx_formats.kernels": {
        "mxfp8_quantize_cuda": _activation,
        "triton_mx_block_rearrange": torch.empty_like,
        "triton_to_mxfp8_32x32_swizzle_dim0_qdata_dim01_scale": _weight,
    },
    "torchao.prototype.moe_training.config": {
        "MXFP8TrainingOpConfig": SimpleNamespace(from_recipe=str),
        "MXFP8TrainingRecipe": str,
    },
    "torchao.prototype.moe_training.utils": {"_quantize_then_scaled_grouped_mm": _grouped_mm},
    "torchao.prototype.moe_training.ep.permute": {"permute_and_pad": _permute_and_pad},
    "torchao": {},
}


def install() -> None:
    """Before torchtitan is imported."""
    for name, contents in _MODULES.items():
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(sys.modules[name]).update(contents)
    torch.nn.functional.scaled_mm = _scaled_mm
    torch.nn.functional.scaled_addmm_ = lambda total, *_, **__: total
