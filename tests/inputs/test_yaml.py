import random

import pytest
import yaml

from shardwise.errors import InputError
from shardwise.inputs.settings import UNKNOWN, as_number
from shardwise.inputs.tables import looks_like_yaml, yaml_table


def values(text):
    return {name: setting.value for name, setting in yaml_table("a.yml", text).items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tp:\n  4\n", {"tp": "4"}),
        ("tp: >-\n  4\n", {"tp": "4"}),
        ("a: [x,\n  y, # why\n  z\n]\n", {"a": ["x", "y", "z"]}),
        ("a:\n- x\n-\n  y\n", {"a": ["x", "y"]}),
        ("a: {b: {c: 1}, d: [2, 3]}", {"a.b.c": "1", "a.d": ["2", "3"]}),
        ("a: &n 4\nb: *n", {"a": "4", "b": "4"}),
        ("tp: 2\n<<: [{tp: 4, pp: 4}, {pp: 8, cp: 8}]", {"tp": "2", "pp": "4", "cp": "8"}),
        ("a: {b: 1}\na: {c: 2}", {"a.c": "2"}),
        ("note: |\n  tp: 8\ntp: 2", {"note": "tp: 8", "tp": "2"}),
        ("--tp: 2\n--swiglu: true", {"--tp": "2", "--swiglu": "true"}),
        ("a: no\nb: 'no'\nc: On", {"a": "false", "b": "no", "c": "true"}),
        ("a: 010\nb: 0x10\nc: 4_096\nd: 1e-5", {"a": "8", "b": "16", "c": "4096", "d": "1e-5"}),
        ("a:\nb: ~\nc: None\nd: ''", {"d": ""}),
        ("a: ${TP:4}\nb: ${oc.env:PP,-1}\nc: ${X:-full}", {"a": "4", "b": "-1", "c": "full"}),
        ("a: 1\nb: 2\n---\na: 1\nb: 3", {"a": "1", "b": UNKNOWN}),
        ("runs:\n- {tp: 1, pp: 2}\n- {tp: 8, pp: 2}", {"runs.tp": UNKNOWN, "runs.pp": "2"}),
    ],
)
def test_valid_yaml_gives_its_values(text, expected):
    assert looks_like_yaml(text)
    assert values(text) == expected


@pytest.mark.parametrize(
    "value",
    [
        *("${TP}", "${model.tp}", "${TP:-1}", "${A:${B:2}}", "???", "{{ tp }}", "!include b.yml", "!!int x"),
        *("!!python/object/apply:math.factorial [3]", "9" * 5000),
    ],
    ids=lambda value: value[:20],
)
def test_what_needs_another_program_is_unknown(value):
    assert values(f"tp: {value}") == {"tp": UNKNOWN}


def test_a_setting_has_its_own_line_and_none_of_its_neighbours():
    table = yaml_table("a.yml", "# top\nbase: &b\n  pp: 2\nrun: {<<: *b, tp: 4, key: HUNTER2} # HUNTER2\n")
    assert (table["run.pp"].source.line, table["run.tp"].source.line) == (3, 4)
    assert "HUNTER2" not in repr(table["run.tp"])


def bomb(level):
    return "a0: &a0 {k: x}\n" + "".join(f"a{n}: &a{n} {level(f'*a{n - 1}')}\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nkey: HUNTER2: x", "line 2: .*holds signs in quotes"),
        ("a: 1\nkey: *HUNTER2", "line 2: .*starts an alias"),
        ("a: 1\nkey: !HUNTER2!x y", "line 2: .*or a tag"),
        ("a: 1\nkey: 'HUNTER2\nb: 2", "line 2: close the quote"),
        ("a: 1\nkey: HUNTER2\x07", "line 2: it has a control character"),
        ('a: 1\nkey: "HUNTER2\\UFFFFFFFF"', "line 2: an escape"),
        ("a: &a [*a]", "line 1: an alias is inside itself"),
        ("a: " + "[" * 100_000, "line 1: it is nested more than 40 deep"),
        (bomb(lambda alias: f"[{alias}]"), "nested more than 40 deep"),
        (bomb(lambda alias: f"[{', '.join([alias] * 9)}]"), "more than 50,000 values"),
        (bomb(lambda alias: f"{{<<: [{', '.join([alias] * 9)}]}}"), "more than 50,000 values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_line_and_the_cause_but_quotes_nothing(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        yaml_table("a.yml", text)
    assert "HUNTER2" not in str(refusal.value)


@pytest.mark.parametrize("seed", range(30))
def test_numbers_come_back_from_any_style_that_pyyaml_writes(seed):
    chance = random.Random(seed)
    shared = {"lr": chance.random() * 1e-5, "tp": chance.randrange(64)}
    content = {"model": {"layers": chance.randrange(10**6), "own": shared}, "again": shared}
    style = {"default_flow_style": chance.choice([True, False, None]), "canonical": chance.random() < 0.3}
    text = yaml.safe_dump(content, width=chance.randrange(10, 80), indent=chance.randrange(2, 8), **style)
    expected = {f"{name}.{key}": shared[key] for name in ("model.own", "again") for key in shared}
    expected["model.layers"] = content["model"]["layers"]
    assert {name: as_number(value) for name, value in values(text).items()} == expected
