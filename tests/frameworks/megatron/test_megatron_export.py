"""The Bash file for Megatron-LM, as Bash reads it."""

import os
import re
import shutil
import subprocess

import pytest

from shardwise import estimate, plan
from shardwise.estimator.execution import PARAMETERS
from shardwise.estimator.shards import stage_params, tensor_split
from shardwise.estimator.workload import Workload
from shardwise.reports.export import export
from shardwise_site.training.measured.records import records_of

needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="needs Bash")


def exported(model="llama-3-8b", hardware="h100", chips=64, **layout):
    job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": 4096, "global_batch": 768}
    return export("megatron", [estimate({**job, "framework": "megatron", "layout": layout})])


def in_bash(text, command, **environment):
    script = f'torchrun() {{ echo torchrun "$@"; }}\n{text}\n{command}'
    environment["PATH"] = os.defpath
    done = subprocess.run(
        [shutil.which("bash"), "-s"], input=script.encode(), env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


@needs_bash
def test_sourcing_launches_nothing_and_a_name_stays_text():
    name = "$(echo a) `echo b` 'c'"
    text = exported({"name": name, "layers": 2, "hidden": 64, "ffn": 64, "heads": 2, "vocab": 64})
    assert in_bash(text, 'echo "$SHARDWISE_PLAN"') == f"{name} on 64 × H100\n"


@needs_bash
@pytest.mark.parametrize(
    ("hardware", "chips", "node", "launcher"),
    [
        ("h100", 4, "0", "--nnodes 1 --nproc-per-node 4 pretrain_gpt.py"),
        ("h100", 64, "3", "--nnodes 8 --nproc-per-node 8 --node-rank 3 --master-addr first"),
        ("gb200", 64, "0", "--nnodes 16 --nproc-per-node 4"),
        ("h100", 12, "0", "--nnodes 2 --nproc-per-node 8"),
        ("h100", 12, "1", "--nnodes 2 --nproc-per-node 4"),
    ],
)
def test_the_launch_starts_a_process_for_each_gpu(hardware, chips, node, launcher):
    text = exported(hardware=hardware, chips=chips)
    command = in_bash(text, "launch_on_mock_data --seed 1", NODE_RANK=node, MASTER_ADDR="first")
    assert command.startswith(f"torchrun {launcher}")
    assert re.search(r"--num-layers 32 .* --global-batch-size 768 .* --mock-data .* --seed 1$", command)


@needs_bash
@pytest.mark.parametrize(
    ("choices", "connections"),
    [({"tp": 2}, "1"), ({"tp": 2, "zero": 3}, ""), ({"tp": 2, "hardware": "b200"}, "8")],
)
def test_the_connections_that_validate_args_demands(choices, connections):
    echo = 'echo "$CUDA_DEVICE_MAX_CONNECTIONS"'
    assert in_bash(exported(**choices), echo, CUDA_DEVICE_MAX_CONNECTIONS="8").strip() == connections


@pytest.mark.parametrize(
    ("choices", "flags"),
    [
        ({"pp": 4, "stage_layers": [9, 9, 9, 5]}, ["--pipeline-model-parallel-layout 'Et*9|(t*9|)*2,t*5L'"]),
        ({"pp": 4, "virtual_stages": 2}, ["--num-virtual-stages-per-pipeline-rank 2"]),
        ({"recompute_layers": 5}, ["--recompute-method block", "--recompute-num-layers 5"]),
        ({"recompute": "full"}, ["--recompute-method uniform", "--recompute-num-layers 1"]),
        ({"recompute": "selective"}, ["--recompute-modules mlp"]),
        ({"offload": ["activations"]}, ["--cpu-offloading-num-layers 30"]),
        ({"zero": 3}, ["--megatron-fsdp-grad-comm-dtype fp32", "--init-model-with-meta-device"]),
        (
            {"zero": 3, "grad_dtype": "bf16"},
            ["--megatron-fsdp-grad-comm-dtype bf16", "--grad-reduce-in-bf16"],
        ),
        ({"zero": 3, "precision": "fp8"}, ["--fp8-param-gather"]),
        (
            {"model": "qwen3-235b", "ep": 32, "dispatcher": "alltoall"},
            ["--moe-token-dispatcher-type alltoall"],
        ),
        (
            {"model": "qwen3-235b", "ep": 32},
            ["--moe-token-dispatcher-type flex", "--moe-flex-dispatcher-backend deepep"],
        ),
        ({"model": "qwen3-235b", "ep": 32, "hardware": "gb200"}, ["--moe-flex-dispatcher-backend hybridep"]),
        ({"model": "deepseek-v3"}, ["--moe-layer-freq '[0]*3+[1]*58'", "--kv-lora-rank 512"]),
        ({"model": "gpt-oss-120b", "cp": 2}, ["--window-size 127,0", "--window-attn-skip-freq '[1,0]*18'"]),
        ({"model": "gpt-oss-120b", "cp": 2}, ["--cp-comm-type a2a", "--softmax-type learnable"]),
    ],
)
def test_how_a_choice_is_spelt(choices, flags):
    assert set(flags) <= {line.strip() for line in exported(**choices).splitlines()}


def test_a_hybrid_has_a_letter_for_each_block_and_a_bar_between_chunks():
    sizes = {"layers": 3, "hidden": 64, "ffn": 64, "heads": 2, "vocab": 64, "attention_pattern": "MMA"}
    model = {**sizes, "mamba": {"heads": 4, "head_dim": 32, "state": 16}}
    text = exported(model, pp=2, stage_layers=[2, 1], recompute="full")
    assert re.findall("--hybrid-layer-pattern='(.*)'", text) == ["M-M-*-", "M-M-|*-"]
    assert "--recompute-num-layers 2" in text
    assert "pretrain_hybrid.py" in text


def test_alltoall_is_priced_with_a_copy_for_each_expert():
    job = {"model": "qwen3-235b", "hardware": "h100", "chips": 512, "seq_len": 8192, "global_batch": 512}
    pins = {"pp": 8, "ep": 32, "expert_overlap": False}
    alltoall, deepep = (
        estimate({**job, "framework": "megatron", "layout": {**pins, "dispatcher": dispatcher}}).time.ep
        for dispatcher in ("alltoall", "deepep")
    )
    # Of a token's 8 experts on 4 nodes, 6 are on other nodes, and it reaches 2.7 of those nodes.
    # The two libraries also reach different shares of the links' rates.
    assert 6 / 2.7 / 1.5 < alltoall / deepep < 6 / 2.7 * 1.5


def test_a_searched_plan_is_exported_as_it_was_priced():
    job = {"model": "llama-3-70b", "hardware": "h100", "chips": 1024, "seq_len": 8192, "global_batch": 512}
    best = plan({**job, "framework": "megatron"}).best
    text = export("megatron", [best])
    assert best.fits
    assert best.layout.schedule in ("1f1b", "interleaved")
    assert "MODEL_ARGS=(" in text
    assert not re.search("ONLY NEARLY|CANNOT EXPRESS", text)


@pytest.mark.parametrize("record", records_of("megatron"), ids=lambda record: record.id)
def test_megatron_built_as_many_parameters_as_are_priced(record):
    job, layout = record.estimate.job, record.estimate.layout
    model, work = job.model, Workload(job)
    stages = work.stages(layout)
    ends = (
        next(stage for stage in stages if stage.has_embedding),
        next(stage for stage in stages if stage.has_head),
    )
    for stage, built in zip(ends, record.parameters, strict=True):
        tables = 1 if model.tied_embeddings or layout.pp > 1 else 2
        copied = stage.has_head and job.mtp_layers and layout.pp > 1
        tables += bool(copied)
        padding = tables * (-model.vocab % (128 * layout.tp)) * model.hidden / layout.tp
        priced = sum(stage_params(work, stage, tensor_split(layout))[PARAMETERS]) + padding
        priced += model.vocab * model.hidden / layout.tp if copied else 0
        # Beyond the KV heads it still splits their matrices, where the estimate holds copies.
        assert priced == pytest.approx(built, rel=0.015 if layout.tp > model.kv_heads else 0.003)


@pytest.mark.parametrize(
    ("hardware", "layout", "overlaps", "skips_multicast"),
    [
        ("h100", {}, True, False),
        ("a100", {}, True, True),
        ("gh200", {}, True, True),
        ("h100-pcie", {}, False, False),
        ("h100", {"precision": "fp16"}, False, False),
        ("h100", {"precision": "fp8"}, True, False),
        ("h100", {"precision": "fp8", "block_scaling": True}, False, False),
        ("b200", {"precision": "fp8", "block_scaling": True}, True, False),
        ("b200", {"precision": "fp4"}, False, False),
    ],
)
def test_userbuffers_go_only_where_transformer_engine_takes_them(hardware, layout, overlaps, skips_multicast):
    text = exported(hardware=hardware, tp=2, **layout)
    assert ("--tp-comm-overlap" in text, "export UB_SKIPMC=1" in text) == (overlaps, skips_multicast)


def test_hybridep_is_told_the_placement_that_was_priced():
    text = exported("deepseek-v3", "gb200", 256, pp=4, ep=64, dispatcher="deepep")
    assert "4 racks, with each run of 16 NODE_RANKs (64 GPUs) in one rack" in text
    assert "export USE_MNNVL=1\nexport NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN=64\n" in text
