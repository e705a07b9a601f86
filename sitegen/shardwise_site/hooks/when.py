"""Passages that show only in some states."""

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise_site.hooks.claims.condition import Guard
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page


def condition_attributes(page: Page, source: str, negated: bool = False) -> Markup:
    """A condition that has no value counts as false."""
    compiled, is_text = page.scope.compile(source)
    if is_text:
        raise InputError(f"{quoted(source)} is text, not a condition")
    shown = page.add_value(source, compiled, "number")
    holds = shown.value not in ("", "0", "false")
    return Markup(' data-{} data-slot="{}"{}').format(
        "unless" if negated else "when", shown.slot, " hidden" if holds == negated else ""
    )


def _passage(hook: Hook, page: Page, condition: str, negated: bool) -> Markup:
    attributes = condition_attributes(page, condition, negated)
    page.guards.append(Guard(page.scope.compile(condition)[0], negated))
    body = hook.body()
    page.guards.pop()
    return Markup("<div{}>{}</div>").format(attributes, body)


def _when(hook: Hook, page: Page) -> Markup:
    return _passage(hook, page, hook.argument, negated=False)


def _otherwise(hook: Hook, page: Page) -> Markup:
    if not hook.previous or hook.previous.name != "when" or hook.argument:
        raise InputError("{otherwise} takes no condition, and must directly follow a {when} block")
    return _passage(hook, page, hook.previous.argument, negated=True)


WHEN = HookRule(_when, ":::{when} model.moe and chip.gpu", "A passage that shows while its condition holds.")
OTHERWISE = HookRule(
    _otherwise, ":::{otherwise}", "A passage that shows while the `when` before it does not."
)
