import base64
import gzip
import lzma
import os
import re
import shutil
import subprocess
import sys

import pytest

from shardwise.errors import InputError
from shardwise_site.runtime import archive, cache, package_runtime
from shardwise_site.runtime.compilers import compilers_to_try
from shardwise_site.runtime.distribution import STDLIB, WASM, pyodide_files
from shardwise_site.runtime.engine import Code, engine_files, without_signature_types
from shardwise_site.training.code import training_code


def runtime_of(folder):
    return package_runtime(Code(engine_files(folder)))


def carried(runtime):
    """The files inside the scripts."""
    pieces = {}
    for script in runtime.scripts.values():
        for name, piece in re.findall(r'"([\w.-]+)":"([^"]*)"', script.decode("ascii")):
            pieces.setdefault(name, []).append(base64.b64decode(piece))
    packed = {name: b"".join(parts) for name, parts in pieces.items()}
    return {name: (lzma if b"7zXZ" in data[:5] else gzip).decompress(data) for name, data in packed.items()}


@pytest.fixture
def engine(tmp_path):
    folder = tmp_path / "engine"
    folder.mkdir()
    (folder / "__init__.py").write_text("import json\nNAMES = {'a', 'b', 'c'}\n")
    (folder / "table.json").write_text("[1]")
    return folder


@pytest.fixture(params=["node", "pyodide-build"])
def compiler(request, monkeypatch):
    named_host = os.environ.get("SHARDWISE_COMPILER_PYTHON")
    monkeypatch.setenv("SHARDWISE_COMPILER", request.param)
    try:
        return compilers_to_try()[0]
    except InputError as error:
        if named_host and request.param == "pyodide-build":
            raise
        pytest.skip(str(error))


@pytest.mark.sweep
def test_each_compiler_ships_unchecked_bytecode_and_data(compiler, engine):
    runtime = runtime_of(engine)
    files = carried(runtime)
    shipped, library = archive.unpack(files["engine.zip"]), archive.unpack(files[STDLIB])
    assert runtime.notes == []
    assert shipped.keys() == {"shardwise/__init__.pyc", "shardwise/table.json"}
    assert all(name.endswith(".pyc") for name in library)
    # Python 3.14's magic number is 3627; the flags 0b01 mean hash-based and unchecked (PEP 552).
    header = (3627).to_bytes(2, "little") + b"\r\n" + b"\x01\0\0\0"
    assert {pyc[:8] for pyc in [shipped["shardwise/__init__.pyc"], *library.values()]} == {header}

    # Compiled afresh, in another folder at another time, the bytes are the same.
    source = {"shardwise/__init__.py": (engine / "__init__.py").read_bytes()}
    again = compiler.compile(source, pyodide_files(), optimize=0)
    assert again["shardwise/__init__.pyc"] == shipped["shardwise/__init__.pyc"]


def test_with_no_compiler_at_hand_source_is_shipped_with_a_note(engine, monkeypatch):
    pyodide_files()
    monkeypatch.delenv("SHARDWISE_COMPILER", raising=False)
    monkeypatch.delenv("SHARDWISE_COMPILER_PYTHON", raising=False)
    monkeypatch.setattr("shardwise_site.runtime.compilers.find_spec", lambda name: None)
    monkeypatch.setenv("PATH", str(engine))
    runtime = runtime_of(engine)
    assert "shardwise/__init__.py" in archive.unpack(carried(runtime)["engine.zip"])
    assert ["starts more slowly" in note for note in runtime.notes] == [True]


