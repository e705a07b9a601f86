"""A figure drawn by the engine, with its controls and its caption."""

import re
from collections.abc import Callable

from markupsafe import Markup

from shardwise.errors import unknown_name
from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.session import draw
from shardwise_site.hooks.claims.condition import Trial
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.live import value_html
from shardwise_site.hooks.slider import labelled_control
from shardwise_site.output.templates import render
from shardwise_site.page import Page

# These have one decimal place, and a page is lighter without those that are 0.
_COORDINATES = re.compile(r' (?:c?[xy]|width|height|d)="(?:[^".]|\.\d(?!\d))*"')


def figure_footer(page: Page, case: str) -> list[Markup]:
    """The words at the foot of an exported SVG, which has no bar to say what it shows."""
    return [
        value_html(page, source, "text", "words") for source in page.subject.figure_footer(page.scope, case)
    ]


def _drawing(page: Page, name: str, case: str, layout: str) -> Markup:
    """In a passage that starts hidden it is only a frame, since the engine that shows it also draws it."""
    svg, opening = draw(page.scope, name, case, layout), Trial(page.scope)
    if any(opening.holds(guard.condition) == guard.negated for guard in page.guards):
        svg = f"{svg.partition('>')[0]}></svg>"
    return Markup(_COORDINATES.sub(lambda found: found[0].replace(".0", ""), svg))


def figure_html(
    page: Page, name: str, case: str = "", caption: Callable[[], Markup] = Markup, framed: bool = False
) -> Markup:
    """A `framed` figure is an embed, so it has no button to embed it."""
    figure = page.scope.subject.figures[name]
    controls = [page.scope.name_of(variable, case) for variable in figure.controls]
    tabs = [variable for variable in controls if page.scope.variable(variable).choices]
    return render(
        "parts/figure.html",
        figure=figure,
        embed="",
        case=case,
        slot=page.add_figure(name, case),
        drawings={layout: _drawing(page, name, case, layout) for layout in WIDTHS},
        tabs=[labelled_control(page, variable) for variable in tabs],
        controls=[labelled_control(page, variable) for variable in controls if variable not in tabs],
        caption=caption(),
        presets=[] if framed else figure_footer(page, case),
        framed=framed,
    )


def _figure(hook: Hook, page: Page) -> Markup:
    case, _, name = hook.argument.rpartition(".")
    if name not in page.scope.subject.figures:
        raise unknown_name("figure", name, page.scope.subject.figures)
    if case not in page.scope.states:
        raise unknown_name("case", case, filter(None, page.scope.states))
    return figure_html(page, name, case, hook.body)


FIGURE = HookRule(
    _figure, ":::{figure} roofline", "A figure with its controls. The block's body is its caption."
)
