"""Pages on another subject, and pages whose author has taken a built-in name."""

from planner_parts import part
from playwright.sync_api import expect
from subjects.sites import PENDULUM_PAGE, PENDULUM_SITE

from shardwise_site.output.builder import build

OWN_NAMES = """---
defaults: {model: llama-3-8b, hardware: h100, chips: 8, builtin_B: 65536}
variables:
  B: {default: 2, min: 1, max: 9}
  pick: {default: red, choices: {red: Red, blue: Blue}}
---
:::{planner} job
Ours are {slider}`B` and {slider}`pick`.
:::
:::{planner} answer
:::
:::{planner} layouts
:::
"""


def test_a_pendulum_is_live_on_its_own_code(open_reader, web, web_root, tmp_path):
    (tmp_path / "page.md").write_text(PENDULUM_PAGE, encoding="utf-8")
    build(tmp_path, lambda: PENDULUM_SITE, web_root / "pendulum-subject")
    reader = open_reader(f"{web}pendulum-subject/#world=moon")
    reader.type("L", "4", ".bar")
    # 2π·√(4 / 1.62)
    expect(reader.out("period")).to_contain_text("9.87")
    expect(reader.page.locator('[data-figure="cord"] svg').first).to_have_attribute(
        "aria-label", "One swing takes 9.87 s."
    )


def test_the_planners_buttons_set_its_own_variables_and_not_the_authors(open_reader, site_from):
    reader = open_reader(site_from(OWN_NAMES))
    part(reader, "layouts").locator('[data-set*="pick"]').nth(1).click()
    reader.page.wait_for_url("**/#builtin_pick=2")
    expect(reader.page.locator('[data-var="pick"]')).to_have_attribute("data-value", "red")
