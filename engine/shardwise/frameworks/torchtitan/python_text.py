"""Pieces of Python, as the recipe lays them out."""

from collections.abc import Mapping, Sequence
from textwrap import fill, indent


def call(opening: str, *arguments: str) -> str:
    """A call, an argument a line. Empty arguments are left out."""
    lines = "".join(f"{argument},\n" for argument in arguments if argument)
    return f"{opening}(\n{indent(lines, '    ')})"


def keywords(**values: object) -> list[str]:
    """Arguments for `call`. A string is code."""
    return [f"{name}={value}" for name, value in values.items()]


def arguments_of(part: object, names: Mapping[str, str]) -> dict[str, object]:
    """A part of a model, for `keywords`. `names` has the argument for each of its keys."""
    return {name: getattr(part, key) for key, name in names.items()}


def suite(heading: str, *statements: str) -> str:
    """A function or an `if`. Empty statements are left out."""
    body = "\n".join(statement for statement in statements if statement)
    return f"{heading}:\n{indent(body, '    ')}"


def among(layers: Sequence[int]) -> str:
    """The condition that `layer` is one of these."""
    if not layers:
        return "layer in ()"
    step = layers[1] - layers[0] if len(layers) > 1 else 1
    evenly = range(layers[0], layers[-1] + 1, step)
    if list(evenly) == list(layers):
        return f"layer in {evenly!r}"
    return fill(f"layer in {tuple(layers)}", 90, subsequent_indent="    ")
