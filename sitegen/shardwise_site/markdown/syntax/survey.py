"""A quick first reading of a page, so that input past a limit is refused before anything is drawn or set."""

from collections.abc import Iterable, Iterator

from shardwise.errors import InputError
from shardwise_site.markdown import limits
from shardwise_site.markdown.syntax import parse_blocks, parse_run
from shardwise_site.markdown.syntax.math import MATH_FENCES
from shardwise_site.markdown.syntax.passage import File, Passage
from shardwise_site.math import latex
from shardwise_site.place import Place, collected_warnings


def _may_pass_a_limit(text: str, macros: dict[str, latex.Macro]) -> bool:
    if "$" not in text and "\\" not in text:
        return len(text) > limits.PARAGRAPH.most
    groups = text.count("{") + text.count("\\left")
    is_large = len(text) > limits.EQUATION.most or groups > limits.EQUATION_NESTING.most
    has_macros = "\\" in text and (macros or any(command in text for command in latex.DEFINING))
    return bool(is_large or has_macros)


def _equations(text: str, passage: Passage, macros: dict[str, latex.Macro]) -> Iterator[tuple[str, Place]]:
    """Those that may be past a limit, in reading order."""
    for token in parse_blocks(text, passage):
        if token.type == "colon_fence":
            yield from _equations(token.content, passage.inside(token, 1), macros)
        elif token.type == "math_block" or (token.type == "fence" and token.info.strip() in MATH_FENCES):
            yield token.content, passage.place(token)
        elif token.type == "inline" and _may_pass_a_limit(token.content, macros):
            parts = [part for part in parse_run(token, passage) if part.type.startswith("math_")]
            yield from ((part.content, passage.place(part)) for part in parts)


def _check_equation(source: str, macros: dict[str, latex.Macro]) -> int:
    """Returns the characters that macros add. Other faults are reported when the equation is set."""
    try:
        written_out, added = latex.expanded(source, macros)
        latex.check_depth(written_out)
    except limits.LimitError:
        raise
    except InputError:
        return 0
    return added


def survey(sections: Iterable[tuple[str, Place]]) -> None:
    """`sections` are the files of one page. The full reading gives the warnings."""
    macros: dict[str, latex.Macro] = {}
    with collected_warnings():
        for text, start in sections:
            added = 0
            for source, place in _equations(text, Passage(File((), ()), start), macros):
                with place.blamed():
                    added += _check_equation(source, macros)
                    limits.MACROS.check(added)
