"""Packages Python and the engine for the browser. docs/runtime.md describes the settings."""

import json
from dataclasses import dataclass
from pathlib import Path

import shardwise
from shardwise_site.bundle import bundle
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import archive, payload
from shardwise_site.runtime.distribution import GLUE, LOADER, LOCK, STDLIB, WASM, pyodide_files

__all__ = ["Runtime", "package_runtime"]

ENGINE = Path(shardwise.__file__).parent


@dataclass(frozen=True)
class Runtime:
    scripts: dict[str, bytes]
    """Classic scripts by content-hashed file name, in load order."""
    notices: str
    """The licence notices that must go wherever the scripts go."""
    notes: list[str]
    """What the person building should know."""


def engine_files(folder: Path) -> dict[str, bytes]:
    """The modules and data of the `shardwise` package in `folder`, by their path in a zip."""
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"shardwise/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") or part == "__pycache__" or part.endswith("~") for part in path.parts)
    }


def package_runtime(engine: Path = ENGINE) -> Runtime:
    """Everything that `startEngine` in site_templates/js/engine/start.js loads."""
    pyodide = pyodide_files()
    lock = json.dumps({"info": json.loads(pyodide[LOCK])["info"], "packages": {}}).encode()
    worker = bundle(TEMPLATES / "js" / "engine" / "worker.js").encode()
    scripts = {
        **payload.carrying("wasm", {WASM: pyodide[WASM]}),
        **payload.carrying("pyodide", {LOCK: lock, LOADER: pyodide[LOADER], GLUE: pyodide[GLUE]}),
        **payload.carrying("stdlib", {STDLIB: pyodide[STDLIB]}),
        **payload.carrying("engine", {"worker.js": worker, "engine.zip": archive.pack(engine_files(engine))}),
    }
    return Runtime(scripts, "Pyodide: Mozilla Public License 2.0. Python: PSF License 2.\n", [])
