"""Tries a page's claims in many states, and finds for each false one a short link that shows it."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlencode

from shardwise_site.hooks.claims.condition import Claim, Trial
from shardwise_site.hooks.settings import Settings
from shardwise_site.page import Page


class Outcome(NamedTuple):
    claim: Claim
    tried: int  # the states in which its sentence shows
    false_in: int
    link: str  # what follows the # in a link to a state where it is false


def trial_of(page: Page, settings: Settings) -> Trial:
    """Applies the settings as opening a link would, so one that cannot be had is left out."""
    scope = page.scope.fork()
    scope.change(settings)
    return Trial(scope)


def _shortest_link(page: Page, claim: Claim, settings: Settings) -> str:
    for setting in settings[::-1]:
        fewer = [other for other in settings if other != setting]
        if claim.verdict(trial_of(page, fewer)) is False:
            settings = fewer
    return urlencode(trial_of(page, settings).scope.link())


def sweep(page: Page, states: Iterable[Settings]) -> list[Outcome]:
    tried = [0] * len(page.claims)
    false_in: list[list[Settings]] = [[] for _ in page.claims]
    for settings in states:
        trial = trial_of(page, settings)
        for at, claim in enumerate(page.claims):
            verdict = claim.verdict(trial)
            tried[at] += verdict is not None
            if verdict is False:
                false_in[at].append(settings)
    return [
        Outcome(claim, count, len(failed), _shortest_link(page, claim, failed[0]) if failed else "")
        for claim, count, failed in zip(page.claims, tried, false_in, strict=True)
    ]
