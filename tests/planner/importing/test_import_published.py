"""Launch files as their authors published them. They are other people's, so they are not in the project."""

import json

import pytest
from outside_data import OUTSIDE_DATA
from planner.importing.run_files import chosen

from shardwise import InputError, import_files

FOLDER = OUTSIDE_DATA / "launch"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the published launch files are not here")


def read(path):
    return import_files([(path.name, path.read_bytes())])


@pytest.mark.parametrize(("pattern", "said"), [("trl/*grpo*", "GRPO"), ("*/*Primus*", "Primus")])
def test_other_software_is_named(pattern, said):
    paths = list(FOLDER.glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(InputError, match=f"” is .*({said})"):
            read(path)


def test_deepspeed_configs_raise_no_doubt():
    results = [read(path) for path in sorted(FOLDER.glob("deepspeed/*"))]
    assert [chosen(result, "zero") for result in results] == [(1,), (3,), (2,), (3,), (3,)]
    assert not any(result.not_understood for result in results)


def test_a_megatron_log_of_2021_is_whole():
    result = read(next(FOLDER.glob("megatron/*")))
    assert (result.missing, result.not_understood) == (["hardware"], [])
    assert chosen(result, "tp", "pp", "recompute", "precision") == (4, 4, "full", "fp16")


def as_labelled(result):
    """By the names of `says` in the folder's index, which is model-labelled."""
    job = result.job
    layout, tuning = job.get("layout", {}), job.get("finetune", {})
    is_8_bit = tuning.get("bits") == 8
    return layout | job | result.measured | {
        "method": job.get("objective", "sft"),
        "finetune": "lora" if is_8_bit else tuning.get("method", "none"),
        "rank": tuning.get("rank"),
        "frozen_bits": tuning.get("bits"),
        "micro_batch": layout.get("microbatch"),
        "grad_accumulation": job["global_batch"] // layout["microbatch"] // layout["dp"],
        "gradient_checkpointing": layout.get("recompute") == "full",
        "backend": layout.get("sharding"),
        "packing": job.get("packing", False),
        "optimizer": {"adamw-8bit": "adamw_bnb_8bit"}.get(job.get("optimizer")),
        "offload": sorted(layout.get("offload", ())),
        "step_time_s": round(result.measured.get("step_time_s", 0), 2),
    }  # fmt: skip


def test_the_files_of_hugging_faces_stack_are_read_whole():
    entries = json.loads((FOLDER / "index.json").read_text())
    labelled = [
        entry for entry in entries if entry.get("says", {}).get("method") != "grpo" and "says" in entry
    ]
    assert len(labelled) == 12
    for entry in labelled:
        result = read(FOLDER / entry["file"])
        says = {key: value for key, value in entry["says"].items() if key not in ("note", "model")}
        says |= {"offload": sorted(says["offload"])} if "offload" in says else {}
        # A file of settings rarely has the cluster, and Accelerate's never has the batch.
        others = {"chips": 2, "layout.microbatch": 1, "hardware": "h100"}
        result = result.filled({key: value for key, value in others.items() if key in result.missing})
        if "global_batch" in result.missing:
            result = result.filled({"global_batch": 8})
        found = as_labelled(result)
        assert ({key: found[key] for key in says}, result.not_understood) == (says, []), entry["file"]
        assert ("model" in result.job) == ("model" in entry["says"])


def test_the_stacks_files_that_were_once_misread():
    def job(*names):
        paths = [FOLDER.parent / "failing" / name for name in names]
        return import_files([(path.name, path.read_bytes()) for path in paths])

    swift, dpo, lora = job("swift-lora.sh"), job("trl-dpo.sh"), job("lora.sh", "ds_z2.json")
    assert chosen(swift, "framework", "chips", "zero", "global_batch") == ("transformers", 2, 2, 16)
    assert chosen(lora, "framework", "chips", "zero", "global_batch") == ("transformers", 8, 2, 64)
    assert (chosen(dpo, "objective", "zero", "global_batch"), dpo.needs) == (
        ("dpo", None, 128),
        ["fsdp2.yaml"],
    )
    methods = [(one.job["finetune"]["method"], one.job["finetune"]["rank"]) for one in (swift, dpo, lora)]
    assert methods == [("lora", 16), ("qlora", 32), ("lora", 8)]
