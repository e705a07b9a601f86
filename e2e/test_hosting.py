"""The site on a plain static host: its size, its policy, and its service worker."""

import gzip
import re
import shutil

import pytest
from deployments import static_host
from playwright.sync_api import expect
from policy import under_policy
from reader import serving
from sweeps import sampled

CACHES = "caches.keys()"
RUNTIME = re.compile(r"assets/(wasm|pyodide|stdlib|engine)-")


def test_the_site_keeps_to_its_sub_path_its_policy_and_its_budgets(open_reader, site_folder):
    reader, requests = open_reader(service_workers="allow"), []
    page = reader.page
    page.on("request", lambda request: requests.append(request.url))
    with serving(site_folder.parent, under_policy("hosting.md")) as origin:
        site = f"{origin}{site_folder.name}/"
        page.goto(f"{site}#axes=3")
        reader.ready().shows("fsdp.floor", "850")
        asked = set(requests)
        until_kept(page)
        for other in ("accuracy.html", "planner.html"):
            page.goto(site + other)
            reader.ready()
        assert page.evaluate("navigator.serviceWorker.controller.scriptURL") == f"{site}service-worker.js"

    asked = {address for address in asked if not address.startswith(("data:", "blob:"))}
    assert [address for address in asked if not address.startswith(site)] == []
    names = [address.removeprefix(site) or "index.html" for address in asked]
    sizes = {name: len(gzip.compress((site_folder / name).read_bytes(), 6)) for name in names}
    assert sum(size for name, size in sizes.items() if not RUNTIME.match(name)) <= 300_000
    assert sum(sizes.values()) <= 4_100_000


@pytest.fixture
def host(tmp_path):
    with static_host(tmp_path) as running:
        yield running


def until_kept(page):
    """Waits for the newest service worker to take over, or to give up."""
    return page.evaluate(
        """async () => {
          const kept = await navigator.serviceWorker.register("service-worker.js");
          await kept.update();
          while (kept.installing || kept.waiting || kept.active?.state !== "activated")
            await new Promise((done) => setTimeout(done, 20));
        }"""
    )


def test_one_visit_is_enough_to_read_offline_and_a_new_deployment_replaces_it(open_reader, host):
    host.deploy("book", 1)
    reader = open_reader(f"{host.origin}book/", service_workers="allow")
    page = reader.page
    page.wait_for_function("navigator.serviceWorker.controller")

    host.up = False
    page.goto(f"{host.origin}book/other.html")
    expect(page.locator("h1")).to_have_text("Other 1")
    page.goto(f"{host.origin}book/?from=mail#axes=3")
    reader.ready().shows("fsdp.floor", "850")
    old_picture = page.locator("main img").get_attribute("src")

    host.up = True
    host.deploy("book", 2)
    host.asked.clear()
    page.reload()
    expect(page.locator("h1")).to_have_text("Edition 2")
    until_kept(page)
    assert not any(map(RUNTIME.search, host.asked)), "the runtime is unchanged, so it is not fetched again"
    assert page.evaluate("(path) => fetch(path).then((answer) => answer.ok)", old_picture)

    host.deploy("book", 3)
    until_kept(page)
    assert len(page.evaluate(CACHES)) == 2
    host.up = False
    page.reload()
    expect(page.locator("h1")).to_have_text("Edition 3")
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 3)
    reader.ready()


def test_the_address_without_its_last_slash_opens_offline(open_reader, host):
    host.deploy("book", 1)
    page = open_reader(f"{host.origin}book/NOTICES.txt", wait=False, service_workers="allow").page
    until_kept(page)
    host.up = False
    page.goto(f"{host.origin}book")
    expect(page.locator("h1")).to_have_text("Edition 1")


def test_a_first_visit_to_a_page_with_no_engine_keeps_a_copy(open_reader, site):
    page = open_reader(f"{site}accuracy.html", service_workers="allow").page
    page.wait_for_function("navigator.serviceWorker.controller")
    assert page.evaluate("caches.match('index.html').then(Boolean)")


@pytest.mark.parametrize(
    "fault", sampled(["a missing asset", "a wrong asset", "a page of another build"], every=3)
)
def test_half_a_deployment_is_never_kept(open_reader, host, fault):
    host.deploy("book", 1)
    page = open_reader(f"{host.origin}book/NOTICES.txt", wait=False, service_workers="allow").page
    until_kept(page)
    kept = page.evaluate(CACHES)
    folder = host.folder / "web" / "book"
    old_page = (folder / "index.html").read_bytes()

    host.deploy("book", 2)
    (picture,) = folder.glob("assets/picture-*")
    if fault == "a missing asset":
        picture.unlink()
    elif fault == "a wrong asset":
        picture.write_text("<p>Sign in")
    else:
        (folder / "index.html").write_bytes(old_page)
    until_kept(page)
    assert page.evaluate(CACHES) == kept

    host.up = False
    page.goto(f"{host.origin}book/")
    expect(page.locator("h1")).to_have_text("Edition 1")
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 1)


def test_it_keeps_to_its_own_scope_and_caches_and_lets_retries_through(open_reader, host):
    host.deploy("", 1)
    shutil.copytree(host.folder / "web", host.folder / "web" / "inner")
    page = open_reader(f"{host.origin}inner/NOTICES.txt", wait=False, service_workers="allow").page
    until_kept(page)
    page.evaluate("caches.open('a neighbour').then(() => {})")
    others = page.evaluate(CACHES)
    page.goto(f"{host.origin}NOTICES.txt")
    for edition in (2, 3, 4):
        host.deploy("", edition)
        until_kept(page)
    assert page.evaluate(CACHES)[:2] == others and len(others) == 2

    script = f"/assets/{next(iter(host.runtime.scripts))}"
    host.asked.clear()
    for address in (script, f"{script}?retry=1", f"/inner{script}"):
        page.evaluate("(address) => fetch(address).then((answer) => answer.status)", address)
    assert [path for path in host.asked if "assets" in path] == [f"{script}?retry=1", f"/inner{script}"]


def test_the_kept_page_stands_in_for_one_that_stalls_part_way(host, open_reader):
    host.deploy("book", 1)
    page = open_reader(f"{host.origin}book/NOTICES.txt", wait=False, service_workers="allow").page
    until_kept(page)
    host.deploy("book", 2)
    host.stalls.append("index.html")
    page.goto(f"{host.origin}book/index.html", wait_until="commit")
    expect(page.locator("h1")).to_have_text("Edition 1")


def test_only_a_page_with_an_accent_fetches_the_accented_letters(open_reader, site_from):
    loaded = """() => [...document.fonts]
      .filter((face) => face.status !== "unloaded" && face.unicodeRange.startsWith("U+C0"))
      .map((face) => `${face.style} ${face.weight}`)"""
    site = site_from("A plain word, and *another*.")
    page = open_reader(site, wait=False).page
    page.wait_for_selector("html[data-opened]:not(.awaiting-fonts)", state="attached")
    assert page.evaluate(loaded) == []
    with page.expect_response(re.compile("serif-italic")) as fetched:
        page.locator("main em").evaluate("(word) => { word.textContent = 'naïve'; }")
    assert fetched.value.ok
    assert page.evaluate(loaded) == ["italic 400"]
