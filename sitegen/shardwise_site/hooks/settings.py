"""Settings written in a hook, such as `B=4M DP=1024`."""

from shardwise.errors import InputError, quoted
from shardwise.explorable.scope import Scope

Settings = list[tuple[str, str]]


def read_settings(scope: Scope, text: str) -> Settings:
    """Refuses any that the page's first state would."""
    settings = []
    for word in text.split():
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"a setting reads like B=4M, not {quoted(word)}")
        scope.variable(name)
        settings.append((name, value))
    for remark in scope.fork().change(settings):
        if remark.refused:
            raise InputError(remark.text)
    return settings
