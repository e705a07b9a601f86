import pytest
from accessibility import serious_findings
from figure_checks import faults_on
from playwright.sync_api import expect
from reader import BROKEN, DESKTOP, PHONE

from shardwise_site.training.measured.report import accuracy_report
from shardwise_site.training.measured.wording import TIME

RUNS = {row.key: row.run for row, _ in TIME.shown(accuracy_report())}
TIMED = {key: run.step_time_s for key, run in RUNS.items()}
SLOWEST = max(TIMED, key=TIMED.get)  # no other mark covers it
STATE = "model=deepseek-v3&B=4194304"


@pytest.fixture
def address(site):
    return f"{site}accuracy.html"


def test_it_is_ready_without_the_runtime(open_reader, address):
    """The service worker, which is blocked here, fetches the runtime afterwards for the offline copy."""
    reader, fetched = open_reader(), []
    reader.page.context.on("response", lambda response: fetched.append(response))
    reader.page.goto(address, wait_until="networkidle")
    page = reader.ready().page
    assert sum(len(response.body()) for response in fetched) < 1e6
    assert not page.workers
    expect(page.locator(".bar")).to_have_count(0)
    assert not BROKEN.search(page.locator("main").inner_text())


@pytest.mark.parametrize(
    "options", [DESKTOP, {**PHONE, "color_scheme": "dark"}], ids=["desktop", "dark phone"]
)
def test_it_is_legible_and_accessible(open_reader, address, options):
    page = open_reader(address, **options).page
    assert page.evaluate("document.documentElement.scrollWidth") == options["viewport"]["width"]
    scrolling = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel)"
    assert [
        one for one in page.locator(".table").evaluate_all(scrolling) if "the runs shown" not in one
    ] == []
    assert faults_on(page) == []
    assert serious_findings(page) == []


def test_a_point_reads_out_by_pointer_and_by_keyboard(open_reader, address):
    page = open_reader(address).page
    plot = page.locator("figure .drawing").locator("visible=true").first
    plot.locator(f'[data-run="{SLOWEST}"]').hover()
    for words in (RUNS[SLOWEST].job.model.name, RUNS[SLOWEST].source.label, f"{TIMED[SLOWEST]:.0f} s"):
        expect(plot.locator(".readout")).to_contain_text(words)
    plot.get_by_role("slider").press("Home")
    expect(plot.locator(".readout")).to_contain_text(RUNS[min(TIMED, key=TIMED.get)].job.model.name)


def test_a_touch_reads_out_within_a_phones_width(open_reader, address):
    page = open_reader(address, **PHONE).page
    page.locator('[data-run="llama3-paper-1"]').locator("visible=true").nth(1).tap()
    readout = page.locator(".readout")
    expect(readout).to_contain_text("405B")
    box = readout.bounding_box()
    assert 0 <= box["x"] <= 360 - box["width"]
    page.get_by_role("button", name="Contents").tap()
    expect(page.locator("#sw-contents")).to_be_visible()


def test_the_table_sorts_from_the_keyboard_and_links_to_sources(open_reader, address):
    page = open_reader(address).page
    table = page.get_by_role("region", name="Step time of the runs shown")
    for descending in (False, True):
        table.get_by_role("button", name="Measured").press("Enter")
        order = table.locator("tbody tr").evaluate_all("rows => rows.map(row => row.dataset.run)")
        assert [TIMED[run] for run in order] == sorted(TIMED.values(), reverse=descending)
    table.get_by_role("link").first.click()
    expect(page.locator(f"#source-{RUNS[order[0]].source.key}")).to_be_in_viewport()


def test_state_survives_a_visit(open_reader, address):
    reader = open_reader(f"{address}#{STATE}&at=constants")
    page, back = reader.page, reader.page.locator(".masthead").get_by_role("link", name="Chapter")
    expect(page.locator("#constants")).to_be_in_viewport()
    expect(page.locator("html")).not_to_have_attribute("data-stale", "")
    page.locator(".contents").get_by_role("link", name="The worst cases").click()
    expect(page).to_have_url(f"{address}#{STATE}&at=worst")
    page.reload()
    expect(page.locator("#worst")).to_be_in_viewport()
    expect(back).to_have_attribute("href", f"index.html#{STATE}")


def test_it_reads_without_scripts_and_prints_whole(open_reader, address):
    page = open_reader(address, wait=False, java_script_enabled=False).page
    page.set_viewport_size({"width": 700, "height": 900})  # about A4, less its margins
    page.emulate_media(media="print")
    expect(page.locator("figure svg").locator("visible=true")).to_have_count(4)
    for table in page.locator("table").all():
        box = table.bounding_box()
        assert box["x"] + box["width"] <= 700
