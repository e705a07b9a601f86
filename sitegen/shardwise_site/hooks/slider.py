"""Controls: a number to drag, step or type, or a set of choices."""

from decimal import Decimal

from markupsafe import Markup

from shardwise.explorable.session import control_view
from shardwise.explorable.units import exact
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.when import condition_attributes
from shardwise_site.math.symbols import symbol_html
from shardwise_site.output.templates import render
from shardwise_site.page import Page

_MOST_TABS = 6


def _decimal(value: float | str) -> str:
    """ARIA's numbers take no exponent."""
    return f"{Decimal(exact(value)):f}"


def control(page: Page, name: str, tabs: bool = False) -> Markup:
    variable = page.scope.variable(name)
    page.add_control(name)
    key = page.scope.names[name][1]
    symbol = page.scope.subject.notation.symbol(key)
    return render(
        "parts/control.html",
        name=name,
        variable=variable,
        view=control_view(page.scope, name),
        symbol=symbol if symbol in page.meanings else "",
        decimal=_decimal,
        takes_others=key in page.scope.subject.presets or variable.is_open,
        group=page.unique_id("choice") if tabs and 0 < len(variable.choices) <= _MOST_TABS else "",
    ).strip()


def labelled_control(page: Page, name: str, in_words: bool = False) -> Markup:
    """A control outside a sentence. Choices become tabs, and it hides in a state where it has no effect.

    `in_words` is for an author's figure, where a control needs its label unless it has a known symbol.
    """
    variable = page.scope.variable(name)
    if variable.choices and not in_words:
        return control(page, name, tabs=True)
    case, key = page.scope.names[name]
    symbol = page.scope.subject.notation.symbol(key)
    meanings, condition = page.meanings, page.subject.shown_when.get(key)
    is_symbol = key in page.scope.subject.variables and (
        symbol in meanings or (symbol.isalpha() and not in_words)
    )
    return Markup('<span class="labelled"{}>{}{} {}</span>').format(
        condition_attributes(page, page.scope.name_of(condition, case)) if condition else "",
        symbol_html(symbol, meanings) if is_symbol else variable.label,
        f" ({case})" if case and in_words else "",
        control(page, name),
    )


def _slider(hook: Hook, page: Page) -> Markup:
    return control(page, hook.argument)


SLIDER = HookRule(_slider, "{slider}`B`", "A control for a variable: a number to drag, or a menu of choices.")
