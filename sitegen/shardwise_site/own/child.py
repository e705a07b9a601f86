"""The process in which a build runs an author's module. It answers one line of JSON with another.

The module gets no more here than it will have in the page: the standard library, the packages that its page
lists, and the files that may be published. So what works here works there, and reads no secret.
"""

import faulthandler
import json
import os
import runpy
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

_NOT_IN_A_PAGE = (
    "socket.connect",
    "socket.bind",
    "socket.getaddrinfo",
    "socket.gethostbyname",
    "socket.sendto",
)
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.spawn")


class _Packages:
    """Finds the listed packages, and not the others that are installed beside them."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


class _Doorkeeper:
    """Notes each of the author's files that is read, and refuses those that a page must not have."""

    def __init__(
        self, root: Path, installed: list[Path], why_private: Callable[[Path, Path], str | None]
    ) -> None:
        self._root, self._installed, self._why_private = root, installed, why_private
        self._written: set[Path] = set()
        self.opened: list[str] = []

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _NOT_IN_A_PAGE or event in _PROGRAMS:
            raise OSError("a page's Python has no network, and runs no other program")
        if event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
            flags = arguments[2] if event == "open" else 0
            self._open(Path(os.path.normpath(Path(os.fsdecode(arguments[0])).absolute())), flags)

    def _open(self, file: Path, flags: int) -> None:
        if file in self._written or any(map(file.is_relative_to, self._installed)):
            return
        if flags & (os.O_TRUNC | os.O_EXCL) or (flags & os.O_CREAT and not file.exists()):
            self._written.add(file)
        elif "__pycache__" in file.parts:
            raise FileNotFoundError  # Python then reads the source, which is what gets published.
        elif file.is_file():
            if reason := self._why_private(file, self._root):
                raise FileNotFoundError(
                    f"{file.name} {reason}, so it is not published and the page cannot read it"
                )
            self.opened.append(file.relative_to(self._root).as_posix())


def main(settings: dict[str, Any]) -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # What the author prints goes to the terminal.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable(replies, all_threads=False)
    packages = settings["packages"]
    installed = [*map(Path, sys.path), *(Path(folder, name) for name, folder in packages.items())]
    sys.meta_path.append(_Packages(packages))
    for name in packages:
        import_module(name)
    zone = os.environ["TZ"]
    os.environ.clear()
    os.putenv("TZ", zone)  # The C library sees this, and `os.environ` does not.
    runner = runpy.run_path(settings["running"])["Runner"](settings["root"], settings["module"])
    why_private = runpy.run_path(settings["privacy"])["privacy_of_data"]
    sys.addaudithook(doorkeeper := _Doorkeeper(Path(settings["root"]), installed, why_private))
    for line in requests:
        recipe, seconds = json.loads(line)
        # This ends even a loop in C, and first writes out where Python was.
        faulthandler.dump_traceback_later(seconds, exit=True, file=replies)
        outcome = runner.load() if recipe is None else runner.evaluate(recipe)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps([outcome, doorkeeper.opened]), file=replies, flush=True)
        doorkeeper.opened = []


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
