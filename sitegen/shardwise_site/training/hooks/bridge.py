"""A link that opens the bridge's job in the planner."""

from markupsafe import Markup

from shardwise.errors import InputError
from shardwise.planner_page.variables import OUTLASTING_A_JOB
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page


def _bridge(hook: Hook, page: Page) -> Markup:
    words = hook.argument.removesuffix(" <layout.link>")
    source = "bridge.link" if words == hook.argument else "layout.link"
    if not words:
        raise InputError("this link needs its words, as in {bridge}`Open this job in the planner`")
    shown = page.add_value(source, page.scope.compile(source)[0], "text")
    # It carries only so much of the reader's state, since the rest might make the planner's job another one.
    link = Markup('<a data-slot="{}" data-keeps="{}" href="planner.html#{}">{}</a>')
    return link.format(shown.slot, " ".join(OUTLASTING_A_JOB), shown.value or "", words)


BRIDGE = HookRule(
    _bridge,
    "{bridge}`Open this job in the planner`",
    "A link to the site’s planner page, with the job that the figure `bridge-time` shows. "
    "With `<layout.link>` after its words, it has the checklist’s job.",
)
