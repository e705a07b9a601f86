"""An author's own pages, where only a browser can tell whether they came out as meant."""

import pytest
from planner_parts import part
from playwright.sync_api import expect

from shardwise_site.paths import CHAPTER


def test_aligned_rows_line_up_at_their_equals_signs(open_reader, site_from):
    site = site_from(r"$$\begin{aligned} a &= b + c + d \\ x + y + z &= e \end{aligned}$$")
    page = open_reader(site, wait=False, java_script_enabled=False).page
    first, second = (sign.bounding_box() for sign in page.locator("mo", has_text="=").all())
    assert first["x"] == pytest.approx(second["x"], abs=0.5)
    assert first["y"] + first["height"] < second["y"]


def test_a_copy_of_the_planner_redraws_no_link_to_a_page_that_is_not_there(open_reader, site_from):
    site = site_from((CHAPTER / "planner.md").read_text(encoding="utf-8"))
    reader = open_reader(f"{site}planner.html#chips=8&model=llama-3-8b&hardware=h100&B=262144")
    answer = part(reader, "answer")
    expect(answer).to_contain_text("Megatron-LM")
    expect(answer).to_contain_text("likely")
    expect(part(reader, "detail")).not_to_contain_text("The chapter explains")
    expect(answer.locator("a")).to_have_count(0)
