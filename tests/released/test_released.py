"""What users wrote against a release must go on working. Add to these samples; never edit one."""

import json
import re
import tomllib
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from released.public_names import RECORD, public_names

import shardwise
from shardwise.explorable.declaration import scope_of
from shardwise_site.markdown.content import read_page_sources
from shardwise_site.markdown.render import render_page
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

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
    source = next(source for source in read_page_sources(CHAPTER, training_site) if source.name == page)
    scope = scope_of(source.engine, source.declared)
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


@pytest.mark.parametrize("copy", ["planner-copy", "acbb65c/planner-copy"])
def test_a_copy_of_the_planner_page_keeps_all_eight_parts(copy):
    (source,) = read_page_sources(SAMPLES / copy, training_site)
    html = "".join(render_page(source).sections)
    for part in ("job", "answer", "layouts", "detail", "comparison", "scaling", "deadline", "export"):
        assert f'data-part="{part}"' in html
    assert re.search(r"It fits.*Use .*, in MaxText\.", html)


def test_a_page_of_notes_opens_whole():
    html = "".join(render_page(read_page_sources(SAMPLES / "notes", training_site)[0]).sections)
    for shown in (">7,812<", ">$30,720<", ">compute-bound<", ">DeepSeek-V3<", 'data-figure="meter-ep"'):
        assert shown in html


def test_a_saved_planner_link_keeps_every_value():
    pairs = parse_qsl((SAMPLES / "2d5a27b/link.txt").read_text().strip().partition("#")[2])
    source = next(source for source in read_page_sources(CHAPTER, training_site) if source.name == "planner")
    scope = scope_of(source.engine, source.declared)
    assert scope.change(pairs, afresh=True) == []
    for name, text in pairs:
        value = scope.value(name)
        assert value == (text if isinstance(value, str) else float(text))


@pytest.mark.parametrize("name", ["2d5a27b/job.toml", "acbb65c/qlora.toml"])
def test_a_saved_plan_keeps_every_key_of_its_job_file(name):
    saved, result = tomllib.loads((SAMPLES / name).read_text()), shardwise.estimate(SAMPLES / name)
    assert result.layout.to_dict().items() >= {**saved["layout"], "framework": saved["framework"]}.items()
    assert result.job.to_dict().items() >= {key: saved[key] for key in saved if key != "layout"}.items()


def test_a_saved_export_imports_as_its_job():
    imported = shardwise.import_files([("plan.sh", (SAMPLES / "2d5a27b/megatron_plan.sh").read_bytes())])
    assert (imported.missing, imported.ignored) == ([], [])
    result = shardwise.estimate(imported.job)
    assert (result.job.hardware.name, result.job.chips, result.job.model.layers) == ("H100", 1024, 80)
    assert (result.layout.tp, result.layout.pp, result.layout.virtual_stages) == (4, 4, 20)


def test_a_site_from_shardwise_new_gives_the_same_numbers():
    html = "".join(render_page(read_page_sources(SAMPLES / "2d5a27b/site", training_site)[0]).sections)
    # 6 × 70.6e9 × 2e12 FLOPs on 512 chips at 40% of 990 TFLOP/s, for $2.50 a chip-hour.
    for shown in (">48.3 days<", ">$30,720<", ">$1.48M<", ">7,812<", "More chips end the run sooner"):
        assert shown in html.replace("\xa0", " ")
