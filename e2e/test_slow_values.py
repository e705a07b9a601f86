"""The checklist's layout takes a search, which no step of a drag should wait for."""

from playwright.sync_api import expect


def test_a_searched_value_is_greyed_during_a_gesture_and_current_after_it(reader):
    answer = reader.page.locator("#checklist ~ .takeaway")
    batch = answer.locator('[data-out^="layout.sequences"]').first
    at_first = float(batch.get_attribute("data-value"))
    reader.bring(answer)
    reader.visit("B=4M")
    expect(answer.locator("[data-postponed]")).to_have_count(0)
    before = float(batch.get_attribute("data-value"))
    assert before > at_first
    reader.page.locator('.bar [data-var="B"]').focus()
    reader.page.keyboard.down("PageUp")
    expect(answer).to_have_attribute("data-stale", "")
    assert float(batch.get_attribute("data-value")) == before
    reader.page.keyboard.up("PageUp")
    expect(answer).not_to_have_attribute("data-stale", "")
    assert float(batch.get_attribute("data-value")) > before
