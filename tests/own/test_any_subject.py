"""What a page on any subject needs: math, units, plurals, a bar, symbols, and true causes of errors."""

import re

import pytest

from shardwise import InputError
from shardwise.explorable.units import read_in_unit
from shardwise_site.output.site import site_files
from shardwise_site.runtime import Runtime

OWN = "variables:\n  L: {default: 1, min: 0, max: 9, label: length}\n  unread: {default: 1, min: 0, max: 9}\n"


@pytest.fixture
def page(folder):
    return lambda text, matter="": folder.write({"a.md": f"---\n{OWN}{matter}---\n{text}\n"}).read()


def html_of(page):
    return site_files([page], Runtime({}, "", []))["index.html"].decode()


def in_bar(page):
    return re.findall(r'data-var="(\w+)"', html_of(page).partition('class="bar"')[2].partition("<main")[0])


@pytest.mark.parametrize("subject", ["none", "training"])
def test_math_units_and_plurals(page, shown, subject):
    cases = {
        "degrees(asin(sin(pi / 6)))": "30",
        "hypot(3, 4) + log(8, 2) + atan2(0, 1) + comb(5, 2) + gcd(12, 18)": "24",
        "round(2.718, 1)": "2.7",
        "factorial(1e9)": "n/a",
        "L : metres": "1 metre",
        "2 * L : metres": "2 metres",
        "L : foot|feet": "1 foot",
        "L : inches": "1 inch",
        "L : cities": "1 city",
        "L : ms": "1 ms",
        "L : m/s": "1 m/s",
        "L : degrees Celsius": "1 degrees Celsius",
        "3 : ships": "3 ships",
        "3 : °": "3°",
    }
    words = {"plural(L, 'box')": "box", "plural(2, 'box')": "boxes", "plural(0, 'is', 'are')": "are"}
    text = " ".join([*(f"{{live}}`{one}`" for one in cases), *(f"{{text}}`{one}`" for one in words)])
    assert shown(page(text, f"subject: {subject}\n")) == [*cases.values(), *words.values()]


def test_an_axis_names_the_authors_unit(page):
    html = "".join(
        page(
            ":::{plot} 3 * w : feet over w\n:::", "  w: {default: 1, min: 0, max: 9, unit: yards}\n"
        ).sections
    )
    assert (">w (yards)<" in html, ">3 × w (feet)<" in html) == (True, True)


def test_a_typed_number_may_carry_the_authors_unit_and_no_other():
    typed = [("2 m", "m"), ("1 metre", "metres"), ("2k metres", "metres"), ("3°C", "°C")]
    assert [read_in_unit(*one) for one in typed] == [2, 1, 2000, 3]
    for text, unit in (("2 m", "metres"), ("2 km", "m"), ("2km", "m"), ("2 mm", "m")):
        with pytest.raises(InputError, match="is not a number of"):
            read_in_unit(text, unit)


@pytest.mark.parametrize(
    ("text", "matter", "names"),
    [
        ("{live}`2 * L`", "subject: none\n", ["L"]),
        ("{live}`2 * L`", "", ["L"]),
        ("{live}`B / L`", "", ["B", "L"]),
        ("{live}`HBM`", "", ["hardware", "HBM"]),
        ("{live}`fsdp.floor`", "bar: [unread, B]\n", ["unread", "B"]),
        ("{live}`L`", "bar: none\n", []),
        ("Words.", "", []),
    ],
)
def test_the_bar_holds_what_the_page_reads_or_its_author_lists(page, text, matter, names):
    assert in_bar(page(text, matter)) == names


def test_a_page_that_shows_a_quantity_has_the_chapters_bar(page):
    assert {"model", "hardware", "B"} < set(in_bar(page("{live}`fsdp.floor`")))


