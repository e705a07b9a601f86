"""The parts of the planner page, each worked out for the page's default state."""

from functools import partial

from markupsafe import Markup

from shardwise.errors import unknown_name
from shardwise.explorable.scope import MAIN
from shardwise.planner.steps import finish
from shardwise.planner_page import session
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import question_of
from shardwise.planner_page.subject import PLANNING
from shardwise.planner_page.variables import OFFER_VARIABLES
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.slider import control
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.subject import App

_BLOCKS = ("job", "answer", "layouts", "detail", "comparison", "scaling", "deadline", "hardware", "export")


def _part(page: Page, name: str) -> Markup:
    assert name in PARTS
    html = finish(session.render(name, question_of(page.scope.states[MAIN])))
    return Markup('<div data-part="{}">{}</div>').format(name, Markup(html))


def _planner(hook: Hook, page: Page) -> Markup:
    if hook.argument not in _BLOCKS:
        raise unknown_name("part of the planner", hook.argument, _BLOCKS)
    page.script, page.template = "planner.js", "training/planner-page.html"
    return render(
        "training/planner.html",
        block=hook.argument,
        body=hook.body(),
        part=partial(_part, page),
        control=lambda key, tabs=False: control(page, page.scope.name_of(key), tabs),
        offers=OFFER_VARIABLES,
        label=lambda key: page.scope.states[MAIN].variables[key].label,
    )


PLANNER = HookRule(
    _planner,
    ":::{planner} answer",
    "A part of the [planner](planner-page.md#in-your-own-site). It declares its own variables.",
    App("planner", PLANNING, optional_pages=("accuracy.html",)),
)
