"""The page's figures, checked against the stored runs and the stored cross-validation."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from pytest import approx

from shardwise import estimate
from shardwise.errors import InputError
from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import MEASURED_TRAITS
from shardwise.explorable.figure import WIDTHS
from shardwise_site.hooks.hook import Hook
from shardwise_site.markdown.content import PageSource
from shardwise_site.page import Page
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site
from shardwise_site.training.hooks import accuracy
from shardwise_site.training.measured.conformance_table import conformance_row
from shardwise_site.training.measured.constants_table import MEANINGS
from shardwise_site.training.measured.report import accuracy_report
from shardwise_site.training.measured.runs import measured_runs, transformers_runs
from shardwise_site.training.measured.validation import VALIDATION, timed_runs_by_trait
from shardwise_site.training.measured.wording import signed

RECORD = json.loads(VALIDATION.read_text(encoding="utf-8"))
FIELDS = {"time": "step_time_s", "memory": "memory_bytes"}
COLUMNS = {"by_row": 1, "by_source": 2, "memory": 5}


def part(name, page=None):
    return str(
        accuracy.ACCURACY.render(
            Hook("accuracy", name), page or Page(PageSource("accuracy", training_site()))
        )
    )


def stored_errors(quantity, scheme="by_source"):
    """By the name that the page gives each run: its source, and its place there."""
    column, errors, seen = COLUMNS[scheme if quantity == "time" else quantity], {}, Counter()
    for run, said in zip(measured_runs(), RECORD["runs"], strict=True):
        seen[run.source.key] += 1
        if measured := getattr(run, FIELDS[quantity]):
            errors[f"{run.source.key}-{seen[run.source.key]}"] = said[column] / measured - 1
    return errors


def source_of(key):
    return key.rpartition("-")[0]


def marks(plot, layout):
    """Each run's centre, in pixels."""
    svg = ElementTree.fromstring(re.search(rf'data-layout="{layout}">(<svg.*?</svg>)', part(plot))[1])
    centres = {}
    for mark in svg.iterfind(".//*[@data-run]"):
        numbers = re.findall(r"[\d.]+", mark.get("d") or f"{mark.get('cx')} {mark.get('cy')}")
        centres[mark.get("data-run")] = tuple(fmean(map(float, numbers[axis::2])) for axis in (0, 1))
    return centres, json.loads(svg.find(".//*[@data-readout]").get("data-readout"))


@pytest.mark.parametrize("quantity", FIELDS)
def test_the_table_has_runs_of_every_source_with_their_held_out_errors(quantity):
    rows = re.findall(r'<tr data-run="(.*?)">(.*?)</tr>', part(f"{quantity}-runs"), re.DOTALL)
    shown = {run: float(re.findall(r'data-order="(.*?)"', cells)[2]) for run, cells in rows}
    errors = stored_errors(quantity)
    assert shown == approx({run: errors[run] for run in shown}, abs=1e-4)
    assert set(map(source_of, shown)) == set(map(source_of, errors))


@pytest.mark.parametrize(("scheme", "target"), [("by_source", 0.13), ("by_row", 0.1)])
def test_the_mean_error_weighs_each_source_the_same_and_is_judged(scheme, target):
    sources = defaultdict(list)
    for run, error in stored_errors("time", scheme).items():
        sources[source_of(run)].append(abs(error))
    mean = fmean(map(fmean, sources.values()))
    row = re.search(rf'data-errors="time.{scheme}".*?</tr>', part("errors"), re.DOTALL)[0]
    cells = re.findall(r"<td.*?>(.*?)</td>", row)
    assert (cells[0], cells[-1]) == (f"{mean:.1%}", f"{target:.0%}, {'met' if mean <= target else 'missed'}")
    assert (f"<strong>{mean:.1%}</strong> on average" in part("summary")) == (scheme == "by_source")


def test_the_verdicts_follow_the_figures(monkeypatch):
    report = accuracy_report()
    time = {key: errors._replace(mean=0.11) for key, errors in report.time.items()}
    monkeypatch.setattr(accuracy, "accuracy_report", lambda: replace(report, time=time))
    assert re.findall(r'data-missed="(.*?)"', part("summary")) == ["time.by_row.mean"]