def test_a_symbol_is_plain_or_the_authors(page):
    def marked(made):
        names = re.findall(r'data-sym="([^"]+)"', "".join(made.sections))
        return {name: made.manifest()["symbols"][name] for name in names}

    math = "$C = T B + L + \\omega_0$"
    assert marked(page(math)) == marked(page(math, "subject: none\n")) == {"L": "length"}
    stated = page(math + " {live}`fsdp.floor`", "symbols: {C: The cost., T: '', B: '', omega_0: At rest.}\n")
    assert marked(stated) == {"C": "The cost.", "L": "length", "ω_0": "At rest."}
    assert re.search(r'<style>[^{]*\[data-sym="C"\][^{]*\{--hue:initial', html_of(stated))
    assert marked(page(math, "subject: training\n")).keys() == {"C", "T", "B", "L"}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("80GB - L", "write a size in bytes, as 80e9"),
        ("2L", r"write a product with \*"),
        ("2(L + 1)", r"write a product with \*"),
        ("L(1 + L)", r"which is a value; write a product with \*"),
        ("1,024", "write a number without commas"),
        ("L * 1,500", "stray comma"),
        ("int(L)", "write floor, round or trunc"),
        ("math.sin(L)", r"write sin\(…\) alone"),
        ("HBM : GB", "would only label it"),
        ("L : dolars", "the nearest is “dollars”"),
    ],
)
def test_a_wrong_expression_is_told_its_true_cause(page, expression, cause):
    with pytest.raises(InputError, match=cause):
        page(f"{{live}}`{expression}`")


@pytest.mark.parametrize(
    "matter",
    ["  T: {default: 8 * 1024, min: 1, max: 9000}\n", "defaults: {T: 8 * 1024}\n", "defaults: {L: 1/2}\n"],
)
def test_arithmetic_in_place_of_a_number_is_named(page, matter):
    with pytest.raises(InputError, match="is arithmetic, where a single number is needed"):
        page("Text", matter)


@pytest.mark.parametrize(
    ("plot", "warning"),
    [
        ("L over L\n:title: At {live}`L`", "a.md:7: a hook in :title: is shown as typed"),
        ("2 * L over unread", "a.md:6: no curve reads unread"),
        ("fsdp.floor over unread", "a.md:6: no curve reads unread"),
    ],
)
def test_a_plot_that_cannot_do_what_was_meant_gets_a_warning(folder, page, plot, warning):
    page(f":::{{plot}} {plot}\n:::")
    assert [said[: len(warning)] for said in folder.warnings] == [warning]


@pytest.mark.parametrize(
    "matter",
    ["subject: Machine learning\n", "subject: [a, b]\n", "packages: [ggplot2]\nfiles: [a.pdf]\nbar: baz\n"],
)
def test_another_tools_keys_of_the_same_names_change_nothing(folder, page, shown, matter):
    assert (shown(page("{live}`DP`", matter)), folder.warnings) == (["512"], [])


def test_a_slip_in_naming_the_subject_is_caught(folder, page):
    folder.write({"model.py": ""})
    page("Text", "subject: model\n")
    assert "the nearest is “model.py”" in folder.warnings[0]
    with pytest.raises(InputError, match="the nearest is “subject”"):
        page("Text", "subjet: model.py\n")


def test_pages_share_the_sites_subject_and_the_entries_that_make_sense_on_theirs(folder, shown):
    site = "site:\n  subject: m.py\n  variables: {x: {default: 2, min: 1, max: 9}}\n  formulas: {y: f(x)}\n"
    pages = {
        "a.md": f"---\n{site}  defaults: {{DP: 8}}\n---\n{{live}}`y`",
        "b.md": "---\npage: b\n---\n{live}`f(1)`",
        "c.md": "---\npage: c\nsubject: training\n---\n{live}`DP * x`",
    }
    folder.write({**pages, "m.py": "def f(x): return 10 * x"}).read()
    assert list(map(shown, folder.pages)) == [["20"], ["10"], ["16"]]
    assert folder.pages[0].subject is folder.pages[1].subject
    with pytest.raises(InputError, match=r"d.md:2: the page already has another subject"):
        folder.write({"d.md": "---\nsubject: none\npage: c\n---\n"}).read()
