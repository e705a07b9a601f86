"""What Megatron-LM needs and a machine without a GPU lacks.

Transformer Engine's layers are replaced by modules that hold weights of the same shapes and compute nothing.
So Megatron-LM's own code builds the model, runs its checks, and says how many parameters a rank holds.
"""

import contextlib
import importlib
import sys
import types
from typing import Any

import torch
from megatron.core import parallel_state, utils
from megatron.core.models.hybrid import hybrid_layer_specs
from megatron.training.models import hybrid
from packaging.version import Version

TRANSFORMER_ENGINE = Version("2.21.0")


def _weight(*shape: int) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.empty(shape, device="meta"))


class Norm(torch.nn.Module):
    def __init__(self, config: Any, hidden_size: int, *_: Any, **__: Any) -> None:
        super().__init__()
        self.weight = _weight(hidden_size)
        self.bias = _weight(hidden_size) if config.normalization == "LayerNorm" else None


class Linear(torch.nn.Module):
    """A matrix that every rank holds whole. Subclasses split its outputs or its inputs."""

    splits = ""

    def __init__(
        self, input_size: int, output_size: int, *, config: Any, bias: bool, copies: int = 1, **more: Any
    ):
        super().__init__()
        ranks = (
            config.expert_tensor_parallel_size if more.get("is_expert") else config.tensor_model_parallel_size
        )
        inputs = utils.divide(input_size, ranks) if self.splits == "inputs" else input_size
        outputs = utils.divide(output_size, ranks) if self.splits == "outputs" else output_size
        if config.fp8 or config.fp4:
            # Transformer Engine's assert_dim_for_fp8_exec, on the weight and on the gradient of the output.
            for width in (inputs, outputs):
                utils.ensure_divisibility(width, 16)
        self.weight = _weight(copies * outputs, inputs)
        self.bias = _weight(copies * outputs) if bias else None
        self.save_original_input = False


class ColumnLinear(Linear):
    splits = "outputs"


class RowLinear(Linear):
    splits = "inputs"


class NormColumnLinear(ColumnLinear):
    def __init__(self, input_size: int, output_size: int, *, config: Any, **more: Any) -> None:
        super().__init__(input_size, output_size, config=config, **more)
        self.norm = Norm(config, input_size)


class GroupedColumnLinear(ColumnLinear):
    def __init__(self, experts: int, input_size: int, output_size: int, **more: Any) -> None:
        super().__init__(input_size, output_size, copies=experts, **more)


class GroupedRowLinear(RowLinear):
    def __init__(self, experts: int, input_size: int, output_size: int, **more: Any) -> None:
        super().__init__(input_size, output_size, copies=experts, **more)


class Attention(torch.nn.Module):
    def __init__(self, config: Any, **_: Any) -> None:
        super().__init__()
        heads = config.num_attention_heads // parallel_state.get_tensor_model_parallel_world_size()
        self.sinks = _weight(heads) if config.softmax_type == "learnable" else None


class GatedNorm(torch.nn.Module):
    def __init__(self, width: int, **_: Any) -> None:
        super().__init__()
        self.weight = _weight(width)


class Unused(torch.nn.Identity):
    """A kernel or a buffer that building a model looks for and never calls."""


class FusedAdam:
    """OptimizerConfig.validate looks for these four names in the signature."""

    def __init__(
        self, master_weight_dtype: Any, exp_avg_dtype: Any, exp_avg_sq_dtype: Any, use_decoupled_grad: Any
    ):
        raise NotImplementedError


_REPLACED: dict[str, Any] = {
    "TENorm": Norm,
    "LayerNormImpl": Norm,
    "TELinear": Linear,
    "TEColumnParallelLinear": ColumnLinear,
    "TERowParallelLinear": RowLinear,
    "TELayerNormColumnParallelLinear": NormColumnLinear,
    "TEColumnParallelGroupedLinear": GroupedColumnLinear,
    "TERowParallelGroupedLinear": GroupedRowLinear,
    "TEDotProductAttention": Attention,
    "HAVE_TE": True,
    "HAVE_FLA": True,
    "HAVE_MAMBA_SSM": True,
    "ExtendedRMSNorm": GatedNorm,
    "_grad_accum_fusion_available": True,
    "Fp8Padding": Unused,
    "Fp8Unpadding": Unused,
    "chunk_gated_delta_rule": Unused,
    "hybrid_ep_dispatch": Unused,
    "set_deepep_num_sms": Unused,
    "te_parallel_cross_entropy": Unused,
    "te_cross_entropy": Unused,
    "is_inference_column_parallel_linear": lambda _: False,
    "get_dsv4_o_group_proj_spec": lambda: None,
    "get_cuda_rng_tracker": lambda: types.SimpleNamespace(fork=contextlib.nullcontext),
    "set_save_original_input": lambda _: None,
    "get_cpu_offload_context": lambda *_: (None, None),
}


class OnMeta(torch.overrides.TorchFunctionMode):
    """Tensors that are made on the GPU, moved to it or pinned for it go to the meta device."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0].to("meta")
        if kwargs.pop("pin_memory", False) or str(kwargs.get("device")).startswith("cuda"):
            kwargs["device"] = "meta"
        return func(*args, **kwargs)


def pretend_gpu(capability: int) -> None:
    """A GPU of this compute capability, whose tensors are on the meta device."""
    cuda: Any = torch.cuda
    cuda.get_device_properties = lambda *_: types.SimpleNamespace(major=capability, minor=0)
    cuda.current_device = lambda: "meta"
    cuda.Stream = cuda.Event = Unused
    cuda.is_current_stream_capturing = lambda: False


def pretend_packages() -> None:
    """Put the stand-ins in every module of Megatron-LM that has been imported."""
    utils._te_version = TRANSFORMER_ENGINE
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("megatron."):
            names = vars(module)
            names.update(
                {name: Unused for name in names if name.startswith("fused_") and names[name] is None}
            )
            names.update({name: _REPLACED[name] for name in names.keys() & _REPLACED.keys()})
    # Its specification took the layers' classes when it was imported.
    hybrid.default_hybrid_stack_spec = importlib.reload(hybrid_layer_specs).hybrid_stack_spec
    optimizers = types.ModuleType("transformer_engine.pytorch.optimizers")
    vars(optimizers).update(FusedAdam=FusedAdam)
    sys.modules[optimizers.__name__] = optimizers


def stubbed(args: Any) -> list[str]:
    """The packages that these arguments need, and that were not really there."""
    flex = args.num_experts and args.moe_token_dispatcher_type == "flex"
    needs = {
        "transformer_engine": True,
        "apex": True,
        "deep_ep": flex,
        "flash-linear-attention": args.experimental_attention_variant == "gdn",
        "mamba_ssm": "M" in (args.hybrid_layer_pattern or ""),
        "emerging_optimizers": args.optimizer == "muon",
    }
    return [package for package, needed in needs.items() if needed]
