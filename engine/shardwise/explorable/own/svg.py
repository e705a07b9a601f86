"""Makes an author's SVG safe to stand in a page: it only draws, and its names and styles are its own."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from xml.parsers import expat

from shardwise.errors import InputError, quoted
from shardwise.explorable.drawing.canvas import escape

_ELEMENTS = """animate animateMotion animateTransform circle clipPath defs desc ellipse filter g image line
linearGradient marker mask mpath path pattern polygon polyline radialGradient rect set stop style svg switch
symbol text textPath title tspan use"""
_ALLOWED = frozenset(_ELEMENTS.split())
_PLACING = ("width", "height", "viewBox", "x", "y", "preserveAspectRatio", "version", "role", "aria-label")
_REFERENCE = re.compile(r"""url\(\s*["']?#([^"')\s]+)["']?\s*\)""")
_FETCHES = re.compile(r"(?i)url\((?!#)|image-set|src\(|@import|\\")
_TALLEST = 440  # for a drawing that states no size

# While a figure is drawn, these stand for the characters of a reader's text that SVG or CSS would act on.
_ACTIVE = "<>&\"'{}"
_STAND_INS = "".join(chr(0xF0000 + ord(character)) for character in _ACTIVE)
_NOT_IN_XML = dict.fromkeys({*range(32), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF} - {9, 10, 13}, "\ufffd")
_TO_STAND_INS = str.maketrans(_ACTIVE, _STAND_INS) | _NOT_IN_XML
_FROM_STAND_INS = str.maketrans(_STAND_INS, _ACTIVE)


def inert(text: str) -> str:
    """The text shows as typed, whether or not the author's code escapes it."""
    return text.translate(_TO_STAND_INS)


class Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    children: list["Element | str"]

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)


def _parse(text: str) -> Element:
    open_elements = [Element("", {}, [])]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, [])
        open_elements[-1].children.append(element)
        open_elements.append(element)
        if len(open_elements) > 100:
            raise InputError("its elements are nested more than 100 deep")

    def refuse_entity(*_: object) -> None:
        raise InputError("it declares an entity")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda data: open_elements[-1].children.append(data)
    parser.EntityDeclHandler = refuse_entity
    text = text.strip()
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        near = "".join(text.split("\n")[error.lineno - 1 : error.lineno])[max(0, error.offset - 20) :]
        raise InputError(
            f"it is not well-formed: {expat.ErrorString(error.code)}, near {quoted(near)}"
        ) from None
    root = open_elements[0].children[0]
    if isinstance(root, str) or root.tag != "svg":
        raise InputError("it must start with <svg>")
    return root


def _local(css: str, prefix: str) -> str:
    """A page holds each drawing twice, so each copy's ids get a prefix."""
    css = _REFERENCE.sub(lambda found: f"url(#{prefix}{found[1]})", css)
    if _FETCHES.search(css):
        raise InputError(f"{quoted(css)} refers to something outside the drawing")
    return css


def _attribute(name: str, value: str, prefix: str) -> str:
    name, value = name.removeprefix("xlink:"), value.translate(_FROM_STAND_INS)
    animated = value.rpartition(":")[2] if name.lower() == "attributename" else ""
    if name.lower().startswith("on") or animated.lower().startswith(("on", "href", "data-")):
        raise InputError(f"it has {quoted(animated or name)}, and a figure runs no script")
    # The page's own scripts act on data attributes, and the others are some editor's.
    if name.lower().startswith(("data-", "xmlns")) or ":" in name:
        return ""
    if name == "id":
        value = prefix + value
    elif name.lower() == "href" and value.startswith("#"):
        value = f"#{prefix}{value[1:]}"
    elif name.lower() == "href" and not value.startswith("data:image/"):
        raise InputError(f"{quoted(value)} refers to something outside the drawing")
    elif not name.startswith("aria-"):
        value = _local(value, prefix)
    return f' {name}="{escape(value)}"'


