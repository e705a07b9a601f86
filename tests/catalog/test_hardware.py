"""The planner's presets, and a user's changes to them. tests/roofline/test_presets.py has the book's."""

from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from shardwise import InputError, bounds
from shardwise.catalog import hardware as package
from shardwise.catalog.hardware_presets import HARDWARE, book_hardware
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware

GiB = 2**30


def test_each_file_is_listed():
    assert {path.stem for path in Path(package.__file__).parent.glob("*.json")} == set(HARDWARE)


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
        ("h100", {"domain": 256, "torus_axes": 2}, {"domain": 256, "torus_axes": 2}),
        ("tpu-v6e", {"domain": 48}, {"domain": 48, "slices": (1, 4, 8, 16, 32, 48)}),
        ("tpu-v6e", {"domain": 1024}, {"domain": 1024, "slices": (1, 4, 8, 16, 32, 64, 128, 256, 512, 1024)}),
        ("tpu-v6e", {"slices": "16,4 64"}, {"domain": 64, "slices": (4, 16, 64)}),
        ("tpu-v6e", {"slices": [4, 16], "domain": 256}, {"slices": (4, 16)}),
        ("tpu-v6e", {"torus_axes": 0}, {"torus_axes": 0, "slices": ()}),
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
        ({"platform": "rocm"}, "one of tpu, cuda"),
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
