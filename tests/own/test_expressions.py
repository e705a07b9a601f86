"""An author's functions and constants in expressions, and the errors in them."""

import pytest

from shardwise import InputError
from shardwise.explorable.session import Session
from shardwise_site.cli import main

MODULE = '''from dataclasses import dataclass
from decimal import Decimal
from math import *

RATE, NAME, GRAVITY, _hidden = 1.5, "Ada", {"moon": 1.62}, 7

@dataclass
class Trip:
    km: float
    def cost(self, price):
        return self.km * price

def double(x, times=2):
    """Twice its argument.

    More that no tooltip needs."""
    return x * times

def squares(n):
    return [i * i for i in range(n)]

def total(values):
    return sum(values)

def kind(value):
    return type(value).__name__

def kind_of_float(value: float):
    return type(value).__name__

def money():
    return Decimal("1.25")

def exp(x):
    return 42
'''


def test_functions_and_constants_stand_anywhere_in_an_expression(folder):
    cases = {
        "double(x) + RATE": "5.5",
        "double(x, times=5)": "10",
        "total(squares(n + 1))": "14",
        "squares(n)[n - 1]": "4",
        "GRAVITY['moon']": "1.62",
        "Trip(n).km * Trip(10).cost(x)": "60",
        "trip.km + total(listed)": "15",
        "money() * 2": "2.5",
        "NAME == 'Ada' and kind(x) != 'int' and double(x) > 3": "yes",
        "exp(1)": "42",
        "far.twice": "8",
    }
    matter = "formulas: {trip: Trip(10), listed: squares(n), twice: double(x)}\ncases: {far: {x: 4}}\n"
    assert folder.shown(MODULE, *cases, matter=matter) == list(cases.values())
    assert folder.warnings == []


def test_a_numbers_type_follows_its_steps_and_not_its_present_value(folder, shown):
    calls = ["kind(n)", "kind(12 * n)", "kind(round(x))", "kind(x)", "kind(n / 1)", "kind_of_float(n)"]
    page = folder.page(MODULE, " ".join(f"{{text}}`{call}`" for call in calls))
    assert shown(page) == ["int"] * 3 + ["float"] * 3


def test_the_tooltip_has_the_docstring_and_the_call_with_its_numbers(folder):
    page = folder.page(
        MODULE, "{live}`double(x)` {live}`1 + total(squares(n)) + double(GRAVITY['moon'] * x)`"
    )
    session = Session(page.scope.subject, page.manifest()["engine"])
    lone, part = (session.update({"explain": slot})["explanation"] for slot in (0, 1))
    assert (lone["meaning"], lone["lines"][0]["numbers"]) == ("Twice its argument.", "double(2)")
    assert part["meaning"] == "double: Twice its argument."
    assert part["lines"][0]["numbers"] == "1 + total(squares(3)) + double(1.62 · 2)"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("_hidden", "unknown name “_hidden”"),
        ("doubel(x)", "the nearest is “double”"),
        ("double", "is a function, so call it"),
        ("Trip(1).__class__", "is private"),
        (
            "squares(n)",
            r"squares gave a value of type list, where a number or text is needed, at .*model.py:19",
        ),
        ("kind(x) + 1", "is text, where a number is needed"),
        ("double()", "missing 1 required positional argument"),
        ("DP", "unknown name “DP”"),
    ],
)
def test_a_wrong_use_stops_the_build_at_the_pages_line(folder, expression, cause):
    with pytest.raises(InputError, match=f"index.md:9: .*{cause}"):
        folder.shown(MODULE, expression)


@pytest.mark.parametrize(
    "use",
    [
        "{live}`f(x)`",
        "{live}`via`",
        "{text}`f(x)`",
        "{claim}`f(x) > 0`",
        "$\\formula{f(x)}$",
        ":::{when} f(x) > 0\n:::",
        ":::{plot} f(x) over x\n:::",
        ":::{figure} f(x)\n:::",
    ],
)
def test_an_error_as_the_page_opens_stops_the_build_with_its_file_and_line(folder, use):
    folder.write({"parts/helper.py": "\n\ndef g(x):\n    return 1 / (x - 2)\n"})
    with pytest.raises(InputError, match=r"index.md:10: f failed with ZeroDivisionError.*parts/helper.py:4$"):
        folder.page("from parts.helper import g\ndef f(x): return g(x)", use, "formulas: {via: f(x) + 1}\n")


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("a = 1\ndef f(:\n", "model.py:2: SyntaxError: invalid syntax"),
        ("a = 1\nb = c\n", "model.py:2: NameError: name 'c' is not defined"),
        ("import sys\nsys.exit(3)\n", "model.py:2: SystemExit: 3"),
        ("\ninput()\n", "model.py:2: EOFError"),
        ("\nimport broken\n", "broken.py:3: "),
        ("import os\nos.abort()\n", "model.py:2: a crash of Python"),
        ("\nopen('absent.csv')\n", "model.py:2: FileNotFoundError"),
    ],
)
def test_a_module_that_cannot_be_imported_stops_the_build_at_its_line(folder, module, cause):
    with pytest.raises(InputError, match=cause):
        folder.write({"broken.py": "\n\n)"}).page(module, "Text")


def test_an_error_that_the_page_guards_against_does_not(folder, shown):
    text = "{live}`defined(f(x))` {text}`why(f(x))`\n\n:::{when} x > 2\n{live}`f(x)`\n:::"
    page = folder.page("def f(x):\n    raise ValueError('too short')", text)
    assert shown(page) == ["no", "f failed with ValueError: too short (model.py, line 2).", "n/a"]
    assert folder.warnings == []


def test_a_bug_that_only_a_plots_other_end_meets_is_a_warning(folder):
    folder.page("def f(x):\n    return x if x < 3 else y", ":::{plot} f(x) over x\n:::")
    [warning] = folder.warnings
    assert warning.startswith("model.py:2: in some states f fails with NameError")


@pytest.mark.parametrize("loop", ["while True: pass", "sum(itertools.count())"])
def test_a_function_that_never_returns_is_stopped(folder, monkeypatch, loop):
    monkeypatch.setattr("shardwise.explorable.own.module._SECONDS_AFTER_STOPS", (1, 0.2))
    module = f"import itertools\ndef f(x):\n    if x > 1:\n        {loop}\n    return 7"
    with pytest.raises(InputError, match=r"f did not return within 5 seconds.*é/model.py:4"):
        folder.shown(module, "f(x)")
    folder.page(module, ":::{plot} f(x - 2) over x\n:::")
    assert folder.warnings == ["model.py:4: in some states f does not return, and the page then shows n/a"]


def test_check_tries_claims_on_the_module(folder, capsys):
    folder.page(
        "def f(x):\n    print('noise')\n    return x * (3 - x)", "{claim}`f(x) >= 0` {claim}`f(x) < 3`"
    )
    assert main(["check", str(folder.path)]) == 2
    assert "1 of the claims failed, and 1 held" in capsys.readouterr().err


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"# coding: cp1252\n{text}".encode("cp1252"),
    ],
    ids=["with a byte order mark", "with CRLF", "in a declared encoding"],
)
def test_a_module_reads_as_python_reads_it(folder, saved):
    assert folder.shown(saved("def f():\n    return len('é')\n"), "f()") == ["1"]
