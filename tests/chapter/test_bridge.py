"""The bridge: its steps add up to the estimate, and its link opens that estimate in the planner."""

import json
import random
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest
from chapter.figures.diagram_tools import drawn, setup_at
from pytest import approx

from shardwise import estimate
from shardwise.catalog.hardware_presets import HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.bridge.steps import estimate_of, memory_steps, time_steps
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.rooflines.whole_job import bound_seconds, planner_fragment, whole_job
from shardwise.chapter.subject import TRAINING
from shardwise.estimator.fitted import CONSTANTS
from shardwise.estimator.workload import Workload
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.scope import MAIN
from shardwise.explorable.state import State
from shardwise.planner.defaults import complete_layout
from shardwise.planner.estimate import estimate_layout
from shardwise.planner.steps import finish
from shardwise.planner_page.question import question_of
from shardwise.planner_page.searches import chosen
from shardwise.planner_page.subject import PLANNING
from shardwise_site.training.measured.runs import measured_runs

LONG_RING = "hardware=h100&B=4194304&T=4096&DP=1024&TP=1"


@pytest.fixture(scope="module")
def in_planner():
    """The estimate that the planner's page shows at the bridge's link."""

    def opened(setup):
        scope = scope_of(PLANNING, {})
        assert not scope.change(parse_qsl(planner_fragment(setup)), afresh=True)
        return finish(chosen(question_of(scope.states[MAIN]))).result

    return opened


def odd_setups(count):
    rng = random.Random(12)
    options = {
        "DP": (1, 2, 6, 64, 512, 1536), "TP": (1, 1, 2, 8, 12, 16), "EP": (1, 4, 8, 64),
        "B": (1000, 5e4, 2e6, 2**22, 6e7), "T": (128, 3000, 8192, 2**17), "numbers": ("spec", "measured"),
        "param_bytes": (10, 16, 18), "L": (1, 7), "D": (1280,), "F": (3000,), "C": (1e14,), "W_ici": (1e10,),
        "W_dcn": (1e9,), "HBM": (1e12,), "domain": (1, 36), "eta_dcn": (0.5,),
    }  # fmt: skip
    for _ in range(count):
        chances = {name: 0.8 if at < 7 else 0.15 for at, name in enumerate(options)}
        entries = [(name, str(rng.choice(options[name]))) for name in options if rng.random() < chances[name]]
        presets = [("model", rng.choice(list(MODELS))), ("hardware", rng.choice(list(HARDWARE_NAMES)))]
        yield setup_of(State.of(TRAINING).changed(presets + entries)[0])


def test_in_any_state_the_steps_add_up_to_what_the_planner_shows(in_planner):
    walked = 0
    for setup in odd_setups(150):
        try:
            whole_job(setup)
        except NotApplicable:
            continue
        shown, walked = in_planner(setup), walked + 1
        assert sum(time_steps(setup)) == approx(shown.step_time_s, rel=1e-9)
        assert sum(memory_steps(setup)) == approx(shown.peak_memory_bytes, rel=1e-9)
        assert (estimate_of(setup).layout, estimate_of(setup).fits) == (shown.layout, shown.fits)
        assert shown.job.chips == setup.N
    assert walked > 60


def test_the_link_carries_a_model_that_is_no_preset(in_planner):
    shape = {
        "name": "A & B #1 + 50% = é",
        "layers": 4,
        "hidden": 1024,
        "ffn": 4096,
        "heads": 8,
        "vocab": 32000,
    }
    setup = setup_of(State.of(TRAINING).with_all([("model", json.dumps(shape)), ("DP", "8"), ("TP", "2")]))
    assert in_planner(setup).job.model == setup.model


def test_the_first_steps_by_hand():
    steps, chip_flops = time_steps(setup_at(LONG_RING)), 990e12 / 4096  # a second, for each of its tokens
    assert steps.bound == approx(12 * 80 * 8192 * 28_672 / chip_flops)
    assert steps.whole_sequences == 0
    # The gate, attention's four projections with 8 of 64 heads for keys and values, and the output head.
    others = 80 * (8192 * 28_672 + 2 * 8192 * 8192 + 2 * 8192 * 1024) + 8192 * 128_256
    assert steps.other_weights == approx(6 * others / chip_flops)
    assert steps.attention == approx(80 * 6 * 4096 * 8192 / chip_flops, rel=1e-3)


