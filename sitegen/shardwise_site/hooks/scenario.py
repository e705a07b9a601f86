"""A button that sets several variables at once."""

import json
import re

from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.settings import read_settings
from shardwise_site.page import Page


def _scenario(hook: Hook, page: Page) -> Markup:
    parts = re.fullmatch(r"(.+)<([^<>]++)>", hook.argument)
    if not parts or not all("=" in word for word in parts[2].split()):
        raise InputError(f"a scenario reads “Label <B=4M DP=1024>”, not {quoted(hook.argument)}")
    entries = read_settings(page.scope, parts[2])
    button = Markup('<button type="button" class="scenario" data-set="{}">{}</button>')
    return button.format(json.dumps(entries, separators=(",", ":")), parts[1].rstrip())


SCENARIO = HookRule(
    _scenario,
    "{scenario}`Twice the chips <DP=1024 axes=>`",
    "A button that sets variables and leaves the others as they are. An empty value restores one.",
)
