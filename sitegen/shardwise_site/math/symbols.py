"""A subject's symbols outside an equation, marked so that they get their colours and definitions."""

from collections.abc import Container

from markupsafe import Markup


def symbol_html(name: str, symbols: Container[str]) -> Markup:
    """A name that is not among the symbols stays plain text."""
    if name not in symbols:
        return Markup.escape(name)
    base, _, subscript = name.partition("_")
    lowered = Markup("<sub>{}</sub>").format(subscript) if subscript else ""
    return Markup('<span data-sym="{}">{}{}</span>').format(name, base, lowered)
