"""The planner page without a browser: its states, its controls and its parts."""

import base64
import json
from xml.etree import ElementTree

from planner.sample_jobs import TINY

from shardwise.explorable.declaration import scope_of
from shardwise.explorable.scope import MAIN
from shardwise.planner.steps import finish
from shardwise.planner_page.controls import PlannerSession
from shardwise.planner_page.dropped_files.importing import Importing
from shardwise.planner_page.question import question_of
from shardwise.planner_page.session import render
from shardwise.planner_page.subject import PLANNING

DEFAULTS = scope_of(PLANNING, {}).states[MAIN]
SMALL = {"model": json.dumps(TINY), "chips": 8, "T": 128, "B": 2048, "tokens": 1e6}


def state(**values):
    return DEFAULTS.with_all((name, str(value)) for name, value in values.items())


def words(element):
    return "".join(element.itertext()).replace("\xa0", " ")


class Visit:
    """A reader on the page, who opened it with a link."""

    def __init__(self, declared=None, opening=(), **link):
        self.opening, self.is_example = list(opening), bool(opening) and not link
        self.session = PlannerSession(
            PLANNING, {"declared": declared or {}, "values": [], "figures": [], "controls": []}
        )
        self.importing = Importing()
        self.act({"load": [(name, str(value)) for name, value in link.items()]})

    @property
    def state(self):
        return self.session.scope.states[MAIN]

    @property
    def question(self):
        return question_of(self.state)

    def act(self, action):
        self.reply = self.session.update({"actions": [action], "opening": self.opening})
        self.link = self.reply["link"]
        self.remarks = [remark["text"] for remark in self.reply["remarks"]]
        assert not any(remark["refused"] for remark in self.reply["remarks"]), self.remarks

    def set(self, **values):
        self.act({"set": [(name, str(value)) for name, value in values.items()]})

    def part(self, name):
        return ElementTree.fromstring(f"<div>{finish(render(name, self.question))}</div>")

    def text(self, name):
        return words(self.part(name))

    def press(self, name, label):
        button = next(one for one in self.part(name).iter("button") if words(one).startswith(label))
        self.act({"set": json.loads(button.get("data-set"))})

    def drop(self, *files):
        """Each file is a name, and text or bytes. Returns the report."""
        contents = [(name, data if isinstance(data, bytes) else data.encode()) for name, data in files]
        uploads = [
            {"name": name, "size": len(data), "base64": base64.b64encode(data).decode()}
            for name, data in contents
        ]
        return self._import({"files": uploads})

    def answer(self, answers):
        return self._import({"answers": answers})

    def _import(self, request):
        reply = self.importing.handle(request | {"example": self.is_example}, self.state)
        if reply["set"]:
            self.is_example = False
            self.act({"set": reply["set"]})
        return ElementTree.fromstring(f"<div>{reply['html']}</div>")
