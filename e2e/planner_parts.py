"""Reads the planner page's parts once they are current, and hands the page files."""

from contextlib import contextmanager

_HOLD_THE_SEARCH = """() => {
  const post = Worker.prototype.postMessage;
  const slices = [];
  Worker.prototype.postMessage = function (message, ...rest) {
    const isSlice = JSON.parse(message.request ?? "{}").op === "plan";
    const pass = () => post.call(this, message, ...rest);
    if (isSlice && document.documentElement.dataset.plan === "searching") slices.push(pass);
    else pass();
  };
  return () => {
    Worker.prototype.postMessage = post;
    for (const pass of slices) pass();
  };
}"""


def current(reader, name):
    """The part, as soon as it can be read."""
    selector = f'html:is([data-plan="searching"], [data-plan="done"]) div[data-part="{name}"]'
    return reader.page.locator(f"{selector}:not([data-waiting])")


def finished(reader):
    reader.page.wait_for_selector('html[data-plan="done"]', state="attached")
    reader.settle()


def part(reader, name):
    """The part, once it is current and none is still to come above it, which would move it."""
    current(reader, name).locator("xpath=self::*[not(preceding::div[@data-waiting])]").wait_for(
        state="attached"
    )
    return reader.page.locator(f'div[data-part="{name}"]')


def first_screen(reader):
    """Waits for all but the parts on the whole run, which stand last and take many searches."""
    part(reader, "map")


def text(reader, name):
    """With whatever is folded away."""
    return current(reader, name).text_content().replace("\xa0", " ")


def step_time(reader):
    return float(current(reader, "answer").locator(".headline").get_attribute("data-step-time"))


@contextmanager
def held_search(reader):
    """The next search gets its first slice of work and no more, however fast the machine is."""
    finished(reader)
    release = reader.page.evaluate_handle(_HOLD_THE_SEARCH)
    try:
        yield
    finally:
        release.evaluate("(release) => release()")


def send(reader, event, content, name="config.json"):
    reader.page.evaluate(
        """([event, content, name]) => {
            const data = new DataTransfer();
            if (event === "drop") data.items.add(new File([content], name));
            else data.setData("text", content);
            const options = {bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data};
            document.body.dispatchEvent(new (event === "drop" ? DragEvent : ClipboardEvent)(event, options));
        }""",
        [event, content, name],
    )
