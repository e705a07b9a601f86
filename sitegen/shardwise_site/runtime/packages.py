"""The packages that an author's module may import: pinned wheels that their makers built for Pyodide."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from shardwise.errors import InputError
from shardwise_site.runtime import archive, cache
from shardwise_site.runtime.distribution import PYTHON, Files
from shardwise_site.runtime.library_imports import imports_in

PLATFORM = "pyemscripten_2026_0_wasm32"  # It follows the `abi_version` in Pyodide's lock file.
_PYTHON_TAG = "cp{}{}".format(*PYTHON)


class Package(NamedTuple):
    name: str
    version: str
    sha256: str
    unused: str  # matches the paths that serve only its tests, its builds and other tools
    unseen: tuple[str, ...]  # the modules that its compiled parts import

    @property
    def wheel(self) -> str:
        return f"{self.name}-{self.version}-{_PYTHON_TAG}-{_PYTHON_TAG}-{PLATFORM}.whl"


_NUMPY = Package(
    "numpy",
    "2.6.0",
    "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
    unused=r"/(tests|testing|f2py|_pyinstaller|_examples|doc)/|/conftest\.py|_tests\.cpython|/_simd\.",
    unseen=("secrets", "threading", "copy", "contextvars", "datetime", "decimal", "fractions", "zlib"),
)
PACKAGES = {package.name: package for package in (_NUMPY,)}


def _download(package: Package) -> bytes:
    """pip knows the author's mirror and proxy."""
    pinned = f"{package.name}=={package.version}"
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *(sys.executable, "-m", "pip", "download", pinned, "--dest", scratch),
            *("--no-deps", "--only-binary=:all:", "--quiet", "--disable-pip-version-check", "--no-input"),
            *("--platform", PLATFORM, "--python-version", ".".join(map(str, PYTHON))),
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
        if done.returncode:
            raise OSError(
                done.stderr.strip().rpartition("\n")[2] or f"pip's exit status is {done.returncode}"
            )
        return Path(scratch, package.wheel).read_bytes()


def _wheel(package: Package) -> Files:
    stored = cache.read("wheels", package.sha256)
    folder = os.environ.get("SHARDWISE_WHEELS_DIR")
    remedy = f"set SHARDWISE_WHEELS_DIR to a folder that holds {package.wheel}"
    try:
        wheel = stored or (
            Path(folder, package.wheel).expanduser().read_bytes() if folder else _download(package)
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot get {package.name} for the page ({error}); {remedy}") from None
    if hashlib.sha256(wheel).hexdigest() != package.sha256:
        raise InputError(f"{package.wheel} does not have the pinned hash; {remedy}")
    if not stored:
        cache.write("wheels", package.sha256, wheel)
    return archive.unpack(wheel)


def package_files(package: Package) -> Files:
    return {
        path: content
        for path, content in _wheel(package).items()
        if path.endswith((".py", ".so")) and not re.search(package.unused, path)
    }


def package_imports(package: Package) -> set[str]:
    """Every name that may be a module which it needs."""
    sources = (content.decode() for path, content in package_files(package).items() if path.endswith(".py"))
    return {
        *package.unseen,
        *(found.module for source in sources for found in imports_in(source, package.name)),
    }


def package_notices(package: Package) -> str:
    def gather() -> bytes:
        licences = [text for path, text in sorted(_wheel(package).items()) if ".dist-info/licenses/" in path]
        return b"\n\n".join([f"{package.name} {package.version}".encode(), *licences])

    return cache.remembered("package-notices", package.sha256, gather).decode()
