"""Waits for frames in someone else's page, which load, size themselves and start in their own time."""

from playwright.sync_api import expect

_FITS = """() => document.documentElement.hasAttribute("data-opened")
  && [...document.fonts].every((face) => face.status !== "loading")
  && Math.abs(innerHeight - document.body.offsetHeight) <= 1"""
_TWO_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def frames_of(page):
    return [element.content_frame() for element in page.query_selector_all("iframe")]


def fits(page, at=0):
    """The frame, once it is in view, listening, and as tall as its content."""
    page.locator("iframe").nth(at).scroll_into_view_if_needed()
    frame = frames_of(page)[at]
    frame.wait_for_function(_FITS)
    # The browser hands a click to a frame by where it was last painted.
    page.evaluate(_TWO_FRAMES)
    return frame


def planned(page):
    """The planner's frame, once all its parts have arrived and the host has made room for them."""
    page.locator("iframe").scroll_into_view_if_needed()
    expect(page.frame_locator("iframe").locator("html")).to_have_attribute("data-plan", "done")
    return fits(page)


def heard_out(page, frame):
    """Waits until the host has had all that the frame has to say of its present layout."""
    page.evaluate(
        """() => {
          self.isHeardOut = false;
          addEventListener("message", ({data}) => { self.isHeardOut ||= data === "that is all"; });
        }"""
    )
    frame.evaluate(_TWO_FRAMES)
    frame.evaluate("parent.postMessage('that is all', '*')")
    page.wait_for_function("isHeardOut")
