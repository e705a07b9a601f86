"""One rank of a run, through Megatron-LM's own `pretrain`. The wheel lacks the script that calls that."""

import gc
from functools import partial
from typing import Any, NamedTuple

import torch
from gpu import PROPERTIES, nothing
from hollow import HOLLOW, LEDGER, share_storage
from megatron.core import parallel_state
from megatron.core.activation_policy.recompute import checkpointing
from megatron.core.enums import ModelType
from megatron.core.pipeline_parallel import utils as pipeline_utils
from megatron.core.transformer.enums import LayerType
from megatron.core.transformer.transformer_block import get_num_layers_to_build
from megatron.core.transformer.transformer_layer import get_transformer_layer_offset
from megatron.core.utils import unwrap_model
from megatron.training import argument_utils, arguments, global_vars, training
from megatron.training.callbacks import CallbackManager
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformer_engine.pytorch.attention.dot_product_attention import utils as attention_utils
from transformer_engine.pytorch.attention.dot_product_attention.backends import UnfusedDotProductAttention

# The first step makes the optimizer's state, and the second is the first to gather weights as it goes.
STEPS = 2


class Trained(NamedTuple):
    parameters: int
    peak_memory_bytes: int


def configuration() -> tuple[Any, Any]:
    args = arguments.parse_and_validate_args()
    data = argument_utils.gpt_data_config_from_args(args)
    run = argument_utils.pretrain_cfg_container_from_args(args, data_cfg=data)
    global_vars.set_run_config(run)
    return args, run


def _chunk(config: Any, stage: int, turn: int | None) -> tuple[Any, ...]:
    """What sets each of a chunk's layers apart."""
    if layout := config.pipeline_model_parallel_layout:
        counts = [
            chunk.count(LayerType.decoder) for turns in zip(*layout.layout, strict=True) for chunk in turns
        ]
        place = (turn or 0) * config.pipeline_model_parallel_size + stage
        first, count = sum(counts[:place]), counts[place]
    else:
        first, count = (
            get_transformer_layer_offset(config, turn, stage),
            get_num_layers_to_build(config, turn, stage),
        )
    patterns = config.moe_layer_freq, config.linear_attention_freq, config.window_attn_skip_freq
    return tuple(
        tuple(pattern[layer] for pattern in patterns if isinstance(pattern, list))
        for layer in range(first, first + count)
    )


def distinct_ranks(args: Any, run: Any) -> list[int]:
    """A rank of the first stage, of the last, and of each with a new kind of chunk or the most layers yet."""
    config, stages = run.model.transformer, args.pipeline_model_parallel_size
    turns = range(chunks) if (chunks := config.virtual_pipeline_model_parallel_size) else [None]
    letters = (args.hybrid_layer_pattern or "").split("|")
    chosen, seen, longest = [], set(), 0
    for stage in range(stages):
        held = letters[stage::stages] if letters[0] else [_chunk(config, stage, turn) for turn in turns]
        layers = sum(map(len, held))
        if stage in (0, stages - 1) or not seen.issuperset(held) or layers > longest:
            chosen.append(stage * args.world_size // stages)
        # The chunk with the embedding stands for no other.
        seen.update(held if stage else held[1:])
        longest = max(longest, layers)
    return chosen


def _loss(mask: torch.Tensor, losses: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, dict[str, Any]]:
    total, tokens = (
        (losses.view(-1).float() * mask.view(-1)).sum(),
        torch.tensor(mask.numel(), dtype=torch.int),
    )
    return total, tokens, {"lm loss": torch.cat([total.detach().view(1), tokens.view(1)])}


def _forward_step(_: Any, model: Any, return_schedule_plan: bool = False) -> tuple[Any, Any]:
    args = global_vars.get_args()
    shape = args.micro_batch_size, args.seq_length // args.context_parallel_size
    tokens, mask = torch.zeros(shape, dtype=torch.int64), torch.ones(shape)
    forward = model.build_schedule_plan if return_schedule_plan else model
    return forward(tokens, tokens, None, labels=tokens, loss_mask=mask), partial(_loss, mask)


def _refuse_unfused(*_: Any, **__: Any) -> None:
    raise RuntimeError("Transformer Engine found no fused attention, and would keep every score")


def _enough_microbatches(config: Any, asked: int) -> int:
    """The last step fills the pipeline and reaches its steady state. More would only repeat that."""
    stages, interleaves = config.pipeline_model_parallel_size, config.virtual_pipeline_model_parallel_size
    # Fine-grained offloading takes the first step for the pattern of all the others.
    if global_vars.get_train_state().iteration or config.fine_grained_activation_offloading:
        later = stages - 1 - parallel_state.get_pipeline_model_parallel_rank()
        rounds = 1 if 2 * later + 2 < stages else 2
        return min(asked, rounds * stages if interleaves else later + 2)
    return stages if interleaves else 1


def train(args: Any, run: Any) -> Trained:
    config, schedule_of, models = run.model.transformer, training.get_forward_backward_func, []
    HOLLOW.top_k, PROPERTIES.expert_tp = config.moe_router_topk, config.expert_tensor_parallel_size
    torch.distributed.init_process_group(
        "fake", store=FakeStore(), rank=args.rank, world_size=args.world_size
    )
    if args.attention_backend.name != "unfused":
        UnfusedDotProductAttention.forward = _refuse_unfused
    if PROPERTIES.major == 12:
        # There flash-attn takes what it does on an A100, and cuDNN must be left to stand in for it.
        attention_utils.get_device_compute_capability = lambda *_: (8, 0)
    # These compile kernels or the data loader, or ask the driver about the machine.
    training.set_jit_fusion_options = training.warmup_training_kernels = nothing
    training.initialize_megatron = partial(training.initialize_megatron, skip_dependency_compilation=True)
    checkpointing._get_share_storage = lambda: share_storage
    pipeline_utils.set_ideal_affinity_for_current_gpu = nothing

    def shortened(*, num_microbatches: int, **more: Any) -> Any:
        return schedule_of()(num_microbatches=_enough_microbatches(config, num_microbatches), **more)

    training.get_forward_backward_func = lambda **_: shortened
    callbacks = CallbackManager()
    callbacks.register("on_train_start", lambda context: models.extend(context.model))
    callbacks.register(
        "on_train_start", lambda _: gc.freeze()
    )  # The model is not worth searching for garbage.
    with HOLLOW:
        training.pretrain(
            run,
            None,
            ModelType.encoder_or_decoder,
            _forward_step,
            callbacks=callbacks,
            next_train_iterator=lambda *_: [None] * len(models) if len(models) > 1 else None,
        )
    if global_vars.get_train_state().iteration != STEPS:
        raise RuntimeError("It ended without taking its steps")
    held = sum(weight.numel() for model in unwrap_model(models) for weight in model.parameters())
    return Trained(held, LEDGER.peak)
