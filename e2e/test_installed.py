"""The package as users get it: installed in a fresh environment, and run in an empty folder."""

import json
import os
import pkgutil
import re
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from shardwise_site.cli import commands
from shardwise_site.runtime import cache

ROOT = Path(__file__).parents[1]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
JOB = "--model llama-3-8b --hardware h100 --chips 8 --seq-len 4096 --global-batch 64 --json"
SAMPLE_JOB = "job.toml"
# The commands that answer in JSON.
ANSWERS = {
    "bounds": ("--set axes=3 --json", lambda answer: answer["fsdp.floor"] == pytest.approx(850)),
    "model": ("llama-3-8b --json", lambda answer: round(answer["total_params"] / 1e9) == 8),
    "estimate": (JOB, lambda answer: 0 < answer["mfu"] < 1),
    "plan": (JOB, lambda answer: answer["plans"][0]["step_time_s"] > 0),
    "compare": (f"{JOB} --on b200=5", lambda answer: len(answer["rows"]) == 2),
    "fit": (
        "--model Qwen/Qwen3-8B --finetune qlora --hardware rtx-4090 --seq-len 2k --json",
        lambda answer: answer["cards"][0]["chips"] == 1,
    ),
    "import": (f"{SAMPLE_JOB} --json", lambda answer: answer["job"]["layout"]["tp"] == 2),
    "review": (f"{SAMPLE_JOB} --json", lambda answer: answer["causes"]),
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(path, text):
    """In one step, so that the preview never builds half a file."""
    draft = path.with_name(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@pytest.fixture(scope="module", autouse=True)
def nothing_from_the_clone():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def shardwise(tmp_path_factory):
    """The command, from a wheel."""
    folder = tmp_path_factory.mktemp("installed")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    run(*PIP, "--python", folder / "env", "install", "--no-compile", *folder.glob("*.whl"))
    return folder / "env" / "bin" / "shardwise"


def test_every_command_answers(shardwise, tmp_path):
    found = {module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_"}
    assert found == {*ANSWERS, "build", "check", "new", "serve"}
    shutil.copy(ROOT / "tests/released/samples" / SAMPLE_JOB, tmp_path)
    for name, (arguments, holds) in ANSWERS.items():
        assert holds(json.loads(run(shardwise, name, *arguments.split(), cwd=tmp_path))), name
    (tmp_path / "notes.md").write_text("A step has tokens. {claim}`B > 0`")
    assert run(shardwise, "check", ".", cwd=tmp_path).endswith("held in every state tried: 1\n")


def test_the_chapter_builds_to_the_same_bytes_as_in_the_clone(shardwise, site_folder, tmp_path):
    # This build shares the runtime with the clone's, but must work out its own results.
    (tmp_path / "cache").mkdir()
    for kind in cache.folder().iterdir():
        if kind.name != "results":
            (tmp_path / "cache" / kind.name).symlink_to(kind)
    elsewhere = {"PYTHONHASHSEED": "1", "TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    elsewhere |= {"PYTHONUTF8": "0", "SHARDWISE_CACHE": str(tmp_path / "cache")}
    run(shardwise, "build", cwd=tmp_path, env=os.environ | elsewhere)
    here, there = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for folder in (site_folder, tmp_path / "dist")
    )
    assert [name for name in here | there if here.get(name) != there.get(name)] == []


def test_serve_reloads_on_save_keeps_the_state_and_shows_errors(shardwise, open_reader, tmp_path):
    notes = tmp_path / "notes.md"
    notes.write_text("{live}`fsdp.flor`")
    command = [shardwise, "serve", ".", "--port", "0"]
    # A shell's background job ignores Ctrl-C, and the server would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, preexec_fn=heed
    ) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            reader = open_reader(f"{address}#DP=1024", wait=False)
            error = reader.page.locator("#sw-build-error")
            expect(error).to_contain_text("notes.md:1: unknown name “fsdp.flor”")

            save(notes, (ROOT / "sitegen/shardwise_site/cli/starter/training/index.md").read_text("utf-8"))
            expect(reader.page.locator("h1")).to_have_text("Our next run")
            reader.ready().shows("price * DP * 24", "$61,440")

            save(notes, "\n{live}`'<b>' +`")
            expect(error).to_contain_text("notes.md:2: “'<b>' +”")
            expect(reader.page.locator("h1")).to_have_text("Our next run")

            save(notes, "[data](runs.csv)")
            expect(reader.page.locator("#sw-build-warnings")).to_contain_text("notes.md:1: the link to")
            reader.ready().page.goto("about:blank")
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["notes.md"]


@pytest.mark.sweep
def test_the_workflow_of_a_new_site_installs_shardwise_and_builds_it(shardwise, tmp_path):
    """Runs the workflow's commands in a checkout. The environment keeps its libraries, to save a download."""
    run(shardwise, "new", "site", cwd=tmp_path)
    for command in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=../checkout/"]):
        run("git", *command, cwd=tmp_path / "site")
    checkout, pip = tmp_path / "checkout", shlex.join([*PIP, "--python", str(shardwise.parents[1])])
    steps = yaml.safe_load((checkout / ".github/workflows/pages.yml").read_text())["jobs"]["build"]["steps"]
    run(f"{pip} uninstall --yes shardwise", shell=True)
    path = {"PATH": f"{shardwise.parent}{os.pathsep}{os.environ['PATH']}"}
    for command in (step["run"] for step in steps if "run" in step):
        run(command.replace("python -m pip", pip), shell=True, cwd=checkout, env=os.environ | path)
        assert shardwise.exists()
    published = checkout / steps[-1]["with"]["path"]
    assert 'data-figure="plot"' in (published / "index.html").read_text(encoding="utf-8")


@pytest.mark.sweep
def test_it_installs_from_a_git_url(shardwise, tmp_path):
    """Last, since it replaces the wheel."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a clone")
    environment = shardwise.parents[1]
    run(*PIP, "--python", environment, "install", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    (tmp_path / "notes.md").write_text("{live}`fsdp.floor`")
    run(shardwise, "build", ".", cwd=tmp_path)
    assert ">2,550<" in (tmp_path / "dist" / "index.html").read_text(encoding="utf-8")
