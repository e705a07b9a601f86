"""LaTeX to MathML, with the text's symbols marked so that they get their colours and definitions."""

import html
import re
import unicodedata
from contextlib import suppress
from functools import cache
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.commands import FUNCTIONS, LOCAL_FONTS, MATH_NON_FONT_COMMANDS
from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol
from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise.explorable.own.greek import LETTERS
from shardwise_site.markdown import limits
from shardwise_site.math.latex import plain, split_at

_AS_TYPED = (
    r"\\(?:text[a-z]*|math(?:rm|it|bf|sf|tt|cal|bb)|operatorname\*?|[mhf]box|emph|tag|href) *\{[^}]*\}"
    r"|\\[A-Za-z]+"
)
_MARK = "\ue000"
_PARTS = {"mfrac": 2, "mroot": 2, "msub": 2, "msup": 2, "mover": 2, "munder": 2, "msubsup": 3}
# Chromium ignores `mathvariant`, so a styled letter is written as the character that Unicode has for it.
_VARIANTS = {
    "bold": "BOLD",
    "bold-italic": "BOLD ITALIC",
    "double-struck": "DOUBLE-STRUCK",
    "fraktur": "FRAKTUR",
    "italic": "ITALIC",
    "monospace": "MONOSPACE",
    "sans-serif": "SANS-SERIF",
    "script": "SCRIPT",
}


@cache
def _long_symbols(symbols: tuple[str, ...]) -> re.Pattern[str]:
    names = sorted((name for name in symbols if len(name) > 1), key=len, reverse=True)
    spellings = "|".join(re.sub(r"_(\w+)", r"_(?:\\{\1\\}|\1)", name) for name in names) or "(?!)"
    return re.compile(f"({_AS_TYPED})|(?<![A-Za-z])({spellings})(?![A-Za-z])")


def _with_placeholders(latex: str, symbols: tuple[str, ...]) -> str:
    """Authors write DP, W_{ici} or E_r; LaTeX alone would set DP as D times P."""

    def placeholder(match: re.Match[str]) -> str:
        return match[1] or "{\\text{" + _MARK + str(symbols.index(re.sub("[{}]", "", match[2]))) + "}}"

    def as_letter(command: re.Match[str]) -> str:
        letter = LETTERS.get(command[1], "")
        return letter if letter and any(name.startswith(f"{letter}_") for name in symbols) else command[0]

    latex = re.sub(r"\\([A-Za-z]+)(?=_)", as_letter, latex)
    return _long_symbols(symbols).sub(placeholder, latex)


def _become_symbol(element: Element, name: str) -> None:
    base, _, subscript = name.partition("_")
    element.set("data-sym", name)
    element.tag, element.text = ("msub", None) if subscript else ("mi", name)
    if subscript:
        SubElement(element, "mi").text = base
        SubElement(element, "mi").text = subscript


def _set_as_tex_does(operator: Element, text: str) -> None:
    if text in ("[", "]", "(", ")"):
        operator.set("stretchy", "false")
    elif text in ("/", "min", "max"):
        operator.attrib = {"lspace": "0", "rspace": "0"}


