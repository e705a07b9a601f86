"""The loader with the real runtime: wherever a page can be, and whatever can go wrong."""

import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from firefox import Firefox
from loader_probe import write_engine, write_site
from reader import serving, stop_clock

from shardwise.errors import InputError
from shardwise_site.runtime.compilers import compilers_to_try
from shardwise_site.runtime.engine import ENGINE, yaml_files

START = """async () => {
  self.progress = [];
  self.engine = await startEngine({ scripts, onProgress: (...step) => progress.push(step) });
}"""
FAILURE_TO_START = f"() => ({START})().then(() => 'started', (error) => error.message)"


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return write_engine(tmp_path_factory.mktemp("engine"))


@pytest.fixture(scope="module")
def site(engine, tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("root") / "some" / "sub path", engine)


@pytest.fixture(scope="module")
def url(site):
    with serving(site.parents[1]) as origin:
        yield f"{origin}some/sub%20path/"


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def running(browser, url):
    """A page whose engine has started, and the addresses that it asked for."""
    with browser.new_context() as context:
        requested = []
        context.on("request", lambda request: requested.append(request.url))
        page = context.new_page()
        page.goto(url)
        page.evaluate(START)
        yield page, requested


def call(page, op, *args):
    script = "(request) => engine.call(request).then((r) => r.result, (e) => ({ message: e.message, ...e }))"
    return page.evaluate(script, {"op": op, "args": list(args)})


def test_it_runs_under_a_sub_path_and_asks_nothing_of_other_hosts(running, url):
    page, requested = running
    assert call(page, "square", 12) == 144
    assert call(page, "data") == ["µ"]
    assert [address for address in requested if not address.startswith((url, "data:", "blob:"))] == []


def test_progress_rises_in_small_steps_through_both_phases(running):
    steps = running[0].evaluate("progress")
    assert steps == sorted(steps, key=lambda step: (step[1] == "start", step[0]))
    downloads = [fraction for fraction, phase in steps if phase == "download"]
    assert (downloads[0], downloads[-1], steps[-1]) == (0, 1, [1, "start"])
    assert max(after - before for before, after in pairwise(downloads)) < 0.12


def test_late_imports_and_codecs_survive_trimming(running):
    # 10^20000 has ⌊20000 × log2(10)⌋ + 1 = 66,439 bits.
    expected = [
        "B / DP",
        ["a", "b,c"],
        {"x": 2},
        ["fsdp"],
        "3/4",
        [2],
        "'a b'",
        "2024-02-29",
        ["µ"] * 5,
        66439,
    ]
    assert call(running[0], "library") == expected


def test_an_exception_rejects_its_own_call_alone(running):
    page, _ = running
    error = call(page, "fail")
    assert (error["message"], error.get("fatal")) == ("ValueError: no good", None)
    assert re.search(r'worker\.py", line \d+, in fail', error["traceback"])
    assert call(page, "recurse")["message"].startswith("RecursionError")
    assert call(page, "square", 3) == 9


def test_memory_is_flat_over_thousands_of_calls(running):
    page, _ = running
    burst = """async (count) => {
      const padding = "µ".repeat(20000);
      while (count--) await engine.call({ op: count % 9 ? "data" : "fail", padding }).catch(() => {});
      return (await engine.call({ op: "memory" })).result;
    }"""
    before, after = page.evaluate(burst, 90), page.evaluate(burst, 2700)
    assert (after["heap"], after["handles"]) == (before["heap"], before["handles"])
    assert after["objects"] - before["objects"] < 50


def test_the_folder_works_from_disk_and_stop_ends_open_calls(tab, site):
    tab.goto((site / "index.html").as_uri())
    tab.evaluate(START)
    assert call(tab, "square", 5) == 25
    stopped = "() => { const open = engine.call({op: 'spin'}); engine.stop(); return open.catch(String); }"
    assert tab.evaluate(stopped) == "Error: The engine was stopped."


def test_the_single_file_fetches_nothing_and_restarts_after_a_crash(tab, site, tmp_path):
    tab.context.set_offline(True)
    tab.goto(Path(shutil.copy(site / "single.html", tmp_path)).as_uri())
    tab.evaluate(START)
    assert {phase for _, phase in tab.evaluate("progress")} == {"start"}
    assert call(tab, "crash")["fatal"]
    assert call(tab, "square", 2)["message"].startswith("The engine stopped")
    tab.evaluate(START)
    assert call(tab, "square", 2) == 4


