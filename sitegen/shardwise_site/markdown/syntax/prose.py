"""Tells math from the prose that may stand between two dollar signs."""

import re

_COMMAND = re.compile(r"\\[A-Za-z]")
_LATEX = re.compile(r"\\[A-Za-z,; ]|[\^_={]")
_LABELS = re.compile(r"\\[A-Za-z]++\*?+(?:\{[^{}]*+\})?+|[_^]\{[^{}]*+\}|%.*")
_FUNCTIONS = r"(?:log|exp|sin|cos|tan|min|max|mod|lim|det|sum|sqrt)\b"
_WORD = rf"\b[A-Z]?+(?!{_FUNCTIONS})[^\W\d_A-Z]{{3,}}+"
_TWO_WORDS = re.compile(rf"{_WORD}\s++{_WORD}\b")
_SMALL_WORDS = (
    "an|and|are|at|but|by|each|for|from|if|in|into|is|it|not|of|on|or|per|"
    "so|than|that|the|then|to|vs|was|with"
)
# Beside another word or a number: “in + out” and “2 at^2” are math.
_SMALL_WORD = re.compile(rf"[\w,.;:)%*]\s++(?:{_SMALL_WORDS})\.?\s++[\w(*]|\sa\s++[a-z]{{3}}|\sin\s++\w")
_OTHER_SCRIPT = re.compile("[\u0400-\u1cff\u3000-\ud7ff\uff00-\uffef]")
# No formula starts or ends so, but “$/hour”, “($)” and “FLOPs/$” do.
_ODD_START = re.compile(r"[/),;:?!”’\"…]|[.'](?!\d)|\](?!\d|-)|-[a-z]{4,}+\s[a-z]{2}")
_ODD_END = re.compile(r"(?:[/(“‘\"—–]|\s[\[']|\w\w-|\*\*|\(\w{1,3})\Z")
# “$1M ARR, 3M$”: an amount at each sign, and between them words but no operator.
_AMOUNT = r"\d[\d.,]*+(?:bn|[kKmMB])?+"
_TWO_AMOUNTS = re.compile(rf"{_AMOUNT}(?:[ /][A-Za-z]{{2,}}+[,;:.]?+)++ {_AMOUNT}")
_MARKDOWN = re.compile(r"`|<!--|\]\([^\s)]{0,200}[/.][a-z]")
_SHELL_NAME = re.compile(r"(?:\{\w{2,}+\}|[A-Za-z_]\w{2,}+)(?:[/:.,@-][\w./-]*+)?")


def has_command(text: str) -> bool:
    return bool(_COMMAND.search(text))


def has_latex(text: str) -> bool:
    return bool(_LATEX.search(text))


def has_words(text: str) -> bool:
    """Words outside \\text, which math would run together."""
    bare = _LABELS.sub("#", text)
    return bool(_TWO_WORDS.search(bare) or _SMALL_WORD.search(bare))


def _starts_with_a_price(text: str) -> bool:
    if not text[0].isdigit() or re.search(r"[\^=]", text):
        return False
    if _TWO_AMOUNTS.fullmatch(text):
        return True
    is_sentence = (
        len(text.split()) > 2 and re.search(_WORD, text) and not re.search(r"[_{+*<>|]| [-/] ", text)
    )
    has_open_bracket = text.count("(") > text.count(")") + text.count("]")
    return bool(is_sentence or has_open_bracket or _OTHER_SCRIPT.search(text) or has_words(text))


def _is_a_shell_name(text: str, following: str) -> bool:
    another = r"\{|[A-Z][A-Z_]" if text[-1].isalnum() else r"[\w{]"
    return bool(_SHELL_NAME.fullmatch(text) and re.match(another, following))


def is_surely_prose(text: str, following: str) -> bool:
    """`following` is what comes after the second dollar sign."""
    if has_command(text):
        return False
    if _MARKDOWN.search(text) or _starts_with_a_price(text) or _is_a_shell_name(text, following):
        return True
    is_odd = _ODD_START.match(text) or (_ODD_END.search(text[-5:]) and not text.endswith("^**"))
    return len(text) > 1 and bool(is_odd) and (not has_latex(text) or has_words(text))
