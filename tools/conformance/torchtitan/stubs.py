"""What has to be replaced for torchtitan's Trainer to run on a CPU with fake tensors. Import this first."""

from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import deep_ep_stubs
import torch
import torch.testing._internal.distributed.fake_pg
import torch_remat._api
import torchao_stubs
import torchtitan.tools.utils as devices
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn.attention.flex_attention import BlockMask
from torch.nn.attention.varlen import AuxRequest, varlen_attn
from tracker import Tracker

# The rest of torchtitan reads these as it is imported. A truncated normal redraws by the values that it got.
devices.device_type, devices.device_module = "cpu", torch.cpu
torch.nn.init.trunc_normal_ = lambda tensor, **_: tensor
torchao_stubs.install()

import attn_gym_stubs  # noqa: E402

attn_gym_stubs.install()

from torchtitan import training_engine  # noqa: E402
from torchtitan.config.transform import quantization  # noqa: E402
from torchtitan.distributed import utils as distributed  # noqa: E402
from torchtitan.models.base import BaseModel  # noqa: E402
from torchtitan.models.common.attention import FlexInnerAttention, attention, cp_attention, kda  # noqa: E402
from torchtitan.models.common.moe.token_dispatcher import AllToAllTokenDispatcher  # noqa: E402

used = torchao_stubs.used


def _block_mask(mask_mod: Any, _batch: int, _heads: int, queries: int, keys: int, **_: Any) -> BlockMask:
    blocks = torch.zeros(1, 1, 1, dtype=torch.int32)
    return BlockMask((queries, keys), blocks, blocks[None], *[None] * 6, (128, 128), mask_mod)


def _flex_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **_: Any) -> tuple[torch.Tensor, Any]:
    """FlexAttention has to be compiled. The varlen kernel keeps the same tensors."""
    used.add("the FlexAttention kernel")
    q, k, v = (heads.squeeze(0).transpose(0, 1) for heads in (q, k, v))
    offsets = torch.zeros(2, dtype=torch.int32)
    out, lse = varlen_attn(
        q, k, v, offsets, offsets, len(q), len(k), return_aux=AuxRequest(lse=True), enable_gqa=True
    )
    return out.transpose(0, 1).unsqueeze(0), SimpleNamespace(lse=lse.unsqueeze(0))


_dispatch = AllToAllTokenDispatcher.dispatch


def _dispatch_evenly(self: Any, tokens: torch.Tensor, *routing: torch.Tensor) -> Any:
    """Fake tensors have no values to route by. The dispatcher reads its splits with `tolist`."""
    used.add("routing, which is even")
    if self.ep_mesh is not None:
        ranks = self.ep_mesh.size()
        each, spare = divmod(len(tokens) * self.top_k, ranks)
        FakeTensor.tolist = lambda _: [each + (rank < spare) for rank in range(ranks)]
    return _dispatch(self, tokens, *routing)


def _placeholder(like: Any, _message: str, requires_grad: bool = False) -> torch.Tensor:
    """A skipped output's placeholder has a null storage, which a fake tensor cannot take."""
    return torch.empty_strided(like.shape, like.stride, dtype=like.dtype, requires_grad=requires_grad)


def install() -> None:
    no_memory = SimpleNamespace(max_reserved_gib=0, max_reserved_pct=0)
    monitor = SimpleNamespace(
        device_name="H100", get_peak_stats=lambda: no_memory, reset_peak_stats=lambda: None
    )
    training_engine.build_device_memory_monitor = lambda: monitor
    quantization.has_cuda_capability = lambda *_: True  # the engine's rules see to the chip
    deep_ep_stubs.install()
    attn_gym_stubs.pass_for_cuda(kda)
    torch.cpu.empty_cache = lambda: None
    torch.Tensor.pin_memory = lambda tensor: tensor
    devices.get_local_device = lambda: torch.device("cpu")
    distributed.set_determinism = lambda *_, **__: None  # it reads a broadcast seed's value
    torch_remat._api._make_placeholder_tensor = _placeholder
    attention.create_attention_mask = cp_attention.create_attention_mask = _block_mask
    FlexInnerAttention.compiled_flex_attn = staticmethod(_flex_attention)
    AllToAllTokenDispatcher.dispatch = _dispatch_evenly


def _under(method: Any, *contexts: Any) -> Any:
    def entered(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            for context in contexts:
                stack.enter_context(context())
            return method(*args, **kwargs)

    return entered


def materialize_under(fake_mode: FakeTensorMode) -> None:
    """The model is built and sharded as it stands. Its weights then become fake tensors."""
    BaseModel.to_empty = _under(BaseModel.to_empty, lambda: fake_mode)
    BaseModel.init_weights = _under(BaseModel.init_weights, lambda: fake_mode)


def run_under(fake_mode: FakeTensorMode, tracker: Tracker, engine: Any) -> None:
    """The mock data and its masks stay real, since the trainer reads their values."""
    engine._run_forward_backward = _under(engine._run_forward_backward, lambda: fake_mode, tracker.watching)
    engine.optim_step = _under(engine.optim_step, lambda: fake_mode)