def test_it_runs_in_a_sandboxed_frame_and_gives_up_on_a_silent_worker(tab, url, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe sandbox="allow-scripts" src="{url}"></iframe>')
    tab.clock.install()
    with serving(tmp_path) as other_origin:
        tab.goto(other_origin)
    frame = tab.frames[1]
    frame.evaluate(START)
    assert (frame.evaluate("origin"), call(frame, "square", 7)) == ("null", 49)
    frame.evaluate("() => { self.outcome = engine.call({ op: 'spin' }).catch(String); }")
    tab.clock.run_for(100_000)
    assert frame.evaluate("outcome") == "Error: The engine stopped answering."


def test_each_bad_download_is_named_and_a_retry_succeeds(tab, url):
    def flip_a_byte(route):
        text = route.fetch().text()
        route.fulfill(body=text[:900] + ("B" if text[900] == "A" else "A") + text[901:])

    tab.goto(url)
    # Any other script may have arrived during an earlier attempt, and would not be asked for again.
    for answer, message in [
        (flip_a_byte, r"\(pyodide\.asm\.wasm\) is damaged"),
        (lambda route: route.fulfill(status=404), r"\(wasm-2\.\w+\.js\) could not be downloaded"),
        (lambda route: route.fulfill(body="<p>Sign in"), r"\(wasm-2\.\w+\.js\) is damaged"),
    ]:
        tab.route(re.compile(r"wasm-2\."), answer, times=1)
        assert re.search(message, tab.evaluate(FAILURE_TO_START))
    tab.evaluate(START)
    assert call(tab, "square", 4) == 16


def test_a_slow_line_is_waited_for_as_long_as_something_arrives(tab, url):
    """A script of 150 kB takes 11 s at 115 kbit/s, and all of them take minutes."""
    asked = []
    stop_clock(tab)
    tab.route(re.compile("assets"), lambda route: asked.append(route))
    tab.goto(url)
    tab.evaluate(f"() => {{ self.outcome = ({FAILURE_TO_START})(); }}")
    for number, script in enumerate(tab.evaluate("scripts")):
        assert script["bytes"] < 115e3 / 8 * 20
        while len(asked) <= number:
            tab.evaluate("0")
        tab.clock.run_for(11_000)
        assert len(asked) == number + 1, "one at a time"
        asked[number].continue_()
    assert tab.evaluate("outcome") == "started"


def test_a_stalled_download_fails_after_a_short_silence(tab, url):
    tab.clock.install()
    tab.route(re.compile("assets"), lambda route: None)
    tab.goto(url)
    tab.evaluate(f"() => {{ self.outcome = ({FAILURE_TO_START})(); }}")
    tab.clock.run_for(30_000)
    assert "is taking too long to download" in tab.evaluate("outcome")
    tab.unroute_all(behavior="ignoreErrors")


def test_a_browser_without_webassembly_is_told_so(tab, url):
    tab.add_init_script("delete self.WebAssembly")
    tab.goto(url)
    assert "needs WebAssembly" in tab.evaluate(FAILURE_TO_START)


@pytest.mark.parametrize(
    ("left_out", "outcome"),
    [
        ("", "started"),
        ("'wasm-unsafe-eval'", "could not start: .*WebAssembly"),
        ("blob:", "could not start"),
        ("data:", "would not run the engine’s worker"),
    ],
)
def test_the_documented_policy_is_enough_and_python_needs_what_it_says(tab, url, left_out, outcome):
    manual = (Path(__file__).parents[1] / "docs" / "hosting.md").read_text(encoding="utf-8")
    policy = re.search(r"Content-Security-Policy: (.*)", manual)[1].replace(left_out, "")
    headers = {"Content-Security-Policy": policy, "Content-Type": "text/html"}
    tab.route(url, lambda route: route.fulfill(response=route.fetch(), headers=headers))
    tab.goto(url)
    assert re.search(outcome, tab.evaluate(FAILURE_TO_START))


@pytest.mark.sweep
@pytest.mark.parametrize("compiler", ["pyodide-build", "node", "source"])
def test_the_output_of_each_compiler_runs(tab, engine, tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("SHARDWISE_COMPILER", compiler)
    try:
        compilers_to_try()
    except InputError as error:
        pytest.skip(str(error))
    tab.goto((write_site(tmp_path, engine) / "index.html").as_uri())
    tab.evaluate(START)
    assert call(tab, "library")[0] == "B / DP"


@pytest.mark.sweep
def test_every_module_of_the_real_engine_imports_on_the_trimmed_library(tab, tmp_path):
    engine = shutil.copytree(ENGINE, tmp_path / "shardwise")
    paths = (path.relative_to(tmp_path).with_suffix("") for path in engine.rglob("*.py"))
    modules = sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)
    # It needs NumPy, so the tests of pages that ask for NumPy load it.
    modules.remove("shardwise.explorable.own.wide_integers")
    with (engine / "explorable" / "worker.py").open("a", encoding="utf-8") as worker:
        worker.write(f"\nhandle = lambda _: str(len([__import__(name) for name in {modules}]))\n")
    tab.goto((write_site(tmp_path / "site", engine, packages=yaml_files()) / "index.html").as_uri())
    tab.evaluate(START)
    assert tab.evaluate("engine.call({})") == len(modules)


@pytest.mark.sweep
def test_firefox_runs_it_hosted_from_disk_and_in_a_frame(engine, tmp_path):
    with Firefox(tmp_path) as firefox, serving(tmp_path) as origin, serving(tmp_path) as other_origin:
        square = 'startEngine({ scripts }).then((engine) => engine.call({ op: "square", args: [9] }))'
        site = write_site(tmp_path / "site", engine, then=firefox.reporting(square))
        (tmp_path / "host.html").write_text(f'<iframe sandbox="allow-scripts" src="{origin}site/"></iframe>')
        pages = [f"{origin}site/", f"{other_origin}host.html", *(p.as_uri() for p in site.glob("*.html"))]
        firefox.open(*pages)
        assert [firefox.next_report() for _ in pages] == [{"result": 81}] * 4
