"""What a built site holds."""

import json
import re
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest
import yaml
from write_reference import REFERENCE, reference

from shardwise.chapter.figures.registry import FIGURES
from shardwise_site.runtime.distribution import PYTHON

WORKFLOW = Path(__file__).parents[2] / ".github" / "workflows" / "pages.yml"
NOTES = {
    "a.md": '---\ntitle: A <b> & "c"\nsubtitle: About\ndefaults: {DP: 64}\n---\n![](p.png) [x](other.html)',
    "b.md": "---\npage: other\ndescription: More\n---\n# Other\n[table](data.csv)",
    "p.png": b"\x89PNG",
    "data.csv": "a,b",
}


@pytest.fixture
def files(built):
    return built(NOTES)


def test_every_asset_that_a_page_names_is_there_under_the_hash_of_its_content(files):
    named = {
        path
        for name in files
        if name.endswith(".html") and "offline" not in name
        for path in re.findall(r'(?:src|href)="(?:\.\./)?(assets/.*?)"', files[name].decode())
    }
    assert {Path(path).suffix for path in named} == {".js", ".css", ".svg", ".png", ".csv"}
    for path in named:
        assert sha256(files[path]).hexdigest()[:12] in path


def test_each_page_has_a_title_a_description_and_an_icon(files):
    index, other = files["index.html"].decode(), files["other.html"].decode()
    assert "<title>A &lt;b&gt; &amp; &#34;c&#34;</title>" in index and "<title>Other</title>" in other
    assert 'name="description" content="About"' in index and 'name="description" content="More"' in other
    assert '<link rel="icon" href="assets/icon-' in index


def test_a_site_whose_pages_all_have_names_opens_on_the_first(built):
    files = built({"a.md": "---\npage: one\n---\nText"})
    assert files["index.html"] == files["one.html"]


def test_every_figure_has_an_embed_with_its_controls_and_the_sites_defaults(files):
    for name, figure in FIGURES.items():
        html = files[f"embed/{name}.html"].decode()
        assert {"model", "hardware", *figure.controls} <= set(re.findall(r'data-var="(\w+)"', html))
    assert 'data-var="DP" data-value="64"' in files["embed/meter-dp.html"].decode()


def test_the_offline_file_refers_to_nothing_outside_itself_and_has_the_licences(files):
    html = files["shardwise-offline.html"].decode()
    markup = re.sub(r"(?s)<script.*?</script>", "", html)
    addresses = re.findall(r'(?:src=|href=|url\()"([^"]*)', markup)
    assert {"?page=other", "data:image/png;base64,iVBORw==", "data:text/csv;base64,YSxi"} <= set(addresses)
    assert [address for address in addresses if not address.startswith(("data:", "#", "?page="))] == []
    for notice in ("MIT License", "SIL OPEN FONT LICENSE", "The runtime&#39;s &lt;notice&gt;."):
        assert notice in html


def test_the_service_worker_changes_with_any_page_and_keeps_only_what_reading_needs(built):
    first, second = (built(NOTES | {"c.md": text})["service-worker.js"].decode() for text in ("One", "Two"))
    one, two = (json.loads(re.match(r"self.build = (.*);", script)[1]) for script in (first, second))
    assert one["id"] != two["id"]
    assert [name for name in one["hashes"] if "/" not in name] == ["NOTICES.txt", "index.html", "other.html"]


def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on PATH")
    checked = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_the_workflow_builds_on_the_runtimes_python():
    steps = yaml.safe_load(WORKFLOW.read_text(encoding="utf-8"))["jobs"]["build"]["steps"]
    (version,) = [step["with"]["python-version"] for step in steps if "setup-python" in step.get("uses", "")]
    assert version == "{}.{}".format(*PYTHON)


def test_the_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "run: python tools/write_reference.py"


def test_the_workflow_uses_no_action_that_targets_node_20():
    first_on_node_24 = {
        "checkout": 5,
        "setup-python": 6,
        "cache": 5,
        "upload-pages-artifact": 5,
        "deploy-pages": 5,
    }
    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", WORKFLOW.read_text(encoding="utf-8"))
    assert used and [name for name, version in used if int(version) < first_on_node_24[name]] == []
