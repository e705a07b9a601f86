"""Puts other packages' kernels under TRL's trainer, which has no settings for them.

Their own Python runs, and only their Triton kernels do nothing. Axolotl and cut-cross-entropy need only be
on the path, without their dependencies.
"""

import importlib
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch
import trl
from transformers.modeling_outputs import CausalLMOutputWithPast

_TRAINER: Any = importlib.import_module("trl.trainer.sft_trainer")


def _liger_loss(model: Any, **_: Any) -> None:
    patches = importlib.import_module(f"liger_kernel.transformers.model.{model.config.model_type}")
    model.forward = MethodType(patches.lce_forward, model)


def _cut_loss(model: Any, **_: Any) -> None:
    loss_of = importlib.import_module("cut_cross_entropy").linear_cross_entropy

    def forward(input_ids: torch.Tensor, labels: torch.Tensor, **_: Any) -> Any:
        hidden = model.model(input_ids=input_ids, use_cache=False).last_hidden_state
        return CausalLMOutputWithPast(loss=loss_of(hidden, model.lm_head.weight, labels, shift=True))

    model.forward = forward


class _Calling(torch.nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.forward = function


def _are_adapted(module: Any, *names: str) -> bool:
    return all(hasattr(getattr(module, name), "lora_A") for name in names)


def _fuse_attention(attention: Any, kernels: Any) -> None:
    """Axolotl edits the source of attention's forward pass. Here its four calls are redirected."""
    names = ("q_proj", "k_proj", "v_proj", "o_proj")
    attention.real = real = torch.nn.ModuleDict({name: getattr(attention, name) for name in names})
    made: list[torch.Tensor] = []

    def next_of_three(x: torch.Tensor) -> torch.Tensor:
        made.extend(() if made else kernels.apply_lora_qkv(real, x))
        return made.pop(0)

    if _are_adapted(real, *names[:3]):
        attention.q_proj = attention.k_proj = attention.v_proj = _Calling(next_of_three)
    if _are_adapted(real, "o_proj"):
        attention.o_proj = _Calling(lambda x: kernels.apply_lora_o(real, x))


def _unpacked(packed: torch.Tensor, *args: Any) -> torch.Tensor:
    """The real one hands its new matrix to bitsandbytes' library, by its address."""
    shape, dtype = args[-2:]
    matrix = torch.empty(shape, dtype=dtype, device=packed.device)
    return matrix.t() if packed.shape[0] == 1 else matrix


def _fuse_adapters() -> None:
    """By the rule of Axolotl's apply_lora_kernel_patches: a kernel needs adapters on all its matrices."""
    kernels, train = importlib.import_module("axolotl.kernels.lora"), trl.SFTTrainer.train
    quantize: Any = importlib.import_module("axolotl.kernels.quantize")
    quantize._ctypes_nf4_dequant = _unpacked

    def fused(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        for layer in trainer.model.get_base_model().model.layers:
            _fuse_attention(layer.self_attn, kernels)
            if _are_adapted(layer.mlp, "gate_proj", "up_proj", "down_proj"):
                layer.mlp.forward = MethodType(kernels.apply_lora_mlp_swiglu, layer.mlp)
        return train(trainer, *args, **kwargs)

    trl.SFTTrainer.train = fused


LOSSES = {"liger": _liger_loss, "cce": _cut_loss}


def install(loss: str | None, lora_kernels: bool) -> None:
    if loss:
        _TRAINER.add_fused_lm_head = LOSSES[loss]
    if lora_kernels:
        _fuse_adapters()
