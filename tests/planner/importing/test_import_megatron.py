"""Megatron-LM's flags. Its own parser is the judge, through tools/conformance/megatron/parse_flags.py."""

import json
import re
from pathlib import Path

import pytest
from planner.importing.run_files import chosen, imported

from shardwise import InputError, import_files
from shardwise.frameworks import megatron
from shardwise.frameworks.megatron.read.harmless import is_harmless, is_switch
from shardwise.job.load import load_job

RECORD = json.loads(Path(__file__).with_name("megatron_parser.json").read_text("utf-8"))
LAUNCH = f"torchrun --nnodes {RECORD['world_size'] // 8} --nproc-per-node 8 pretrain_gpt.py {RECORD['model']}"
DENSE = "--num-layers 24 --micro-batch-size 1 --global-batch-size 512 --bf16"
EXPERTS = "--num-experts 16 --expert-model-parallel-size 8"
FSDP = "--use-megatron-fsdp --data-parallel-sharding-strategy optim"


def run(flags):
    return imported(f"{LAUNCH} {DENSE} {flags}").filled({"hardware": "h100"})


def log_of(**changes):
    printed = (RECORD["logged"] | changes).items()
    return "---- arguments ----\n" + "".join(f"  {name} {'.' * 20} {value}\n" for name, value in printed)


def test_seeded_flags_are_read_as_megatron_settles_them():
    accepted = [one for one in RECORD["sets"] if "settled" in one]
    assert len(accepted) > 40
    for one in accepted:
        args = settled(one)
        result = imported(f"{LAUNCH} {one['flags']}").filled({"hardware": "h100"})
        assert result.missing == [], one["flags"]
        job = load_job(result.job)
        model, layout = job.model, job.layout
        narrow = "fp16" if args["fp16"] else "bf16"
        expected = {
            "tp": args["tensor_model_parallel_size"],
            "pp": args["pipeline_model_parallel_size"],
            "cp": args["context_parallel_size"],
            "dp": args["data_parallel_size"],
            "ep": args["expert_model_parallel_size"],
            "virtual_stages": args["virtual_pipeline_model_parallel_size"] or 1,
            "microbatch": args["micro_batch_size"],
            "precision": "fp8" if args["fp8"] else narrow,
            "grad_dtype": "fp32" if args["accumulate_allreduce_grads_in_fp32"] else narrow,
            "zero": 3 if args["use_megatron_fsdp"] else int(args["use_distributed_optimizer"]),
            "recompute": args["recompute_granularity"] or "none",
            "overlap": args["overlap_grad_reduce"],
        }
        assert {key: layout[key] for key in expected} == expected, one["flags"]
        assert (job.global_batch, model.layers) == (args["global_batch_size"], args["num_layers"])
        assert model.kv_heads == (args["num_query_groups"] if args["group_query_attention"] else 16)
        assert model.tied_embeddings != args["untie_embeddings_and_output_weights"]
        assert model.qkv_bias == args["add_qkv_bias"]
        if args["num_experts"]:
            assert (model.top_k, model.expert_ffn) == (args["moe_router_topk"], args["moe_ffn_hidden_size"])
            assert layout["expert_tp"] == args["expert_tensor_parallel_size"]
            assert layout["dispatcher"] == args["moe_token_dispatcher_type"]
        else:
            assert model.ffn == args["ffn_hidden_size"], one["flags"]


def settled(one):
    return dict(zip(RECORD["names"], one["settled"], strict=True))


def test_a_pipeline_that_megatron_refuses_is_refused():
    refused = [
        one
        for one in RECORD["sets"]
        if re.search("(?i)number of layers|interleaved|divisible by v", one.get("refused", ""))
    ]
    assert len(refused) > 5
    for one in refused:
        with pytest.raises(InputError, match="Megatron-LM refuses"):
            imported(f"{LAUNCH} {one['flags']}")


def test_every_argument_is_read_harmless_or_bearing():
    folder = Path(megatron.__file__).parent
    readers = "".join(path.read_text("utf-8") for path in (folder / "settings.py", *folder.glob("read/*.py")))
    named = set(re.findall(r"\w+", readers))
    names = {flag[2:].replace("-", "_"): takes_value for flag, takes_value in RECORD["takes_value"].items()}
    assert [name for name in names if name not in named and not is_harmless(name)] == []
    assert [name for name in names if names[name] and is_harmless(name) and is_switch(name)] == []


def test_the_defaults_in_a_whole_log_raise_no_doubt():
    result = imported(log_of())
    assert (result.missing, result.not_understood) == (["hardware"], [])
    assert chosen(result, "zero", "dp", "precision", "grad_dtype") == (0, 64, "fp8", "fp32")


@pytest.mark.parametrize(
    ("name", "value"),
    [("first_last_layers_bf16", True), ("main_params_dtype", "torch.float16"), ("lora_rank", 8)],
)
def test_a_log_that_departs_from_the_estimate_raises_a_doubt(name, value):
    assert imported(log_of(**{name: value})).not_understood == [name]


def test_a_log_that_is_cut_short_promises_no_defaults():
    missing = imported(log_of().partition("  swiglu")[0]).missing
    assert {"layout.zero", "layout.tp", "model.gated", "model.tied_embeddings"} <= set(missing)


