"""An author's module in a build: it answers expressions, and knows what must be published with it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from shardwise.errors import quoted, unknown_name
from shardwise.explorable.own.module import LoadedModule
from shardwise.explorable.own.page import FOLDER
from shardwise.explorable.own.running import IMPORT_SECONDS, Outcome, Recipe
from shardwise_site.markdown import limits
from shardwise_site.markdown.privacy import OUTSIDE, normal_path, privacy_of_data, real_path
from shardwise_site.markdown.sources import content_files
from shardwise_site.own.choice import Listed, SubjectChoice
from shardwise_site.own.imports import Imports, imports_of
from shardwise_site.own.process import Process
from shardwise_site.own.rehearsal import Asked, rehearse
from shardwise_site.place import Place
from shardwise_site.runtime.engine import Needs, OwnCode
from shardwise_site.runtime.packages import PACKAGES

if TYPE_CHECKING:
    from shardwise_site.page import Page

_SECONDS_FOR_STATES = 20  # that the module may take in other states than the page's first, for each purpose


def _package_folder(package: Listed) -> str:
    if package.text not in PACKAGES:
        raise package.place.error(
            f"a page cannot have the package {quoted(package.text)}; the packages are {', '.join(PACKAGES)}, "
            "each at the version that Shardwise pins"
        )
    spec = find_spec(package.text)
    if not spec or not spec.origin:
        raise package.place.error(f"the build runs your module too, so run `pip install {package.text}`")
    return str(Path(spec.origin).parent.parent)


def _files_like(pattern: Path) -> list[Path]:
    """A folder that is not content, such as _drafts or a built site, is entered only if it is named."""
    named = next(folder for folder in (pattern, *pattern.parents) if os.path.isdir(folder))  # noqa: PTH112
    try:
        matches = {named} if named == pattern else set(named.glob(pattern.relative_to(named).as_posix()))
    except (OSError, ValueError):  # Such as a name that is too long, or ** inside a name.
        return []
    return [file for file in content_files(named) if not matches.isdisjoint((file, *file.parents))]


class AuthorsModule:
    def __init__(self, choice: SubjectChoice, folder: Path) -> None:
        assert choice.module and choice.place
        self._folder, self._place = folder, choice.place
        self.path = self._path_of(choice.module)
        self._packages = {package.text: _package_folder(package) for package in choice.packages}
        self._listed = {path for pattern in choice.files for path in self._matching(pattern)}
        self._process = Process(real_path(folder), self.path, self._packages)
        self._asked: list[Asked] = []
        self._faults: dict[Place, str] = {}
        self._spent = 0.0, 0
        self.code = OwnCode({}, Needs())
        self.notes: list[str] = []
        self.module = LoadedModule(self._load(), self._run)

    def _path_of(self, module: Path) -> str:
        if reason := privacy_of_data(module, self._folder):
            raise self._place.error(
                f"{quoted(module.name)} {reason}, so it cannot be published with the page"
            )
        if not os.path.isfile(module):  # noqa: PTH113 (it never raises)
            beside = self._place.file.parent
            known = [
                os.path.relpath(one, beside) for one in content_files(self._folder) if one.suffix == ".py"
            ]
            raise self._place.error(unknown_name("module", os.path.relpath(module, beside), known))
        return module.relative_to(normal_path(self._folder)).as_posix()

    def _matching(self, pattern: Listed) -> list[str]:
        """A folder or a pattern takes no hidden file and no Markdown, and naming one is an error."""
        text, root = pattern.text.replace("\\", "/"), normal_path(self._folder)
        named = normal_path(
            root / text.lstrip("/") if text.startswith("/") else pattern.place.file.parent / text
        )
        reason = privacy_of_data(named, root) if "\0" not in text else OUTSIDE
        if reason:
            raise pattern.place.error(f"{quoted(text)} {reason}, so it is not published")
        files = [named] if os.path.isfile(named) else _files_like(named)  # noqa: PTH113 (it never raises)
        paths = [
            file.relative_to(root).as_posix()
            for file in files
            if file.is_file() and not privacy_of_data(file, root)
        ]
        if not paths:
            raise pattern.place.error(f"no file that can be published matches {quoted(text)}")
        return paths

    def _load(self) -> Outcome:
        described = self._process.load()
        if "error" not in described:
            return described
        self._process.close()
        self.blame_an_import(described["error"])
        stopped = f"importing the module took more than {IMPORT_SECONDS} seconds, so it was stopped here"
        place = self.place(described.get("file", self.path), described.get("line", 1))
        raise place.error(stopped if described["stopped"] else described["error"])

    def blame_an_import(self, error: str) -> None:
        """Python's own message does not say what a page can import, or that a neighbour's name is taken."""
        if any(kind in error for kind in ("ModuleNotFoundError", "ImportError", "AttributeError: module")):
            self._imports(self._files(self._process.opened))

    def _run(self, recipe: Recipe, name: str, seconds: float) -> Outcome:
        outcome = self._process.run(recipe, seconds)
        if "value" in outcome:
            self._asked.append(Asked(recipe, name, outcome["value"]))
        if "file" in outcome and not outcome.get("out_of_range"):
            fault = "does not return" if outcome["stopped"] else f"fails with {outcome['error']}"
            self._faults.setdefault(self.place(outcome["file"], outcome["line"]), f"{name} {fault}")
        return outcome

    def place(self, file: str, line: int) -> Place:
        return Place(self._folder / file, line)

    def _files(self, paths: set[str]) -> dict[str, bytes]:
        with self._place.blamed():
            limits.MODULE_BYTES.check(sum((self._folder / path).stat().st_size for path in paths))
        try:
            return {path: (self._folder / path).read_bytes() for path in sorted(paths)}
        except OSError as error:
            raise self._place.error(f"cannot read {error.filename}: {error.strerror}") from None

    def _imports(self, files: dict[str, bytes]) -> Imports:
        return imports_of(files, self._folder, self.path, self._packages)

    @property
    def published(self) -> set[str]:
        return {self.path, *self._process.opened, *self._listed}

    def _could_open_more(self) -> bool:
        root = normal_path(self._folder)
        for parent, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
            files = (Path(parent, name) for name in names if not privacy_of_data(Path(parent, name), root))
            if any(file.relative_to(root).as_posix() not in self.published for file in files):
                return True
        return False

    def is_spent(self) -> bool:
        """Whether the module has taken too long in other states to be tried in more of them."""
        seconds, stops = self._spent
        return self._process.stops > stops or self._process.seconds - seconds > _SECONDS_FOR_STATES

    def _budget_anew(self) -> None:
        self._spent = self._process.seconds, self._process.stops
        self.module.forgive()

    def _rehearse(self, files: dict[str, bytes], asked: Sequence[Asked]) -> None:
        if not (difference := rehearse(self._process, files, asked)):
            return
        name, outcome, message = difference
        home = outcome if "file" in outcome else self.module.functions.get(name, {}).get("place", {})
        raise self.place(home.get("file", self.path), home.get("line", 1)).error(message)

    def settle(self, pages: Sequence["Page"]) -> None:
        """Decides what is published, once all the pages on this module are rendered."""
        from shardwise_site.own.states import visit_states  # It needs a page, which needs this module.

        opening = list(self._asked)
        self._budget_anew()
        if self._could_open_more() and any(self.is_spent() for page in pages for _ in visit_states(page)):
            self.notes.append(
                f"{self.path} is too slow to try in every state. "
                "If it opens a file only in some, list that file under `files`."
            )
        self._budget_anew()
        files = self._files(self.published)
        needs, unpublished = self._imports(files)
        self._rehearse(files, opening)
        self.code = OwnCode(
            {f"{FOLDER}/{path}": data for path, data in files.items()}, needs, (*self._packages,)
        )
        for place, fault in self._faults.items():
            place.warn(f"in some states {fault}, and the page then shows n/a")
        self.notes.append(f"Published for anyone to read: {', '.join(files)}.")
        self.notes += [
            f"{place}: the build never ran this import, so {name} is not published. "
            "If the page needs it, list it under `files`."
            for name, place in unpublished.items()
        ]

    def close(self) -> None:
        self._process.close()
