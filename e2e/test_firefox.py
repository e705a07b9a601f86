"""A smoke test of the real site in Firefox: hosted, with its server gone, as one file, and in a frame."""

import shutil

import pytest
from firefox import Firefox
from reader import serving

pytestmark = pytest.mark.sweep

# At 2M tokens over 512 chips FSDP clears its floor of 2,550 tokens a chip. At 1M it does not.
READ = """(async () => {
  const find = (selector) => document.querySelector(selector);
  const until = async (holds) => { while (!holds()) await new Promise((done) => setTimeout(done, 50)); };
  const verdict = () => find('[data-out="fsdp.compute_bound"]').textContent;
  const before = verdict();
  await until(() => document.documentElement.dataset.engine !== "loading");
  if (document.documentElement.dataset.engine !== "ready") return find("#sw-status").textContent;
  const after = verdict();
  await until(() => !find("figure").hasAttribute("data-outdated"));
  find(".embed-button").click();
  await until(() => find("#sw-embed a[download]").href);
  const picture = await (await fetch(find("#sw-embed a[download]").href)).text();
  if (location.protocol === "http:") await until(() => navigator.serviceWorker.controller);
  return [before, after, picture.includes("B = 1M") && picture.includes('fill="rgb(253, 252, 250)"')];
})()"""
RELOAD_WHEN_GONE = """setInterval(() => fetch("probe").catch(() => {
  if (!sessionStorage.gone) location.reload();
  sessionStorage.gone = true;
}), 200);"""
TURNED = ["compute-bound", "communication-bound", True]
FRAME = """new Promise((resolve) => {
  const frame = document.querySelector("iframe");
  addEventListener("shardwise:state", ({ detail }) => resolve([detail.state, frame.offsetHeight > 100]));
  shardwise.set(frame, { B: "1M" });
})"""


@pytest.fixture
def firefox(tmp_path):
    with Firefox(tmp_path) as running:
        yield running


def add_script(page, script):
    with page.open("a", encoding="utf-8") as html:
        html.write(f"<script>{script}</script>")


def test_hosted_and_again_once_the_server_has_gone(firefox, site_folder, tmp_path):
    copy = shutil.copytree(site_folder, tmp_path / "web" / "sub")
    add_script(copy / "index.html", firefox.reporting(READ) + RELOAD_WHEN_GONE)
    with serving(copy.parent) as origin:
        firefox.open(f"{origin}sub/#B=1000000")
        assert firefox.next_report() == TURNED
    assert firefox.next_report() == TURNED


def test_the_offline_file(firefox, site_folder, tmp_path):
    alone = tmp_path / "alone.html"
    shutil.copy(site_folder / "shardwise-offline.html", alone)
    add_script(alone, firefox.reporting(READ))
    firefox.open(f"{alone.as_uri()}#B=1000000")
    assert firefox.next_report() == TURNED


def test_a_sandboxed_frame_on_another_origin(firefox, site, tmp_path):
    frame = (
        f'<iframe data-shardwise sandbox="allow-scripts" height="20" src="{site}embed/board.html"></iframe>'
    )
    (tmp_path / "index.html").write_text(f'<!doctype html>{frame}<script src="{site}embed.js"></script>')
    add_script(tmp_path / "index.html", firefox.reporting(FRAME))
    with serving(tmp_path) as origin:
        firefox.open(origin)
        assert firefox.next_report() == [{"B": "1000000"}, True]
