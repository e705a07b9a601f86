"""An author's SVG draws, and does nothing else. A reader's text in it stays text."""

from xml.etree import ElementTree

import pytest

from shardwise import InputError
from shardwise.explorable.own.svg import fitted_svg
from shardwise.explorable.session import Session

MODULE = '''from html import escape

def plain(words):
    """A label. It has no more."""
    return f"""<svg viewBox="0 0 99 20"><title>{words}</title>
        <text aria-label='{words}'>{words}</text></svg>"""

def careful(words):
    return plain(escape(words))
'''
WORDS = "  words: {default: hi, choices: {hi: Hi}, open: true}\n"


def fitted(inside, root='viewBox="0 0 100 50"', width=680):
    return fitted_svg(f"<svg {root}>{inside}</svg>", width, "p-", "Title")


@pytest.mark.parametrize("source", ["plain(words)", "careful(words)", "made"])
@pytest.mark.parametrize(
    "typed", ["<b>R&D</b>", "</text><rect width='9'/><text>", "' x='9", '"&lt;&#60;]]><!--', "{a} é 😀"]
)
def test_a_readers_text_shows_as_typed(folder, source, typed):
    page = folder.page(MODULE, f":::{{figure}} {source}\n:::", "formulas: {made: plain(words)}\n", WORDS)
    session = Session(page.scope.subject, page.manifest()["engine"])
    reply = session.update({"actions": [{"set": [["words", typed]]}], "figures": [0]})
    root = ElementTree.fromstring(reply["figures"][0])
    [text] = root.findall(".//{*}text")
    assert (text.text, text.attrib, len(text)) == (typed, {"aria-label": typed}, 0)
    assert root.get("aria-label") == typed


@pytest.mark.parametrize(
    ("inside", "cause"),
    [
        ("<script>x()</script>", "has <script>"),
        ("<foreignObject/>", "has <foreignObject>"),
        ('<a href="#a"/>', "has <a>"),
        ('<rect onClick="x()"/>', "runs no script"),
        ('<set attributeName="xlink:href" to="x"/>', "runs no script"),
        ('<image href="photo.png"/>', "outside the drawing"),
        ('<use xlink:href="other.svg#a"/>', "outside the drawing"),
        ('<rect style="fill: URL(other.svg)"/>', "outside the drawing"),
        ('<style>@import "other.css";</style>', "outside the drawing"),
        ("<style>} p { color: red</style>", "stray brace"),
        ("<text>a & b</text>", "not well-formed"),
    ],
)
def test_it_holds_only_shapes_and_text(inside, cause):
    with pytest.raises(InputError, match=cause):
        fitted(inside)


def test_each_copy_has_ids_of_its_own_and_nothing_that_the_pages_scripts_act_on():
    svg = fitted('<marker id="tip"/><use xlink:href="#tip" data-set="x"/><path marker-end="url(\'#tip\')"/>')
    assert '<marker id="p-tip"></marker><use href="#p-tip"></use><path marker-end="url(#p-tip)">' in svg


@pytest.mark.parametrize(
    ("root", "width", "box"),
    [
        ('viewBox="0 0 100 50"', 680, "0 0 680 340"),
        ('viewBox="0,0,1,1"', 680, "0 0 680 440"),
        ('width="400px" height="200"', 680, "0 0 680 200"),
        ('width="400" height="200"', 328, "0 0 328 164"),
    ],
)
def test_it_keeps_its_size_where_that_fits(root, width, box):
    assert ElementTree.fromstring(fitted("", root, width)).get("viewBox") == box


@pytest.mark.parametrize(
    ("value", "cause"),
    [("3", "is a number"), ("'<svg/>'", "needs a size"), ("'<p/>'", "must start with <svg>")],
)
def test_what_is_no_drawing_stops_the_build(folder, value, cause):
    with pytest.raises(InputError, match=f"index.md:9: .*{cause}"):
        folder.page(f"def f(): return {value}", ":::{figure} f()\n:::")


def test_its_address_is_its_functions_name_and_its_title_the_docstring(folder):
    figure = ":::{figure} plain(words)\n:::\n"
    [(name, placed)] = folder.page(MODULE, figure, variables=WORDS).plots.items()
    assert (name, placed.title, placed.controls) == ("figure-index--plain", "A label", ["words"])
    with pytest.raises(InputError, match="give this one a :name:"):
        folder.page(MODULE, figure * 2, variables=WORDS)
