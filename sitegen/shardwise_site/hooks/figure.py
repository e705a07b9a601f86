"""A figure drawn by the engine, with its controls and its caption."""

from markupsafe import Markup

from shardwise.errors import unknown_name
from shardwise.figures.figure import WIDTHS
from shardwise.figures.registry import FIGURES
from shardwise.live.scope import qualified
from shardwise.live.session import draw
from shardwise_site.hooks.hook import Hook, Rule
from shardwise_site.hooks.slider import labelled_control
from shardwise_site.page import Page
from shardwise_site.templates import render


def _figure(hook: Hook, page: Page) -> Markup:
    case, _, name = hook.argument.rpartition(".")
    if name not in FIGURES:
        raise unknown_name("figure", name, FIGURES)
    if case not in page.scope.states:
        raise unknown_name("case", case, filter(None, page.scope.states))
    figure = FIGURES[name]
    controls = [qualified(case, variable) for variable in figure.controls]
    tabs = [variable for variable in controls if page.scope.variable(variable).choices]
    return render(
        "parts/figure.html",
        figure=figure,
        case=case,
        slot=page.add_figure(name, case),
        drawings={layout: Markup(draw(page.scope, name, case, layout)) for layout in WIDTHS},
        tabs=[labelled_control(page, variable) for variable in tabs],
        controls=[labelled_control(page, variable) for variable in controls if variable not in tabs],
        caption=hook.body(),
    )


FIGURE = Rule(_figure, ":::{figure} roofline", "A figure with its controls. The block's body is its caption.")
