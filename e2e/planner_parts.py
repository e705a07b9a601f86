"""Reads the planner page's parts once they are current, and hands the page files."""

from reader import START_MS


def part(reader, name):
    """The part, once it is current."""
    reader.settle()
    reader.page.wait_for_selector(
        f'html:not([data-plan="asked"]) div[data-part="{name}"]:not([data-waiting])',
        state="attached",
        timeout=START_MS,
    )
    return reader.page.locator(f'div[data-part="{name}"]')


def text(reader, name):
    """With whatever is folded away."""
    return part(reader, name).text_content().replace("\xa0", " ")


def step_time(reader):
    return float(part(reader, "answer").locator(".headline").get_attribute("data-step-time"))


def finished(reader):
    reader.settle()
    reader.page.wait_for_selector('html[data-plan="done"]', state="attached", timeout=START_MS)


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
