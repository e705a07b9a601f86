"""Record what Megatron-LM's own parser makes of seeded sets of flags. Run it in Megatron-LM's Python.

    python parse_flags.py ../../../tests/planner/importing/megatron_parser.json

The record holds every argument of the parser, what `validate_args` settles on for each set, or its
refusal, and the list of arguments that the first set would print in its log.
"""

import argparse
import contextlib
import io
import json
import os
import random
import sys
from pathlib import Path
from typing import Any

import gpu
import stand_ins

stand_ins.install()

import megatron.training.arguments as arguments  # noqa: E402
from megatron.core.transformer.transformer_block import get_num_layers_to_build  # noqa: E402

WORLD_SIZE = 64
SETS = 150
_MODEL = (
    "--hidden-size 2048 --num-attention-heads 16 --seq-length 4096 --max-position-embeddings 4096 "
    "--vocab-size 32000 --tokenizer-type NullTokenizer --mock-data --train-iters 1000 --lr 1e-4"
)
_AWARE = "--use-distributed-optimizer --use-precision-aware-optimizer"
_FSDP = "--use-megatron-fsdp --ckpt-format fsdp_dtensor"
# One of each row is taken.
_CHOICES = (
    ("--num-layers 24", "--num-layers 32", "--num-layers=48", "--num-layers 12"),
    ("", "--swiglu", "--swiglu --ffn-hidden-size 5632", "--quick-geglu", "--squared-relu"),
    ("", "--group-query-attention --num-query-groups 4", "--num-query-groups 8"),
    ("", "--untie-embeddings-and-output-weights"),
    ("", "--disable-bias-linear", "--disable-bias-linear --add-qkv-bias"),
    ("", "--tensor-model-parallel-size 2", "--tensor-model-parallel-size 4 --sequence-parallel"),
    ("", *(f"--pipeline-model-parallel-size {stages}" for stages in (2, 4, 8))),
    (
        "", "", "", "--num-layers-per-virtual-pipeline-stage 2", "--num-layers-per-virtual-pipeline-stage 3",
        "--num-virtual-stages-per-pipeline-rank 2",
    ),
    ("", "", "--context-parallel-size 2"),
    ("--micro-batch-size 1", "--micro-batch-size 2", "--micro-batch-size 4 --micro-batch-size 1"),
    ("", "--global-batch-size 512"),
    ("--bf16", "--bf16", "--fp16", "--bf16 --fp8-format hybrid"),
    ("", "", "--grad-reduce-in-bf16", "--accumulate-allreduce-grads-in-fp32"),
    ("", "--use-distributed-optimizer", _AWARE, f"{_AWARE} --main-grads-dtype bf16", _FSDP),
    (
        "", "--recompute-activations", "--recompute-granularity selective",
        "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1",
    ),
    ("", "--overlap-grad-reduce"),
    (
        "", "", "--num-experts 8 --expert-model-parallel-size 2",
        "--num-experts 16 --moe-router-topk 4 --moe-ffn-hidden-size 1024 --expert-tensor-parallel-size 1",
    ),
)  # fmt: skip
_SETTLED = (
    "num_layers", "ffn_hidden_size", "group_query_attention", "num_query_groups", "add_qkv_bias",
    "untie_embeddings_and_output_weights", "tensor_model_parallel_size", "pipeline_model_parallel_size",
    "context_parallel_size", "data_parallel_size", "virtual_pipeline_model_parallel_size", "micro_batch_size",
    "global_batch_size", "fp16", "fp8", "accumulate_allreduce_grads_in_fp32", "use_distributed_optimizer",
    "use_megatron_fsdp", "recompute_granularity", "overlap_grad_reduce", "num_experts", "moe_router_topk",
    "moe_ffn_hidden_size", "expert_model_parallel_size", "expert_tensor_parallel_size",
    "moe_token_dispatcher_type",
)  # fmt: skip


def declared() -> dict[str, bool]:
    """Each flag, and whether it takes a value."""
    parser = arguments.add_megatron_arguments(argparse.ArgumentParser(add_help=False))
    return {flag: action.nargs != 0 for action in parser._actions for flag in action.option_strings}


def validated(flags: str) -> argparse.Namespace:
    sys.argv = ["pretrain_gpt.py", *flags.split()]
    with contextlib.redirect_stdout(io.StringIO()):
        args = arguments.parse_args()
        arguments.validate_args(args)
    return args


def outcome(flags: str) -> dict[str, Any]:
    try:
        args = validated(flags)
        # The model's own checks of its pipeline come later than validate_args.
        config = arguments.core_transformer_config_from_args(args)
        get_num_layers_to_build(
            config, vp_stage=0 if args.virtual_pipeline_model_parallel_size else None, pp_rank=0
        )
    except (AssertionError, ValueError) as refusal:
        return {"refused": str(refusal)}
    return {"settled": [getattr(args, name) for name in _SETTLED]}


def main() -> None:
    path = Path(sys.argv[1])
    gpu.PROPERTIES.major = 10
    os.environ.update(WORLD_SIZE=str(WORLD_SIZE), RANK="0")
    chance = random.Random(0)
    sets = [" ".join(filter(None, map(chance.choice, _CHOICES))) for _ in range(SETS)]
    logged = validated(
        f"{_MODEL} --num-layers 24 --micro-batch-size 1 --bf16 --num-experts 8 --fp8-format hybrid"
    )
    record = {
        "world_size": WORLD_SIZE,
        "model": _MODEL,
        "names": _SETTLED,
        "takes_value": declared(),
        "logged": {name: str(value) for name, value in sorted(vars(logged).items())},
        "sets": [{"flags": flags, **outcome(f"{_MODEL} {flags}")} for flags in sets],
    }
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    path.write_text(f"{{\n{lines}\n}}\n", "utf-8")


if __name__ == "__main__":
    main()
