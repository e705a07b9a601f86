"""The parts of the planner page, each worked out for the page's default state."""

from functools import partial

from markupsafe import Markup

from shardwise.errors import InputError, unknown_name
from shardwise.explorable.scope import MAIN
from shardwise.planner.search.steps import finish
from shardwise.planner_page import session
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import question_of
from shardwise.planner_page.variables import NEEDED_VARIABLES, OFFER_VARIABLES
from shardwise_site.hooks.hook import Hook, Rule
from shardwise_site.hooks.slider import control
from shardwise_site.output.templates import render
from shardwise_site.page import Page

_BLOCKS = ("job", "answer", "layouts", "detail", "comparison", "scaling", "deadline", "hardware", "export")


def _part(page: Page, name: str) -> Markup:
    assert name in PARTS
    html = finish(session.render(name, question_of(page.scope.states[MAIN])))
    return Markup('<div data-part="{}">{}</div>').format(name, Markup(html))


def _planner(hook: Hook, page: Page) -> Markup:
    if hook.argument not in _BLOCKS:
        raise unknown_name("part of the planner", hook.argument, _BLOCKS)
    if missing := [name for name in NEEDED_VARIABLES if name not in page.scope.names]:
        raise InputError(f"the planner needs the variables that planner.md declares; {missing[0]} is missing")
    page.script, page.template = "planner.js", "parts/planner-page.html"
    return render(
        "parts/planner.html",
        block=hook.argument,
        body=hook.body(),
        part=partial(_part, page),
        control=partial(control, page),
        offers=OFFER_VARIABLES,
        declared=page.scope.names,
        label=lambda name: page.scope.variable(name).label,
    )


PLANNER = Rule(
    _planner, ":::{planner} answer", "A part of the planner, for the page that content/planner.md makes."
)
