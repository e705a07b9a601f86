"""The planner's presets, and a user's changes to them. The book's are tested in tests/chapter/."""

from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from shardwise import InputError, bounds
from shardwise.catalog import hardware as package
from shardwise.catalog.hardware_presets import HARDWARE, book_hardware
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware
from shardwise.catalog.load import load_model
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.rooflines import words
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.state import State
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.mesh import Mesh

GiB = 2**30


def test_each_file_is_listed():
    assert {path.stem for path in Path(package.__file__).parent.rglob("*.json")} == set(HARDWARE)


@pytest.mark.parametrize("key", HARDWARE)
def test_a_preset_is_consistent_and_cited(key):
    chip = HARDWARE[key]
    cited = {figure for figure, source in chip.sources.items() if source.text}
    assert cited >= {"C", "HBM", "W_hbm", "W_host", "host_memory", "chips_per_host", "domain"}
    assert bool(chip.eight_bit) == bool(chip.C_fp8)
    assert chip.domain % chip.chips_per_host == 0
    assert list(chip.slices) == sorted(set(chip.slices))
    assert chip.slices[-1:] == ((chip.domain,) if chip.platform == "tpu" else ())


@pytest.mark.parametrize(
    ("key", "logged_GiB", "book"),
    [("h100", 79.18, 80e9), ("b200", 178.35, 180e9), ("tpu-v5p", 95.74, 96e9), ("tpu-v6e", 31.25, 32e9)],
)
def test_the_planner_has_the_memory_in_frameworks_logs_and_the_chapter_the_books(key, logged_GiB, book):
    assert HARDWARE[key].HBM == approx(logged_GiB * GiB)
    assert book_hardware(key).HBM == book


@pytest.mark.parametrize(
    ("key", "TFLOPs", "GiB_seen", "W_ici", "domain"),
    [
        ("mi300x", (1307, 2614, None), 191.98, 7 * 64e9, 8),
        ("mi355x", (2500, 5000, 10100), 287.98, 7 * 76.5e9, 8),
        ("mi250x", (191.5, None, None), 63.98, 3 * 50e9, 8),
        ("gh200", (989, 1979, None), 95.0, 3 * 150e9, 4),
        ("b300", (2250, 4500, 14000), 267.0, 900e9, 8),
        ("rtx-4090", (165.2, 330.3, None), 23.85, 31.5e9, 8),
        ("trainium2", (667, 1299, None), 96, 1024e9 / 2 / 2, 16),
        ("tpu-v7", (2307, 4614, None), 2 * 94.75, 200e9, 9216),
    ],
)
def test_chips_that_the_book_lacks(key, TFLOPs, GiB_seen, W_ici, domain):
    chip = HARDWARE[key]
    assert [rate and rate / 1e12 for rate in (chip.C, chip.C_fp8, chip.C_fp4)] == list(TFLOPs)
    assert (chip.HBM / GiB, chip.W_ici, chip.domain) == (approx(GiB_seen, rel=1e-3), W_ici, domain)


@pytest.mark.parametrize("key", HARDWARE)
def test_a_borrowed_figure_is_marked_and_a_preset_names_itself(key):
    chip = HARDWARE[key]
    assert all(s.estimate for s in chip.sources.values() if s.text.startswith(("Assumed", "Carried")))
    assert chip.wiring != "pcie" or chip.W_dcn <= chip.W_ici
    assert hardware_spec(chip) == key
    changed = load_hardware({"base": key, "C": 1e15, "name": "Mine"})
    assert load_hardware(hardware_spec(changed)) == changed


@pytest.mark.parametrize(
    ("key", "size", "rate"), [("mi300x", 2, 64e9), ("mi300x", 8, 448e9), ("h100", 2, 450e9)]
)
def test_a_group_in_a_mesh_has_only_the_links_between_its_members(key, size, rate):
    assert Mesh(fabric_of(HARDWARE[key]), 16).group(size).W_inside == approx(rate)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("mi300x", ("node", "Infinity Fabric", "InfiniBand")),
        ("l40s", ("node", "PCIe", "InfiniBand")),
        ("gh200", ("node", "NVLink", "Slingshot")),
        ("trainium2", ("node", "NeuronLink", "the data-centre network")),
        ("tpu-v7", ("pod", "ICI", "the data-centre network")),
    ],
)
def test_the_chapter_uses_the_chips_own_words(key, expected):
    setup = setup_of(State.of(TRAINING).changed([("hardware", key)])[0])
    assert (words.domain(setup), words.link(setup), words.network(setup)) == expected


