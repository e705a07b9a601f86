"""The engine's side of the planner page."""

import json
import random
import re
from itertools import count
from xml.etree import ElementTree

import pytest
from planner.sample_jobs import TINY
from planner_page.page_states import DEFAULTS, SMALL, state

from shardwise.planner.search.ranked import TOP
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import question_of
from shardwise.planner_page.session import SLICE_S, Planning
from shardwise.planner_page.subject import PLANNING
from shardwise.reports.export import FORMATS
from shardwise_site.paths import CHAPTER


def ticking():
    """A clock on which a slice lasts a few steps."""
    ticks = count()
    return lambda: next(ticks) * SLICE_S / 6


def completed(planning, now):
    parts = {}
    while True:
        reply = planning.advance(now)
        parts |= reply["parts"]
        if not reply["waiting"]:
            return parts


def test_the_page_declares_what_the_engine_offers():
    assert list(DEFAULTS.variables["export"].choices) == ["settings", *FORMATS]
    assert list(DEFAULTS.variables["pick"].choices) == [*map(str, range(1, TOP + 2)), "yours"]
    # A link holds only what differs from the defaults, so the chapter's must be the planner's too.
    assert DEFAULTS.defaults == {}


def test_the_docs_list_every_variable():
    docs = (CHAPTER.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    docs = docs.partition("## The planner page's variables")[2].partition("\n## ")[0]
    assert [name for name in PLANNING.hook_variables if f"`{name}`" not in docs] == []


def test_the_state_becomes_a_job():
    asked = question_of(
        state(hardware="h100", HBM="96 GB", L=40, T="128k", B="4M", pin_tp=4, pin_zero=0, overlap="off")
    )
    job = asked.job
    assert (job.hardware.HBM, job.model.layers, job.seq_len, job.global_batch) == (96e9, 40, 131_072, 32)
    assert job.layout == {"overlap": False}
    assert asked.yours.layout == {"overlap": False, "tp": 4, "zero": 0}
    assert question_of(state(pin_tp=4, pins="hold")).job.layout == {"tp": 4}
    assert question_of(state(pin_tp=4).with_all([("pin_tp", "Any")])).yours is None


def test_only_the_parts_that_a_change_touches_are_worked_out():
    planning = Planning(DEFAULTS)
    assert completed(planning, DEFAULTS) == {}
    assert list(completed(planning, state(**SMALL))) == [name for name in PARTS if name != "review"]
    assert list(completed(planning, state(**SMALL, export="csv"))) == ["export"]
    assert list(completed(planning, state(**SMALL, export="csv", days=1))) == [
        "export", "hardware", "deadline", "scaling",
    ]  # fmt: skip


def test_a_search_is_dropped_when_the_input_changes():
    planning = Planning(DEFAULTS, clock=ticking())
    slow = state(model="deepseek-v3", hardware="h800", chips=3072)
    for _ in range(3):
        assert "answer" in planning.advance(slow)["waiting"]
    parts = completed(planning, state(**SMALL))
    assert parts | {"review": ""} == completed(Planning(None), state(**SMALL))
    assert "EP\xa0" not in parts["answer"]


@pytest.mark.parametrize("seed", range(25))
def test_any_state_gives_well_formed_parts(seed):
    draw = random.Random(seed)
    options = {
        "hardware": ["h100", "a100", "tpu-v5e", "gb200"],
        "chips": [1, 2, 7, 12, 72],
        "T": [1, 6, 128],
        "B": [1, 700, 2048],
        "E": [1, 4],
        "L": [1, 3, 8],
        "D": [1, 1024],
        "HBM": [4e7, 1e9, 1e14],
        "domain": [1, 8],
        "precision": ["bf16", "fp8"],
        "days": [0.1, 10_000],
        "tokens": [1, 1e9],
        "pick": ["1", "6", "yours"],
        "pins": ["compare", "hold"],
        "export": ["settings", *FORMATS],
        "mode": ["finetune", "plan", "check"],
        "outcome": ["runs", "oom"],
        "measured_step": [0, 1e-3, 1e4],
        "price_per_chip_hour": [0, 2],
        "hardware_2": ["none", "none", "tpu-v4"],
        **{
            draw.choice([name for name in DEFAULTS.variables if name.startswith("pin_")]): [1, 2, 3]
            for _ in "ab"
        },
    }
    values = SMALL | {name: draw.choice(choices) for name, choices in options.items()}
    values["model"] = json.dumps({**TINY, "name": "<i>&\"'"})
    now, _ = DEFAULTS.changed((name, str(value)) for name, value in values.items())
    for name, html in completed(Planning(None), now).items():
        root = ElementTree.fromstring(f"<div>{html}</div>")
        assert root.find(".//i") is None
        assert name == "export" or not re.search(r"\b(nan|inf|None)\b", html), (name, html)
