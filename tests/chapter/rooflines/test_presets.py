"""The presets against the tables that they were taken from."""

import pytest

from shardwise import bounds
from shardwise.catalog.hardware_presets import HARDWARE, book_hardware
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.chapter.presets import sizes_of
from shardwise.chapter.rooflines.schemes import QUANTITIES

# The published total, then D, F, L, E, k and shared.
MODEL_ROWS = {
    "llama-3-8b": (8.03e9, 4096, 14336, 32, 1, 1, 0),
    "llama-3-70b": (70.6e9, 8192, 28672, 80, 1, 1, 0),
    "llama-3-405b": (406e9, 16384, 53248, 126, 1, 1, 0),
    "llama-2-13b": (13.0e9, 5120, 13824, 40, 1, 1, 0),
    "gemma-7b": (8.54e9, 3072, 24576, 28, 1, 1, 0),
    "mixtral-8x7b": (46.7e9, 4096, 14336, 32, 8, 2, 0),
    "qwen3-235b": (235e9, 4096, 1536, 94, 128, 8, 0),
    "deepseek-v3": (685e9, 7168, 2048, 61, 257, 9, 1),
    "kimi-k3": (2.78e12, 7168, 3072, 93, 898, 18, 2),
    "glm-5.2": (753e9, 6144, 2048, 78, 257, 9, 1),
    "deepseek-v4-pro": (1.60e12, 7168, 3072, 61, 385, 7, 1),
    "qwen3.8-2.4t": (2.45e12, 8192, 2048, 92, 513, 11, 1),
    "inkling": (952e9, 6144, 3072, 66, 258, 8, 2),
    "minimax-m3": (427e9, 6144, 3072, 60, 129, 5, 1),
    "gpt-oss-120b": (117e9, 2880, 2880, 36, 128, 4, 0),
}

FIGURES = ("C", "C_fp8", "W_ici", "W_dcn", "HBM", "W_hbm", "domain", "eta_C", "eta_ici", "eta_dcn")
HARDWARE_ROWS = {
    "tpu-v5p": (4.59e14, 9.18e14, 1.8e11, 6.25e9, 96e9, 2.8e12, 8960, 0.72, 0.95, 0.90),
    "tpu-v5e": (1.97e14, 3.94e14, 9e10, 3.125e9, 16e9, 8.2e11, 256, 0.67, 0.95, 0.90),
    "tpu-v6e": (9.2e14, 1.84e15, 1.8e11, 1.25e10, 32e9, 1.6e12, 256, 0.67, 0.95, 0.90),
    "a100": (3.12e14, None, 3e11, 2.5e10, 80e9, 2.0e12, 8, 0.73, 0.82, 0.85),
    "h100": (9.9e14, 1.98e15, 4.5e11, 5e10, 80e9, 3.35e12, 8, 0.73, 0.82, 0.85),
    "h200": (9.9e14, 1.98e15, 4.5e11, 5e10, 141e9, 4.8e12, 8, 0.73, 0.82, 0.85),
    "h800": (9.9e14, 1.98e15, 2e11, 5e10, 80e9, 3.35e12, 8, 0.73, 0.80, 0.85),
    "b200": (2.25e15, 4.5e15, 9e11, 5e10, 180e9, 8e12, 8, 0.69, 0.82, 0.85),
    "gb200": (2.5e15, 5e15, 9e11, 5e10, 186e9, 8e12, 72, 0.70, 0.82, 0.85),
    "gb300": (2.5e15, 5e15, 9e11, 1e11, 288e9, 8e12, 72, 0.70, 0.82, 0.85),
}
TORUS_AXES = {"tpu-v5p": 3, "tpu-v5e": 2, "tpu-v6e": 2}

FACTORS = {"eta_C", "eta_ici", "eta_dcn"}
ESTIMATES = {
    "h100": {"eta_dcn"},
    "h200": {*FACTORS, "W_ici", "W_dcn"},
    "h800": {"eta_C", "eta_dcn"},
    "b200": {"eta_ici", "eta_dcn"},
    "gb200": {*FACTORS, "C_fp8", "W_dcn"},
    "gb300": {*FACTORS, "C_fp8"},
}


def test_every_figure_of_a_preset_has_a_name():
    in_variables = {"layers", "hidden", "experts", "top_k", "shared_experts", "expert_ffn", "expert_latent"}
    for model in MODELS.values():
        stated = {key for key, value in shape_of(model).items() if type(value) is int}
        assert {f"model.{key}" for key in stated - in_variables} <= QUANTITIES.keys(), model.name
    values = bounds("deepseek-v3", "h100")
    assert (values["model.mla.kv_lora_rank"], values["model.heads"], values["chip.W_hbm"]) == (
        512,
        128,
        3.35e12,
    )


def test_every_preset_has_a_row():
    assert set(MODELS) == set(MODEL_ROWS)
    assert set(HARDWARE) > set(HARDWARE_ROWS)  # tests/catalog/test_hardware.py has those not in the book


@pytest.mark.parametrize("key", MODEL_ROWS)
def test_model(key):
    total, *sizes = MODEL_ROWS[key]
    model = MODELS[key]
    assert (model.published_params, *sizes_of(model)) == (total, *sizes)
    assert model.source.text
    # A published total may hold a prediction layer or a vision tower; the preset then says so.
    explained = any("published" in warning for warning in model.warnings)
    assert bounds(key)["model.params"] == pytest.approx(total, rel=0.025 if explained else 0.002)


def test_deepseek_without_its_prediction_layer():
    assert bounds("deepseek-v3")["model.params"] == pytest.approx(671e9, abs=0.5e9)


def test_only_kimi_has_latent_experts():
    assert {key: model.expert_latent for key, model in MODELS.items() if model.expert_latent} == {
        "kimi-k3": 3584
    }


@pytest.mark.parametrize("key", HARDWARE_ROWS)
def test_hardware(key):
    hardware = book_hardware(key)
    assert tuple(getattr(hardware, figure) for figure in FIGURES) == HARDWARE_ROWS[key]
    assert hardware.torus_axes == TORUS_AXES.get(key, 0)


@pytest.mark.parametrize("key", HARDWARE_ROWS)
def test_each_figure_has_a_source_and_estimates_are_marked(key):
    sources = {figure: book_hardware(key).sources[figure] for figure in FIGURES}
    assert {figure for figure, source in sources.items() if source.text} == set(FIGURES)
    assert {figure for figure, source in sources.items() if source.estimate} == ESTIMATES.get(key, FACTORS)


@pytest.mark.parametrize("key", HARDWARE_ROWS)
def test_measured_numbers_apply_the_three_factors(key):
    row = dict(zip(FIGURES, HARDWARE_ROWS[key], strict=True))
    values = bounds(hardware=key, numbers="measured")
    assert [values["chip.flops"], values["chip.ici"], values["chip.dcn"]] == pytest.approx(
        [row["C"] * row["eta_C"], row["W_ici"] * row["eta_ici"], row["W_dcn"] * row["eta_dcn"]]
    )
