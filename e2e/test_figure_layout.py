"""Every figure, at both widths, on a spread of presets and at the ends of the variables' ranges."""

import random
from itertools import cycle

import pytest
from figure_checks import faults_in
from reader import PHONE

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.state import State

SHOWCASES = (
    "model=llama-3-70b",
    "model=deepseek-v3&hardware=h100",
    "model=deepseek-v3&hardware=h800&B=62914560&DP=2048&TP=1&EP=64&PP=16",
    "model=kimi-k3&hardware=gb200&EP=128&numbers=measured",
)
RANDOM_STATES = 8


def links(figure):
    """Every preset once, each control at both ends and on every tab, and every number at random."""
    rng = random.Random(figure.name)
    yield from SHOWCASES
    for model, hardware in zip(VARIABLES["model"].choices, cycle(VARIABLES["hardware"].choices)):
        yield f"model={model}&hardware={hardware}"
    for name in figure.controls:
        variable = VARIABLES[name]
        for value in variable.choices or (variable.low, variable.high):
            yield from (f"{showcase}&{name}={value}" for showcase in SHOWCASES[:2])
    for turn in range(RANDOM_STATES):
        settings = {}
        for name, variable in VARIABLES.items():
            if variable.choices:
                settings[name] = rng.choice(list(variable.choices))
            elif turn % 2:
                settings[name] = rng.choice([variable.low, variable.high, rng.choice(variable.stops)])
            elif not any(name in supplied for supplied in SUPPLIED_BY.values()):
                settings[name] = rng.choice(variable.stops)
        yield "&".join(f"{name}={value}" for name, value in settings.items())


def setup_at(link):
    return setup_of(State.of(TRAINING).changed([tuple(pair.split("=")) for pair in link.split("&")])[0])


@pytest.fixture(scope="module")
def phone(open_shared_reader, site_from):
    return open_shared_reader(site_from("---\ntitle: Figures\n---\n:::{figure} board\n:::\n"), **PHONE)


@pytest.mark.parametrize("name", FIGURES)
def test_text_is_legible_and_sizes_are_bounded(phone, name):
    figure = FIGURES[name]
    setups = {link: setup_at(link) for link in links(figure)}
    widths = {"wide": WIDTHS["wide"], "narrow": phone.drawing("board").bounding_box()["width"]}
    faults = []
    for layout, width in widths.items():
        # Many states draw alike, and one of each is enough.
        distinct = {figure.svg(setup, layout): f"{layout} #{link}" for link, setup in setups.items()}
        faults += faults_in(phone.page, {where: svg for svg, where in distinct.items()}, width)
    assert not faults, "\n".join(faults[:12])


@pytest.mark.parametrize(
    ("marks", "fault"),
    [
        ('<text x="9" y="20">one</text><text x="20" y="26">two</text>', '"two" overlaps "one"'),
        ('<text x="90" y="20">too long</text>', '"too long" leaves the canvas'),
        ('<text x="9" y="4">high</text>', '"high" leaves the canvas'),
        ('<text x="9" y="20">a<tspan font-size="9">b</tspan></text>', '"ab" is 9.0 px'),
        ('<text x="9" y="20">nan ms</text>', 'holds "nan"'),
        ("<g/>" * 601, "elements: 601 is over 600"),
    ],
    ids=["overlap", "right", "top", "small", "broken", "large"],
)
def test_the_checker_finds_each_fault(phone, marks, fault):
    svg = f'<svg class="sw" viewBox="0 0 100 40" aria-label="A drawing">{marks}</svg>'
    assert faults_in(phone.page, {"bad": svg}) == [f"bad: {fault}"]
