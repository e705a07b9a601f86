import pytest

from shardwise.errors import InputError
from shardwise_site.runtime import archive
from shardwise_site.runtime.distribution import STDLIB, WASM, pyodide_files
from shardwise_site.runtime.engine import engine_files, needs_of
from shardwise_site.runtime.library_imports import imports_in
from shardwise_site.runtime.stub_modules import with_stand_ins
from shardwise_site.runtime.trim import Library


@pytest.fixture(scope="module")
def kept_for():
    pyodide = pyodide_files()
    library = Library(with_stand_ins(archive.unpack(pyodide[STDLIB])), pyodide[WASM])
    return lambda source: set(library.paths_for(needs_of({"shardwise/a.py": source.encode()})))


@pytest.mark.parametrize(
    ("source", "path"),
    [
        ("def f():\n    import shlex", "shlex.py"),
        ("from xml.dom import minidom", "xml/dom/minidom.py"),
        ("import importlib\nimportlib.import_module('colorsys')", "colorsys.py"),
        ("import mimetypes", "urllib/parse.py"),  # Imported inside guess_type.
        ("b''.decode('KOI8-R')", "encodings/koi8_r.py"),
        ("b''.decode('macintosh')", "encodings/mac_roman.py"),
        ("import time\ntime.strptime('1', '%d')", "_strptime.py"),
        ("from pathlib import Path\nPath('/').as_uri()", "urllib/request.py"),
        ("from pathlib import Path\nPath('a').move('b')", "shutil.py"),
        ("import tracemalloc", "tracemalloc.py"),
        ("import os\nos.popen('ls')", "subprocess.py"),
        ("import shutil\nshutil.make_archive('a', 'zip')", "zipfile/__init__.py"),
    ],
)
def test_a_file_is_kept_exactly_when_the_engine_can_reach_it(kept_for, source, path):
    assert path in kept_for(source)
    assert path not in kept_for("import json, pathlib, time")


@pytest.mark.parametrize("module", ["numpy", "tkinter", "asyncio", "shardwise_site.paths", "json.nothing"])
def test_a_module_that_the_browser_lacks_fails_the_build(kept_for, module):
    with pytest.raises(InputError, match=rf"shardwise/a\.py:2: .* no module “{module}”"):
        kept_for(f"def late():\n    import {module}")


def test_imports_for_type_checkers_and_of_the_engine_itself_need_nothing(kept_for):
    source = "import shardwise.b\nfrom . import c\nif TYPE_CHECKING:\n    import numpy, shlex"
    assert kept_for(source) == kept_for("")


def test_a_syntax_error_names_its_line(kept_for):
    with pytest.raises(InputError, match=r"shardwise/a\.py:2: "):
        kept_for("fine = 1\ndef broken(:")


def test_library_imports_are_found_in_syntax_that_the_host_may_not_know():
    source = '''"""import documented"""
import a.b as c, d  # import commented
from ..e import (f,
    g as h)
try: import i
except ImportError, OSError: pass
def generic[T](
    x: T,
):
    from . import j
class K:
    import l
def _test():
    import doctest
if __name__ == "__main__":
    import argparse
'''
    eager = {(name, False) for name in ["a.b", "d", "p.e", "p.e.f", "p.e.g", "i", "l"]}
    assert set(imports_in(source, "p.q")) == eager | {("p.q", True), ("p.q.j", True)}


def test_engine_files_are_modules_and_data_but_not_litter(tmp_path):
    for name in ["a.py", "data/b.json", "__pycache__/a.pyc", ".a.py.swp", "a.py~", ".hidden/c.py"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(engine_files(tmp_path)) == ["shardwise/a.py", "shardwise/data/b.json"]
