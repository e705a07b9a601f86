"""An author's code that fails or never returns in the page, and a site on several subjects."""

import shutil
import threading

import pytest
from firefox import Firefox
from playwright.sync_api import expect
from policy import under_policy
from reader import serving
from webkit import webkit

from shardwise_site.output.builder import build
from shardwise_site.output.preview import Preview, listen
from shardwise_site.runtime import package_runtime
from shardwise_site.training import training_site

MODULE = '''import itertools
import statistics
from datetime import datetime
from pathlib import Path


def risky(x):
    if x == 2:
        return {}["missing"]
    while x == 3:
        pass
    if x == 4:
        return sum(itertools.count())
    return 10 * x


def median(city):
    return statistics.median(map(float, (Path(__file__).parent / f"{city}.txt").read_text().split()))


def weekday(x):
    return datetime.strptime(f"2024-01-{x:02.0f}", "%Y-%m-%d").strftime("%A")


def picture(x):
    return f"""<svg width="200" height="40"><style>text, p {{ fill: rgb(1, 2, 3); font-size: 30px }}</style>
      <text y="30">{x / (x - 2)}</text></svg>"""
'''
# The stops are 1, 5 and 9, so that the build meets none of the faults.
PAGE = """---
subject: model.py
variables:
  x: {default: 1, min: 1, max: 9, step: 4}
  city: {default: oslo, choices: {oslo: Oslo, rome: Rome}}
---
At {slider}`x` it is {live}`risky(x)`, beside {live}`x + 100`, on a {text}`weekday(x)`.
In {slider}`city`, {live}`median(city)`.

:::{figure} picture(x)
:::
"""
ARRAYS = """import numpy as np


def checks(n):
    noise = np.random.default_rng(1).random(n)
    line = np.polynomial.Polynomial.fit(np.arange(n), 3 * np.arange(n), 1)
    peak = np.abs(np.fft.rfft(np.ones(n)))[0]
    solved = np.linalg.solve(2 * np.eye(n), np.ones(n)).sum()
    return peak + solved + line(1) + np.median(np.loadtxt(["1", "2", "9"])) + (noise < 1).sum()
"""
FILES = {
    "index.md": PAGE,
    "model.py": MODULE,
    "oslo.txt": "1 2 9",
    "rome.txt": "10 20 90",
    "arrays.py": ARRAYS,
    "arrays.md": "---\npage: arrays\nsubject: arrays.py\npackages: [numpy]\n"
    "variables: {n: {default: 2, min: 2, max: 9, step: 1}}\n---\n{slider}`n` {live}`checks(n)`",
    "none.md": "---\npage: none\nsubject: none\nvariables: {L: {default: 1, min: 1, max: 9}}\n---\n"
    "{slider}`L` {live}`L * sin(pi / 6) : metres`",
    "training.md": "---\npage: training\n---\n{slider}`B` {live}`B / 2`",
}


