"""Packages Python and the engine for the browser. docs/hosting.md describes the settings."""

import json
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from shardwise_site.output.bundle import bundle
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import archive, cache, payload
from shardwise_site.runtime.compilers import SOURCE, BytecodeCompiler, CompilerError, compilers_to_try
from shardwise_site.runtime.distribution import (
    GLUE,
    LOADER,
    LOCK,
    STDLIB,
    VERSION,
    WASM,
    Files,
    pyodide_files,
)
from shardwise_site.runtime.engine import Code, Needs, needs_of, without_signature_types
from shardwise_site.runtime.packages import PACKAGES, package_files, package_imports, package_notices
from shardwise_site.runtime.stub_modules import with_stand_ins
from shardwise_site.runtime.trim import Library

__all__ = ["Runtime", "joined", "package_runtime"]

_LATE = "late"
_RULE = f"\n\n{'=' * 79}\n\n"
_HERE = Path(__file__).parent
_XZ_LIBRARY = _HERE / "vendor" / "xz-decompress-0.2.3.min.js"  # as it is in the npm package
_SOURCE_NOTE = (
    "The site carries Python source, so its engine starts more slowly. "
    "To ship bytecode, build on Python 3.14 or with Node.js on PATH."
)


@dataclass(frozen=True)
class Runtime:
    scripts: dict[str, bytes]
    """Classic scripts by content-hashed file name, in load order."""
    notices: str
    """The licence notices that must go wherever the scripts go."""
    notes: list[str]
    """What the person building should know."""
    parts: Mapping[Hashable, "Runtime"] = field(default_factory=dict)
    """In a site on several subjects, what the pages on each one load. `scripts` then holds them all."""

    def of(self, subject: Hashable) -> "Runtime":
        return self.parts.get(subject, self)

    @property
    def start_scripts(self) -> dict[str, bytes]:
        """All but those that carry the late code."""
        return {name: data for name, data in self.scripts.items() if not name.startswith(_LATE)}


def joined(parts: Mapping[Hashable, Runtime]) -> Runtime:
    """Scripts that are alike have one name, so a site holds one Python whatever its subjects."""
    runtimes = parts.values()
    scripts = {name: data for runtime in runtimes for name, data in runtime.scripts.items()}
    notices = dict.fromkeys(part for runtime in runtimes for part in runtime.notices.split(_RULE))
    notes = dict.fromkeys(note for runtime in runtimes for note in runtime.notes)
    return Runtime(scripts, _RULE.join(notices), list(notes), parts)


def _own_needs(code: Code) -> Needs:
    if not code.own:
        return Needs()
    imported = {name for package in code.own.packages for name in package_imports(PACKAGES[package])}
    return code.own.needs | Needs(members=imported)


def _library_paths(code: Code, pyodide: Files) -> dict[str, list[str]]:
    """The library's files that every page starts with, and those that only the late code needs."""
    library = Library(with_stand_ins(archive.unpack(pyodide[STDLIB])), pyodide[WASM])
    at_start = needs_of(code.start) | _own_needs(code)
    early = library.paths_for(at_start)
    every = library.paths_for(needs_of(code.late) | at_start) if code.late else early
    # A package cannot be split over two folders.
    begun = {path.partition("/")[0] for path in early}
    late = [path for path in every if path.partition("/")[0] not in begun]
    return {"early": [path for path in every if path not in late], "late": late}


