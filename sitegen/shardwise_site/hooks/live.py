"""Values that the engine keeps current: numbers and words."""

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise.explorable.scope import Scope
from shardwise.explorable.text import ANYTHING
from shardwise.explorable.units import UNITS, with_unit
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page

_OPENS = Markup(' tabindex="0" role="button"')


def value_html(page: Page, source: str, unit: str, style: str) -> Markup:
    compiled, is_text = page.scope.compile(source)
    if is_text and unit != "text":
        raise InputError(f"{quoted(source)} is text, not a number; show it with {{text}}")
    shown = page.add_value(source, compiled, unit)
    # Words from an author's function open too, since they may have a reason to be missing.
    opens = unit != "text" or page.scope.compile(source, as_formula=True)[1] is ANYTHING
    return Markup('<span class="{}" data-out="{}" data-value="{}" data-slot="{}"{}>{}</span>').format(
        f"{style} live" if opens and unit == "text" else style,
        source,
        shown.value,
        shown.slot,
        _OPENS if opens else "",
        shown.text,
    )


def check_unit(scope: Scope, source: str, unit: str) -> None:
    """A word such as GB or ms would label a number that is still in bytes or seconds."""
    own = scope.unit_of(source)
    if unit and unit not in UNITS and own in ("bytes", "bytes/s", "flops", "flops/s", "seconds", "percent"):
        raise InputError(f"{source} is in {own}, and {quoted(unit)} would only label it; leave the unit out")


def _live(hook: Hook, page: Page) -> Markup:
    source, unit = with_unit(hook.argument)
    check_unit(page.scope, source, unit)
    return value_html(page, source, unit or page.scope.unit_of(source), "live")


def _text(hook: Hook, page: Page) -> Markup:
    if not page.scope.compile(hook.argument, as_formula=True)[1]:
        raise InputError(f"{quoted(hook.argument)} is a number, not text; show it with {{live}}")
    return value_html(page, hook.argument, "text", "words")


LIVE = HookRule(
    _live,
    "{live}`B / DP : tokens`",
    "A number that opens to its formula. A lone name brings its own unit; a condition shows as yes or no.",
)
TEXT = HookRule(_text, "{text}`'above' if B > 1e6 else 'below'`", "Words that follow the state.")
