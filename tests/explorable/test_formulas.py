import pytest

from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.formula import DeclarationError
from shardwise.explorable.session import Session, value_or_none
from shardwise.explorable.units import show

PRICE = {"default": "2", "min": "1", "max": "10", "unit": "dollars"}
COSTS = {
    "variables": {"price": PRICE},
    "formulas": {
        "week": {"value": "7 * day", "unit": "dollars", "label": "a week's cost"},
        "day": "24 * price * DP",
    },
    "cases": {"small": {"DP": "8", "price": "3"}},
}


def value(scope, source):
    return value_or_none(scope, scope.compile(source)[0])


def test_formulas_use_each_other_in_any_order():
    assert value(scope_of(TRAINING, COSTS), "week") == 7 * 24 * 2 * 512


def test_in_a_case_a_formula_reads_the_cases_values_unless_it_names_a_case():
    scope = scope_of(TRAINING, COSTS | {"formulas": COSTS["formulas"] | {"against": "day / small.day"}})
    assert value(scope, "small.week") == 7 * 24 * 3 * 8
    assert (value(scope, "against"), value(scope, "small.against")) == (2 * 512 / (3 * 8), 1)


def test_a_formula_follows_the_reader():
    session = Session(
        TRAINING, {"declared": COSTS, "values": [["week", "dollars"]], "figures": [], "controls": []}
    )
    session.update({})
    reply = session.update({"actions": [{"set": [("price", "5"), ("DP", "10")]}]})
    assert reply["values"] == {0: ("$8,400", "8400")}


@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        ("4M", "4,000,000"),
        ("1,500", "1,500"),
        ("2 * 103", "206"),
        ("-1e3", "-1,000"),
        ("40%", "40%"),
        ("$2.50", "$2.50"),
        ("W_ici", "180 GB/s"),
        ("B / 4 : tokens", "500,000"),
        ({"value": "80 GB", "unit": "bytes"}, "80 GB"),
        ({"value": "2.5", "unit": "percent"}, "250%"),
        ("1 +\n2\n", "3"),
        ("B > 1", "yes"),
        ("'big' if B > 1 else 'small'", "big"),
        ("1 / (TP - 8)", "n/a"),
    ],
)
def test_constants_and_units(spec, shown):
    scope = scope_of(TRAINING, {"formulas": {"x": spec}})
    assert show(value(scope, "x"), scope.unit_of("x")).replace("\xa0", " ") == shown


def test_a_formula_without_a_value_spoils_only_the_branch_that_uses_it():
    scope = scope_of(
        TRAINING, {"formulas": {"t": "ep.comms_time", "safe": "t if model.moe else 0", "cause": "why(t)"}}
    )
    assert (value(scope, "safe"), value(scope, "cause")) == (0, "A dense model has no experts to spread.")


def test_a_long_chain_needs_no_deep_stack():
    chain = {f"f{n}": f"f{n - 1} + 1" for n in range(3000, 0, -1)} | {"f0": "TP"}
    assert value(scope_of(TRAINING, {"formulas": chain}), "f3000") == 3008


def test_a_formula_is_worked_out_once_however_often_it_is_used():
    doubling = {"f0": "TP"} | {f"f{n}": f"f{n - 1} + f{n - 1}" for n in range(1, 201)}
    assert value(scope_of(TRAINING, {"formulas": doubling}), "f200") == 8 * 2.0**200


