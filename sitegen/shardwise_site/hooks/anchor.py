"""The address of a heading that is gone, kept so that links to it still open."""

import re

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page


def _anchor(hook: Hook, page: Page) -> Markup:
    if not re.fullmatch(r"[\w-]+", hook.argument):
        raise InputError(f"an anchor is letters, digits and hyphens, not {quoted(hook.argument)}")
    if hook.argument in page.ids:
        raise InputError(f"this page already has the anchor {quoted(hook.argument)}")
    return Markup('<span class="anchor" id="{}"></span>').format(page.unique_id(hook.argument))


ANCHOR = HookRule(
    _anchor,
    "{anchor}`old-heading`",
    "Shows nothing. A link to #old-heading lands here, and follows the link that this stands inside, if any.",
)
