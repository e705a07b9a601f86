"""The cards that people fine-tune on, and what they lack."""

import json

import pytest
from outside_data import OUTSIDE_DATA

import shardwise
from shardwise.catalog.chip_names import chip_named
from shardwise.catalog.hardware_presets import HARDWARE, HARDWARE_NAMES
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware

PUBLISHED = OUTSIDE_DATA / "cards.json"
JOB = {"model": "Qwen/Qwen3-0.6B", "chips": 1, "seq_len": 512, "global_batch": 4, "finetune": "lora"}


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published figures are not here")
def test_a_figure_is_the_published_one_or_is_marked():
    for card in json.loads(PUBLISHED.read_text()):
        chip = HARDWARE[card["key"]]
        assert card["key"] not in HARDWARE_NAMES
        assert (chip.bf16, bool(chip.C_fp8)) == (card["bf16"], card["fp8"])
        published = {
            "C": card.get("bf16_flops") or card["fp16_flops"],
            "HBM": card["memory_bytes"],
            "W_hbm": card["memory_bandwidth"],
            "flash_attention": card["flash_attention_2"],
            "peer_to_peer": card["p2p"] if chip.domain > 1 else {"value": True},
        }
        for name, figure in published.items():
            assert getattr(chip, name) == figure["value"] or chip.sources[name].estimate, (chip.name, name)


@pytest.mark.parametrize("key", ["t4", "v100-32gb"])
def test_a_card_without_bf16_trains_in_fp16_and_refuses_bf16(key):
    job = JOB | {"hardware": key}
    assert shardwise.estimate(job).layout.precision == "fp16"
    assert shardwise.plan(job).best.layout.precision == "fp16"
    for ask in (shardwise.plan, shardwise.estimate):
        with pytest.raises(shardwise.InputError, match="has no bf16"):
            ask(job | {"layout": {"precision": "bf16"}})


def test_a_feature_can_be_changed():
    patched = load_hardware({"base": "rtx-4090", "peer_to_peer": "on"})
    assert (HARDWARE["rtx-4090"].peer_to_peer, patched.peer_to_peer) == (False, True)
    assert hardware_spec(patched) == {"base": "rtx-4090", "peer_to_peer": True}


def test_offloading_frees_nothing_where_the_memory_is_shared():
    layout = {"zero": 1, "offload": ["optimizer"]}
    assert shardwise.estimate(JOB | {"hardware": "rtx-5090", "layout": layout}).fits
    assert not shardwise.estimate(JOB | {"hardware": "dgx-spark", "layout": layout}).fits


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Tesla T4", "t4"),
        ("Tesla V100-SXM2-32GB", "v100-32gb"),
        ("Tesla V100-SXM2-16GB", None),
        ("NVIDIA A10G", "a10g"),
        ("NVIDIA A10", "a10"),
        ("NVIDIA A100-SXM4-80GB", "a100"),
        ("NVIDIA A800-SXM4-80GB", "a800"),
        ("NVIDIA L4", "l4"),
        ("NVIDIA L40S", "l40s"),
        ("NVIDIA L40", None),
        ("NVIDIA RTX A4000", None),
        ("NVIDIA RTX A6000", "rtx-a6000"),
        ("NVIDIA RTX 6000 Ada Generation", "rtx-6000-ada"),
        ("NVIDIA GeForce RTX 3090", "rtx-3090"),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
        ("NVIDIA GB10", "dgx-spark"),
        ("g5.12xlarge", "a10g"),
        ("g4dn.2xlarge", "t4"),
        ("NVIDIA GB200 NVL72", "gb200"),
        ("NVIDIA A800-SXM4-40GB", None),
        ("NVIDIA H100 NVL", None),
        ("NVIDIA A100 80GB PCIe MIG 1g.10gb", None),
        ("gpu:a100_3g.20gb:1", None),
        ("NVIDIA A10-4Q", None),
    ],
)
def test_a_card_as_its_driver_names_it(name, key):
    assert chip_named(name) == key


@pytest.mark.parametrize(("gres", "is_asked"), [("gpu:1", False), ("gpu:3g.20gb:1", True)])
def test_a_slice_of_a_card_is_not_taken_for_its_partitions_card(gres, is_asked):
    lines = ("#!/bin/bash", f"#SBATCH --gres={gres}", "#SBATCH --partition=a100")
    script = "\n".join([*lines, "trl sft --model_name_or_path Qwen/Qwen3-8B"])
    assert ("hardware" in shardwise.import_files([("run.sh", script.encode())]).missing) == is_asked
