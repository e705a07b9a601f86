"""Cost, goodput and the comparison of chips."""

import csv
import json
from math import sqrt

import pytest
from planner.sample_jobs import job
from pytest import approx

from shardwise import InputError, compare, estimate, export, plan
from shardwise.notation import count
from shardwise_site.cli import main

RUN = {"model": "llama-3-8b", "seq_len": 4096, "global_batch": 64, "tokens": 1e10, "framework": "generic"}
PRICED = {**RUN, "hardware": "h100", "chips": 16, "price_per_chip_hour": 2}


def test_the_cost_is_chip_hours_times_the_price_and_is_in_every_export():
    result = estimate(PRICED | {"framework": "megatron"})
    assert result.cost == approx(2 * 16 * (1e10 / (64 * 4096)) * result.step_time_s / 3600)
    for key in ("job", "markdown", "megatron"):
        assert f"{count(result.cost)} at 2 a chip-hour" in export(key, [result]).replace("\n# ", " ")
    assert float(next(csv.DictReader(export("csv", [result]).splitlines()))["cost"]) == result.cost


def test_a_plan_and_its_deadline_both_name_their_cost():
    result = plan(PRICED | {"days": 0.5})
    assert count(result.best.cost) in result.answer
    assert count(result.advice[-1].plan.cost) in result.advice[-1].sentence


def test_goodput_agrees_with_the_first_order_formulas_while_failures_are_rare():
    """Young's interval, and the effective training time ratio of arXiv 2410.21680."""
    stated = {"failures_per_chip_day": 0.005, "checkpoint_s": 60, "restart_s": 900}
    result, failure_s = estimate(PRICED | stated), 86_400 / (16 * 0.005)
    interval = sqrt(2 * 60 * failure_s)
    ratio = (1 - (900 + interval / 2) / failure_s) / (1 + 60 / interval)
    assert result.goodput.checkpoint_interval_s == approx(interval, rel=0.01)
    assert 1 - result.goodput.share == approx(1 - ratio, rel=0.02)
    assert result.goodput.days == approx(result.days / ratio, rel=1e-3)
    assert result.days == estimate(PRICED).days


def test_llama_3_fails_every_three_hours_and_trains_nine_tenths_of_the_time():
    """Its paper reports 419 failures in 54 days, and an effective training time above 90%."""
    good = estimate(job("llama-3-405b", "h100", 16_384, 8192, 2048, tp=8, pp=16)).goodput
    assert good.failure_interval_s == approx(54 * 86_400 / 419)
    assert 0.9 < good.share < 0.95


def test_a_job_that_always_fails_makes_no_progress():
    result = estimate(PRICED | {"failures_per_chip_day": 1, "restart_s": 1e6, "checkpoint_s": 1e6})
    assert 0 < result.goodput.share < 1e-9
    assert "almost no progress" in export("markdown", [result])


def test_each_row_is_that_chip_s_own_plan_and_a_low_price_beats_speed():
    offers = [{"hardware": "h100", "price_per_chip_hour": 10}, {"hardware": "a100", "price_per_chip_hour": 1}]
    result = compare(RUN | {"chips": 16}, offers)
    for row, offer in zip(result.rows, offers, strict=True):
        assert row.plan.cost == approx(plan(RUN | {"chips": 16} | offer).best.cost, rel=0.011)
    assert (result.fastest, result.cheapest) == (result.rows[0].plan, result.rows[1].plan)


def test_a_deadline_gives_each_chip_its_own_count():
    fast, slow = (row.plan for row in compare(RUN | {"days": 1}, ["h100", "a100"]).rows)
    assert max(fast.days, slow.days) <= 1
    assert fast.job.chips < slow.job.chips


def test_a_row_says_why_it_is_not_as_asked():
    (lacking,) = compare(RUN | {"chips": 8, "layout": {"precision": "fp8"}}, ["a100"]).rows
    assert (lacking.plan, "fp8" in lacking.note) == (None, True)
    (small,) = compare(RUN, [{"hardware": "a100-40gb", "chips": 1}]).rows
    assert (small.plan.job.chips > 1, "does not fit" in small.note) == (True, True)


@pytest.mark.parametrize("offers", [[], "h100", [{}], [{"hardware": "h100", "price_per_chip_hour": -1}]])
def test_bad_offers_are_refused(offers):
    with pytest.raises(InputError):
        compare(RUN | {"chips": 8}, offers)


def test_the_command_takes_counts_and_prices_and_starts_with_the_job_s_own_chip(capsys, tmp_path):
    path = tmp_path / "job.json"
    path.write_text(json.dumps(PRICED))
    assert main(["compare", str(path), "--on", "8:b200=5", "a100", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(row["chips"], row["price_per_chip_hour"]) for row in rows] == [(16, 2), (8, 5), (16, None)]
    assert main(["compare", str(path), "--on", "8:b200=5"]) == 0
    assert count(rows[1]["plan"]["cost"]) in capsys.readouterr().out
