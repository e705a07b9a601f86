import re

import pytest
from no_first_answers import no_first_answers

from shardwise import InputError
from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.variables import VARIABLES
from shardwise_site.output.builder import read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

SITE = """---
site:
  defaults: {hardware: h100, C: 800T, B: 4M}
  variables:
    price: {default: 2, min: 1, max: 9}
  formulas:
    hour: price * DP
---
"""


@pytest.fixture
def pages(notes):
    return lambda files: {page.source.name: page for page in read_pages(notes(files), training_site)}


def test_what_is_under_site_reaches_every_page_from_any_file(pages):
    built = pages({"a.md": "---\npage: two\nformulas: {day: 24 * hour}\n---\n{live}`day`", "z.md": SITE})
    assert ">24,576<" in built["two"].sections[0]
    assert [page.scope.value("hardware") for page in built.values()] == ["h100", "h100"]


def test_a_pages_defaults_stay_its_own_and_come_before_the_sites(pages):
    built = pages({"a.md": SITE, "b.md": "---\npage: two\ndefaults: {price: 5, hardware: tpu-v5p}\n---\n"})
    names = ("price", "hardware", "C", "B")
    assert [built["index"].scope.value(name) for name in names] == [2, "h100", 800e12, 4e6]
    assert [built["two"].scope.value(name) for name in names] == [5, "tpu-v5p", 459e12, 4e6]


@pytest.mark.parametrize("hook", ["live", "slider"])
def test_a_name_that_only_another_page_has_is_sent_to_site(pages, hook):
    first = "---\nvariables: {price: {default: 2, min: 1, max: 9}}\n---\n"
    with pytest.raises(InputError, match=r"b.md:4: unknown \w+ “price”; the page index has it.*`site`"):
        pages({"a.md": first, "b.md": f"---\npage: two\n---\n{{{hook}}}`price`"})


def test_a_variable_whose_settings_lost_their_indent_is_told_so(pages):
    with pytest.raises(InputError, match=r"a.md:3: variable p: .*indent them under it"):
        pages({"a.md": "---\nvariables:\n  p:\n  default: 2\n---\n"})


def test_only_a_pages_own_names_bear_its_name_in_links(pages):
    own = "---\nvariables: {mine: {default: 1, min: 0, max: 2}}\ncases: {moe: {}}\n---\n"
    assert pages({"a.md": SITE, "b.md": own})["index"].source.own_names == ["mine", "moe"]


def test_a_formula_may_use_what_a_later_file_of_its_page_declares(pages):
    built = pages({"a.md": "---\nformulas: {a: 2 * b}\n---\n", "b.md": "---\nformulas: {b: TP}\n---\n"})
    assert built["index"].scope.value("a") == 16


@pytest.mark.parametrize(
    "matter", ["site: bookdown::bookdown_site", "site: {name: Ours, url: x}", "formulas: true"]
)
def test_another_tools_key_of_the_same_name_is_passed_over(pages, matter):
    assert pages({"a.md": f"---\n{matter}\n---\nText"})["index"].source.declared == {}


@pytest.mark.parametrize(
    "matter", ["site:\ndefaults: {B: 4M}", "site: {default: {B: 4M}}", "formulas: [a, b]"]
)
def test_a_likely_slip_in_a_new_key_is_a_warning(pages, matter):
    with collected_warnings() as warnings:
        pages({"a.md": f"---\n{matter}\n---\nText"})
    assert [warning.place.line for warning in warnings] == [2]


@pytest.mark.parametrize(
    ("matter", "line", "cause"),
    [
        ("formulas:\n  a: b\n  b: 2 * c_ost\n  c: 1", 5, "formula b: unknown name “c_ost”"),
        ("formulas:\n  fine: 1\n  a: b\n  b: a", 5, "a → b → a"),
        ("formulas:\n  a: {value: max(B, 1)}", 4, "needs quotes"),
        ("cases:\n  moe:\n    B: 1M\n    DP: lots", 6, "“lots” is not a number"),
        ("variables:\n  price: {default: 2, min: 1, max: 9}", 4, "already among the site's variables, at "),
        ("site:\n  formulas:\n    hour: 1", 5, "already among the site's formulas"),
        ("formulas: {mine: 1}\nsite:\n  formulas:\n    ours: mine", 6, "cannot use one page's names"),
        ("site:\n  cases: {}\n  formula: {a: 1}", 5, "the nearest is “formulas”"),
    ],
)
def test_a_bad_declaration_stops_at_its_own_line(pages, matter, line, cause):
    with pytest.raises(InputError) as raised:
        pages({"a.md": SITE, "b.md": f"---\npage: two\n{matter}\n---\n"})
    assert f"b.md:{line}: " in str(raised.value)
    assert cause in str(raised.value)


def test_taking_the_names_of_all_built_ins_changes_no_figure_table_or_control(built):
    blocks = "".join(f":::{{figure}} {name}\n:::\n" for name in FIGURES)
    body = f"{blocks}:::{{table}} notation\n:::\n"
    formulas = ", ".join(f"{name}: 7" for name in VARIABLES)
    with no_first_answers():
        files = built({"a.md": body, "b.md": f"---\npage: two\nformulas: {{{formulas}}}\n---\n{body}"})
    plain, taken = (
        re.search("(?s)<main.*</main>", files[name].decode())[0] for name in ("index.html", "two.html")
    )
    assert "builtin_" in taken
    assert taken.replace("builtin_", "") == plain


def test_a_symbol_that_the_author_declares_has_the_authors_meaning(pages):
    matter = "formulas: {B_crit: {value: 3, label: our limit}}\nvariables: {N: {default: 1, min: 0, max: 2}}"
    meanings = pages({"a.md": f"---\n{matter}\n---\n$B_{{crit}} N B$ {{slider}}`B`"})["index"].manifest()[
        "symbols"
    ]
    assert [meanings[name] for name in ("B_crit", "N", "B")] == ["our limit", "N", VARIABLES["B"].meaning]