@pytest.mark.parametrize("layout", WIDTHS)
@pytest.mark.parametrize("quantity", FIELDS)
def test_a_run_lies_above_the_diagonal_when_it_is_predicted_too_high(quantity, layout):
    centres, readout = marks(f"{quantity}-plot", layout)
    errors = stored_errors(quantity)
    left, top, right, bottom = readout["box"]
    assert len(readout["rows"]) == len(centres) > 50
    for run, (x, y) in centres.items():
        if abs(errors[run]) > 0.03:
            assert ((bottom - y) / (bottom - top) > (x - left) / (right - left)) == (errors[run] > 0)


@pytest.mark.parametrize("layout", WIDTHS)
def test_the_plot_by_source_places_each_run_by_its_error(layout):
    centres, readout = marks("source-plot", layout)
    left, _, right, _ = readout["box"]
    errors = stored_errors("time", "by_source")
    offsets = {run: x - (left + right) / 2 for run, (x, _) in centres.items()}
    # The scale runs from -50% to +50%.
    assert offsets == approx(
        {run: (right - left) * max(-0.5, min(0.5, errors[run])) for run in offsets}, abs=0.2
    )


def test_the_worst_case_is_the_largest_error():
    assert signed(max(stored_errors("time").values(), key=abs), 0) in part("worst").split("</li>")[0]


def test_coverage_agrees_with_the_estimators_warnings():
    counts = timed_runs_by_trait()
    assert {trait for trait, runs in counts.items() if runs} == MEASURED_TRAITS
    assert counts["the MI300X"] == counts["a pipeline on TPUs"] == 0


def test_conformance_counts_outcomes_and_keeps_the_cases_set_aside_apart():
    def record(outcome, error=None, set_aside=False, best_plan=False, fits=True):
        said = {"memory_error": error, "estimate": SimpleNamespace(fits=fits)}
        return SimpleNamespace(outcome=outcome, set_aside=set_aside, best_plan=best_plan, **said)

    records = [
        record("accepted", 0.02, best_plan=True),
        record("accepted", -0.06, set_aside=True),
        record("out_of_memory", best_plan=True),
        record("out_of_memory", fits=False),
        record("refused"),
    ]
    row = conformance_row("maxtext", records)
    assert (row.accepted, row.out_of_memory, row.refused, row.false_fits) == (2, 2, 1, 1)
    assert (row.memory.mean, row.memory_set_aside.mean) == approx((0.04, 0.06))
    assert (row.best_plans_accepted, row.best_plans) == (1, 2)


def test_the_stacks_table_counts_the_failures_that_an_estimate_foresees():
    failed = [run for run in transformers_runs() if run.out_of_memory]
    foreseen = sum(not estimate(run.job).fits for run in failed) / len(failed)
    row = re.search(r"Runs out of memory that were foreseen.*?</tr>", part("transformers"), re.DOTALL)[0]
    assert re.findall(r"<td.*?>(.*?)</td>", row)[:2] == [str(len(failed)), f"{foreseen:.1%}"]
    assert all(f'id="source-{run.source.key}"' in part("sources") for run in failed)


def test_the_page_says_that_nothing_was_launched():
    assert "Nothing was launched on a cluster" in (CHAPTER / "accuracy.md").read_text(encoding="utf-8")


def test_every_constant_has_a_meaning():
    assert tuple(MEANINGS) == Constants._fields


def test_the_prose_types_no_figure():
    assert not re.search(r"\d", (CHAPTER / "accuracy.md").read_text(encoding="utf-8"))


def test_a_part_leaves_a_live_page_live():
    page = Page(PageSource("index", training_site()))
    part("errors", page)
    assert (page.template, page.script) == ("page.html", "main.js")
    with pytest.raises(InputError, match="the nearest is “errors”"):
        part("error")


def test_signs():
    assert [signed(error) for error in (0.042, -0.12, -0.0001)] == ["+4.2%", "−12.0%", "0.0%"]
