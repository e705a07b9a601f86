"""The single file and the built folder, opened from disk with the network off."""

from planner_parts import part, text
from playwright.sync_api import expect


def follow(reader, label):
    reader.page.get_by_role("navigation", name="Pages").get_by_role("link", name=label).click()
    expect(reader.page.locator(".masthead [aria-current]")).to_have_text(label)
    return reader.ready()


def test_the_downloaded_file_is_live_and_carries_state_between_its_pages(open_reader, site, tmp_path):
    online = open_reader(site, wait=False).page
    with online.expect_download() as download:
        online.get_by_role("link", name="Download for offline use").click()
    file = tmp_path / "a folder" / download.value.suggested_filename
    download.value.save_as(file)
    online.goto("about:blank")
    assert (file.name, file.stat().st_size <= 9_000_000) == ("shardwise-offline.html", True)

    reader, asked = open_reader(offline=True), []
    page = reader.page
    page.on("request", lambda request: asked.append(request.url))
    page.goto(file.as_uri())
    reader.ready().type("B", "1M")
    reader.shows("fsdp.compute_bound", "communication-bound")
    assert page.evaluate("document.fonts.load('1em \"Shardwise Serif\"').then((found) => found.length)") == 1

    page.get_by_role("link", name="Licences").dispatch_event("click")
    expect(page.get_by_role("complementary", name="Licences")).to_contain_text("Mozilla Public License")
    expect(page.get_by_role("complementary", name="Licences")).to_be_visible()

    follow(reader, "Accuracy")
    follow(reader, "Planner").control("model").select_option("llama-3-405b")
    expect(reader.control("B")).to_have_attribute("data-value", "1000000")
    reader.type("chips", "8")
    # 405B parameters need terabytes, and eight chips hold 768 GB.
    assert "does not fit" in text(reader, "answer")

    reader.type("chips", "1024")
    assert "It fits" in text(reader, "answer")
    # This link is made by the engine, not by the build.
    part(reader, "detail").locator("a[data-with]").click()
    expect(page.locator(".masthead [aria-current]")).to_have_text("Chapter")
    reader.ready().shows("words.model", "LLaMA-3 405B")
    # It opens on the layout's own batch, which is 128 whole sequences.
    expect(reader.control("B")).to_have_attribute("data-value", str(128 * 8192))
    assert [address for address in asked if not address.startswith((file.as_uri(), "data:", "blob:"))] == []


def test_the_file_reads_with_scripts_off(open_reader, site_folder):
    address = (site_folder / "shardwise-offline.html").as_uri()
    reader = open_reader(address, wait=False, java_script_enabled=False, offline=True)
    expect(reader.out("fsdp.floor")).to_be_visible()
    reader.shows("fsdp.floor", "2,550")


def test_the_folder_works_from_disk(open_reader, site_folder):
    reader = open_reader(f"{(site_folder / 'index.html').as_uri()}#axes=3", offline=True)
    reader.shows("fsdp.floor", "850")
