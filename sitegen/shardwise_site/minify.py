"""Drops comments and spare whitespace from styles and scripts, and changes no other token."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import tinycss2
from pygments.lexer import inherit
from pygments.lexers.javascript import JavascriptLexer
from pygments.token import Comment, Error, Punctuation, Text, is_token_subtype

_NEEDS_NO_SPACE = (";", ",", "{} block")


def _squeezed(tokens: Iterable[Any]) -> list[Any]:
    kept: list[Any] = []
    space = False
    for token in tokens:
        if token.type == "whitespace":
            space = True
            continue
        for inside in ("content", "arguments"):
            if hasattr(token, inside):
                setattr(token, inside, _squeezed(getattr(token, inside)))
        if space and kept and not any(_kind(side) in _NEEDS_NO_SPACE for side in (kept[-1], token)):
            kept.append(tinycss2.ast.WhitespaceToken(0, 0, " "))
        kept.append(token)
        space = False
    return kept


def _kind(token: Any) -> str:
    return str(token.value if token.type == "literal" else token.type)


@cache
def minify_css(source: str) -> str:
    return str(tinycss2.serialize(_squeezed(tinycss2.parse_component_value_list(source, skip_comments=True))))


class _Lexer(JavascriptLexer):
    # Pygments takes a slash after an arrow for a division.
    tokens = {"root": [(r"=>", Punctuation, "slashstartsregex"), inherit]}  # noqa: RUF012


@cache
def minify_js(source: str) -> str:
    """Drops indentation and lines of comment. Line breaks stay, since they can end a statement."""
    pieces: list[str] = []
    gap = ""
    for _, kind, text in _Lexer().get_tokens_unprocessed(source):
        if is_token_subtype(kind, Error):
            return source
        if is_token_subtype(kind, Comment) or (is_token_subtype(kind, Text) and not text.strip()):
            gap += text
        else:
            pieces += ["\n" if "\n" in gap else gap, text]
            gap = ""
    return "".join(pieces).lstrip() + "\n"
