"""The condition that a sentence rests on. Readers do not see it, and `shardwise check` tries it."""

from markupsafe import Markup

from shardwise_site.hooks.claims.condition import Trial, read_claim
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.page import Page


def _claim(hook: Hook, page: Page) -> Markup:
    claim = read_claim(page.scope, hook.argument, hook.place, tuple(page.guards))
    if claim.verdict(Trial(page.scope)) is False:
        for value in claim.values:
            page.check_code(value)
        hook.place.warn(f"this claim is false as the page opens: {claim.source}")
    page.claims.append(claim)
    return Markup()


CLAIM = HookRule(
    _claim,
    "{claim}`fsdp.floor ignores B`",
    "Shows nothing. It states what a sentence claims, for `shardwise check` to try in many states.",
)
