"""The pinned Pyodide release: where its files come from, and the proof that they are the right ones."""

import hashlib
import http.client
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

from shardwise.errors import InputError
from shardwise_site.runtime import cache

VERSION = "314.0.8"
PYTHON = (3, 14)
DEFAULT_URL = f"https://cdn.jsdelivr.net/npm/pyodide@{VERSION}/"

LOADER = "pyodide.mjs"
GLUE = "pyodide.asm.mjs"
WASM = "pyodide.asm.wasm"
STDLIB = "python_stdlib.zip"
LOCK = "pyodide-lock.json"
SHA256 = {
    LOADER: "1bb8cc14f9405aaa7cd4e00c12edd0a8539de9cc026618d6ee5a9663f367dc70",
    GLUE: "22514b8be6980e28a02c8b1d6387ce8dfe666fc4edf8d547cff5dce29ff4d972",
    WASM: "e14d49ceca9b4a0e274ea918f3a898de2d3880b6e5573a6cfe1a2267ecc70329",
    STDLIB: "2bd3394a145bfbbe5bbc9d9d6ab9136abbb986c6fef6c142b3a2962227aa5c28",
    LOCK: "5dc2fc119108bc148c7457dc86e7675b5c87e1cafd420b9c34c1eaef7b36c010",
}

Files = dict[str, bytes]


class _UnavailableError(Exception):
    """One source failed; another may do."""


def _from_folder(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in SHA256}


def _from_url(base: str) -> Files:
    def download(name: str) -> bytes:
        with urllib.request.urlopen(f"{base.rstrip('/')}/{name}", timeout=60) as response:
            return bytes(response.read())

    return {name: download(name) for name in SHA256}


def _from_npm(npm: str) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        command = [npm, "pack", f"pyodide@{VERSION}", "--ignore-scripts", "--loglevel=error"]
        packed = subprocess.run(command, cwd=scratch, capture_output=True, timeout=300)
        if packed.returncode:
            said = packed.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise _UnavailableError(said or f"exit status {packed.returncode}")
        with tarfile.open(Path(scratch, f"pyodide-{VERSION}.tgz")) as archive:
            members = {name: archive.extractfile(f"package/{name}") for name in SHA256}
            return {name: member.read() if member else b"" for name, member in members.items()}


def _sources() -> dict[str, Callable[[], Files]]:
    """The places to try, in order. One that the user names is the only one."""
    if folder := os.environ.get("SHARDWISE_PYODIDE_DIR"):
        return {folder: lambda: _from_folder(Path(folder).expanduser())}
    if url := os.environ.get("SHARDWISE_PYODIDE_URL"):
        return {url: lambda: _from_url(url)}
    sources: dict[str, Callable[[], Files]] = {}
    if npm := shutil.which("npm"):
        sources["npm"] = lambda: _from_npm(npm)
    return sources | {DEFAULT_URL: lambda: _from_url(DEFAULT_URL)}


def _is_pinned(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256[name]


def _obtain() -> Files:
    failures = []
    for place, read in _sources().items():
        try:
            files = read()
        except (
            _UnavailableError,
            OSError,
            EOFError,
            KeyError,
            ValueError,
            http.client.HTTPException,
            subprocess.TimeoutExpired,
            tarfile.TarError,
        ) as error:
            failures.append(f"{place}: {error}")
            continue
        wrong = [name for name, content in files.items() if not _is_pinned(name, content)]
        if not wrong:
            return files
        failures.append(f"{place}: {wrong[0]} does not have the pinned hash")
    raise InputError(
        f"cannot get Pyodide {VERSION} ({'; '.join(failures)}); "
        "set SHARDWISE_PYODIDE_DIR to a folder with the files of that npm package"
    )


def pyodide_files() -> Files:
    """Every pinned file, from the cache if it is whole."""
    stored = {name: cache.read("pyodide", sha256) or b"" for name, sha256 in SHA256.items()}
    if all(_is_pinned(name, content) for name, content in stored.items()):
        return stored
    files = _obtain()
    for name, content in files.items():
        cache.write("pyodide", SHA256[name], content)
    return files
