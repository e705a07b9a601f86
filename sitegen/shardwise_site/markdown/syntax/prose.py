"""The exceptions to Pandoc's rule for dollar signs, which pages that mix prices with math rely on.

`text` is what stands between two signs, and `before` and `after` are the characters around them.
"""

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
# A small word counts only between words or numbers, since “in + out” and “2 at^2” are math.
_SMALL_WORD = re.compile(rf"[\w,.;:)%*]\s++(?:{_SMALL_WORDS})\.?\s++[\w(*]|\sa\s++[a-z]{{3}}|\sin\s++\w")
_OTHER_SCRIPT = re.compile("[\u0400-\u1cff\u3000-\ud7ff\uff00-\uffef]")
# No formula starts or ends so, but “$/hour”, “($)” and “FLOPs/$” do.
_ODD_START = re.compile(r"[/),;:?!”’\"…]|[.'](?!\d)|\](?!\d|-)|-[a-z]{4,}+\s[a-z]{2}")
_ODD_END = re.compile(r"(?:[/(“‘\"—–]|\s[\[']|\w\w-|\*\*|\(\w{1,3})\Z")
# In “$1M ARR, 3M$” there is an amount at each sign, and between them are words but no operator.
_AMOUNT = r"\d[\d.,]*+(?:bn|[kKmMB])?+"
_TWO_AMOUNTS = re.compile(rf"{_AMOUNT}(?:[ /][A-Za-z]{{2,}}+[,;:.]?+)++ {_AMOUNT}")
_MARKDOWN = re.compile(r"`|<!--|\]\([^\s)]{0,200}[/.][a-z]")
_SHELL_NAME = re.compile(r"(?:\{\w{2,}+\}|[A-Za-z_]\w{2,}+)(?:[/:.,@-][\w./-]*+)?")


def has_latex(text: str) -> bool:
    return bool(_LATEX.search(text))


def has_words(text: str) -> bool:
    """Whether it has words outside \\text, which math would run together."""
    bare = _LABELS.sub("#", text)
    return bool(_TWO_WORDS.search(bare) or _SMALL_WORD.search(bare))


def _starts_with_a_price(text: str) -> bool:
    if not text[0].isdigit() or re.search(r"[\^=]", text):
        return False
    is_sentence = (
        len(text.split()) > 2 and re.search(_WORD, text) and not re.search(r"[_{+*<>|]| [-/] ", text)
    )
    has_open_bracket = text.count("(") > text.count(")") + text.count("]")
    return has_words(text) or any(
        (is_sentence, has_open_bracket, _OTHER_SCRIPT.search(text), _TWO_AMOUNTS.fullmatch(text))
    )


def _is_a_shell_name(text: str, after: str) -> bool:
    """Whether each sign starts a variable's name, as in “$HOME/$USER”."""
    another = r"\{|[A-Z][A-Z_]" if text[-1].isalnum() else r"[\w{]"
    return bool(_SHELL_NAME.fullmatch(text) and re.match(another, after))


def is_prose(text: str, after: str) -> bool:
    """Whether what Pandoc's rule takes for math is prose, as in “$2 an hour, so FLOPs/$ matter”."""
    if _COMMAND.search(text):
        return False
    if _MARKDOWN.search(text) or _starts_with_a_price(text) or _is_a_shell_name(text, after):
        return True
    is_odd = len(text) > 1 and bool(_ODD_START.match(text) or _ODD_END.search(text[-5:]))
    return is_odd and (not has_latex(text) or has_words(text))


def is_loose_math(text: str, before: str, after: str) -> bool:
    """Whether what Pandoc's rule takes for prose is math, as in “2$\\times$” and “$ x^2 $”."""
    if has_words(text) or "`" in text or not text.strip() or re.search(r"\w:\\", text):
        return False
    if _COMMAND.search(text):
        return not (text[0].isdigit() and text[-1].isspace() and after[:1].isalnum())
    if text[0].isspace() != text[-1].isspace():
        return "^" in text and not after[:1].isalnum()
    if not text[0].isspace():
        return text[0] in "^_"
    is_price = before.rstrip()[-1:].isdigit() or after.lstrip()[:1].isdigit()
    has_name = re.search(r"[A-Za-z]", text) and not re.search(r"[a-z]{2}", text)
    return has_latex(text) or bool(has_name and not is_price)
