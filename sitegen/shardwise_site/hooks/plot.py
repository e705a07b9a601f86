"""An author's own chart, with the controls that it rests on and its caption."""

import re
from collections.abc import Callable

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.plots.binding import inputs_of, own_figure
from shardwise.explorable.plots.spec import PlotSpec
from shardwise.explorable.scope import Scope
from shardwise.explorable.session import value_or_none
from shardwise_site.hooks.figure import figure_footer
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.plots.defaults import plot_spec
from shardwise_site.hooks.plots.options import Options, read_options
from shardwise_site.hooks.slider import labelled_control
from shardwise_site.output.templates import render
from shardwise_site.page import Page, PlacedPlot, Spec
from shardwise_site.place import Place

_OPENING = re.compile(r"(?i):::\s*\{\s*plot\s*\}")
_MOST_PLOTS = 100
_MOST_CONTROLS = 6  # unless the author lists them


def cases_with_presets(scope: Scope, spec: Spec) -> list[str]:
    """The cases whose presets the plot depends on."""
    inputs = [scope.names[name] for name in inputs_of(scope, spec.sources)]
    subject = scope.subject
    tied = (case for case, key in inputs if key in subject.quantities or subject.is_tied_to_preset(key))
    return list(dict.fromkeys(tied))


def plot_html(
    page: Page, name: str, plot: PlacedPlot, caption: Callable[[], Markup] = Markup, framed: bool = False
) -> Markup:
    """`name` is that of its embed. A `framed` plot is the embed."""
    page.plots[name] = plot
    drawn, cases = own_figure(page.scope, plot.spec.to_json()), cases_with_presets(page.scope, plot.spec)
    return render(
        "parts/figure.html",
        figure={"name": "plot" if isinstance(plot.spec, PlotSpec) else "drawing", "title": plot.title},
        embed=name,
        case="",
        slot=page.add_figure(name, ""),
        drawings={layout: Markup(drawn.svg(layout)) for layout in WIDTHS},
        tabs=[],
        controls=[labelled_control(page, variable, in_words=True) for variable in plot.controls],
        caption=caption(),
        presets=[] if framed else [words for case in cases for words in figure_footer(page, case)],
        framed=framed,
    )


def controls_of(scope: Scope, spec: Spec, options: Options) -> list[str]:
    with options.reading("controls") as text:
        if "controls" in options.texts:
            names = [] if text == "none" and text not in scope.names else re.findall(r"[^\s,;]+", text)
            for name in names:
                scope.variable(name)
            return list(dict.fromkeys(names))
    inputs = [(name, *scope.names[name]) for name in inputs_of(scope, spec.sources)]
    variables = [name for name, case, key in inputs if key in scope.states[case].variables]
    return [name for name in variables if scope.key_of(name) not in scope.subject.presets][:_MOST_CONTROLS]


def given_name(options: Options) -> str:
    with options.reading("name") as given:
        if (given and not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", given[:61])) or len(given) > 60:
            raise InputError(f"the name {quoted(given)} needs up to 60 small letters, digits and hyphens")
    return given


def _check_curves(page: Page, spec: PlotSpec, place: Place) -> None:
    scope, sources = page.scope, [curve.source for curve in spec.curves]
    for source in sources:
        compiled = scope.compile(source)[0]
        page.check_code(compiled)
        if scope.subject.compile and isinstance(value_or_none(scope, compiled), str):
            raise InputError(f"{quoted(source)} is text, and a plot needs numbers")
    inputs = inputs_of(scope, sources)
    case, key = scope.names[spec.variable]
    # A quantity may rest on any of its subject's variables.
    quantities = [name for name in inputs if scope.names[name][1] in scope.subject.quantities]
    may_move_one = key in scope.subject.variables and any(scope.names[name][0] == case for name in quantities)
    if spec.variable not in inputs and not may_move_one:
        place.warn(
            f"no curve reads {spec.variable}, so each is a level line; plot over a variable that one reads"
        )


def _embed_name(page: Page, spec: PlotSpec, options: Options) -> str:
    """With no name given it comes from what is plotted, which is the address that earlier embeds have."""
    prefix = f"plot-{page.source.name}--"
    given = given_name(options)
    with options.reading("name"):
        if given and prefix + given in page.plots:
            raise InputError(f"another plot on this page is named {quoted(given)}")
    plotted = " ".join(curve.source for curve in spec.curves)[:48]
    wanted = prefix + (
        given or "-".join(re.findall(r"[a-z0-9]+", f"{plotted} over {spec.variable[:40]}".lower()))
    )
    numbered = (f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(page.plots) + 2))
    return next(name for name in numbered if name not in page.plots)


def _title(scope: Scope, spec: PlotSpec) -> str:
    *others, last = [curve.label for curve in spec.curves]
    title = f"{', '.join(others)} and {last}" if others else last
    # A name keeps its letter case.
    if re.match(r"[a-z]{2,}( |,|$)", title) and not spec.curves[0].source.startswith(f"{title.split()[0]} "):
        title = title[0].upper() + title[1:]
    return f"{title} against {scope.variable(spec.variable).label}"


def _plot(hook: Hook, page: Page) -> Markup:
    # Counted before the first is drawn, so that too many are refused at once.
    if (
        not any(isinstance(placed.spec, PlotSpec) for placed in page.plots.values())
        and sum(len(_OPENING.findall(part.text)) for part in page.source.sections) > _MOST_PLOTS
    ):
        raise InputError(f"a page holds up to {_MOST_PLOTS} plots")
    options = read_options(hook.source, hook.place)
    spec = plot_spec(page, hook.argument, options)
    _check_curves(page, spec, hook.place)
    title = options.texts.get("title") or _title(page.scope, spec)
    plot = PlacedPlot(spec, title, controls_of(page.scope, spec, options), bool(options.texts.get("name")))
    return plot_html(page, _embed_name(page, spec, options), plot, lambda: hook.body(options.lines))


PLOT = HookRule(
    _plot,
    ":::{plot} B / DP, fsdp.floor over DP",
    "A chart of your own expressions over a variable. [Markdown](markdown.md#plots) gives its options.",
)
