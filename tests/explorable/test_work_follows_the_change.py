"""A change stales only the values that read it, and a rehearsal leaves no trace."""

import json
import random

import pytest

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.session import Session
from shardwise.explorable.units import exact
from shardwise_site.output.builder import read_pages
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

DECLARED = {
    "variables": {"price": {"default": 2, "min": 1, "max": 9}},
    "formulas": {"cost": "price * dp.tokens", "twice": "2 * cost"},
    "cases": {"other": {"DP": "8"}},
}


@pytest.mark.parametrize(
    ("source", "unit", "moves", "leaves"),
    [
        ("B", "number", ["B", "1M"], ["DP", "4"]),
        ("D", "number", ["model", "llama-3-8b"], ["hardware", "h100"]),
        ("fsdp.floor", "number", ["W_ici", "1e9"], ["B", "1M"]),
        ("dp.tokens;fsdp.comms_time", "terms of formulas", ["DP", "1"], ["T", "512"]),
        ("twice", "number", ["B", "1M"], ["TP", "2"]),
        ("twice", "number", ["price", "3"], ["other.B", "1M"]),
        ("other.twice", "number", ["other.B", "1M"], ["B", "1M"]),
    ],
)
def test_a_value_waits_only_for_a_change_that_it_reads(source, unit, moves, leaves):
    page = {"declared": DECLARED, "values": [[source, unit]], "figures": [], "controls": []}
    session = Session(TRAINING, page)
    session.update({})
    assert not session.update({"actions": [{"set": [leaves]}], "values": []})["valuesWait"]
    assert session.update({"actions": [{"set": [moves]}], "values": []})["valuesWait"]
    assert 0 in session.update({})["values"]


def test_after_any_input_and_rehearsals_the_chapter_shows_what_a_new_session_gives():
    page = json.loads(json.dumps(read_pages(CHAPTER, training_site)[0].manifest()["engine"]))
    # What needs the estimator is slow, and is kept by the same memo.
    page["values"] = [value for value in page["values"] if "bridge." not in value[0]]
    session, draw = Session(TRAINING, page), random.Random(3)
    shown = {part: {} for part in ("values", "controls", "figures")}

    def step():
        name = draw.choice([*page["controls"], *["B", "DP", "model", "hardware"] * 10])
        variable = session.scope.variable(name)
        entry = [name, exact(draw.choice([*variable.choices, *variable.stops]))]
        some = draw.sample(range(len(page["values"])), 100)
        return {"actions": [{"set": [entry]}], "values": some, "figures": [0]}

    def ask(request):
        reply = session.update(request)
        for part, known in shown.items():
            known |= reply[part]
        return reply

    ask({})
    for _ in range(12):
        taken, dropped = step(), step()
        foreseen = session.answer(taken | {"rehearse": True})
        session.answer(dropped | {"rehearse": True})
        assert ask(taken) == foreseen
        link = ask({})["link"]
        afresh = Session(TRAINING, page).update({"actions": [{"load": link.items()}], "figures": [0]})
        assert shown == {part: afresh[part] for part in shown}, link
