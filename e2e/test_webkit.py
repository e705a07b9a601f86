"""A smoke test of the real site in WebKit: the chapter, the planner, frames and the offline file."""

import pytest
from policy import under_policy
from reader import FONTS_ARE_IN, serving
from webkit import ENTER, RIGHT, webkit

pytestmark = pytest.mark.sweep

BATCH = 'main [data-var="B"]'
VERDICT = """$('[data-out="fsdp.compute_bound"]').textContent"""
LOADED_WASM = "performance.getEntriesByType('resource').some(({ name }) => name.includes('/assets/wasm-'))"


@pytest.fixture(scope="module")
def safari(tmp_path_factory):
    with webkit(tmp_path_factory.mktemp("webkit")) as running:
        running.send("window/rect", width=1400, height=1000)
        yield running


def turns_at_a_million(safari):
    """At 2M tokens over 512 chips FSDP clears its floor of 2,550 tokens a chip. At 1M it does not."""
    safari.until_live()
    assert safari.run(VERDICT) == "compute-bound"
    safari.point(BATCH)
    safari.type(f"1M{ENTER}")
    safari.until("location.hash === '#B=1000000'")
    assert safari.run(VERDICT) == "communication-bound"


def test_the_chapter_under_its_policy_on_a_return_and_once_the_server_has_gone(safari, site_folder):
    with serving(site_folder, under_policy("hosting.md")) as site:
        safari.open(site)
        turns_at_a_million(safari)
        safari.point(BATCH, drag_px=40)
        assert float(safari.until("/B=(?!1000000$)(.*)/.exec(location.hash)?.[1]")) > 1e6
        live = 'main [data-out="fsdp.floor"]'
        assert safari.run(f"getComputedStyle($('{live}')).textDecorationStyle") == "dotted"
        safari.point(live)
        safari.until("$('#sw-tip').checkVisibility() && $('#sw-tip').textContent.includes('2,550')")
        safari.until("navigator.serviceWorker.controller !== null")
        safari.until("Object.keys(localStorage).some((key) => key.includes('snapshot'))")
        safari.open(site)
        turns_at_a_million(safari)
        assert not safari.run(LOADED_WASM), "a return goes on from the snapshot"
    safari.open(site)
    turns_at_a_million(safari)


def test_scrolling_back_from_a_section_never_jumps(safari, site):
    safari.open(f"{site}#pipelining")
    safari.until(FONTS_ARE_IN)
    moves = safari.run(
        """(async () => {
          const frames = async (count) => { while (count--) await new Promise(requestAnimationFrame); };
          const top = () => $("#pipelining").getBoundingClientRect().top;
          const moves = [];
          await frames(25);
          while (moves.length < 16) {
            const before = top();
            scrollBy(0, -500);
            await frames(4);
            moves.push(top() - before);
          }
          return moves;
        })()"""
    )
    assert moves == pytest.approx([500] * 16, abs=2)


def test_the_planner(safari, site):
    safari.open(f"{site}planner.html#model=llama-3-405b&chips=8")
    safari.until_live()
    safari.until("$('html').dataset.plan === 'done'")
    # 405B parameters need terabytes, and eight chips hold 768 GB.
    assert "does not fit" in safari.run("$('.answer .headline').textContent")


def test_the_offline_file(safari, site_folder):
    safari.open((site_folder / "shardwise-offline.html").as_uri())
    turns_at_a_million(safari)


def test_a_sandboxed_frame_on_another_origin(safari, site, tmp_path):
    frame = f'data-shardwise sandbox="allow-scripts" height=20 width=700 src="{site}embed/meter-fsdp.html"'
    listen = "addEventListener('shardwise:state', ({ detail }) => { self.heard = detail.state; })"
    (tmp_path / "index.html").write_text(
        f'<!doctype html><iframe {frame}></iframe><script src="{site}embed.js"></script>'
        f"<script>{listen}</script>"
    )
    with serving(tmp_path) as origin:
        safari.open(origin)
        safari.until("$('iframe').offsetHeight > 100")
        safari.send("frame", id=0)
        safari.point('[data-var="axes"]')
        safari.type(RIGHT)
        safari.until_live()
        safari.send("frame", id=None)
        assert safari.until("self.heard?.axes") == "2"
        assert safari.run(LOADED_WASM), "the host page downloads the runtime"
