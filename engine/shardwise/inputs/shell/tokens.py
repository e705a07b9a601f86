"""A script's words and operators. A word keeps its quotes, and is expanded only when it is reached."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from shardwise.inputs.shell.words import bare

_OPERATOR = re.compile(r"\n|;;&?|;&|&&|\|[|&]|&>>?|[0-9]?(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>])|[;&|()]")
# Editors leave spaces after a backslash that was meant to continue the line.
_BLANK = re.compile(r"(?:[ \t\xa0]|\\[ \t]*\n)+|#[^\n]*")
_PLAIN = re.compile(r"""[^ \t\n\xa0;&|()<>"'`$\\]+""")
_ANSI_QUOTES = re.compile(r"\$'(?:[^'\\]|\\.)*+'?", re.DOTALL)
_CLOSERS = {"(": ")", "{": "}", "[": "]", '"': '"', "`": "`"}
_BEFORE_A_COMMAND = ("", "\n", ";", ";;", "&", "&&", "||", "|", "(", ")", "{", "then", "else", "do")


@dataclass
class Token:
    text: str
    line: int
    is_word: bool = True
    end: int = 0  # in the text
    document: "Token | None" = None  # the here-document that it is the delimiter of


def _substitution_end(text: str, start: int) -> int:
    """A command inside `$( )` may hold comments, here-documents and the lone brackets of `case`."""
    awaited, before = [")"], ""
    for token in _tokens(text, start):
        word = bare(token.text)
        if word == "(" or (word == "case" and before in _BEFORE_A_COMMAND):
            awaited.append(")" if word == "(" else "esac")
        elif word == awaited[-1]:
            awaited.pop()
            if not awaited:
                return token.end
        before = word
    return len(text)


def expansion_end(text: str, at: int, quoted: bool = False) -> int:
    """Just past what the dollar sign at `at` opens."""
    following = text[at + 1 : at + 2]
    if text.startswith("((", at + 1) or following in ("{", "["):
        return end_of(text, at + 1, quoted)
    if following == "(":
        return _substitution_end(text, at + 2)
    ansi = None if quoted else _ANSI_QUOTES.match(text, at)
    return ansi.end() if ansi else at + 1


def end_of(text: str, start: int, quoted: bool = False) -> int:
    """Just past the quote or bracket that closes the one at `start`."""
    opener, at = text[start], start + 1
    if opener == "'":
        return text.find("'", at) + 1 or len(text)
    quoted = quoted or opener == '"'
    while at < len(text) and text[at] != _CLOSERS[opener]:
        char = text[at]
        if char == "\\":
            at += 2
        elif opener == "`":
            at += 1
        elif char == "$":
            at = expansion_end(text, at, quoted)
        elif char in '"`' or (char == "'" and not quoted) or (char == opener and char != "{"):
            at = end_of(text, at, quoted)
        else:
            at += 1
    return min(at + 1, len(text))


def _word_end(text: str, at: int) -> int:
    while at < len(text):
        if plain := _PLAIN.match(text, at):
            at = plain.end()
        elif text[at] in "\"'`":
            at = end_of(text, at)
        elif text[at] == "$":
            at = expansion_end(text, at)
        elif text[at] == "(" and text[at - 1] in "?*+@":  # an extended pattern
            at = end_of(text, at)
        elif text[at] == "\\" and not (text[at + 1 : at + 2] in (" ", "\t") and _BLANK.match(text, at)):
            at += 2
        else:
            break
    return min(at, len(text))


def _read_document(text: str, at: int, line: int, delimiter: Token, strips_tabs: bool) -> int:
    """Text that was pasted with an indent has no unindented delimiter, so an indented one then ends it."""
    name = re.escape(re.sub(r"""["'\\]""", "", bare(delimiter.text))) + "[\U000f0000-\U0010ffff]?"
    endings = (rf"(?m)^\t*{name}$" if strips_tabs else rf"(?m)^{name}$", rf"(?m)^[ \t]*{name}[ \t]*(?=\)|$)")
    end = next(filter(None, (re.compile(ending).search(text, at) for ending in endings)), None)
    body = text[at : end.start() if end else len(text)]
    delimiter.document = Token(re.sub(r"(?m)^\t+", "", body) if strips_tabs else body, line)
    return end.end() if end else len(text)


def _tokens(text: str, at: int) -> Iterator[Token]:
    delimiters: list[tuple[Token, bool]] = []
    line, before = 1, ""
    while at < len(text):
        token = None
        if blank := _BLANK.match(text, at):
            end = blank.end()
        elif text.startswith("((", at) and text.endswith("))", at, end := end_of(text, at)):
            token = Token(text[at:end], line, end=end)
        elif text.startswith(("<(", ">("), at):
            end = _substitution_end(text, at + 2)
            token = Token(text[at:end], line, end=end)
        elif operator := _OPERATOR.match(text, at):
            end = operator.end()
            token = Token(operator[0], line, is_word=False, end=end)
            while operator[0] == "\n" and delimiters:
                end = _read_document(text, end, line + text.count("\n", at, end), *delimiters.pop(0))
        else:
            end = max(_word_end(text, at), at + 1)
            token = Token(text[at:end], line, end=end)
            if before in ("<<", "<<-"):
                delimiters.append((token, before == "<<-"))
        if token:
            before = token.text.lstrip("0123456789")
            yield token
        line += text.count("\n", at, end)
        at = end


def tokens_of(text: str) -> list[Token]:
    return list(_tokens(text, 0))