@pytest.mark.parametrize(
    ("formulas", "blamed", "cause"),
    [
        ({"fine": "1", "a": "a + 1"}, "a", "a → a"),
        ({"uses": "b", "a": "b", "b": "c", "c": "a"}, "b", "b → c → a → b"),
        ({"a": "small.a"}, "a", "a → a"),
        ({f"f{n}": f"f{(n + 1) % 999}" for n in range(999)}, "f0", "f2 → … → f997"),
        ({"uses": "typo", "typo": "2 * prise"}, "typo", "the nearest is “price”"),
        ({"a": {"unit": "dollars"}}, "a", "needs a value"),
        ({"a": ["1", "2"]}, "a", "needs a value"),
        ({"a": {"value": "1", "unit": "dolars"}}, "a", "the nearest is “dollars”"),
        ({"a": {"value": "1", "lable": "x"}}, "a", "the nearest is “label”"),
        ({"a": {"value": "max(B", "1)": ""}}, "a", "needs quotes"),
        ({"a": {"value": "1", "unit": "<b>"}}, "a", "is not a unit; write a word"),
        ({"a": {"value": "2 h", "unit": "seconds"}}, "a", "“h” is not a unit"),
        ({"a": "80 GB"}, "a", "needs its unit named"),
        ({"a": "TP in (2, 4)"}, "a", "write a == b or a == c"),
        ({"price": "1"}, "price", "taken"),
        ({"my cost": "1"}, "my cost", "letters, digits and underscores"),
        ({"word": "'a'", "sum": "word + 1"}, "sum", "is text"),
    ],
)
def test_a_bad_formula_is_the_one_blamed(formulas, blamed, cause):
    with pytest.raises(DeclarationError, match=cause) as raised:
        scope_of(TRAINING, COSTS | {"formulas": formulas})
    assert raised.value.keys == ("formulas", blamed)


def told(scope, source):
    explanation = explain(scope, source, scope.unit_of(source))
    lines = [
        [
            line["name"],
            "".join(p if isinstance(p, str) else p["symbol"] for p in line["symbols"]),
            line["numbers"],
        ]
        for line in explanation["lines"]
    ]
    return explanation["meaning"], lines


def test_a_formulas_tooltip_has_its_label_its_expression_and_those_that_it_uses():
    assert told(scope_of(TRAINING, COSTS), "small.week") == (
        "a week's cost",
        [["", "7 · day", "7 · 576"], ["day", "24 · price · DP", "24 · $3.00 · 8"]],
    )


def test_the_tooltip_of_a_long_or_doubling_chain_shows_only_the_nearest_links():
    doubling = {"f0": "TP"} | {f"f{n}": f"f{n - 1} / 2 + f{n - 1} / 2" for n in range(1, 2001)}
    _, lines = told(scope_of(TRAINING, {"formulas": doubling}), "f2000")
    assert [name for name, *_ in lines] == ["", *(f"f{n}" for n in range(1999, 1993, -1))]


def test_a_tooltip_gives_the_reason_where_a_power_has_no_real_value():
    assert (
        "no finite value"
        in explain(scope_of(TRAINING, {"formulas": {"x": "(-B) ** 0.5"}}), "x", "number")["reason"]
    )


def test_a_formula_cannot_be_set():
    with pytest.raises(DeclarationError, match="day is a formula") as raised:
        scope_of(TRAINING, COSTS | {"cases": {"small": {"day": "1"}}})
    assert raised.value.keys == ("cases", "small", "day")


@pytest.fixture
def usual_days():
    """`run.days` reads the built-in MFU."""
    return value(scope_of(TRAINING, {}), "run.days")


def test_an_authors_variable_hides_a_built_in_from_the_page_alone(usual_days):
    declared = {"variables": {"MFU": PRICE}, "defaults": {"MFU": "3"}, "cases": {"dear": {"MFU": "9"}}}
    scope = scope_of(TRAINING, declared)
    assert (value(scope, "MFU"), value(scope, "dear.MFU")) == (3, 9)
    assert scope.change([("MFU", "$5")]) == []
    assert (value(scope, "MFU"), value(scope, "run.days")) == (5, usual_days)
    scope.change([("builtin_MFU", "80%")])
    assert value(scope, "run.days") == pytest.approx(usual_days / 2)
    assert scope.link() == {"builtin_MFU": "0.8", "MFU": "5"}


def test_a_formula_or_a_case_hides_a_built_in_too(usual_days):
    scope = scope_of(TRAINING, {"formulas": {"MFU": "2 * TP", "twice": "2 * MFU"}})
    assert (value(scope, "twice"), value(scope, "run.days")) == (32, usual_days)
    assert value(scope_of(TRAINING, {"cases": {"MFU": {"TP": "2"}}}), "MFU.TP") == 2


def test_every_built_in_name_is_free_for_an_author():
    families = {name.partition(".")[0] for name in QUANTITIES}
    for name in {*VARIABLES, *families, "log", "exp", "min", "round"}:
        assert value(scope_of(TRAINING, {"variables": {name: PRICE}}), name) == 2
        assert value(scope_of(TRAINING, {"cases": {name: {"TP": "2"}}}), f"{name}.TP") == 2
