"""`shardwise new`, and the pages of the manual that start from it."""

import math
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest

from shardwise_site.cli import main
from shardwise_site.output.builder import read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return [body for _, body in re.findall(rf"(?ms)^(`{{3,}}){language}\n(.*?)^\1$", text)]


def pages_of(folder):
    with collected_warnings() as warnings:
        pages = {page.source.name: "".join(page.sections) for page in read_pages(folder, training_site)}
    assert warnings == []
    return pages


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_guide_leads_from_nothing_to_two_pages_with_plots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (DOCS / "writing.md").read_text(encoding="utf-8")
    start = next(line for line in blocks("writing.md", "sh")[0].splitlines() if "shardwise new" in line)
    assert main(shlex.split(start)[1:]) == 0
    folder, index = Path("my-site"), Path("my-site/index.md")
    (example, plot, clock), [module] = blocks("writing.md", "markdown"), blocks("writing.md", "python")
    assert index.read_text(encoding="utf-8") == example
    assert (folder / "model.py").read_text(encoding="utf-8") == module
    assert (len(example.splitlines()) <= 25, len(module.splitlines()) <= 15) == (True, True)
    # At 30° a swing takes 1.0174 times as long as a small one.
    assert f">{2 * math.pi / math.sqrt(9.81) * 1.0174:.2f}\xa0s<" in pages_of(folder)["index"]

    index.write_text(example + plot, encoding="utf-8")
    crossing = f"cross at {9.81 / (math.pi * 1.0174) ** 2:.2f} metres"
    assert crossing in pages_of(folder)["index"].replace("\xa0", " ")
    assert crossing in guide

    (folder / "clock.md").write_text(clock, encoding="utf-8")
    # A swing of θ is longer by θ² / 16.
    lost = f"{86_400 * math.radians(5) ** 2 / 16:.1f} s"
    assert f">{lost}<" in pages_of(folder)["clock"].replace("\xa0", " ")
    assert lost in guide


def test_the_example_on_training_plans_a_run(tmp_path):
    assert main(["new", str(tmp_path), "--training"]) == 0
    # LLaMA-3 70B has 70.55B parameters, and an H100 does 990 TFLOP/s.
    chip_days = 6 * 70.55e9 * 2e12 / (990e12 * 0.4) / 86_400
    assert f"cross at {chip_days / 30:.0f}<" in pages_of(tmp_path)["index"]


def test_the_examples_of_formulas_and_plots_build(notes):
    matter, plots = "".join(blocks("markdown.md", "yaml")), blocks("markdown.md", "markdown")[0]
    values = "{live}`spare` {live}`moe.day` {live}`staff`\n"
    html = pages_of(notes({"a.md": f"---\n{matter}---\n{values}{plots}"}))["index"]
    assert re.findall(r'data-value="(\d+)" data-slot', html)[:3] == [str(50_000 - 30_720), "30720", "3"]
    assert html.count('data-figure="plot"') == 1


@pytest.mark.parametrize("name", ["index.md", "model.py", "notes/mine.markdown", ".github"])
def test_a_folder_with_something_in_the_way_is_left_as_it_was(notes, capsys, name):
    folder = notes({name: "mine"})
    assert main(["new", str(folder)]) == 2
    assert name in capsys.readouterr().err
    assert contents(folder) == {name: b"mine"}


def test_a_file_in_place_of_the_folder_is_named(notes, capsys):
    path = notes({"site": "mine"}) / "site"
    assert main(["new", str(path)]) == 2
    assert f"{path} is not a folder" in capsys.readouterr().err


def test_the_workflow_alone_adds_only_what_is_missing(notes, capsys):
    own = {
        "a.md": b"mine",
        ".gitignore": b"mine",
        ".github/shardwise/shardwise-0.0.1-py3-none-any.whl": b"old",
    }
    folder = notes(own)
    assert main(["new", str(folder), "--workflow-only"]) == 0
    after = contents(folder)
    assert after.pop(".github/workflows/pages.yml")
    assert after == own
    assert f"Kept your {folder / '.gitignore'}" in capsys.readouterr().out


def test_a_new_repository_keeps_its_readme_and_gets_a_whole_wheel(notes):
    folder = notes({"README.md": "mine"})
    assert main(["new", str(folder)]) == 0
    assert (folder / "README.md").read_text() == "mine"
    [wheel] = folder.glob(".github/shardwise/*.whl")
    names = ZipFile(wheel).namelist()
    assert {"shardwise_site/site_templates/page.html", "shardwise/catalog/hardware/h100.json"} <= {*names}
    assert not [name for name in names if name.endswith(".pyc")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_the_workflow_passes_actionlint(tmp_path):
    main(["new", str(tmp_path)])
    done = subprocess.run(
        ["actionlint", tmp_path / ".github/workflows/pages.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
