"""Chooses the files of the standard library that Pyodide's start and the engine can reach."""

import codecs
import re
from collections.abc import Callable, Iterable, Mapping

from shardwise.errors import InputError
from shardwise_site.runtime.engine import Needs
from shardwise_site.runtime.library_imports import imports_in
from shardwise_site.runtime.stub_modules import EMPTIED

# What Pyodide imports as it starts. The page uses no more of these, so their lazy imports stay out.
_STARTUP = (
    "encodings", "site", "zipimport", "importlib", "asyncio", "inspect", "_pyodide", "_pyodide._core_docs",
    "_pyodide._future_helper", "_pyodide.docstring", "_pyodide.jsbind",
    "pyodide", "pyodide._package_loader", "pyodide._state", "pyodide.code", "pyodide.ffi", "pyodide.webloop",
)  # fmt: skip
# What the interpreter imports from C when it needs to: for errors, copies, huge integers and annotations.
_INTERPRETER = ("traceback", "warnings", "linecache", "copyreg", "_pylong", "annotationlib", "typing")
# Imports that no source shows, being made from C or by a computed name.
_UNSEEN = {
    "_datetime": ["_strptime"],
    "time": ["_strptime"],
    "_decimal": ["numbers"],
    "_pickle": ["_compat_pickle"],
    "sysconfig": ["_sysconfigdata__emscripten_wasm32-emscripten"],
}
# Lazy imports of large families that serve one feature of a common module. Each is followed only if the
# engine names that feature.
_ONLY_FOR = {
    ("pathlib", "urllib"): {"as_uri", "from_uri"},
    ("time", "_strptime"): {"strptime"},
    ("_datetime", "_strptime"): {"strptime"},
    ("_pydatetime", "_strptime"): {"strptime"},
    ("_py_warnings", "tracemalloc"): {"tracemalloc"},
    ("pathlib", "shutil"): {"move", "move_into"},
    ("os", "subprocess"): {"popen"},
    ("shutil", "zipfile"): {"make_archive", "unpack_archive"},
    ("shutil", "tarfile"): {"make_archive", "unpack_archive"},
    ("importlib._bootstrap_external", "importlib.metadata"): {"metadata", "invalidate_caches"},
    ("importlib._bootstrap_external", "importlib.readers"): {"resources", "get_resource_reader"},
    ("concurrent.futures", "concurrent.futures.process"): {"ProcessPoolExecutor"},
    ("concurrent.futures", "concurrent.futures.interpreter"): {"InterpreterPoolExecutor"},
}
_CODECS = (
    "ascii", "cp437", "cp1252", "latin_1", "raw_unicode_escape", "unicode_escape", "utf_8", "utf_8_sig",
    "utf_16", "utf_16_be", "utf_16_le", "utf_32", "utf_32_be", "utf_32_le",
)  # fmt: skip
# Modules that exist without a file of their own or an exported initializer in the wasm.
_ALWAYS_PRESENT = {"builtins", "collections.abc", "gc", "marshal", "os.path", "sys"}
# The interpreter never reads these files. It has the first two in C, and a frozen copy of the others.
_NEVER_READ = {
    "_py_abc", "_pydatetime", "_collections_abc", "_sitebuiltins", "abc", "codecs", "genericpath",
    "importlib._bootstrap", "importlib._bootstrap_external", "importlib.machinery", "importlib.util", "io",
    "ntpath", "os", "posixpath", "site", "stat", "zipimport",
}  # fmt: skip


def _is_codec(word: str) -> bool:
    try:
        return bool(re.fullmatch(r"[\w -]{2,30}", word, re.ASCII) and codecs.lookup(word))
    except LookupError:
        return False


def words_that_matter(words: Iterable[str]) -> set[str]:
    """Those that can change which files are chosen, so that most edits to a module keep its library."""
    features = set[str]().union(*_ONLY_FOR.values())
    return {word for word in words if word in features or _is_codec(word)}


class Library:
    def __init__(self, files: Mapping[str, bytes], wasm: bytes) -> None:
        self._files = files
        self._path_of = {
            path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
            for path in files
            if path.endswith(".py")
        }
        self._built_in = _ALWAYS_PRESENT | {name.decode() for name in re.findall(rb"PyInit_(\w+)", wasm)}

    def paths_for(self, needs: Needs) -> list[str]:
        for module, where in needs.modules.items():
            if module in EMPTIED or (module not in self._path_of and module not in self._built_in):
                raise InputError(f"{where}: the browser's Python has no module “{module}”")
        encodings = [f"encodings.{codec}" for codec in (*_CODECS, *self._codecs_among(needs.words))]
        unused = [edge for edge, features in _ONLY_FOR.items() if not features & needs.words]

        def may_run(importer: str, module: str) -> bool:
            return not any(importer == origin and module.startswith(family) for origin, family in unused)

        used = self._reachable([*needs.modules, *needs.members, *_INTERPRETER, *encodings], keep_lazy=may_run)
        started = self._reachable(_STARTUP, keep_lazy=lambda _importer, _module: False)
        return sorted(
            self._path_of[module] for module in (used | started) - _NEVER_READ if module in self._path_of
        )

    def _codecs_among(self, words: Iterable[str]) -> set[str]:
        aliases = dict(re.findall(r"'([\w.]+)'\s*:\s*'(\w+)'", self._files["encodings/aliases.py"].decode()))
        names = {re.sub(r"[- ]", "_", text.lower()) for text in words}
        return {
            aliases.get(name, name)
            for name in names
            if name in aliases or f"encodings.{name}" in self._path_of
        }

    def _reachable(self, roots: Iterable[str], keep_lazy: Callable[[str, str], bool]) -> set[str]:
        reached: set[str] = set()
        pending = list(roots)
        while pending:
            module = pending.pop()
            if module in reached:
                continue
            reached.add(module)
            parent = module.rpartition(".")[0]
            pending += [parent, *(name for name in _UNSEEN.get(module, []) if keep_lazy(module, name))]
            if path := self._path_of.get(module):
                package = module if path.endswith("/__init__.py") else parent
                found = imports_in(self._files[path].decode(), package)
                pending += [name for name, lazy in found if not lazy or keep_lazy(module, name)]
        return reached
