"""A selector that makes the browser restyle the whole page for a small change costs a drag its frame."""

import json

import pytest

TOGGLE = """element => {
  element.offsetWidth;
  console.timeStamp("toggling");
  element.hidden = !element.hidden;
  element.offsetWidth;
  console.timeStamp("toggling");
}"""


def restyled_by_toggling(browser, element):
    """How many elements Chromium restyles, by its own trace."""
    browser.start_tracing(page=element.page, categories=["devtools.timeline"])
    element.evaluate(TOGGLE)
    events = json.loads(browser.stop_tracing())["traceEvents"]
    start, end = sorted(event["ts"] for event in events if event["name"] == "TimeStamp")
    restylings = (event for event in events if event["name"] == "UpdateLayoutTree")
    return sum(event["args"]["elementCount"] for event in restylings if start <= event["ts"] <= end)


@pytest.mark.parametrize("name", ["index", "planner"])
def test_showing_a_message_or_a_tooltip_restyles_it_alone(browser, open_reader, site, name):
    page = open_reader(f"{site}{name}.html", wait=False, java_script_enabled=False).page
    for popover in ("#sw-message", "#sw-tip"):
        assert restyled_by_toggling(browser, page.locator(popover)) == 1
