"""Whether a scheme's compute hides its traffic, in words that follow the state."""

from markupsafe import Markup

from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.errors import unknown_name
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.live import value_html
from shardwise_site.page import Page


def _verdict(hook: Hook, page: Page) -> Markup:
    scheme = hook.argument.rpartition(".")[2]
    if scheme not in SCHEMES:
        raise unknown_name("scheme", scheme, SCHEMES)
    return value_html(page, f"{hook.argument}.compute_bound", "verdict", "live verdict")


VERDICT = HookRule(_verdict, "{verdict}`fsdp`", "“compute-bound” or “communication-bound”, for a scheme.")
