"""The chapter on every pair of presets and in odd states: its claims, its values and its figures."""

import re

import pytest
from chapter.reading import Reading, chapter
from sweeps import sampled

from shardwise.catalog.model_presets import MODELS
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.explaining.typeset import FORMS
from shardwise_site.hooks.claims.states import odd_states, preset_states
from shardwise_site.hooks.claims.sweep import sweep

BROKEN = re.compile(r"\b(nan|NaN|inf|Infinity(?! Fabric)|undefined|None|Traceback)\b")
# A dotted name, or an underscore that does not follow a symbol.
CODE_NAME = re.compile(r"\w\.[a-z]|[a-z]{2,}_(?!mix|FSDP|lowest)")
MISSING = re.compile(r"\bn/a\b")
PAIRS = list(preset_states(chapter()))
ODD = list(odd_states(chapter(), 1000))


def false_claims(outcomes):
    return [f"{claim.place}: {claim.source} at #{link}" for claim, _, false_in, link in outcomes if false_in]


def test_the_claims_hold_in_a_sample_of_states():
    assert false_claims(sweep(chapter(), [*PAIRS[::13], *ODD[:40]])) == []


@pytest.mark.sweep
def test_every_claim_is_tried_and_holds():
    # Chance seldom solves the last problem.
    outcomes = sweep(chapter(), [*PAIRS, *ODD, [("p7.DP", "16"), ("p7.TP", "8"), ("p7.PP", "2")]])
    assert false_claims(outcomes) == []
    assert [str(outcome.claim.place) for outcome in outcomes if not outcome.tried] == []


def read_whole(settings):
    reading = Reading(settings)
    assert len(reading.values) > 200
    assert not BROKEN.search(reading.text), settings
    for svg in reading.drawings():
        assert not BROKEN.search(svg), settings
        assert len(re.search(r'aria-label="([^"]*)"', svg)[1]) >= 20, settings
    return reading


def missing(reading):
    return {source for source, text, _ in reading.values if MISSING.search(text)}


@pytest.mark.parametrize("settings", sampled(PAIRS, every=47), ids=lambda pair: f"{pair[0][1]}-{pair[1][1]}")
def test_every_model_on_every_hardware(settings):
    reading, model = read_whole(settings), MODELS[dict(settings)["model"]]
    assert reading.text.startswith(f"Train {model.name} on 512 ")
    assert missing(reading) == set()


@pytest.mark.parametrize("at", sampled(range(120), every=20))
def test_no_sentence_rests_on_a_value_that_is_missing(at):
    lines = [line for line in read_whole(ODD[at]).text.splitlines() if MISSING.search(line)]
    # An equation gives the reason on its next line, and a table's cell in its tooltip.
    assert [line for line in lines if " | " not in line and "=n/a" not in line] == [], ODD[at]


@pytest.mark.parametrize("settings", sampled([[], *ODD[:24]], every=12))
def test_no_tooltip_shows_a_name_from_the_code(settings):
    reading, shown = Reading(settings), chapter().values
    for slot in {slot for _, _, slot in reading.values if shown[slot][1] not in (*FORMS, "text")}:
        for line in explain(reading.session.scope, *shown[slot])["lines"]:
            names = [line["name"], *(piece["symbol"] for piece in line["symbols"] if isinstance(piece, dict))]
            assert not any(map(CODE_NAME.search, names)), (shown[slot], names)
