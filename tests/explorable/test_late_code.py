"""A page that starts without the planner's modules."""

import sys

import pytest

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.session import Session


def session_with(monkeypatch, module):
    def draw(canvas, setup):
        __import__(module)
        return Drawn(10, "drawn late")

    monkeypatch.setitem(FIGURES, "late", Figure("late", "Late", draw))
    figures = [["late", ""], ["board", ""]]
    return Session(
        TRAINING, {"declared": {}, "values": [["B", "number"]], "figures": figures, "controls": []}
    )


def test_a_figure_waits_for_the_planner_and_the_rest_goes_on(monkeypatch):
    session = session_with(monkeypatch, "shardwise.planner")
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "shardwise.planner", None)
        reply = session.update({"actions": [{"set": [["B", "4096"]]}], "figures": [0, 1]})
        assert (list(reply["figures"]), reply["values"][0][1]) == ([1], "4096")
        assert (reply["waiting"], reply["staleFigures"]) == ({"values": [], "figures": [0]}, [])
    reply = session.update({})
    assert (reply["waiting"]["figures"], reply["staleFigures"]) == ([], [0])
    assert "drawn late" in session.update({"figures": [0]})["figures"][0]


def test_a_module_that_the_planner_does_not_bring_is_an_error(monkeypatch):
    with pytest.raises(ModuleNotFoundError):
        session_with(monkeypatch, "shardwise.absent").update({"figures": [0]})