@pytest.mark.parametrize(
    ("flags", "key", "value"),
    [
        ("--use-torch-fsdp2", "zero", 3),
        ("--use-torch-fsdp2 --torch-fsdp2-no-reshard-after-forward", "zero", 2),
        (EXPERTS, "routing_imbalance", None),
        (f"{EXPERTS} --moe-router-force-load-balancing", "routing_imbalance", 1),
        (
            f"{EXPERTS} --moe-expert-capacity-factor 1.0 --moe-pad-expert-input-to-capacity",
            "routing_imbalance",
            1,
        ),
        (f"{EXPERTS} --moe-layer-recompute", "recompute_modules", ["core_attn", "moe"]),
        ("--exp-avg-dtype bf16 --exp-avg-sq-dtype bf16", "optimizer", "adamw-bf16"),
        (f"{EXPERTS} {FSDP} --expert-data-parallel-sharding-strategy optim", "zero", 1),
        (
            "--first-last-layers-bf16 --mlp-chunks-for-training 1 --wandb-project x --hf-token y",
            "precision",
            "bf16",
        ),
    ],
)
def test_common_flags_are_modelled(flags, key, value):
    result = run(flags)
    assert (chosen(result, key), result.not_understood) == ((value,), [])


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        (
            f"{EXPERTS} {FSDP} --expert-data-parallel-sharding-strategy optim_grads",
            "--expert-data-parallel-sharding-strategy",
        ),
        (
            "--fp4-format e2m1 --first-last-layers-bf16 --num-layers-at-end-in-bf16 4",
            "--first-last-layers-bf16",
        ),
        (
            "--recompute-granularity full --recompute-method uniform --recompute-num-layers 6",
            "--recompute-num-layers",
        ),
        (f"{EXPERTS} --moe-token-dispatcher-type allgather", "--moe-token-dispatcher-type"),
        (
            f"{EXPERTS} --moe-expert-capacity-factor 2 --moe-pad-expert-input-to-capacity",
            "--moe-expert-capacity-factor",
        ),
        (
            f"{EXPERTS} --fine-grained-activation-offloading --offload-modules core_attn",
            "--fine-grained-activation-offloading",
        ),
        ("--tensor-parallel-num-weight-shards 8", "--tensor-parallel-num-weight-shards"),
        ("--fp8-format hybrid --first-last-layers-bf16", "--first-last-layers-bf16"),
        ("--cross-entropy-loss-fusion --cross-entropy-fusion-impl liger", "--cross-entropy-fusion-impl"),
        ("--lora-path x", "--lora-path"),
        ("--lr 1e-4 $EXTRA", "unseen-arguments"),
        ("--sequence-parallel $EXTRA", "unseen-arguments"),
        ("--log-throughput $EXTRA", "unseen-arguments"),
    ],
)
def test_what_no_job_holds_is_not_understood(flags, name):
    assert run(flags).not_understood == [name]


def test_unknown_paths_and_the_scripts_own_arguments_raise_no_doubt():
    assert run('--save $OUT --data-path 0.5 $A 0.5 $B --seed 1 "$@"').not_understood == []


def test_only_the_training_commands_flags_count():
    convert = "python tools/convert.py --tensor-model-parallel-size 4 --model_name_or_path x\n"
    assert chosen(imported(f"{convert}{LAUNCH} {DENSE}"), "tp") == (1,)


def test_flags_that_no_command_gets_promise_no_layout():
    result = imported(f"MODEL_ARGS=(--num-layers 24 --disable-bias-linear {RECORD['model']})")
    assert result.job["model"]["layers"] == 24
    assert {"layout.zero", "layout.tp"} <= set(result.missing)


@pytest.mark.parametrize("key", ["fp8", "fp4", "recompute_granularity", "cuda_graph_impl"])
def test_false_in_yaml_is_off(key):
    result = imported(f"tensor_model_parallel_size: 1\nmicro_batch_size: 1\nbf16: true\n{key}: false\n")
    assert chosen(result, "precision", "recompute", "cuda_graphs") == ("bf16", "none", None)


def test_todays_logs_give_cp_and_the_peak():
    headline = (
        "using world size: 64, data-parallel size: 16, resolved context-parallel group size: 2, hierarchical "
        "context-parallel sizes: None, tensor-model-parallel size: 2, pipeline-model-parallel size: 1\n"
        " iteration 2/ 10 | elapsed time per iteration (ms): 3000.0 | global batch size: 256 |\n"
    )
    bridge = "[Rank 0] (after 2 iterations) memory (GB) | mem-max-allocated-gigabytes: 61.25 |"
    result = imported(headline + bridge)
    assert chosen(result, "cp", "dp") == (2, 16)
    assert result.measured["peak_memory_bytes"] == 61_250_000_000


def test_a_value_that_is_missing_puts_no_other_flag_in_doubt():
    result = run("--pipeline-model-parallel-size $PP --num-layers-per-virtual-pipeline-stage 2")
    assert ("layout.pp" in result.missing, result.not_understood) == (True, [])


def test_a_wrapper_is_followed_if_it_is_given_and_doubted_if_not():
    outer = ("job.sh", b"TP=4 bash train.sh --use-distributed-optimizer --micro-batch-size 2")
    inner = f'source venv/bin/activate\n{LAUNCH} {DENSE} --tensor-model-parallel-size ${{TP:-2}} "$@"'
    result = import_files([outer, ("train.sh", inner.encode())])
    assert (chosen(result, "tp", "zero", "microbatch"), result.not_understood) == ((4, 1, 2), [])
    assert import_files([outer]).not_understood == ["unseen-arguments"]