def test_a_bound_that_waits_for_the_network():
    # 1,024 tokens a GPU: three trips of 4DF bytes a layer, through a node's 400 GB/s.
    setup = setup_at("hardware=h100&B=1048576&T=1024&DP=1024&TP=1")
    assert bound_seconds(setup) == approx(80 * 3 * 4 * 8192 * 28_672 / 400e9)
    # TP 32 on one axis of a v5p: its traffic is the slowest clock in both passes, and does not double.
    setup = setup_at("DP=1&TP=32&B=8192")
    assert bound_seconds(setup) == approx(80 * 2 * 4 * 8192 * 8192 / 180e9)


def test_a_long_ring_hides_its_bytes_but_not_its_latency():
    setup = setup_at(LONG_RING)
    job = {"model": "llama-3-70b", "hardware": "h100", "seq_len": 4096, "global_batch": 1024}
    stated = estimate({**job, "layout": {"dp": 1024, "zero": 3, "recompute": "none"}})
    steps = time_steps(setup)
    assert sum(steps) == approx(stated.step_time_s)
    assert steps.fsdp < 0.1 * stated.step_time_s < steps.ring_latency
    assert time_steps(setup_at("hardware=h100&B=32768&T=4096&DP=8&TP=1")).ring_latency == 0
    # The chapter says that it fits, so the figure must say that it does not.
    assert memory_steps(setup).bound == approx(43.6e9, rel=0.01)
    assert "does not fit" in drawn("bridge-memory", LONG_RING).summary


@pytest.mark.parametrize(
    "name", ["foundry-7b-h100_80gb-512-s2048", "narayanan-t2-175b-zero3-768", "narayanan-t2-175b-zero3-1536"]
)
def test_measured_rings_pool_their_ports_and_pay_for_each_rank(name):
    """The estimator was fitted to these runs among others, so they are no independent test of it."""
    [run] = [run for run in measured_runs() if run.id == name]

    def over_measured(job, constants):
        work = Workload(job, constants)
        return estimate_layout(work, *complete_layout(work)).step_time_s / run.step_time_s

    no_latency = CONSTANTS._replace(ring_hop_s=0.0)
    one_port = replace(run.job, hardware=replace(run.job.hardware, W_dcn=run.job.hardware.W_dcn / 8))
    ratios = [
        over_measured(*case) for case in ((run.job, CONSTANTS), (run.job, no_latency), (one_port, no_latency))
    ]
    assert abs(ratios[0] - 1) < min(0.1, 1 - ratios[1], ratios[2] - 1)


@pytest.mark.parametrize(
    ("link", "job"),
    [
        ("", {"dp": 256, "cp": 2, "tp": 8, "microbatch": 1}),  # 244 sequences for 512 ranks
        ("B=20M", {"dp": 512, "cp": 1, "microbatch": 5}),
        ("DP=1&TP=1&B=8192", {"dp": 1, "cp": 1, "microbatch": 1}),
        ("model=deepseek-v3", {"ep": 1, "expert_tp": 8}),
        ("model=deepseek-v3&TP=1&EP=64", {"ep": 64, "expert_tp": 1}),
    ],
)
def test_the_job_that_stands_for_a_state(link, job):
    assert job.items() <= whole_job(setup_at(link)).choices.items()


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("TP=12", "TP is 12, which does not divide the model's 64"),
        ("B=1000", "holds no sequence of 8,192"),
        ("DP=729", "has sequences for only 244"),
        ("model=deepseek-v3&TP=1&EP=48", "must divide both the 256 routed experts"),
        ("DP=2097152&TP=2&T=128&B=1e9", "at most 2,097,152"),
        ("DP=1&T=128&B=1e9", "at most 65,536"),
    ],
)
def test_a_job_that_cannot_run_says_why(link, cause):
    assert cause in drawn("bridge-time", link).summary
    narrow = drawn("bridge-memory", link, "narrow")
    assert cause in narrow.summary
    assert len(narrow.texts) <= 3  # the lines that its panel holds


@pytest.mark.parametrize("layout", WIDTHS)
@pytest.mark.parametrize("name", ["bridge-time", "bridge-memory"])
@pytest.mark.parametrize(
    "link", ["", LONG_RING, "model=deepseek-v3&hardware=h800&TP=1&EP=64", "DP=1&TP=1&L=1"]
)
def test_the_digits_that_are_shown_add_up(name, link, layout):
    words = [row.findall("{*}text")[1].text for row in drawn(name, link, layout).having("row")]
    *steps, total = (
        float(word.split()[0].replace("−", "-").replace(",", "")) for word in words if word != "none"
    )
    assert len(steps) > 3
    assert sum(steps) == approx(total)
