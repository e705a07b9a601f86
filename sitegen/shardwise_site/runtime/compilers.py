"""Turns source into bytecode for the browser's Python, which only that version of Python can do."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from shardwise.errors import InputError, look_up
from shardwise_site.runtime import archive
from shardwise_site.runtime.distribution import PYTHON, Files

_MAGIC_NUMBER = b"\x2b\x0e\r\n"  # Of every Python 3.14 release.
_UNCHECKED_HASH = (0b01).to_bytes(4, "little")  # The flags of PEP 552.
# Column numbers only serve to underline source, which is not shipped. Line numbers stay.
_PYTHON_ENV = {"PYTHONNODEBUGRANGES": "1", "PYTHONHASHSEED": "0"}
_VERSION = ".".join(map(str, PYTHON))


class CompilerError(InputError):
    """The compiler is there, but it did not work."""


def _run(command: list[str], folder: Path, env: Mapping[str, str]) -> None:
    try:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | dict(env), capture_output=True, timeout=600
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CompilerError(f"cannot compile with {command[0]}: {error}") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [
            f"exit status {done.returncode}"
        ]
        cause = next((line for line in reversed(lines) if "Error" in line), lines[-1])
        raise CompilerError(f"cannot compile with {command[0]}: {cause.strip()[:200]}")


def _with_pyodide_build(python: str, folder: Path, optimize: int, _pyodide: Files) -> Path:
    command = [python, "-m", "pyodide_cli", "py-compile", "sources.zip", "--silent", "--compression-level=0"]
    # With SOURCE_DATE_EPOCH, py_compile records a hash of the source in place of its time. Zip files
    # know no date before 1980.
    _run(command, folder, _PYTHON_ENV | {"SOURCE_DATE_EPOCH": "315532800", "PYTHONOPTIMIZE": str(optimize)})
    return folder / "sources.zip"


def _with_node(node: str, folder: Path, optimize: int, pyodide: Files) -> Path:
    for name, content in pyodide.items():
        (folder / name).write_bytes(content)
    shutil.copy(Path(__file__).with_name("compile.mjs"), folder)
    # Under Node, Pyodide imports a WebSocket package, which compiling never calls.
    (folder / "node_modules" / "ws").mkdir(parents=True)
    (folder / "node_modules" / "ws" / "index.js").touch()
    _run([node, "compile.mjs", json.dumps(_PYTHON_ENV | {"LEVEL": str(optimize)})], folder, {})
    return folder / "compiled.zip"


@dataclass(frozen=True)
class BytecodeCompiler:
    name: str
    _work: Callable[[Path, int, Files], Path] | None = None

    def compile(self, files: Files, pyodide: Files, *, optimize: int) -> Files:
        """`files` with each .py replaced by a .pyc that Python trusts without looking for its source."""
        if self._work is None:
            return files
        sources = {path: content for path, content in files.items() if path.endswith(".py")}
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "sources.zip").write_bytes(archive.pack(sources))
            compiled = archive.unpack(self._work(Path(scratch), optimize, pyodide).read_bytes())
        if not all(compiled.get(f"{path}c", b"").startswith(_MAGIC_NUMBER) for path in sources):
            raise CompilerError(f"{self.name} did not write bytecode for Python {_VERSION}")
        data = {path: content for path, content in files.items() if path not in sources}
        return data | {path: _MAGIC_NUMBER + _UNCHECKED_HASH + pyc[8:] for path, pyc in compiled.items()}


SOURCE = BytecodeCompiler("source")


def _pyodide_build() -> BytecodeCompiler | None:
    if named := os.environ.get("SHARDWISE_COMPILER_PYTHON"):
        found = shutil.which(Path(named).expanduser().as_posix())
        if not found:
            raise InputError(f"SHARDWISE_COMPILER_PYTHON: there is no program {named}")
        # Not resolved: a virtual environment's Python is a link, and its target lacks the packages.
        python = str(Path(found).absolute())
    elif sys.version_info[:2] == PYTHON and find_spec("pyodide_build"):
        python = sys.executable
    else:
        return None
    return BytecodeCompiler("pyodide-build", partial(_with_pyodide_build, python))


def _node() -> BytecodeCompiler | None:
    node = shutil.which("node")
    return BytecodeCompiler("node", partial(_with_node, str(Path(node).absolute()))) if node else None


_CHOICES: dict[str, tuple[Callable[[], BytecodeCompiler | None], str]] = {
    "pyodide-build": (
        _pyodide_build,
        f"Python {_VERSION} with pyodide-build (see SHARDWISE_COMPILER_PYTHON)",
    ),
    "node": (_node, "node on PATH"),
    "source": (lambda: SOURCE, ""),
}


def compilers_to_try() -> list[BytecodeCompiler]:
    """The one that SHARDWISE_COMPILER names, or all that are at hand, best first."""
    forced = os.environ.get("SHARDWISE_COMPILER")
    if not forced:
        return [compiler for find, _ in _CHOICES.values() if (compiler := find())]
    find, requirement = look_up("SHARDWISE_COMPILER", forced, _CHOICES)
    if compiler := find():
        return [compiler]
    raise InputError(f"SHARDWISE_COMPILER={forced} needs {requirement}")
