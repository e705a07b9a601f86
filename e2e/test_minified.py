"""rjsmin and rcssmin do not parse what they shorten, so parsers check that ours keeps its meaning."""

from pathlib import Path

import pytest
from rcssmin import cssmin
from rjsmin import jsmin

from shardwise_site.output.assets import minify_css
from shardwise_site.output.bundle import bundle
from shardwise_site.paths import TEMPLATES

ACORN = Path(__file__).resolve().parents[1] / "node_modules" / "acorn" / "dist" / "acorn.js"
SYNTAX_TREE = """(script) => {
  const placeless = (key, value) => (key === "start" || key === "end" ? undefined : value);
  try {
    return JSON.stringify(acorn.parse(script, {ecmaVersion: "latest"}), placeless);
  } catch (error) {
    return `${error} in ${script}`;
  }
}"""
# A browser keeps some text as it was typed, so spaces that cannot matter are dropped, and the star of `*:is`.
RULES = r"""(css) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return [...sheet.cssRules].map((rule) =>
    rule.cssText.replace(/\s+/g, " ").replace(/(?<=[(,:]) | (?=\))|\*(?=:)/g, ""));
}"""


@pytest.fixture(scope="module")
def page(open_shared_reader):
    page = open_shared_reader().page
    page.add_script_tag(path=ACORN)
    return page


def script_survives(page, script):
    return page.evaluate(SYNTAX_TREE, script) == page.evaluate(SYNTAX_TREE, jsmin(script))


def changed_rules(page, css, minify=minify_css):
    shortened = page.evaluate(RULES, minify(css))
    return [rule for rule in page.evaluate(RULES, css) if rule not in shortened]


def test_every_script_keeps_its_syntax_tree(page):
    scripts = sorted((TEMPLATES / "js").rglob("*.js"))
    changed = [path.name for path in scripts if not script_survives(page, bundle(path))]
    assert scripts and changed == [], "give a template literal inside another a name of its own"


def test_every_sheet_keeps_its_rules(page):
    sheets = [path.read_text(encoding="utf-8") for path in (TEMPLATES / "css").rglob("*.css")]
    changed = changed_rules(page, "\n".join(sheets))
    assert sheets and changed == []


def test_the_checks_notice_what_the_minifiers_get_wrong(page):
    assert not script_survives(page, "a = `${b ? `one, two` : c}`;")
    assert changed_rules(page, "a { b :is(i) { color: red } }", cssmin)
