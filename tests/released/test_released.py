"""What users wrote against a release must go on working. Add to these samples; never edit one."""

import json
from importlib import import_module
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from released.public_names import RECORD, public_names

import shardwise
from shardwise.live.declaration import scope_of
from shardwise_site.content import read_drafts
from shardwise_site.markdown import render_page
from shardwise_site.paths import CHAPTER

SAMPLES = Path(__file__).with_name("samples")
SHAPE = '{"name":"Mine","layers":4,"hidden":512,"ffn":2048,"heads":8,"kv_heads":2,"vocab":1000}'


def test_no_released_name_is_gone():
    present, released = public_names(), json.loads(RECORD.read_bytes())
    gone = [(kind, name) for kind, names in released.items() for name in names if name not in present[kind]]
    assert gone == []


@pytest.mark.parametrize(
    ("page", "fragment", "expected"),
    [
        ("index", "B=4194304", {"model": "llama-3-70b", "hardware": "tpu-v5p", "dp.tokens": 8192, "TP": 8}),
        ("index", "model=gpt-oss-120b&hardware=h100&p3.DP=2048", {"fsdp.floor": 79_200, "p3.B": 4e6}),
        ("index", f"F=4096&model={SHAPE}&T=32k", {"D": 512, "F": 4096, "T": 32_768, "cp.kv_share": 0.25}),
        ("planner", "hardware=h100&pin_tp=16&pick=yours", {"chips": 512, "pin_tp": 16, "pin_pp": 0}),
    ],
)
def test_a_link_opens_whole(page, fragment, expected):
    scope = scope_of(next(draft for draft in read_drafts(CHAPTER) if draft.name == page).declared)
    assert scope.change(parse_qsl(fragment), afresh=True) == []
    assert {name: scope.value(name) for name in expected} == expected


def test_a_job_file_opens_whole():
    result = shardwise.estimate(SAMPLES / "job.toml")
    assert (result.job.hardware.HBM, result.job.chips, result.job.model.experts) == (96e9, 256, 8)
    stated = {"tp": 2, "pp": 4, "cp": 2, "dp": 16, "ep": 8, "virtual_stages": 2, "recompute": "selective"}
    assert {key: getattr(result.layout, key) for key in stated} == stated


def test_an_exported_job_keeps_its_layout_and_still_gets_a_plan():
    result = shardwise.estimate(SAMPLES / "exported-job.toml")
    stated = {"tp": 2, "dp": 512, "zero": 3, "replicas": 8, "recompute": "selective", "framework": "generic"}
    assert {key: getattr(result.layout, key) for key in stated} == stated
    best = shardwise.plan(SAMPLES / "exported-job.toml").best
    assert (best.layout.tp, best.layout.zero, best.layout.replicas) == (2, 3, 8)


def test_a_copy_of_the_planner_page_keeps_all_eight_parts():
    (draft,) = read_drafts(SAMPLES / "planner-copy")
    html = "".join(render_page(draft).sections)
    for part in ("job", "answer", "layouts", "detail", "comparison", "scaling", "deadline", "export"):
        assert f'data-part="{part}"' in html
    assert "in MaxText: about" in html


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("planner.estimate", ["estimate"]),
        ("planner.export", ["export", "FORMATS"]),
        ("errors", ["InputError"]),
        ("catalog.load", ["load_model"]),
        ("catalog.parameters", ["total_params", "active_params"]),
        ("catalog.shape", ["shape_of"]),
    ],
)
def test_imports_that_the_docs_once_taught_still_work(module, names):
    assert set(names) <= set(vars(import_module(f"shardwise.{module}")))


def test_a_page_of_notes_opens_whole():
    html = "".join(render_page(read_drafts(SAMPLES)[0]).sections)
    for shown in (">7,812<", ">$30,720<", ">compute-bound<", ">DeepSeek-V3<", 'data-figure="meter-ep"'):
        assert shown in html
