"""An export for TRL imports back to the job that it was written for."""

from itertools import product

import pytest
from planner.importing.stack.samples import read
from sweeps import sampled

from shardwise import estimate, export

JOB = {"framework": "transformers", "hardware": "h100", "seq_len": 2048, "global_batch": 48}
RUNS = [
    {"model": "Qwen/Qwen3-8B", "tokens": 1e9},
    {
        "model": "llama-3-8b",
        "finetune": {"method": "lora", "rank": 8, "dropout": 0.1},
        "samples": 999,
        "epochs": 2,
    },
    {
        "model": "Qwen/Qwen3-8B",
        "objective": "dpo",
        "finetune": {"method": "lora", "dropout": 0.1},
        "tokens": 1e9,
    },
    {"model": "Qwen/Qwen3-8B", "objective": "dpo", "reference": "precomputed", "optimizer": "adamw-fused"},
    {"model": "Qwen/Qwen3-30B-A3B", "finetune": "lora", "mean_seq_len": 500, "tokens": 1e9},
    {
        "model": "Qwen/Qwen3-8B",
        "finetune": {"method": "qlora", "modules_to_save": ["lm_head"]},
        "packing": True,
    },
    {"model": "microsoft/phi-4", "finetune": {"method": "lora", "targets": ["q_proj", "v_proj"]}},
]
SPLITS = [
    (1, {}),
    (8, {"zero": 0, "recompute": "selective"}),
    (12, {"zero": 3, "microbatch": 1}),
    (16, {"zero": 3, "replicas": 2, "sharding": "fsdp1"}),
    (8, {"zero": 3, "offload": ["optimizer", "weights"], "sharding": "deepspeed"}),
    (8, {"zero": 2, "sharding": "deepspeed", "bucket_size": 10**8, "overlap": False, "liger_kernels": True}),
    (4, {"zero": 3, "cp": 2, "replicas": 2}),
    (4, {"zero": 3, "tp": 2}),
    (2, {"zero": 0, "tp": 2}),
    (4, {"zero": 3, "cp": 2, "sharding": "deepspeed"}),
]
ESTIMATES = [
    result
    for run, (chips, layout) in product(RUNS, SPLITS)
    if (result := estimate(JOB | run | {"chips": chips, "layout": layout})).framework == "transformers"
]


@pytest.mark.parametrize("was", sampled(ESTIMATES, every=3))
def test_an_export_imports_back(was):
    text = export("transformers", [was])
    result = read(text)
    assert (result.missing, result.ignored) == ([], [])
    back = estimate(result.job)
    assert back.layout == was.layout
    assert back.job.to_dict() | {"layout": {}} == was.job.to_dict() | {"layout": {}}
    unsaid = {
        key: value for key, value in was.job.to_dict().items() if key in ("hardware", "chips", "mean_seq_len")
    }
    bare = read("\n".join(line for line in text.split("\n") if line[:1] != "#"), **unsaid)
    assert estimate(bare.job).peak_memory_bytes == pytest.approx(was.peak_memory_bytes, rel=0.01)
