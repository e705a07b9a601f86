"""The planner page without a browser: its states, its controls and its parts."""

import json
from xml.etree import ElementTree

import yaml
from planner.sample_jobs import TINY

from shardwise.live.declaration import scope_of
from shardwise.live.planning.controls import PlannerSession
from shardwise.live.planning.question import question_of
from shardwise.live.planning.session import render
from shardwise.live.scope import MAIN
from shardwise.planner.search.steps import finish
from shardwise_site.paths import CHAPTER

DECLARED = yaml.safe_load((CHAPTER / "planner.md").read_text(encoding="utf-8").split("---")[1])
DEFAULTS = scope_of(DECLARED).states[MAIN]
SMALL = {"model": json.dumps(TINY), "chips": 8, "T": 128, "B": 2048, "tokens": 1e6}


def state(**values):
    return DEFAULTS.with_all((name, str(value)) for name, value in values.items())


def words(element):
    return "".join(element.itertext()).replace("\xa0", " ")


class Visit:
    """A reader on the page, who opened it with a link."""

    def __init__(self, declared=DECLARED, **link):
        self.session = PlannerSession({"declared": declared, "values": [], "figures": [], "controls": []})
        self.act({"load": [(name, str(value)) for name, value in link.items()]})

    @property
    def state(self):
        return self.session.scope.states[MAIN]

    @property
    def question(self):
        return question_of(self.state)

    def act(self, action):
        self.reply = self.session.update({"actions": [action]})
        self.link = self.reply["link"]
        assert self.reply["remarks"] == []

    def set(self, **values):
        self.act({"set": [(name, str(value)) for name, value in values.items()]})

    def part(self, name):
        return ElementTree.fromstring(f"<div>{finish(render(name, self.question))}</div>")

    def text(self, name):
        return words(self.part(name))

    def press(self, name, label):
        button = next(one for one in self.part(name).iter("button") if words(one).startswith(label))
        self.act({"set": json.loads(button.get("data-set"))})
