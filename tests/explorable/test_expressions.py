import pytest

from shardwise import InputError
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.session import value_or_none


def value(source, **declared):
    scope = scope_of(TRAINING, declared)
    return value_or_none(scope, scope.compile(source)[0])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("B / DP", 3906.25),
        ("-2 ** 2 + 7 % 4", -1),
        ("fsdp.floor * DP", 2550 * 512),
        ("min(TP, PP, 6) + max(1, sqrt(16)) + log2(DP) + abs(-1)", 18),
        ("ceil(0.1 * 3 * 10) + floor(4.35 * 100)", 3 + 435),
        ("floor(-3) + ceil(-3) + floor(-2.5) + ceil(-2.5)", -3 - 3 - 3 - 2),
        ("floor(15e12) - ceil(15e12)", 0),
        ("log(exp(2)) + log10(1000)", 5),
        ("1<(" * 60 + "B" + ")<2" * 60, False),
        ("1 < PP < TP and not model.moe", True),
        ("1 < TP < PP or model.moe", False),
        ("'yes' if hardware == 'tpu-v5p' else 'no'", "yes"),
        ("defined(ep.comms_time)", False),
        ("why(ep.comms_time)", "A dense model has no experts to spread."),
    ],
)
def test_expressions(source, expected):
    assert value(source) == expected


@pytest.mark.parametrize(
    "source", ["1 / (TP - 8)", "sqrt(-1)", "(-8) ** 0.5", "B ** B ** B", "1e308 * B", "ep.comms_time + 1"]
)
def test_what_has_no_finite_value_is_none(source):
    assert value(source) is None


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("fsdp.flor", "the nearest is “fsdp.floor”"),
        ("sqr(B)", "the nearest is “sqrt”"),
        ("B ^ 2", r"write \*\* for a power"),
        ("B +", "not an expression$"),
        ("B > 4M", "as 4e6"),
        ("MFU > 40%", "as 4e6, 0.4"),
        ("B × 2", r"the signs \*"),
        ("scheme == ‘dp’", "straight quotes"),
        ("TP = 8", "write == to compare"),
        ("B > 1 && TP > 1", "write and, or, not"),
        ("B // 2", "floor"),
        ("B / 1,500", "stray comma"),
        ("model * 2", "is text, where a number is needed"),
        ("model == 3", "compares text with a number"),
        ("1 if B else 'one'", "text in one case"),
        ("max(B)", "two or more"),
        ("__import__('os')", "unknown function"),
        ("B.__class__", "unknown name"),
        ("[B for B in (1,)]", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("-" * 499 + "B", "nested too deep"),
        ("9" * 400, "too large"),
        ("model < 'm'", "only be compared with == or !="),
        ("hardware == 'TPU v5p'", "hardware is never that.*“tpu-v5p”"),
        ("'Spek' != numbers", "numbers is never “Spek”; its keys are measured, spec"),
        ("scheme == ('dp' if B else 'ddp')", "scheme is never “ddp”"),
        ("B + " * 200 + "B", "longer than"),
    ],
)
def test_bad_expressions_name_their_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        scope_of(TRAINING, {}).compile(source)


TIER = {"default": "Spot", "choices": {"Spot": "Spot", "Reserved": "Reserved"}}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("tier == 'Spot'", True),
        ("'SPOT' == tier", True),
        ("tier != 'Spot'", False),
        ("tier == 'Reserved'", False),
        ("hardware == 'TPU-v5p'", True),
        ("other.tier == 'Reserved'", True),
        ("tier == ('Spot' if B else 'Reserved')", True),
        ("chosen == 'Spot'", True),
        ("tier == cheapest", True),
        ("anything == 'Spot'", True),
        ("anything == 'Elsewhere'", False),
        ("'a' == 'A'", False),
    ],
)
def test_a_menus_key_matches_in_any_letter_case(source, expected):
    declared = {
        "variables": {"tier": TIER, "anything": TIER | {"open": "true"}},
        "formulas": {"chosen": "tier", "cheapest": "'Spot'"},
        "cases": {"other": {"tier": "reserved"}},
    }
    assert value(source, **declared) is expected


def test_a_case_has_its_own_state():
    cases = {"gpu": {"hardware": "h100"}}
    assert value("gpu.fsdp.floor - fsdp.floor", cases=cases) == 2475 - 2550


def test_a_page_can_declare_variables():
    variables = {"price": {"default": "$2.50", "min": "0.5", "max": "10", "unit": "dollars"}}
    assert value("price * DP", variables=variables) == 1280


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"variables": {"at": {"default": "1", "min": "0", "max": "2"}}}, "taken"),
        ({"variables": {"x": {"default": "1"}}}, "needs min and max"),
        ({"variables": {"x": {"default": "5", "min": "0", "max": "2"}}}, "outside"),
        ({"variables": {"x": {"default": "1", "min": "0", "max": "2", "unt": "s"}}}, "nearest is “unit”"),
        ({"variables": {"x": {"default": "0", "min": "0", "max": "1e-323"}}}, "min must be below max"),
        ({"variables": {"x": {"default": "a", "choices": {}}}}, "needs choices"),
        ({"variables": {"x": {"default": "a", "choices": {"a": "1", "A": "2"}}}}, "letter case"),
        ({"cases": {f"c{n}": {} for n in range(501)}}, "up to 500 cases"),
        ({"formulas": {"x": "1"}, "cases": {"x": {}}}, "taken"),
        ({"defaults": {"k": "4"}}, "cannot use k = 4"),
    ],
)
def test_bad_declarations_name_their_cause(declared, cause):
    with pytest.raises(InputError, match=cause):
        scope_of(TRAINING, declared)


def written(line):
    symbols = "".join(piece if isinstance(piece, str) else piece["symbol"] for piece in line["symbols"])
    return [text.replace("\xa0", " ") for text in (line["name"], symbols, line["numbers"], line["result"])]


def test_an_explanation_is_the_formula_with_the_numbers_put_in():
    [line] = explain(scope_of(TRAINING, {}), "pipeline.bubble", "percent")["lines"]
    assert written(line) == ["", "(PP − 1) / (M + PP − 1)", "(4 − 1) ÷ (8 + 4 − 1)", "27.3%"]


def test_an_explanation_defines_the_quantities_that_it_names():
    lines = explain(scope_of(TRAINING, {}), "2 * chip.alpha", "number")["lines"]
    assert [written(line) for line in lines] == [
        ["", "2 · α_ici", "2 · 2,550", "5,100"],
        ["α_ici", "C / W_ici", "459 TFLOP/s ÷ 180 GB/s", "2,550"],
    ]


def test_a_symbol_with_two_values_is_told_apart():
    scope = scope_of(TRAINING, {"cases": {"slow": {"C": "100 TFLOP/s"}}})
    [line] = explain(scope, "C / slow.C", "times")["lines"]
    assert written(line)[1:] == ["C / C′", "459 TFLOP/s ÷ 100 TFLOP/s", "4.59×"]


def test_a_value_without_meaning_is_explained_in_words():
    assert "dense model" in explain(scope_of(TRAINING, {}), "ep.comms_time", "seconds")["reason"]
