"""Settles a plot's axes and its marker's stops, where the author has left them out."""

import re
from collections.abc import Container
from math import ceil, floor

from shardwise.errors import InputError, quoted
from shardwise.explorable.drawing.scales import round_step, round_values
from shardwise.explorable.plots.binding import Plot
from shardwise.explorable.plots.sampling import Sampler, suits_log
from shardwise.explorable.plots.spec import PlotSpec, Span
from shardwise.explorable.units import UNITS, read_in_unit, unit_words
from shardwise.explorable.variable import Variable, even_stops
from shardwise_site.hooks.plots.curves import read_curves
from shardwise_site.hooks.plots.options import Options
from shardwise_site.page import Page

# The ticks of the other units say what they count.
_UNIT_WORDS = {"tokens": "tokens", "chips": "chips", "seconds": "time", "days": "time"}
_MOST_STOPS = 200
_LOG_FROM = 50  # an axis whose ends are this many times apart is logarithmic, unless the author says


def _as_text(label: str, symbols: Container[str]) -> str:
    """In an axis's title, {B} is a symbol. Other braces stay braces."""
    return re.sub(
        r"\{(\w+)\}", lambda found: found[0] if found[1] in symbols else f"{{\u200b{found[0][1:]}", label
    )


def _with_unit(label: str, unit: str) -> str:
    """An axis's ticks have no room for an author's unit, so its title has it."""
    word = "" if unit in UNITS else unit_words(unit)[1]
    return f"{label} ({word})" if label and word and word not in label.split() else label or word


def _axis(text: str) -> tuple[list[str], bool | None]:
    """The ends, if any, and whether it is logarithmic, if that is said."""
    kinds = re.findall(r"(?i)\b(log|linear)(?:arithmic)?\b", text)
    rest = re.sub(r"(?i)\b(log(arithmic)?|linear|from)\b", "", text).strip(" ,;")
    ends = re.split(r" to |\.\.+|–", rest) if rest else []
    if len(ends) not in (0, 2) or len(kinds) > 1:
        raise InputError(f"an axis reads “1k to 4M”, “log”, “linear” or “1k to 4M, log”, not {quoted(text)}")
    return [end.strip() for end in ends], kinds[0].lower() == "log" if kinds else None


def _check_ends(low: float, high: float, is_log: bool | None) -> None:
    if not (-1e100 < low < high < 1e100 and high - low > max(1e-100, 1e-9 * abs(low))):
        raise InputError("an axis goes from a lower number to a higher one, both within ±1e100")
    if is_log and low < 1e-100:
        raise InputError("a logarithmic axis must start above 0")


def _x_span(variable: Variable, is_built_in: bool, default: float, title: str, text: str) -> Span:
    ends, is_log = _axis(text)
    if ends:
        low, high = (float(variable.read(end)) for end in ends)
    else:
        # A built-in's limits lie far beyond the values that anyone drags it to.
        limits = () if is_built_in else (variable.low, variable.high)
        usual = [value for value in (*variable.stops, *limits, default) if value > 0 or not is_log] or [0]
        low, high = min(usual), max(usual)
    if variable.whole:
        low, high = float(ceil(low)), float(floor(high))
    _check_ends(low, high, is_log)
    return Span(title, variable.unit, 0 < low * _LOG_FROM <= high if is_log is None else is_log, low, high)


def _stops(variable: Variable, is_built_in: bool, span: Span, default: float) -> tuple[float, ...]:
    """The variable's own, as its slider has them, unless too few of those are spread along this axis."""
    low, high = span.low, span.high
    stops = [stop for stop in variable.stops if low <= stop <= high]
    is_bunched = not span.is_log and len(stops) > 2 and stops[len(stops) // 2] - low < (high - low) / 8
    if is_built_in and (len(stops) < 8 or is_bunched):
        step = round_step((high - low) / 60)
        even = even_stops(step * ceil(low / step), high, step)
        spread = round_values(low, high) if span.is_log and high > 10 * low else even
        stops += [stop for stop in spread if not variable.whole or stop % 1 == 0]
    stops = sorted(stops)[:: len(stops) // _MOST_STOPS + 1]
    return tuple(sorted({float(stop) for stop in (low, *stops, default, high) if low <= stop <= high}))


def plot_spec(page: Page, argument: str, options: Options) -> PlotSpec:
    scope, symbols = page.scope, page.meanings
    words = re.fullmatch(r"(.*\S) over (\S+)", " ".join(argument.split()))
    if not words:
        raise InputError(
            f"a plot reads “EXPRESSION over VARIABLE”, as in “B / DP over DP”, not {quoted(argument)}"
        )
    name, variable = words[2], scope.variable(words[2])
    if variable.choices:
        raise InputError(f"{name} is a menu; a plot goes over a number")
    curves, unit = read_curves(scope, words[1], options)
    case, key = scope.names[name]
    default, symbol = scope.states[case].number(key), scope.subject.notation.symbol(key)
    is_built_in = key in scope.subject.variables
    x_title = f"{variable.label} ({{{symbol}}})" if is_built_in and symbol in symbols else variable.label
    with options.reading("x") as text:
        x = _x_span(
            variable,
            is_built_in,
            default,
            _as_text(options.texts.get("x-label", _with_unit(x_title, variable.unit)), symbols),
            text,
        )
    y_title = curves[0].label if len(curves) == 1 else _UNIT_WORDS.get(unit, "")
    y = Span(_as_text(options.texts.get("y-label", _with_unit(y_title, unit)), symbols), unit, is_log=False)
    with options.reading("y") as text:
        ends, is_log = _axis(text)
        if ends:
            low, high = (read_in_unit(end, unit) for end in ends)
            _check_ends(low, high, is_log)
            is_log = 0 < low * _LOG_FROM <= high if is_log is None else is_log
            y = y._replace(low=low, high=high)
    short = (
        symbol
        if is_built_in and symbol in symbols
        else min(variable.label, variable.name.replace("_", " "), key=len)
    )
    spec = PlotSpec(name, short, variable.whole, _stops(variable, is_built_in, x, default), x, y, curves)
    if is_log is None:
        sampler = Sampler(spec, Plot(scope, spec).sampler())
        is_log = suits_log([sampler.at(at) for at in sampler.grid], x.is_log)
    return spec._replace(y=y._replace(is_log=is_log))
