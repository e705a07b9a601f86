"""Blocks that only set their body apart."""

from collections.abc import Callable

from markupsafe import Markup

from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page


def _titled(style: str, default_title: str = "") -> Callable[[Hook, Page], Markup]:
    def render(hook: Hook, page: Page) -> Markup:
        title = hook.inline(hook.argument) if hook.argument else default_title
        heading = Markup('<p class="title">{}</p>').format(title) if title else ""
        return Markup('<div class="{}" role="note">{}{}</div>').format(style, heading, hook.body())

    return render


def _details(hook: Hook, page: Page) -> Markup:
    summary = hook.inline(hook.argument) if hook.argument else "Details"
    return Markup("<details><summary>{}</summary>{}</details>").format(summary, hook.body())


NOTE = HookRule(_titled("note"), ":::{note} Title", "A note in the margin, beside what follows it.")
TRY = HookRule(_titled("try", "Try it"), ":::{try}", "Something for the reader to try.")
TAKEAWAY = HookRule(_titled("takeaway", "Takeaway"), ":::{takeaway}", "The point to remember.")
BOX = HookRule(_titled("box"), ":::{box} Title", "A framed passage, such as a problem.")
DETAILS = HookRule(_details, ":::{details} Answer", "A passage that is folded away, such as an answer.")
