"""A reader who works out a formula as it is printed must get the number that the page shows."""

import math
import re

import pytest
from chapter.reading import chapter, tree_of
from sweeps import sampled

from shardwise.catalog.hardware_presets import book_hardware
from shardwise.errors import InputError
from shardwise.explorable.explaining.tracing import Tracer
from shardwise.explorable.explaining.typeset import DISPLAYED, INLINE, TERMS, typesetter
from shardwise.explorable.session import value_or_none
from shardwise_site.hooks.claims.states import odd_states
from shardwise_site.hooks.claims.sweep import trial_of
from shardwise_site.output.builder import read_pages
from shardwise_site.training import training_site

SIGNS = {"−": "-", "·": "*", "\u2062": "*", "⌈": "ceil(", "⌊": "floor(", "⌉": ")", "⌋": ")"}
FUNCTIONS = {
    "ceil": lambda x: math.ceil(x - 1e-9),
    "floor": lambda x: math.floor(x + 1e-9),
    "max": max,
    "min": min,
}
# The bridge's terms are times, which are printed with a unit. A choice between two formulas is no new one.
SKIPPED = re.compile("bridge| if ")
SOURCES = sorted(
    {
        source
        for source, form in chapter().values
        if form in (DISPLAYED, INLINE) and not SKIPPED.search(source)
    }
)


def as_python(node):
    if name := node.attributes.get("data-sym"):
        return f"symbol({name!r})"
    parts = [as_python(child) for child in node.elements]
    forms = {"mfrac": "(({})/({}))", "msup": "{}**({})", "msqrt": "({})**0.5"}
    if node.tag in forms:
        return forms[node.tag].format(*parts)
    return "".join(parts) or SIGNS.get(
        node.text, node.text.replace(",", "") if node.tag == "mn" else node.text
    )


def given_symbols(state):
    """From the controls alone, and from what the text says of the rest."""
    given = {name: float(state[name]) for name, variable in state.variables.items() if not variable.choices}
    given |= {f"η{name[3:]}": value for name, value in given.items() if name.startswith("eta_")}
    return given | {
        "G": given["domain"],
        "M": given["microbatches"],
        "N": given["DP"] * given["TP"],
        "E_r": given["E"] - given["shared"],
        "k_r": given["k"] - given["shared"],
        "axes of the torus": book_hardware(state["hardware"]).torus_axes,
    }


def worked_out(scope, source, form):
    def printed(form):
        return tree_of(typesetter(scope, Tracer(scope), source, form)(None))

    case = next((case for case in scope.states if source.startswith(f"{case}.")), "")
    symbols, setup = given_symbols(scope.states[case]), scope.memos[case].get("setup", lambda s: s)
    symbols |= {"D_r": setup.D_r, "H": setup.attention_width, "H_kv": setup.kv_width}
    terms = {
        span.elements[0].elements[0].attributes["data-sym"]: span
        for span in printed(TERMS).elements
        if span.tag == "span"
    }

    def symbol(name):
        if name not in terms:
            return symbols[name]
        _, *definition = terms[name].elements[0].elements
        return (
            work(definition[1])
            if definition
            else float(terms[name].children[-1].strip(" =").replace(",", ""))
        )

    def work(node):
        return eval(as_python(node), {"symbol": symbol, **FUNCTIONS})

    return 0 if "sends nothing" in printed(TERMS).text else work(printed(form))


@pytest.mark.parametrize("settings", sampled([[], *odd_states(chapter(), 100)], every=10))
def test_each_printed_formula_gives_its_number(settings):
    scope = trial_of(chapter(), settings).scope
    for source in SOURCES:
        if (value := value_or_none(scope, scope.compile(source)[0])) is not None:
            for form in (DISPLAYED, INLINE):
                # A term that was looked up is printed to three figures.
                assert worked_out(scope, source, form) == pytest.approx(value, rel=0.006), (source, form)


def built(tmp_path, text):
    (tmp_path / "a.md").write_text(text, encoding="utf-8")
    return (
        tree_of("".join(read_pages(tmp_path, training_site)[0].sections))
        .text.replace("\u2062", "")
        .replace("\xa0", " ")
    )


def test_a_displayed_formula_defines_its_terms(tmp_path):
    text = built(tmp_path, "$$t = \\formula{tp.comms_time}$$")
    assert text.strip() == "t=4BDWHere W=Wici·axes = 180 GB/s."


def test_a_group_of_one_keeps_its_formula_and_says_that_it_sends_nothing(tmp_path):
    assert re.match(
        r"t=4THkvW.*With CP=1 that group sends nothing", built(tmp_path, "$$t = \\formula{cp.comms_time}$$")
    )


def test_an_authors_label_stays_text(tmp_path):
    variable = "variables: {my_rate: {default: 2, min: 1, max: 9, label: <b>rate</b>}}"
    assert "<b>rate</b>·B" in built(tmp_path, f"---\n{variable}\n---\n$\\formula{{my_rate * B}}$")


@pytest.mark.parametrize(("source", "cause"), [("fsdp.flor", "fsdp.floor"), ("words.model", "is text")])
def test_a_bad_formula_stops_at_its_line(tmp_path, source, cause):
    with pytest.raises(InputError, match=f"a.md:3: .*{cause}"):
        built(tmp_path, f"Text.\n\n$\\formula{{{source}}}$")
