"""What holds in every state."""

import math

import pytest
from chapter.rooflines.sample_states import clears, setups, states, value

from shardwise.chapter.resolve import setup_of
from shardwise.chapter.rooflines.schemes import QUANTITIES, SCHEMES
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.explaining.term import symbol
from shardwise.explorable.scope import MAIN, Scope
from shardwise.explorable.session import value_or_none
from shardwise.explorable.units import exact, show

RATIOS = [f"{scheme}.ratio" for scheme in SCHEMES]


# These run the estimator or a search, which is a thousand times the work of a formula.
ESTIMATED = ("activations.", "fit.", "layout.", "attempt.")
FORMULAS = {name: quantity for name, quantity in QUANTITIES.items() if not name.startswith(ESTIMATED)}


def tried_at(turn, every):
    """The formulas in every state, and the estimated quantities in one of so many."""
    return FORMULAS if turn % every else QUANTITIES


def test_the_states_reach_both_ends_of_every_range():
    for name, variable in VARIABLES.items():
        if not variable.choices:
            assert {variable.low, variable.high} <= {state[name] for state in states()}, name


def test_tracing_a_formula_leaves_its_value_as_it_was():
    for turn, (state, s) in enumerate(list(zip(states(), setups(), strict=True))[::11]):
        traced = setup_of(state, symbol)
        for name in tried_at(turn, 7):
            plain = value(s, name)
            # A count is exact as a plain int, and rounded to a float when traced.
            assert value(traced, name) == (float(plain) if type(plain) is int else plain), (name, state.given)


def test_every_value_is_finite_and_not_negative():
    for turn, (state, s) in enumerate(zip(states(), setups(), strict=True)):
        for name, quantity in tried_at(turn, 29).items():
            plain = value(s, name)
            if quantity.unit in ("flag", "text"):
                assert isinstance(plain, bool | str | None), name
            elif plain is not None:
                assert 0 <= plain < (1 if quantity.unit == "percent" else math.inf), (name, state.given)


def test_an_explanation_ends_in_the_value_shown():
    for turn, (state, s) in enumerate(list(zip(states(), setups(), strict=True))[::23]):
        scope = Scope({MAIN: state})
        for name, quantity in tried_at(turn, 5).items():
            plain, told = value(s, name), explain(scope, name, quantity.unit)
            if plain is None:
                assert told["reason"].endswith(".")
            elif not isinstance(plain, bool | str):
                assert told["lines"][0]["result"] == show(plain, quantity.unit), (name, state.given)


def test_remembered_values_follow_a_change_of_any_one_variable():
    for turn, (state, other) in enumerate(zip(states()[::149], states()[75::149], strict=False)):
        scope = Scope({MAIN: state})
        for variable in VARIABLES:
            scope.change([(variable, exact(other[variable]))])
            s = setup_of(scope.states[MAIN])
            for name in tried_at(turn, 99):
                assert value_or_none(scope, scope.compile(name)[0]) == value(s, name), (variable, name)


@pytest.mark.parametrize(
    ("degree", "names"),
    [
        ("DP", ["dp.comms_time", "fsdp.comms_time", "mixed.fsdp_time", "mixed.dcn_time", "pods.comms_time"]),
        ("TP", ["tp.comms_time", "mixed.tp_time"]),
        ("EP", ["ep.comms_time", "ep.book_comms_time", "ep.near_copies", "ep.far_copies"]),
        ("PP", ["pipeline.comms_time", "pipeline.bubble", "pipeline.split_bubble"]),
        ("CP", ["cp.comms_time"]),
    ],
)
def test_a_degree_of_one_costs_nothing(degree, names):
    for s in setups():
        if s.is_moe or degree != "EP":
            assert [value(s, name, **{degree: 1}) for name in names] == [0] * len(names)


@pytest.mark.parametrize(
    ("scheme", "degree", "amount", "bound"),
    [
        ("dp", "DP", "dp.tokens", "dp.floor"),
        ("fsdp", "DP", "dp.tokens", "fsdp.floor"),
        ("fsdp", "DP", "B", "fsdp.min_batch"),
        ("fsdp", "DP", "fsdp.max_chips", "DP"),
        ("tp", "TP", "tp.max_degree", "TP"),
        ("ep", "EP", "F", "ep.min_width"),
        ("cp", "CP", "cp.tokens", "cp.floor"),
        ("pods", "DP", "pods.tokens", "pods.floor"),
    ],
)
def test_a_verdict_agrees_with_its_limit(scheme, degree, amount, bound):
    seen = set()
    for s in setups():
        verdict = value(s, f"{scheme}.compute_bound")
        if verdict is None or getattr(s, degree) == 1 or (scheme == "pods" and s.N <= s.domain):
            continue
        has, needs = (value(s, name) if "." in name else getattr(s, name) for name in (amount, bound))
        assert verdict == clears(has, needs) == clears(1, value(s, f"{scheme}.ratio")), s
        seen.add(verdict)
    assert seen == {True, False}


def test_an_ep_of_one_leaves_the_floor_as_it_was():
    for s in setups():
        if s.is_moe and s.DP > 1 and s.domain > 1:
            assert math.isclose(value(s, "ep.floor", EP=1), value(s, "fsdp.floor")), s


