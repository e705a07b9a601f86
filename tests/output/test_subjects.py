"""The generator and the page's machinery work on subjects that are not the chapter."""

import json
import os
import re
import subprocess
import sys

import pytest
from subjects.sites import BARE_SITE, PENDULUM_PAGE, PENDULUM_SITE

from shardwise import InputError
from shardwise.explorable import worker
from shardwise_site.hooks.claims.states import odd_states, preset_states
from shardwise_site.hooks.claims.sweep import sweep
from shardwise_site.output.builder import read_pages
from shardwise_site.output.site import site_files

CHAPTERS_WORDS = re.compile(r"(?i)llama|\btpu|fsdp|hardware|planner|estimator|W_ici")
LOAN_PAGE = """---
variables: {B: {default: 200, min: 100, max: 900, step: 100, unit: dollars}}
---
Borrow {slider}`B`, and repay {live}`1.5 * B : dollars`. Here $DP$ is a product.
"""


@pytest.fixture
def pendulum(notes):
    return read_pages(notes({"a.md": PENDULUM_PAGE}), lambda: PENDULUM_SITE)[0]


def ask(**request):
    return json.loads(worker.handle(json.dumps(request)))


def chapters_words_in(files):
    texts = {
        name: re.sub(r"base64,[^)\"]*", "", data.decode(errors="ignore")) for name, data in files.items()
    }
    read = [name for name in texts if name.endswith((".html", ".css", ".js")) and "answers-" not in name]
    return {(name, word) for name in read for word in CHAPTERS_WORDS.findall(texts[name])}


def test_a_pendulums_site_has_its_own_numbers_hooks_bar_and_embeds(pendulum, runtime):
    files = site_files([pendulum], runtime)
    html = files["index.html"].decode().replace("\xa0", " ")
    # 2π·√(1 / 9.81) is 2.006, 2π·√(1 / 1.62) is 4.937, and 1 − cos 0.5 is 0.1224.
    for shown in (">2.01 s<", ">4.94 s<", ">0.122<", "<em>Tick</em>", 'data-shows="world">Earth<', "<msqrt>"):
        assert shown in html
    assert {name for name in files if name.startswith("embed/")} == {
        "embed/cord.html",
        "embed/plot-index--period-over-l.html",
    }
    assert chapters_words_in(files) == set()


def test_the_worker_finds_the_subject_by_the_name_that_the_page_gives(pendulum):
    ask(op="open", page=pendulum.manifest()["engine"])
    reply = ask(op="update", actions=[{"set": [["world", "moon"], ["L", "4"]]}], figures=[0], explain=0)
    assert reply["link"] == {"world": "moon", "L": "4"}
    assert float(reply["values"]["0"][1]) == pytest.approx(2 * 4.937, abs=0.002)
    assert "One swing takes 9.87 s." in reply["figures"]["0"]
    assert "√(4 ÷ 1.62)" in reply["explanation"]["lines"][0]["numbers"]


def test_claims_are_tried_on_the_subjects_own_presets(pendulum):
    assert list(preset_states(pendulum)) == [[("world", "earth")], [("world", "moon")]]
    [outcome] = sweep(pendulum, odd_states(pendulum, 20))
    assert (outcome.tried, outcome.false_in) == (20, 0)


def test_a_page_with_no_subject_has_only_its_own_names(notes, runtime):
    files = site_files(read_pages(notes({"a.md": LOAN_PAGE}), lambda: BARE_SITE), runtime)
    assert ">$300<" in files["index.html"].decode()
    assert b"data-sym" not in files["index.html"]
    assert chapters_words_in(files) == set()


@pytest.mark.parametrize("subject", ["none", "model.py"])
def test_a_subject_that_the_front_matter_names_shows_nothing_of_the_chapter(notes, runtime, subject):
    folder = notes({"a.md": LOAN_PAGE.replace("---", f"---\nsubject: {subject}", 1), "model.py": ""})
    files = site_files(read_pages(folder, lambda: pytest.fail("The chapter was loaded.")), runtime)
    assert ">$300<" in files["index.html"].decode()
    assert chapters_words_in(files) == set()


@pytest.mark.parametrize(
    "text", ["{live}`DP`", "{verdict}`fsdp`", ":::{figure} board\n:::", ":::{planner} job\n:::"]
)
def test_the_chapters_names_are_unknown_on_another_subject(notes, text):
    with pytest.raises(InputError, match=r"a.md:1: unknown"):
        read_pages(notes({"a.md": text}), lambda: PENDULUM_SITE)


def test_the_code_that_it_ships_is_enough_and_holds_nothing_of_the_chapter(pendulum, tmp_path):
    code = PENDULUM_SITE.code()
    assert not code.late
    assert not [path for path in code.start if re.search("chapter|planner|parallel|hardware|model", path)]
    for path, content in code.start.items():
        (tmp_path / "shipped" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shipped" / path).write_bytes(content)
    program = "import sys; from shardwise.explorable.worker import handle; print(*map(handle, sys.argv[1:]))"
    requests = [{"op": "open", "page": pendulum.manifest()["engine"]}, {"op": "update", "figures": [0, 1]}]
    # Without site-packages, so that only the shipped files can be imported.
    command = [sys.executable, "-S", "-c", program, *map(json.dumps, requests)]
    assert "One swing takes 2.01 s." in run(command, tmp_path / "shipped")


def test_building_it_imports_nothing_of_the_chapter(notes):
    program = """import sys, pathlib
from subjects.sites import PENDULUM_SITE
from shardwise_site.output import builder, site
from shardwise_site.runtime import Runtime
pages = builder.read_pages(pathlib.Path(sys.argv[1]), lambda: PENDULUM_SITE)
site.site_files(pages, Runtime({"engine-1.js": b""}, "", []))
print(*sys.modules)"""
    command = [sys.executable, "-c", program, notes({"a.md": PENDULUM_PAGE})]
    imported = run(command, *sys.path).split()
    assert "shardwise_site.output.embeds" in imported
    assert not [name for name in imported if re.match(r"shardwise.*(chapter|planner|training|presets)", name)]


def run(command, *import_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, import_path))}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
