"""Whether a scheme's compute hides its traffic, in words that follow the state."""

from markupsafe import Markup

from shardwise.chapter.figures.parts.verdict import NARROW_MISS
from shardwise.chapter.rooflines.schemes import VERDICTS
from shardwise.errors import unknown_name
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.live import value_html
from shardwise_site.hooks.when import condition_attributes
from shardwise_site.page import Page


def _verdict(hook: Hook, page: Page) -> Markup:
    scheme = hook.argument.rpartition(".")[2]
    if scheme not in VERDICTS:
        raise unknown_name("scheme", scheme, VERDICTS)
    verdict = value_html(page, f"{hook.argument}.compute_bound", "verdict", "live verdict")
    # So near the bound, the rounded numbers of the sentence may look equal and seem to contradict it.
    is_close = f"not {hook.argument}.compute_bound and {hook.argument}.ratio < {NARROW_MISS}"
    return verdict + Markup("<span{}> by a hair</span>").format(condition_attributes(page, is_close))


VERDICT = HookRule(_verdict, "{verdict}`fsdp`", "“compute-bound” or “communication-bound”, for a scheme.")