def test_a_tie_is_compute_bound():
    s = setups()[0].but(C=4.59e14, W_ici=1.8e11, axes=3, DP=4096, numbers="spec")
    assert value(s, "fsdp.compute_bound", B=850 * 4096)
    assert not value(s, "fsdp.compute_bound", B=850 * 4096 - 1)
    assert value(s, "fsdp.max_chips", B=850 * 4096) == 4096


# Doubling the variables multiplies each quantity by 2 to the given power.
SCALING = [
    (["B"], {"dp.ratio": -1, "fsdp.ratio": -1, "pods.ratio": -1, "tp.ratio": 0, "ep.ratio": 0}),
    (["B"], {"tp.max_degree": 0, "fsdp.floor": 0, "mixed.floor": 0, "ep.floor": 0, "pipeline.ratio": 0}),
    (["B"], {"memory.checkpoints": 1, "memory.state": 0, "run.step_time": 1, "run.days": 0}),
    (["D", "D_r"], {**dict.fromkeys(set(RATIOS), 0), "layer.flops": 1, "layer.weight_bytes": 1}),
    (["F"], {"fsdp.ratio": 0, "tp.ratio": -1, "ep.ratio": -1, "pipeline.ratio": -1, "ep.min_width": 0}),
    (["L"], {"fsdp.ratio": 0, "mixed.ratio": 0, "pipeline.ratio": -1, "memory.checkpoints": 1}),
    (["T"], {"cp.ratio": -1, "cp.math_time": 2, "cp.floor": 0, "attention.ratio": 1}),
    (["C"], {**dict.fromkeys(RATIOS, 1), "fsdp.floor": 1, "pods.floor": 1, "cp.floor": 1, "ep.floor": 1}),
    (["W_ici", "W_dcn"], dict.fromkeys(RATIOS, -1)),
    (
        ["C", "W_ici", "W_dcn"],
        dict.fromkeys(["tp.max_degree", "mixed.floor", "mixed.best_dp", "check.pp"], 0),
    ),
    (["microbatches"], {"pipeline.hop_bytes": -1, "pipeline.zero3_batch": 1, "pipeline.zero3_tokens": -1}),
    (["MFU"], {"run.days": -1, "run.step_time": -1, "run.chip_years": -1, "fsdp.days": -1}),
]


@pytest.mark.parametrize(("variables", "powers"), SCALING)
def test_scaling(variables, powers):
    for s in setups():
        doubled = {name: 2 * getattr(s, name) for name in variables}
        for name, power in powers.items():
            if (before := value(s, name)) is not None:
                assert math.isclose(value(s, name, **doubled), before * 2**power), (name, s)


@pytest.mark.parametrize(
    ("variable", "rising", "falling"),
    [
        ("W_ici", ["tp.max_degree", "fsdp.max_chips"], [*RATIOS, "mixed.floor", "ep.floor", "check.floor"]),
        ("W_dcn", ["tp.max_degree", "fsdp.max_chips"], [*RATIOS, "mixed.floor", "ep.floor", "check.floor"]),
        ("B", ["fsdp.max_chips", "mixed.best_dp", "memory.min_chips"], [*RATIOS, "check.tp", "check.pp"]),
        ("DP", ["fsdp.ratio", "fsdp.floor", "pods.count"], ["memory.dp", "memory.zero1", "memory.fsdp"]),
        ("TP", ["tp.ratio"], ["memory.mixed", "mixed.math_time"]),
        ("CP", ["cp.ratio"], ["cp.math_time"]),
        ("E", ["fsdp.floor", "mixed.floor", "pods.floor"], ["fsdp.max_chips"]),
        ("PP", ["pipeline.bubble", "pipeline.interleaved_bubble", "pipeline.split_bubble"], []),
        ("microbatches", ["pipeline.held"], ["pipeline.bubble", "pipeline.split_bubble"]),
        ("chunks", [], ["pipeline.interleaved_bubble"]),
    ],
)
def test_monotonicity(variable, rising, falling):
    for s in setups()[::3]:
        for name in (*rising, *falling):
            before, after = value(s, name), value(s, name, **{variable: 2 * getattr(s, variable)})
            if None not in (before, after):
                assert clears(after, before) if name in rising else clears(before, after), (name, s)


@pytest.mark.parametrize(
    "names",
    [
        ["memory.dp", "memory.zero1", "memory.fsdp", "memory.mixed"],
        ["pipeline.bubble", "pipeline.interleaved_bubble"],
        ["pipeline.bubble", "pipeline.split_bubble"],
        ["ep.book_comms_time", "ep.comms_time"],
        ["mixed.fsdp_floor", "check.floor"],
    ],
)
def test_each_is_at_least_the_next(names):
    for s in setups():
        values = [value(s, name) for name in names]
        assert None in values or all(map(clears, values, values[1:])), s


def test_the_fewest_chips_hold_the_run_and_one_fewer_does_not():
    for s in setups():
        chips = value(s, "memory.min_chips")
        assert clears(s.HBM, value(s, "memory.fsdp", DP=chips))
        assert not 1 < chips < 1e9 or value(s, "memory.fsdp", DP=chips - 1) > s.HBM
