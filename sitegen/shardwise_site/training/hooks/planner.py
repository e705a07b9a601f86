"""The parts of the planner page, each worked out for the state that the page opens in."""

import json
import re
from functools import partial

from markupsafe import Markup

from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.scope import MAIN
from shardwise.planner.steps import finish
from shardwise.planner_page import session
from shardwise.planner_page.groups import GROUPS
from shardwise.planner_page.links import whole_link
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import question_of
from shardwise.planner_page.subject import PLANNING
from shardwise.planner_page.variables import OFFER_VARIABLES
from shardwise.planner_page.ways import restate
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.settings import read_settings
from shardwise_site.hooks.slider import control
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.subject import App

_BLOCKS = (
    *("job", "way", "panel", "answer", "export", "detail", "layouts", "review", "map", "fits", "cards"),
    *("timeline", "comparison", "deadline", "scaling", "hardware"),
)
_SPANS = ("4", "5", "6", "7", "8", "12")


def _part(page: Page, name: str) -> Markup:
    assert name in PARTS
    html = finish(session.render(name, question_of(page.scope.states[MAIN])))
    return Markup('<div data-part="{}">{}</div>').format(name, Markup(html))


def _way(hook: Hook, page: Page, settings: str) -> Markup:
    """A tab's sentence, and the job that the tab starts with. The page opens with the first one's."""
    scope = page.scope.fork() if page.opening else page.scope
    scope.change(read_settings(scope, settings), afresh=True)
    restate(scope)
    state = scope.states[MAIN]
    question_of(state)
    anchor = f"sw-way-{state['mode']}"
    if page.unique_id(anchor) != anchor:
        raise InputError(f"there is already a way in with mode={state['mode']}")
    job = list(whole_link(scope).items())
    page.opening = page.opening or job
    way = Markup('<div id="{}" data-way="{}" data-job="{}">{}</div>')
    return way.format(anchor, state["mode"], json.dumps(job, separators=(",", ":")), hook.body())


def _panel(hook: Hook, span: str) -> Markup:
    if span not in _SPANS:
        raise InputError(f"a panel spans 4 to 8 columns, or all 12, not {quoted(span)}")
    body = hook.body()
    # The style sheet places a panel by its parts. One with nothing to show is hidden until it has some.
    parts = dict(re.findall(r'<div data-part="(\w+)">(</div>)?', body))
    is_blank = bool(parts) and all(parts.values()) and "data-var" not in body
    panel = Markup('<div class="panel" data-span="{}" data-holds="{}"{}>{}</div>')
    return panel.format(span, " ".join(parts), " hidden" if is_blank else "", body)


def _planner(hook: Hook, page: Page) -> Markup:
    block, _, rest = hook.argument.partition(" ")
    if block not in _BLOCKS or (rest and block not in ("way", "panel")):
        raise unknown_name("part of the planner", hook.argument, _BLOCKS)
    page.script, page.template = "planner.js", "training/planner-page.html"
    if block == "way":
        return _way(hook, page, rest)
    if block == "panel":
        return _panel(hook, rest.strip() or "12")
    body = hook.body()
    return render(
        "training/planner-job.html" if block == "job" else "training/planner.html",
        block=block,
        body=body,
        mode=page.scope.states[MAIN]["mode"],
        has_ways=bool(page.opening),
        part=partial(_part, page),
        control=lambda key, tabs=False: control(page, page.scope.name_of(key), tabs),
        groups=GROUPS,
        offers=OFFER_VARIABLES,
        label=lambda key: page.scope.states[MAIN].variables[key].label,
    )


PLANNER = HookRule(
    _planner,
    ":::{planner} answer",
    "A part of the [planner](planner-page.md#in-your-own-site). It declares its own variables.",
    App("planner", PLANNING, optional_pages=("accuracy.html",)),
)
