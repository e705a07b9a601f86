"""An author's own SVG, with the controls that it rests on and its caption."""

import re

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise.explorable.own.drawing import Drawing, DrawingSpec
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.plot import controls_of, given_name, plot_html
from shardwise_site.hooks.plots.options import Options, read_options
from shardwise_site.page import Page, PlacedPlot

_OPTIONS = ("title", "controls", "name")
_FIRST_NAME = re.compile(r"\w+")


def _embed_name(page: Page, first_name: str, options: Options) -> str:
    """It is the function's, so that an embed outlives a change to the arguments or to the drawing."""
    name = given_name(options) or "-".join(re.findall(r"[a-z0-9]+", first_name.lower()))[:60] or "drawing"
    embed = f"figure-{page.source.name}--{name}"
    if embed in page.plots:
        raise InputError(f"another figure on this page is named {quoted(name)}; give this one a :name:")
    return embed


def _drawing(hook: Hook, page: Page) -> Markup:
    source = hook.argument.strip()
    if not (first_name := _FIRST_NAME.search(source)):
        raise InputError("a figure needs an expression that gives SVG, as in :::{figure} picture(L)")
    if not page.scope.compile(source, as_formula=True)[1]:
        raise InputError(f"{quoted(source)} is a number, and a figure needs SVG text")
    options = read_options(hook.source, hook.place, _OPTIONS)
    meaning = page.scope.subject.meaning_of(page.scope, source).partition(". ")[0].removesuffix(".")
    title = options.texts.get("title") or meaning or first_name[0].replace("_", " ").capitalize()
    spec = DrawingSpec(source, _embed_name(page, first_name[0], options), title)
    page.check_code(lambda _: Drawing(page.scope, spec).picture("wide"))
    placed = PlacedPlot(spec, title, controls_of(page.scope, spec, options))
    return plot_html(page, spec.name, placed, lambda: hook.body(options.lines))


DRAWING = HookRule(
    _drawing, ":::{figure} picture(L)", "The SVG that an expression gives. The block's body is its caption."
)
