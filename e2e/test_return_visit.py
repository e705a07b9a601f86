"""A later visit goes on from a snapshot of Python's memory, or starts plainly if there is no sound one."""

import re
import shutil

import pytest
from firefox import Firefox
from loader_probe import write_engine, write_site
from playwright.sync_api import expect
from reader import RUNTIME, serving
from webkit import webkit

from shardwise import plan
from shardwise.planner.wording import fit_sentence

KEPT = "Object.keys(localStorage).filter((key) => key.startsWith('shardwise snapshot')).length"
# Gives the engine's table, and whether it was downloaded.
VISIT = """(async () => {
  let downloaded = false;
  const onProgress = (_, phase) => { downloaded ||= phase === "download"; };
  const engine = await startEngine({ scripts, onProgress });
  await engine.keep();
  return [(await engine.call({ op: "data" })).result[0], downloaded];
})()"""
HELPERS = """
self.inStore = (work) => new Promise((resolve, reject) => {
  indexedDB.open("shardwise").onsuccess = ({ target: { result: database } }) => {
    const transaction = database.transaction("snapshots", "readwrite");
    const request = work(transaction.objectStore("snapshots"));
    transaction.oncomplete = () => { database.close(); resolve(request.result); };
    transaction.onabort = reject;
  };
});
self.entries = () => inStore((store) => store.getAll());
self.snapshots = (site, hash = "a", parts = ["engine"]) =>
  SnapshotStore.for(parts.map((part) => ({ url: `/${site}/assets/${part}-1.${hash}.js` })));
self.keep = (name, ...where) => snapshots(...where).fill(async () => ({ name }));
self.kept = async (...where) => (await snapshots(...where).take())?.name ?? null;
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return write_engine(tmp_path_factory.mktemp("engine"))


@pytest.fixture(scope="module")
def probe(engine, web_root, web):
    write_site(web_root / "returning", engine)
    return f"{web}returning/"


@pytest.fixture
def tab(browser, probe):
    with browser.new_context() as context:
        context.add_init_script(HELPERS)
        page = context.new_page()
        page.goto(probe)
        yield page


def visit(tab):
    tab.reload()
    return tab.evaluate(VISIT)


def test_a_return_to_the_chapter_fetches_no_runtime_and_remembers_no_state(open_reader, site):
    reader = open_reader(f"{site}#hardware=h100&B=4M&DP=64")
    reader.page.wait_for_function(KEPT)
    asked = []
    reader.page.on("request", lambda request: asked.append(request.url))
    reader.page.goto(f"{site}index.html#DP=1000")
    reader.ready().shows("dp.tokens", "2,000")
    # 459 TFLOP/s over 180 GB/s, on the default chip.
    reader.shows("fsdp.floor", "2,550")
    reader.type("B", "3M")
    reader.shows("dp.tokens", "3,000")
    assert not any(map(RUNTIME.search, asked))
    assert len(reader.page.workers) == 1


def test_a_damaged_snapshot_gives_way_to_a_plain_start_and_is_replaced(tab):
    assert visit(tab) == ["µ", True]
    tab.evaluate(
        """async () => {
          const [entry] = await entries();
          const bytes = new Uint8Array(await entry.snapshot.engine.arrayBuffer());
          bytes[bytes.length - 1000] ^= 1;
          entry.snapshot.engine = new Blob([bytes]);
          await inStore((store) => store.put(entry));
        }"""
    )
    assert [visit(tab), visit(tab)] == [["µ", True], ["µ", False]]


def test_a_seal_breaks_if_any_byte_is_changed_or_lost(tab):
    opened = tab.evaluate(
        """async () => {
          const sealed = seal({ a: Uint8Array.of(1, 2, 3, 4, 5, 6, 7, 8), bc: Uint8Array.of(9, 0, 0, 0) });
          const bytes = new Uint8Array(await sealed.arrayBuffer());
          const flips = [...bytes].map((byte, at) => bytes.with(at, byte ^ 0x80));
          const cuts = [...bytes].map((_, at) => bytes.slice(0, at));
          const read = async (copy) => unseal(copy.buffer);
          const open = (copy) => read(copy).then(({ a, bc }) => [...a, ...bc], () => null);
          return (await Promise.all([bytes, ...flips, ...cuts].map(open))).filter(Boolean);
        }"""
    )
    # A byte of padding may change, which alters no file.
    assert 1 <= len(opened) <= 4
    assert all(files == [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0, 0] for files in opened)


def test_a_new_deployment_or_browser_passes_over_the_snapshot_and_replaces_it(tab):
    tab.evaluate("keep('old', 'book', 'a')")
    assert tab.evaluate("Promise.all([kept('book', 'a'), kept('book', 'b')])") == ["old", None]
    tab.evaluate("keep('new', 'book', 'b')")
    assert [entry["snapshot"]["name"] for entry in tab.evaluate("entries()")] == ["new"]
    tab.evaluate("Object.defineProperty(navigator, 'userAgent', { value: 'the next version' }) && 0")
    assert tab.evaluate("kept('book', 'b')") is None


def test_sites_on_one_origin_keep_apart_and_only_the_four_newest_snapshots_stay(tab):
    places = [["one"], ["two"], ["one", "a", ["engine", "planner"]], ["one/two", "b"], ["three", "c"]]
    tab.clock.install()
    for number, place in enumerate(places):
        tab.clock.fast_forward(1000)
        tab.evaluate("([name, place]) => keep(name, ...place)", [number, place])
    assert [tab.evaluate("(place) => kept(...place)", place) for place in places] == [None, 1, 2, 3, 4]
    assert (len(tab.evaluate("entries()")), tab.evaluate(KEPT)) == (4, 4)


def test_frames_that_start_together_make_one_snapshot(tab):
    together = """async () => {
      let made = 0;
      await Promise.all([1, 2, 3].map(() => snapshots("book").fill(async () => ({ name: ++made }))));
      return made;
    }"""
    assert tab.evaluate(together) == 1


@pytest.mark.parametrize(
    "trouble",
    [
        "inStore((store) => store.clear())",
        "IDBFactory.prototype.open = () => { throw new DOMException('', 'InvalidStateError'); }",
        "IDBFactory.prototype.open = () => ({})",
    ],
    ids=["evicted", "private window", "never answers"],
)
def test_storage_that_fails_later_gives_no_snapshot(tab, trouble):
    tab.evaluate("keep('kept', 'book')")
    tab.evaluate(f"async () => {{ await ({trouble}); }}")
    assert tab.evaluate("kept('book')") is None
    assert tab.evaluate(KEPT) == 0


def test_a_full_store_keeps_no_note(tab):
    tab.evaluate("IDBObjectStore.prototype.put = function () { this.transaction.abort(); }; 0")
    tab.evaluate("keep('kept', 'book')")
    assert (tab.evaluate("kept('book')"), tab.evaluate(KEPT)) == (None, 0)


@pytest.mark.sweep
def test_with_no_room_for_a_snapshot_the_engine_goes_on(tab, web):
    quota = {"origin": web.rstrip("/"), "quotaSize": 1_000_000}
    tab.context.new_cdp_session(tab).send("Storage.overrideQuotaForOrigin", quota)
    assert (tab.evaluate(VISIT), tab.evaluate(KEPT)) == (["µ", True], 0)


def test_a_sandboxed_frame_and_a_page_from_disk_have_no_snapshot_store(tab, probe, web_root):
    tab.set_content(f'<iframe sandbox="allow-scripts" src="{probe}"></iframe>')
    assert tab.frames[1].evaluate("SnapshotStore.for(scripts)") is None
    tab.goto((web_root / "returning" / "index.html").as_uri())
    assert tab.evaluate("SnapshotStore.for(scripts)") is None


@pytest.mark.sweep
def test_a_changed_engine_is_not_mistaken_for_the_kept_one(tab, tmp_path):
    with serving(tmp_path) as origin:
        for edition in ("first", "second"):
            engine = write_engine(tmp_path / edition)
            (engine / "explorable" / "table.json").write_text(f'["{edition}"]')
            shutil.rmtree(tmp_path / "site", ignore_errors=True)
            write_site(tmp_path / "site", engine)
            tab.route(re.compile("main.js"), lambda route: route.continue_())  # turns the HTTP cache off
            tab.goto(f"{origin}site/")
            assert [visit(tab), visit(tab)] == [[edition, True], [edition, False]]
        assert len(tab.evaluate("entries()")) == 1


@pytest.mark.sweep
def test_the_planner_goes_on_from_a_snapshot_of_its_own(open_reader, site):
    reader = open_reader(f"{site}planner.html#model=llama-3-8b&chips=64")
    reader.page.wait_for_function(KEPT)
    reader.page.route(RUNTIME, lambda route: route.abort())
    reader.page.goto(f"{site}planner.html?again#chips=256")
    reader.ready()
    job = {"model": "llama-3-70b", "hardware": "tpu-v5p", "chips": 256, "seq_len": 8192, "batch_tokens": 2e6}
    expect(reader.page.locator(".headline")).to_have_text(fit_sentence(plan(job).best))


@pytest.mark.sweep
def test_firefox_goes_on_from_a_snapshot(engine, tmp_path):
    with Firefox(tmp_path) as firefox, serving(tmp_path) as origin:
        twice = f"{VISIT}.then(async (first) => [first, await {VISIT}])"
        write_site(tmp_path / "site", engine, then=firefox.reporting(twice))
        firefox.open(f"{origin}site/")
        assert firefox.next_report() == [["µ", True], ["µ", False]]


@pytest.mark.sweep
def test_webkit_starts_plainly_in_a_private_window_and_can_go_on_from_a_snapshot(probe, tmp_path):
    """Its driver opens only private windows, which store nothing, so the second store is in memory."""
    in_memory = """Object.assign(SnapshotStore.prototype, {
      take: async () => self.shelved,
      fill: async (make) => { self.shelved = await make(); },
    }) && 0"""
    with webkit(tmp_path) as browser:
        browser.open(probe)
        assert browser.run(VISIT) == ["µ", True]
        browser.run(in_memory)
        assert [browser.run(VISIT), browser.run(VISIT)] == [["µ", True], ["µ", False]]