def _sheet(css: str, prefix: str, ids: set[str]) -> str:
    """Its rules reach no further than the drawing."""
    css = re.sub(r"(?s)/\*.*?\*/", "", css)
    depth = 0
    for mark in re.findall(r"""(?:"[^"\n]*"|'[^'\n]*')|[{}"']|/\*""", css):
        depth += {"{": 1, "}": -1}.get(mark, 0)
        if depth < 0 or mark in ('"', "'", "/*"):
            raise InputError("its <style> has a stray brace or quote")
    css = re.sub(
        r"(?<!\()#([\w-]+)(?=[^{};]*\{)",
        lambda found: f"#{prefix}{found[1]}" if found[1] in ids else found[0],
        css,
    )
    return f"<style>@scope (#{prefix}){{{escape(_local(css, prefix))}}}</style>"


def _ids(element: Element) -> set[str]:
    inner = (_ids(child) for child in element.children if isinstance(child, Element))
    return {element.attributes.get("id", "")}.union(*inner)


def _written(node: Element | str, prefix: str, root: Element) -> str:
    if isinstance(node, str):
        return escape(node.translate(_FROM_STAND_INS))
    if node.tag == "metadata" or ":" in node.tag:
        return ""
    if node.tag not in _ALLOWED and not re.fullmatch(r"fe(?!Image)[A-Z][A-Za-z]+", node.tag):
        raise InputError(f"it has <{node.tag}>, and a figure holds only shapes and text")
    if node.tag == "style":
        return _sheet(node.text, prefix, _ids(root))
    # Within these two, HTML would take an element for one of its own.
    children = [node.text] if node.tag in ("title", "desc") else node.children
    attributes = "".join(_attribute(*attribute, prefix) for attribute in node.attributes.items())
    return (
        f"<{node.tag}{attributes}>{''.join(_written(child, prefix, root) for child in children)}</{node.tag}>"
    )


def _pixels(attributes: Mapping[str, str], name: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*)(?:px)?", attributes.get(name, "").strip())
    return float(found[1]) if found else 0


def _box(attributes: Mapping[str, str]) -> list[float]:
    stated = (
        attributes.get("viewBox") or f"0 0 {_pixels(attributes, 'width')} {_pixels(attributes, 'height')}"
    )
    try:
        box = [float(number) for number in stated.replace(",", " ").split()]
    except ValueError:
        box = []
    if len(box) != 4 or not all(abs(number) < 1e12 for number in box) or min(box[2:]) < 1e-12:
        raise InputError('its <svg> needs a size, as in viewBox="0 0 400 200"')
    return box


def fitted_svg(text: str, width: int, prefix: str, title: str) -> str:
    """The drawing, centred in this width. `prefix` is unique in the page. Raises `InputError`."""
    root = _parse(text)
    left, top, across, down = _box(root.attributes)
    stated = _pixels(root.attributes, "width") / across or _pixels(root.attributes, "height") / down
    scale = min(width / across, stated or _TALLEST / down)
    said = [
        child.text for child in root.children if isinstance(child, Element) and child.tag in ("title", "desc")
    ]
    label = root.attributes.get("aria-label") or " ".join(said) or title
    styles = {name: value for name, value in root.attributes.items() if name not in _PLACING}
    shapes = [
        child for child in root.children if isinstance(child, str) or child.tag not in ("title", "desc")
    ]
    moved = f"translate({(width - across * scale) / 2:g} 0) scale({scale:g}) translate({-left:g} {-top:g})"
    # Colours that were chosen for white paper would vanish on a dark page.
    paper = "" if re.search(r"(?i)currentcolor|var\(--|light-dark\(", text) else " on-paper"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="own{paper}" id="{prefix}"'
        f' viewBox="0 0 {width} {max(down * scale, 1):.0f}"'
        f' role="img" aria-label="{_written(label, "", root)}">'
        f'<clipPath id="edge-{prefix}"><rect x="{left:g}" y="{top:g}" width="{across:g}" height="{down:g}">'
        f'</rect></clipPath><g transform="{moved}" clip-path="url(#edge-{prefix})">'
        f"{_written(Element('g', styles, shapes), prefix, root)}</g></svg>"
    )