def _styled(character: str, variant: str) -> str:
    name = re.sub(r"LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    # A few, such as ℝ, were in Unicode before the rest and have shorter names.
    for styled in (f"MATHEMATICAL {variant} {name}", f"{variant} {name}"):
        with suppress(KeyError):
            return unicodedata.lookup(styled)
    return character


def _converted(latex: str, symbols: tuple[str, ...]) -> Element:
    for font in re.findall(r"\\math[A-Za-z]+", latex):
        if font not in (*LOCAL_FONTS, *MATH_NON_FONT_COMMANDS) and not convert_symbol(font):
            raise InputError(f"unknown LaTeX command {quoted(font)}")
    try:
        root: Element = convert_to_element(_with_placeholders(latex, symbols))
    except Exception:  # The converter's errors share no base class.
        raise InputError(f"cannot read the equation {quoted(latex.strip())}") from None
    level, depth = [root], 0
    while level := [child for element in level for child in element]:
        depth += 1
        # A group makes up to three levels of elements.
        limits.EQUATION_NESTING.check(depth // 3)
        if any(len(element) < _PARTS.get(element.tag, 0) for element in level):
            raise InputError(f"a command in the equation {quoted(latex.strip())} lacks an argument")
    return root


def _text_of(element: Element) -> str:
    text = element.text or ""
    # The converter leaves the delimiter after \big as it was typed.
    if element.tag == "mo" and text.startswith("\\") and (code := convert_symbol(text)):
        return chr(int(code, 16))
    if command := re.search(r"\\(?:[A-Za-z]+|.?)", text):
        hint = "; inside \\text, math goes between $ signs" if element.tag == "mtext" else ""
        raise InputError(f"unknown LaTeX command {quoted(command[0])}{hint}")
    text = html.unescape(text)
    if element.tag in ("mi", "mn") and (variant := _VARIANTS.get(element.get("mathvariant", ""))):
        return "".join(_styled(character, variant) for character in text)
    return text


def _draw_lines(element: Element) -> None:
    """Chromium draws no boxes, strokes or rules of its own, so the style sheet does."""
    bar = element[-1].text if element.tag in ("mover", "munder") else ""
    if html.unescape(bar or "") == "―":
        element.remove(element[-1])
        element.tag, element.attrib = "mrow", {"class": "overline" if element.tag == "mover" else "underline"}
    elif element.tag == "menclose":
        element.tag, element.attrib = (
            "mrow",
            {"class": "struck" if "strike" in element.get("notation", "") else "boxed"},
        )
    elif element.tag == "mtable":
        for row, line in zip(element[1:], element.attrib.pop("rowlines", "").split(), strict=False):
            row.set("data-rule", line)
        lines = element.attrib.pop("columnlines", "").split()
        for row in element:
            for cell, line in zip(row[1:], lines, strict=False):
                cell.set("data-rule", line)


def _space_functions(row: Element) -> None:
    """Puts a thin space after a function's name, as in “log x”."""
    for at in reversed(range(1, len(row)) if row.tag in ("mrow", "mtd") else ()):
        name = row[at - 1][0] if row[at - 1].tag in ("msub", "msup") else row[at - 1]
        if name.tag == "mi" and f"\\{name.text}" in FUNCTIONS and row[at].tag not in ("mo", "mspace"):
            row.insert(at, Element("mspace", width="0.167em"))


def _math(latex: str, symbols: tuple[str, ...], display: bool) -> Markup:
    root = _converted(latex, symbols)
    placeholders = {f"{_MARK}{at}": name for at, name in enumerate(symbols)}
    root.attrib = {"displaystyle": "true"} if display else {}
    for element in list(root.iter()):
        element.text = text = _text_of(element)
        _draw_lines(element)
        _space_functions(element)
        if element.tag == "mtext" and text in placeholders:
            _become_symbol(element, placeholders[text])
        elif element.tag == "mi" and text in symbols and not element.attrib:
            element.set("data-sym", text)
        elif element.tag == "mo" and not element.attrib:
            _set_as_tex_does(element, text)
    return Markup(tostring(root, encoding="unicode", short_empty_elements=False))


def inline_math(latex: str, symbols: tuple[str, ...]) -> Markup:
    return _math(plain(latex), symbols, display=False)


def display_math(latex: str, symbols: tuple[str, ...]) -> Markup:
    """A narrow screen may break the line at \\qquad, or at \\allowbreak, which leaves no gap."""
    groups = [
        Markup().join(
            _math(part, symbols, display=True) for part in split_at(group, "\\allowbreak") if part.strip()
        )
        for group in split_at(plain(latex), "\\qquad")
        if group.strip()
    ]
    return Markup('<div class="equation">{}</div>').format(
        Markup().join(Markup("<span>{}</span>").format(group) for group in groups)
    )
