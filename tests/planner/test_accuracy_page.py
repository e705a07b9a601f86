"""The page's figures, checked against the stored runs and the stored cross-validation."""

import json
import re
from dataclasses import replace
from statistics import fmean
from xml.etree import ElementTree

import pytest
from pytest import approx

from shardwise.errors import InputError
from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import MEASURED_TRAITS
from shardwise.figures.figure import WIDTHS
from shardwise_site.content import Draft
from shardwise_site.hooks import accuracy
from shardwise_site.hooks.hook import Hook
from shardwise_site.measured.constants_table import MEANINGS
from shardwise_site.measured.coverage import timed_runs_by_trait
from shardwise_site.measured.report import accuracy_report
from shardwise_site.measured.runs import TABLE, VALIDATION
from shardwise_site.measured.wording import signed
from shardwise_site.page import Page
from shardwise_site.paths import CHAPTER

STORED = json.loads(TABLE.read_text(encoding="utf-8"))
HELD_OUT = json.loads(VALIDATION.read_text(encoding="utf-8"))
FIELDS = {"time": (0, "step_time_s"), "memory": (1, "peak_memory_bytes")}


def part(name, page=None):
    return str(accuracy.ACCURACY.render(Hook("accuracy", name), page or Page(Draft("accuracy"))))


def stored_errors(quantity, scheme):
    column, field = FIELDS[quantity]
    predicted = HELD_OUT[scheme]["predictions"]
    return {
        run["id"]: predicted[run["id"]][column] / run[field] - 1 for run in STORED["runs"] if field in run
    }


def marks(plot, layout):
    """Each run's centre, in pixels."""
    svg = ElementTree.fromstring(re.search(rf'data-layout="{layout}">(<svg.*?</svg>)', part(plot))[1])
    centres = {}
    for mark in svg.iterfind(".//*[@data-run]"):
        numbers = re.findall(r"[\d.]+", mark.get("d") or f"{mark.get('cx')} {mark.get('cy')}")
        centres[mark.get("data-run")] = tuple(fmean(map(float, numbers[axis::2])) for axis in (0, 1))
    return centres, json.loads(svg.find(".//*[@data-readout]").get("data-readout"))


@pytest.mark.parametrize("quantity", FIELDS)
def test_the_table_has_every_run_with_its_held_out_errors(quantity):
    rows = re.findall(r'<tr data-run="(.*?)">(.*?)</tr>', part(f"{quantity}-runs"), re.DOTALL)
    for column, scheme in ((2, "by_row"), (3, "by_source")):
        shown = {run: float(re.findall(r'data-order="(.*?)"', cells)[column]) for run, cells in rows}
        assert shown == approx(stored_errors(quantity, scheme), abs=1e-4)


@pytest.mark.parametrize("quantity", FIELDS)
@pytest.mark.parametrize("scheme", HELD_OUT)
def test_the_mean_error_is_stated_and_judged(quantity, scheme):
    mean = fmean(map(abs, stored_errors(quantity, scheme).values()))
    row = re.search(rf'data-errors="{quantity}.{scheme}".*?</tr>', part("errors"), re.DOTALL)[0]
    cells = re.findall(r"<td.*?>(.*?)</td>", row)
    assert (cells[0], cells[-1]) == (f"{mean:.1%}", "met" if mean <= 0.12 else "missed")
    assert (f'data-missed="{quantity}.{scheme}.mean"' in part("summary")) == (mean > 0.12)


def test_the_verdicts_follow_the_figures(monkeypatch):
    report = accuracy_report()
    worse = {**report.time, "by_row": report.time["by_row"]._replace(p90=0.26)}
    better = {scheme: errors._replace(mean=0.12) for scheme, errors in report.memory.items()}
    monkeypatch.setattr(accuracy, "accuracy_report", lambda: replace(report, time=worse, memory=better))
    assert re.findall(r'data-missed="(.*?)"', part("summary")) == ["time.by_row.p90"]


@pytest.mark.parametrize("layout", WIDTHS)
@pytest.mark.parametrize("quantity", FIELDS)
def test_a_run_lies_above_the_diagonal_when_it_is_predicted_too_high(quantity, layout):
    centres, readout = marks(f"{quantity}-plot", layout)
    errors = stored_errors(quantity, "by_row")
    left, top, right, bottom = readout["box"]
    assert centres.keys() == errors.keys()
    assert len(readout["rows"]) == len(errors)
    for run, (x, y) in centres.items():
        if abs(errors[run]) > 0.03:
            assert ((bottom - y) / (bottom - top) > (x - left) / (right - left)) == (errors[run] > 0)


@pytest.mark.parametrize("layout", WIDTHS)
def test_the_plot_by_source_places_each_run_by_its_error(layout):
    centres, readout = marks("source-plot", layout)
    left, _, right, _ = readout["box"]
    errors = stored_errors("time", "by_source")
    offsets = {run: x - (left + right) / 2 for run, (x, _) in centres.items()}
    scale = max(offsets.values()) / max(errors.values())
    assert offsets == approx({run: scale * error for run, error in errors.items()}, abs=0.2)


def test_each_worst_case_has_a_cause_of_its_own():
    own = {run["id"]: run.get("caveat") for run in STORED["runs"]}
    assert all(miss.likely_cause == own[miss.row.run.id] for miss in accuracy_report().worst)


def test_coverage_agrees_with_the_estimators_warnings():
    counts = timed_runs_by_trait(accuracy_report())
    assert {trait for trait, runs in counts.items() if runs} == set(MEASURED_TRAITS)
    assert counts["the TPU v6e"] == counts["a pipeline on TPUs"] == 0


def test_every_constant_has_a_meaning():
    assert tuple(MEANINGS) == Constants._fields


def test_the_prose_types_no_figure():
    assert not re.search(r"\d", (CHAPTER / "accuracy.md").read_text(encoding="utf-8"))


def test_a_part_leaves_a_live_page_live():
    page = Page(Draft("index"))
    part("errors", page)
    assert (page.template, page.script) == ("page.html", "main.js")
    with pytest.raises(InputError, match="the nearest is “errors”"):
        part("error")


def test_signs():
    assert [signed(error) for error in (0.042, -0.12, -0.0001)] == ["+4.2%", "−12.0%", "0.0%"]
