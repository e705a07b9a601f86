"""The Jinja environment. Everything is escaped unless it is `Markup`."""

from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from shardwise_site.paths import TEMPLATES


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Key order is meaning: a page's variables are declared, and its choices listed, in order.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def render(template: str, /, **values: object) -> Markup:
    return Markup(_environment().get_template(template).render(values))
