"""The checklist hands its job to the planner."""

from planner_parts import text
from playwright.sync_api import expect


def test_the_checklists_link_opens_the_same_job_in_the_planner(open_reader, site):
    reader = open_reader(f"{site}#model=mixtral-8x7b&hardware=h100&DP=8&TP=8")
    link = reader.page.get_by_role("link", name="search this job in the planner")
    reader.bring(link)
    # 2M tokens are 244 sequences, which 64 chips share as 256.
    job = f"model=mixtral-8x7b&hardware=h100&chips=64&T=8192&B={256 * 8192}&mode=plan"
    expect(link).to_have_attribute("href", f"planner.html#{job}")
    link.click()
    reader.page.wait_for_url("**/planner.html#*")
    assert "256 sequences" in text(reader, "job")
    assert "It fits" in text(reader, "answer")
