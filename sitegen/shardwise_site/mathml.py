"""LaTeX to MathML, with the text's symbols marked so that they get their colours and definitions."""

import html
import re
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from shardwise.errors import InputError, quoted
from shardwise_site.symbols import MEANINGS

_LONG_SYMBOLS = sorted((name for name in MEANINGS if len(name) > 1), key=len, reverse=True)
# Authors write DP, W_{ici} or E_r; LaTeX alone would set DP as D times P.
_LONG_SYMBOL = re.compile(
    r"(\\(?:text|mathrm|operatorname)\{[^}]*\}|\\[A-Za-z]+)|(?<![A-Za-z])("
    + "|".join(re.sub(r"_(\w+)", r"_(?:\\{\1\\}|\1)", name) for name in _LONG_SYMBOLS)
    + r")(?![A-Za-z])"
)
_MARK = "§"


def _placeholder(match: re.Match[str]) -> str:
    return match[1] or "{\\text{" + _MARK + str(_LONG_SYMBOLS.index(re.sub("[{}]", "", match[2]))) + "}}"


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


def _math(latex: str, display: bool) -> Markup:
    try:
        root = convert_to_element(_LONG_SYMBOL.sub(_placeholder, latex))
    except Exception:  # The converter's errors share no base class.
        raise InputError(f"cannot read the equation {quoted(latex)}") from None
    root.attrib = {"displaystyle": "true"} if display else {}
    for element in list(root.iter()):
        element.text = text = html.unescape(element.text or "")
        if re.match(r"\\[A-Za-z]", text):
            raise InputError(f"unknown LaTeX command {quoted(text)}")
        if element.tag == "mtext" and re.fullmatch(_MARK + r"\d+", text):
            _become_symbol(element, _LONG_SYMBOLS[int(text[1:])])
        elif element.tag == "mi" and text in MEANINGS and not element.attrib:
            element.set("data-sym", text)
        elif element.tag == "mo" and not element.attrib:
            _set_as_tex_does(element, text)
    return Markup(tostring(root, encoding="unicode", short_empty_elements=False))


def inline_math(latex: str) -> Markup:
    return _math(latex, display=False)


def display_math(latex: str) -> Markup:
    """A narrow screen may break the line at \\qquad, or at \\allowbreak, which leaves no gap."""
    groups = [
        Markup().join(_math(part, display=True) for part in group.split("\\allowbreak"))
        for group in latex.split("\\qquad")
        if group.strip()
    ]
    return Markup('<div class="equation">{}</div>').format(
        Markup().join(Markup("<span>{}</span>").format(group) for group in groups)
    )
