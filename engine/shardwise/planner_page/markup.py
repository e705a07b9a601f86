"""The page's own elements: buttons that set variables, and what stays folded until it is asked for."""

import json
from collections.abc import Mapping

from shardwise.reports.render.tags import Html, tag


def entries(settings: Mapping[str, object]) -> str:
    """Variables with their values, as the page's scripts take them."""
    return json.dumps([[name, str(value)] for name, value in settings.items()])


def button(
    label: str, settings: Mapping[str, object], key: str, style: str = "scenario", **more: object
) -> Html:
    """Sets variables. `key` finds the button again after its part is redrawn, so that it keeps the focus."""
    return tag(f"button.{style}", label, type="button", data_set=entries(settings), data_key=key, **more)


def folded(summary: str, *content: str | None) -> Html:
    """It stays open when its part is redrawn."""
    return tag("details", tag("summary", summary), *content, data_fold=summary)