@pytest.mark.skipif(os.name == "nt", reason="uses a shell script")
def test_a_broken_compiler_is_passed_over_unless_it_was_asked_for(engine, tmp_path, monkeypatch):
    (engine / "new.py").write_text(f"NOT_YET_CACHED = {str(tmp_path)!r}, {os.getpid()}")
    pyodide_files()
    broken = tmp_path / "python"
    broken.write_text("#!/bin/sh\necho 'No module named pyodide_cli' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("SHARDWISE_COMPILER_PYTHON", str(broken))
    monkeypatch.setenv("PATH", str(engine))
    monkeypatch.delenv("SHARDWISE_COMPILER", raising=False)
    assert "No module named pyodide_cli" in runtime_of(engine).notes[0]
    monkeypatch.setenv("SHARDWISE_COMPILER", "pyodide-build")
    with pytest.raises(InputError, match="No module named pyodide_cli"):
        runtime_of(engine)


def test_a_misspelt_compiler_gets_the_nearest_name(engine, monkeypatch):
    monkeypatch.setenv("SHARDWISE_COMPILER", "nodejs")
    with pytest.raises(InputError, match="the nearest is “node”"):
        runtime_of(engine)


def test_a_changed_engine_renames_the_engine_script_alone(engine, monkeypatch):
    monkeypatch.setenv("SHARDWISE_COMPILER", "source")
    before = runtime_of(engine).scripts
    (engine / "table.json").write_text("[2]")
    after = runtime_of(engine).scripts
    assert [name.partition("-")[0] for name in after if name not in before] == ["engine"]


def test_an_empty_cache_and_another_folder_give_the_same_bytes(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWISE_COMPILER", "source")
    first = runtime_of(engine)
    assert carried(first)[WASM] == pyodide_files()[WASM]
    shutil.copytree(cache.folder() / "pyodide", tmp_path / "cache" / "pyodide")
    monkeypatch.setenv("SHARDWISE_CACHE", str(tmp_path / "cache"))
    assert runtime_of(shutil.copytree(engine, tmp_path / "moved", copy_function=shutil.copy)) == first


def test_signatures_lose_their_types_and_classes_keep_theirs():
    source = "class A:\n    x: int\n    def f(é: 'é', *b: int, c: int = 2) -> int | None:\n        return c\n"
    lean, names = without_signature_types(source.encode()), {}
    exec(lean, names)
    assert (names["A"].f.__annotations__, names["A"].__annotations__) == ({}, {"x": int})
    assert names["A"].f(0) == 2
    assert lean.count(b"\n") == source.count("\n")


def test_the_chapter_neither_loads_nor_imports_the_planner():
    runtime = package_runtime(training_code())
    left_out = runtime.scripts.keys() - runtime.start_scripts
    assert {name.partition("-")[0] for name in left_out} == {"late"}
    shipped = archive.unpack(carried(runtime)["engine.zip"])
    listing = "import sys, shardwise.explorable.worker, shardwise.chapter.subject; print(*sys.modules)"
    imported = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    ).stdout
    held = {re.sub(r"(/__init__)?\.pyc?$", "", path).replace("/", ".") for path in shipped}
    assert {name for name in imported.split() if name.startswith("shardwise")} <= held
    assert not held & {"shardwise.estimator", "shardwise.frameworks", "shardwise.planner"}
    assert "yaml" not in imported.split()


def test_pyyaml_and_the_modules_that_only_it_needs_come_with_the_planner():
    runtime = package_runtime(training_code())
    files = carried(runtime)

    def modules(name):
        return {path.partition(".")[0] for path in archive.unpack(files[name])}

    late = {"yaml/scanner", "base64", "urllib/parse"}
    assert late <= modules("late.zip")
    assert not late & (modules("engine.zip") | modules(STDLIB))
    assert "Kirill Simonov" in runtime.notices


def test_the_real_engine_leaves_room_for_the_pages():
    runtime = package_runtime(training_code())
    scripts = runtime.scripts.values()
    assert sum(map(len, scripts)) <= 9e6 - 1.3e6
    sizes = {name: len(gzip.compress(script, 6)) for name, script in runtime.scripts.items()}
    assert sum(sizes[name] for name in runtime.start_scripts) <= 4.1e6 - 0.3e6
    assert sum(sizes.values()) <= 5e6 - 0.3e6  # the planner's page is the lighter one
    for licence in (
        "Pyodide 314.0.8",
        "Mozilla Public License",
        "PYTHON SOFTWARE FOUNDATION",
        "xz-decompress",
    ):
        assert licence in runtime.notices
