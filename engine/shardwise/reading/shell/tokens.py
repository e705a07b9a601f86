"""A script's words and operators. A word keeps its quotes, and is expanded only when it is reached."""

import re
from dataclasses import dataclass

_OPERATOR = re.compile(r"\n|;;&?|;&|&&|\|\||<<<|<<-?|[0-9]?(?:&>>?|>>|[<>]&|>\||[<>])|[;&|()]")
_BLANK = re.compile(r"(?:[ \t\xa0]|\\[ \t]*\n)+|#[^\n]*")
_PLAIN = re.compile(r"""[^\s;&|()<>"'`$\\]+""")
_CLOSERS = {"(": ")", "{": "}", '"': '"', "`": "`"}


@dataclass
class Token:
    text: str
    line: int
    is_word: bool = True
    document: "Token | None" = None  # the here-document that it is the delimiter of


def end_of(text: str, start: int) -> int:
    """Just past the quote or bracket that closes the one at `start`."""
    if text[start] == "'":
        return text.find("'", start + 1) + 1 or len(text)
    awaited, at = [_CLOSERS[text[start]]], start + 1
    while awaited and at < len(text):
        char, in_quotes = text[at], awaited[-1] in '"`'
        if char == "\\":
            at += 1
        elif char == awaited[-1]:
            awaited.pop()
        elif char == "'" and not in_quotes and awaited[-1] != "}":
            at = end_of(text, at) - 1
        elif char in '"`' or (char in "({" and text[at - 1] == "$") or (char == "(" and awaited[-1] == ")"):
            awaited.append(_CLOSERS[char])
        at += 1
    return min(at, len(text))


def _word_end(text: str, at: int) -> int:
    while at < len(text):
        if plain := _PLAIN.match(text, at):
            at = plain.end()
        elif text[at] in "\"'`":
            at = end_of(text, at)
        elif text[at] == "$":
            at = end_of(text, at + 1) if text[at + 1 : at + 2] in ("(", "{") else at + 1
        elif text[at] == "\\" and not (text[at + 1 : at + 2] in (" ", "\t") and _BLANK.match(text, at)):
            at += 2
        else:
            break
    return min(at, len(text))


def _read_document(text: str, at: int, line: int, delimiter: Token) -> int:
    name = re.sub(r"[^\w.!-]", "", delimiter.text)
    end = re.compile(rf"^[ \t]*{re.escape(name)}\W?$", re.MULTILINE).search(text, at)
    delimiter.document = Token(text[at : end.start() if end else len(text)], line)
    return end.end() if end else len(text)


def tokens_of(text: str) -> list[Token]:
    tokens: list[Token] = []
    delimiters: list[Token] = []
    at, line = 0, 1
    while at < len(text):
        if blank := _BLANK.match(text, at):
            end = blank.end()
        elif text.startswith("((", at):
            end = end_of(text, at)
            tokens.append(Token(text[at:end], line))
        elif operator := _OPERATOR.match(text, at):
            end = operator.end()
            tokens.append(Token(operator[0], line, is_word=False))
            while operator[0] == "\n" and delimiters:
                end = _read_document(text, end, line + text.count("\n", at, end), delimiters.pop(0))
        else:
            end = max(_word_end(text, at), at + 1)
            tokens.append(Token(text[at:end], line))
            if len(tokens) > 1 and tokens[-2].text in ("<<", "<<-"):
                delimiters.append(tokens[-1])
        line += text.count("\n", at, end)
        at = end
    return tokens