@pytest.fixture(scope="module")
def site(web, web_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    build(folder, training_site, web_root / "own-code", strict=True)
    return f"{web}own-code/"


@pytest.fixture(scope="module")
def chapter(open_shared_reader, site):
    return open_shared_reader(site)


def has_no_value(reader, reason):
    reader.shows("risky(x)", "n/a")
    reader.out("risky(x)").hover()
    expect(reader.page.locator("#sw-tip")).to_contain_text(reason)
    reader.page.mouse.move(0, 0)


def goes_on(reader):
    reader.type("x", "6", "main")
    reader.shows("risky(x)", "60")


def test_an_error_shows_as_missing_with_its_line_and_the_rest_goes_on(reader):
    reader.type("x", "2", "main")
    has_no_value(reader, "risky failed with KeyError: 'missing' (model.py, line 9).")
    reader.shows("x + 100", "102")
    # The first of January 2024 was a Monday.
    reader.shows("weekday(x)", "Tuesday")
    expect(reader.drawing("drawing")).to_contain_text("n/a: picture failed with ZeroDivisionError")
    goes_on(reader)
    expect(reader.drawing("drawing").locator("text")).to_have_text("1.5")


@pytest.mark.parametrize("x", [3, 4], ids=["a loop in Python", "a loop in C"])
def test_a_function_that_never_returns_is_stopped_and_the_rest_goes_on(reader, x):
    reader.type("x", str(x), "main")
    reader.shows("x + 100", f"10{x}")
    has_no_value(reader, "risky did not return within 5 seconds")
    goes_on(reader)


def test_a_file_that_only_another_choice_opens_is_there(reader):
    reader.control("city", "main").select_option("rome")
    reader.shows("median(city)", "20")


def test_a_drawings_style_sheet_reaches_nothing_else(reader):
    expect(reader.drawing("drawing").locator("text")).to_have_css("fill", "rgb(1, 2, 3)")
    expect(reader.page.locator("main section p").first).not_to_have_css("font-size", "30px")


def test_numpys_compiled_parts_all_load(open_reader, site):
    # With n = 8: a peak of 8, a sum of 4, a line through 3, a median of 2, and 8 numbers below 1.
    open_reader(f"{site}arrays.html#n=8").shows("checks(n)", "25")


def test_each_page_loads_only_its_own_code_and_takes_no_other_subjects_state(open_reader, site):
    reader, asked = open_reader(f"{site}training.html#B=8&L=4"), []
    reader.shows("B / 2", "4")
    reader.page.on("request", lambda request: asked.append(request.url))
    reader.page.locator('nav a[href^="none.html"]').click()
    reader.page.wait_for_url("**/none.html*")
    reader.ready().shows("L * sin(pi / 6)", "0.5 metres")
    expect(reader.page.locator("#sw-link-notice")).to_be_hidden()
    reader.type("L", "2", "main")
    reader.shows("L * sin(pi / 6)", "1 metre")
    assert [url for url in asked if "assets/own-" in url or "/packages-" in url or "/late-" in url] == []


def test_the_offline_file_runs_each_subjects_own_code(open_reader, site, web_root):
    address = (web_root / "own-code" / "shardwise-offline.html").as_uri()
    open_reader(f"{address}?page=arrays#n=8", offline=True).shows("checks(n)", "25")
    open_reader(f"{address}#x=6", offline=True).shows("risky(x)", "60")


def test_the_preview_runs_the_module_as_it_was_last_saved(open_reader, tmp_path):
    page = "---\nsubject: m.py\nvariables: {x: {default: 1, min: 1, max: 9}}\n---\n{slider}`x` {live}`f(x)`"
    (tmp_path / "index.md").write_text(page)
    (tmp_path / "m.py").write_text("def f(x): return 2 * x")
    preview = Preview(tmp_path, training_site, package_runtime, report=lambda _: None)
    preview.refresh()
    with listen(preview, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        reader = open_reader(f"http://127.0.0.1:{server.server_port}/#x=3")
        reader.shows("f(x)", "6")
        (tmp_path / "m.py").write_text("from fractions import Fraction\ndef f(x): return Fraction(x) / 4")
        preview.refresh()
        reader.shows("f(x)", "0.75")
        reader.page.goto("about:blank")
        server.shutdown()


VALUES = """(async () => {
  while (document.documentElement.dataset.engine === "loading") await new Promise((go) => setTimeout(go, 50));
  return [...document.querySelectorAll(".live")].slice(0, 2).map((value) => value.textContent);
})()"""
IN_OTHER_BROWSERS = [("arrays.html#n=8", ["25"]), ("index.html#x=3", ["n/a", "103"])]


@pytest.mark.sweep
@pytest.mark.parametrize(("address", "values"), IN_OTHER_BROWSERS)
def test_numpy_loads_and_a_loop_is_stopped_in_firefox(site, web_root, tmp_path, address, values):
    copy = shutil.copytree(web_root / "own-code", tmp_path / "web")
    with Firefox(tmp_path) as firefox, serving(copy) as origin:
        with (copy / address.partition("#")[0]).open("a", encoding="utf-8") as html:
            html.write(f"<script>{firefox.reporting(VALUES)}</script>")
        firefox.open(origin + address)
        assert firefox.next_report() == values


@pytest.mark.sweep
def test_the_same_in_webkit_under_the_hosts_policy(site, web_root, tmp_path):
    with webkit(tmp_path) as safari, serving(web_root / "own-code", under_policy("hosting.md")) as origin:
        for address, values in IN_OTHER_BROWSERS:
            safari.open(origin + address)
            safari.until_live()
            assert safari.run(VALUES) == values
