"""Each field that the reader gives a recipe is the one that Python gives it, or is marked as unknown."""

import ast
import copy
import dataclasses
import random
from textwrap import indent

import pytest

from shardwise.inputs.python import Module
from shardwise.inputs.settings import is_unknown

FIELDS = ("tp", "pp", "ep")
HEAD = """\
A, B, SIZES, OPTIONS = 2, 4, [1, 2], {"tp": 8}
def scaled(n, by=A):
    return n * by
def tune(section, **changes):
    for name in ("tp", "pp"):
        setattr(section, name, getattr(section, name))
    return replace(section, **changes)
def double(section):
    global A
    A += 1
    section.pp *= 2
def recipe():
    a, b = 1, B
    config = Config(part=Section(tp=a, pp=b, ep=A))
    other = Section(tp=3, pp=5, ep=7)
    part, sizes = config.part, SIZES
"""
NUMBERS = (
    "a", "b", "A", "3", "a + b", "scaled(b)", "scaled(by=3, n=a)", "scaled(*sizes[:1])", "len(SIZES)",
    "sizes[-1]", "OPTIONS['tp']", "part.pp", "other.ep", "max(a, b)", "(a if TEST else b)", "(a - 1 or b)",
    "(b := a + 1)", "mystery()", "sum([n * a for n in sizes if n > 1])",
)  # fmt: skip
TESTS = (
    "maybe()",
    "maybe()",
    "a < b",
    "a in sizes",
    "not a",
    "mystery() is None",
    "a == 1 and b",
    "part is None",
)
SIMPLE = (
    "a = NUMBER", "a = b = NUMBER", "a, b = b, NUMBER", "a, *_ = sizes", "b += NUMBER", "part.FIELD = NUMBER",
    "config.part.FIELD = NUMBER", "config.part.FIELD += 1", "other.FIELD = NUMBER", "part = other",
    "part = other if TEST else part", "config.part = part", "config.part = replace(part, FIELD=NUMBER)",
    "config = deepcopy(config)", "part = copy(part)", "config.part = replace(part, **OPTIONS)",
    "part = tune(other, FIELD=NUMBER)", "double(part)", "TEST and double(part)", "sizes.append(NUMBER)",
    "sizes += [NUMBER]", "sizes[0] = NUMBER", "sizes.reverse()", "sizes.insert(0, NUMBER)",
    "sizes = [*sizes, 3]", "OPTIONS['FIELD'] = NUMBER", "OPTIONS.update(FIELD=NUMBER)",
    "setattr(part, 'FIELD', NUMBER)", "[double(one) for one in (part, other)]",
)  # fmt: skip
COMPOUND = (
    "if TEST:\nBLOCK", "if TEST:\nBLOCK\nelse:\nBLOCK", "for a in (1, 2):\nBLOCK",
    "for part in [part, other]:\nBLOCK",
    "for b in range(3):\n    if TEST:\n        break\nBLOCK\nelse:\nBLOCK",
    "for _ in range(mystery()):\nBLOCK", "for a in (1, 2):\n    if TEST:\n        continue\nBLOCK",
    "if TEST:\n    return config", "try:\n    1 / mystery()\nBLOCK\nexcept ZeroDivisionError:\nBLOCK",
    "match a:\n  case 1:\nBLOCK", "def inner():\n    nonlocal a\n    a = NUMBER\ninner()",
)  # fmt: skip


@dataclasses.dataclass
class Section:
    tp: int
    pp: int
    ep: int


@dataclasses.dataclass
class Config:
    part: Section


def statements(chance, depth):
    lines = []
    for _ in range(chance.randint(1, 6 if depth == 0 else 2)):
        text = chance.choice(COMPOUND if depth < 2 and chance.random() < 0.25 else SIMPLE)
        for slot, options in (("NUMBER", NUMBERS), ("TEST", TESTS), ("FIELD", FIELDS)):
            while slot in text:
                text = text.replace(slot, chance.choice(options), 1)
        while "BLOCK" in text:
            text = text.replace("BLOCK", statements(chance, depth + 1), 1)
        lines.append(text)
    return indent("\n".join(lines), "    ")


def in_python(text, world):
    """The test runs its own text. `maybe` and `mystery` stand for code from outside the file."""
    names = {"Config": Config, "Section": Section, "maybe": lambda: world % 2, "mystery": lambda: world}
    names |= {"replace": dataclasses.replace, "deepcopy": copy.deepcopy, "copy": copy.copy}
    exec(text, names)
    return dataclasses.asdict(names["recipe"]().part)


def read(text, name="recipe"):
    module = Module(ast.parse(text))
    return module.result(module.names[name], [], {})


def test_no_field_is_misread_and_most_are_known():
    known, seeds = 0, range(1000)
    for seed in seeds:
        text = f"{HEAD}{statements(random.Random(seed), 0)}\n    return config\n"
        fields = getattr(getattr(read(text), "fields", {}).get("part"), "fields", {})
        # A call that stands where a number should is one from outside, and so is not known either.
        numbers = {name: value for name, value in fields.items() if isinstance(value, int)}
        known += len(numbers)
        for world in range(3):
            assert numbers.items() <= in_python(text, world).items(), f"{seed=} {world=}\n{text}"
    assert known > 0.75 * len(FIELDS) * len(seeds)


@pytest.mark.parametrize(
    "line",
    ["config = Config(**from_elsewhere())", "apply_overrides(config)", "config.load('more.toml')"],
)
def test_what_outside_code_may_set_is_a_setting_that_nobody_understands(line):
    config = read(
        f"def recipe():\n    config = Config(tp=2)\n    print(config)\n    {line}\n    return config"
    )
    assert is_unknown(config.fields["unseen-arguments"])


def test_one_recipe_does_not_change_another():
    text = "BASE = Config(tp=1)\ndef wide():\n    BASE.tp = 8\n    return BASE\ndef plain():\n    return BASE"
    module = Module(ast.parse(text))
    assert [module.result(module.names[name], [], {}).fields["tp"] for name in ("wide", "plain")] == [8, 1]


def test_a_list_of_unknown_length_is_not_counted():
    text = (
        "def recipe():\n    config = Config(layers=[1])\n    if maybe():\n        config.layers.append(2)\n"
    )
    assert is_unknown(read(f"{text}    return config").fields["layers"])