def _zips(code: Code, pyodide: Files, compiler: BytecodeCompiler) -> tuple[bytes, bytes, bytes]:
    """The trimmed library, the engine and any packages. Each is made again only if its inputs change."""
    recipe = cache.digest(*(path.read_bytes() for path in sorted(_HERE.glob("*.*"))))
    engine = {**code.start, **code.late}
    engine_key = cache.digest(recipe, *code.late, *engine, *engine.values())
    needs, packages = (code.own.needs, sorted(code.own.packages)) if code.own else (Needs(), [])
    paths_key = cache.digest(engine_key, repr([*map(sorted, vars(needs).values()), packages]))
    paths = json.loads(
        cache.remembered(
            "library-paths", paths_key, lambda: json.dumps(_library_paths(code, pyodide)).encode()
        )
    )

    def sources(part: str) -> Files:
        whole = with_stand_ins(archive.unpack(pyodide[STDLIB]))
        return {path: whole[path] for path in paths[part]}

    def make_library() -> bytes:
        # Level 2 drops docstrings, which nobody in the page can read.
        return archive.pack(compiler.compile(sources("early"), pyodide, optimize=2))

    library = cache.remembered("library", cache.digest(recipe, compiler.name, *paths["early"]), make_library)

    def make_engine() -> bytes:
        lean = {
            path: without_signature_types(content) if path.endswith(".py") else content
            for path, content in engine.items()
        }
        # Under Node, the compiler itself starts sooner on the compiled library. It needs zipfile too.
        for_compiler = archive.pack(archive.unpack(pyodide[STDLIB]) | archive.unpack(library))
        compiled = compiler.compile(lean | sources("late"), pyodide | {STDLIB: for_compiler}, optimize=2)
        return archive.pack(compiled)

    def make_packages() -> bytes:
        files = {path: data for name in packages for path, data in package_files(PACKAGES[name]).items()}
        return archive.pack(compiler.compile(files, pyodide, optimize=2))

    return (
        library,
        cache.remembered("engine", cache.digest(engine_key, compiler.name), make_engine),
        cache.remembered("packages", cache.digest(recipe, compiler.name, *packages), make_packages)
        if packages
        else b"",
    )


def _best_zips(code: Code, pyodide: Files, notes: list[str]) -> tuple[bytes, bytes, bytes]:
    *preferred, last_resort = compilers_to_try()
    for compiler in preferred:
        try:
            return _zips(code, pyodide, compiler)
        except CompilerError as error:
            notes.append(f"Passed over {compiler.name}: {error}")
    if last_resort is SOURCE:
        notes.append(_SOURCE_NOTE)
    return _zips(code, pyodide, last_resort)


def _worker_script() -> bytes:
    # The library puts itself on `this`, which a module does not have.
    library = f"(function () {{\n{_XZ_LIBRARY.read_text(encoding='utf-8')}\n}}).call(self);\n"
    return (library + bundle(TEMPLATES / "js" / "engine" / "worker.js")).encode()


def _scripts(code: Code, notes: list[str], threads: Executor) -> Files:
    """Packing in xz takes seconds and lets other threads run, so each part starts as soon as it can."""

    def carried(stem: str, files: Files, pack: Callable[[bytes], bytes]) -> Future[Files]:
        return threads.submit(payload.carrying, stem, files, payload.cached(stem, pack))

    pyodide = pyodide_files()
    lock = json.dumps({"info": json.loads(pyodide[LOCK])["info"], "packages": {}}).encode()
    loader = {"worker.js": _worker_script(), LOCK: lock, LOADER: pyodide[LOADER], GLUE: pyodide[GLUE]}
    # The page itself reads the worker's script and, on WebKit, Pyodide's, so these are in gzip.
    parts = [carried("pyodide", loader, payload.gzip), carried("wasm", {WASM: pyodide[WASM]}, payload.xz)]
    library_zip, engine_zip, packages_zip = _best_zips(code, pyodide, notes)
    modules = archive.unpack(engine_zip)
    # A compiled module ends in .pyc.
    early = {*code.start, *(f"{path}c" for path in code.start)}
    late = {path: modules.pop(path) for path in list(modules) if path not in early}
    parts += [
        carried("stdlib", {STDLIB: library_zip}, payload.xz),
        carried("engine", {"engine.zip": archive.pack(modules)}, payload.xz),
        carried(_LATE, {"late.zip": archive.pack(late)} if late else {}, payload.xz),
        carried("packages", {"packages.zip": packages_zip} if packages_zip else {}, payload.xz),
        # An author's files change often, and gzip is quicker to write.
        carried("own", {"own.zip": archive.pack(code.own.files)} if code.own else {}, payload.gzip),
    ]
    return {name: script for part in parts for name, script in part.result().items()}


def package_runtime(code: Code) -> Runtime:
    """Everything that `startEngine` in site_templates/js/engine/start.js loads."""
    notes: list[str] = []
    with ThreadPoolExecutor() as threads:
        scripts = _scripts(code, notes, threads)
    notices = (_HERE / "notices.txt").read_text(encoding="utf-8").replace("{version}", VERSION)
    licences = [package_notices(PACKAGES[name]) for name in (code.own.packages if code.own else ())]
    return Runtime(scripts, _RULE.join([notices, *licences]), notes)
