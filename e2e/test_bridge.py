"""The bridge's link follows the reader, and the planner then shows the bridge's estimate."""

import pytest
from planner_parts import step_time, text
from playwright.sync_api import expect


def test_the_planner_opens_on_the_job_that_the_bridge_walked(open_reader, site):
    reader = open_reader(f"{site}index.html#hardware=h100&W_dcn=25e9&TP=2&at=bridge")
    reader.type("B", "6M", within="figure[data-figure=bridge-time]")
    expect(reader.drawing("bridge-time")).to_contain_text("The latency of FSDP’s ring")
    step_s, peak_bytes = (
        float(reader.drawing(name).locator("[data-row]").last.get_attribute("data-amount"))
        for name in ("bridge-time", "bridge-memory")
    )

    link = reader.page.get_by_role("link", name="Open this job in the planner")
    reader.bring(link)
    link.click()
    reader.page.wait_for_url("**/planner.html#*")
    reader.ready()
    assert f"{peak_bytes / 1e9:.3g} GB" in text(reader, "detail")
    assert step_time(reader) == pytest.approx(step_s)