@pytest.mark.parametrize(
    ("load", "typed", "meant"),
    [
        (load_hardware, "tpu_v6e", "tpu-v6e"),
        (load_hardware, "v5p", "tpu-v5p"),
        (load_hardware, "trainum2", "trainium2"),
        (load_model, "lama-3-8b", "llama-3-8b"),
    ],
)
def test_a_typo_gets_a_suggestion(load, typed, meant):
    with pytest.raises(InputError, match=f"the nearest is “{meant}”"):
        load(typed)


@pytest.mark.parametrize(
    ("load", "typed", "listed"),
    [
        *((load_hardware, typed, "mi300x.*--set") for typed in ("zzzzzz", "v100", "mi350x", "b100", "")),
        *((load_model, typed, "gemma-7b.*config.json") for typed in ("llama-2-7b", "qwen3-9b")),
    ],
)
def test_another_chip_or_model_gets_the_list_and_a_way_on(load, typed, listed):
    with pytest.raises(InputError, match=f"the presets are .*{listed}"):
        load(typed)


def test_the_chapter_keeps_the_whole_v5p_pod():
    assert bounds(hardware="tpu-v5p", DP=8960, TP=1)["pods.count"] == 1
    assert HARDWARE["tpu-v5p"].domain == 6144


@pytest.mark.parametrize(
    ("base", "given", "changed"),
    [
        ("h100", {"HBM": "94GB"}, {"HBM": 94e9}),
        ("h100", {"W_dcn": "200 Gbit/s", "W_host": "32GB/s"}, {"W_dcn": 25e9, "W_host": 32e9}),
        ("h100", {"host_memory": "64 GiB", "eta_C": "60%"}, {"host_memory": 64 * GiB, "eta_C": 0.6}),
        ("h100", {"C": "500 TFLOP/s"}, {"C": 5e14, "C_fp8": 1e15}),
        ("h100", {"eight_bit": "none"}, {"eight_bit": "", "C_fp8": None}),
        ("a100", {"C_fp8": 6e14}, {"eight_bit": "fp8", "C_fp8": 6e14}),
        ("h100", {"domain": 4}, {"domain": 4, "chips_per_host": 4}),
        ("h100", {"domain": 2, "chips_per_host": 8}, {"domain": 2}),
        ("h100", {"domain": 256, "torus_axes": 2}, {"domain": 256, "torus_axes": 2, "wiring": "torus"}),
        ("tpu-v6e", {"domain": 48}, {"domain": 48, "slices": (1, 4, 8, 16, 32, 48)}),
        ("tpu-v6e", {"domain": 1024}, {"domain": 1024, "slices": (1, 4, 8, 16, 32, 64, 128, 256, 512, 1024)}),
        ("tpu-v6e", {"slices": "16,4 64"}, {"domain": 64, "slices": (4, 16, 64)}),
        ("tpu-v6e", {"slices": [4, 16], "domain": 256}, {"slices": (4, 16)}),
        ("tpu-v6e", {"torus_axes": 0}, {"torus_axes": 0, "slices": (), "wiring": "switch"}),
        ("tpu-v6e", {"platform": "CUDA", "eight_bit": "fp8"}, {"platform": "cuda", "eight_bit": "fp8"}),
    ],
)
def test_an_override_changes_what_follows_from_it_and_can_be_written_back(base, given, changed):
    chip = load_hardware({"base": base, **given})
    assert chip == replace(HARDWARE[base], **changed)
    assert load_hardware(hardware_spec(chip)) == chip


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"eight_bit": "fp8"}, "give its rate as hardware.C_fp8"),
        ({"eight_bit": "", "C_fp8": 1e15}, "eight_bit is none"),
        ({"platform": "metal"}, "one of tpu, cuda"),
        ({"wiring": "torus"}, "torus_axes is above 0"),
        ({"slices": 4}, "a list of chip counts"),
        ({"slices": [0]}, "from 1 to"),
        ({"slices": [16], "domain": 8}, "larger than hardware.domain"),
        ({"W_host": 64}, "W_host must be from .* bytes/s"),
        ({"HBM": "94 GB/s"}, "HBM: “GB/s” is not a unit"),
    ],
)
def test_a_bad_override_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        load_hardware({"base": "a100", **given})
