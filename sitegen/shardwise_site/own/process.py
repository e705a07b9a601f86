"""Runs an author's module in a process of its own, which can be stopped and shares no imports."""

import json
import os
import re
import subprocess
import sys
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shardwise.explorable.own import running
from shardwise.explorable.own.running import IMPORT_SECONDS, Outcome, Recipe
from shardwise_site.markdown import privacy

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_NOT_PASSED_ON = ("PYTHONPATH", "NPY_DISABLE_CPU_FEATURES")
_TIME_ZONES = ("UTC0", "EST-13:45", "WST+11")  # At any moment they are on two dates.


def _end(child: subprocess.Popen[str]) -> None:
    child.kill()
    with suppress(OSError):
        child.communicate()


class Process:
    """`packages` gives the folder that holds each. The process starts again whenever it has ended.

    Each `reader` has an order of sets and a time zone of its own, as the readers of a page do.
    """

    def __init__(self, root: Path, module: str, packages: Mapping[str, str], reader: int = 0) -> None:
        self._reader = reader
        self.root, self._module, self._packages = root, module, packages
        paths = {
            "root": str(root),
            "module": module,
            "running": running.__file__,
            "privacy": privacy.__file__,
        }
        self._settings = json.dumps({**paths, "packages": packages})
        self._child: subprocess.Popen[str] | None = None
        self.opened: set[str] = set()  # the author's files that were read, by their path from the root
        self.seconds = 0.0  # that the calls have taken
        self.stops = 0  # calls that did not return

    def in_folder(self, root: Path, reader: int = 0) -> "Process":
        """Another process for the same module."""
        return Process(root, self._module, self._packages, reader)

    def load(self) -> Outcome:
        self.close()
        # No site-packages, no folder of ours on the path, no __pycache__, and text in UTF-8 as in the page.
        flags = ["-S", "-P", "-B", "-X", "utf8"]
        environment = {name: text for name, text in os.environ.items() if name not in _NOT_PASSED_ON}
        environment |= {
            "PYTHONHASHSEED": str(self._reader),
            "TZ": _TIME_ZONES[self._reader % len(_TIME_ZONES)],
            # This CPU's own routines would sort equal values into another order than the page's.
            "NPY_ENABLE_CPU_FEATURES": " ",
        }
        self._child = subprocess.Popen(
            [sys.executable, *flags, str(Path(__file__).with_name("child.py")), self._settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            encoding="utf-8",
            errors="replace",
        )
        self._close = weakref.finalize(self, _end, self._child)
        return self._ask(None, IMPORT_SECONDS)

    def run(self, recipe: Recipe, seconds: float) -> Outcome:
        began = time.perf_counter()
        loaded = {} if self._child else self.load()
        outcome = loaded if "error" in loaded else self._ask(recipe, seconds)
        self.seconds += time.perf_counter() - began
        self.stops += bool(outcome.get("stopped"))
        return outcome

    def close(self) -> None:
        if self._child:
            self._close()
        self._child = None

    def _ask(self, recipe: Recipe, seconds: float) -> Outcome:
        assert self._child and self._child.stdin and self._child.stdout
        with suppress(OSError):  # If the process has ended, reading says so.
            print(json.dumps([recipe, seconds]), file=self._child.stdin, flush=True)
        line = self._child.stdout.readline()
        if line.startswith("["):
            outcome, opened = json.loads(line)
            self.opened.update(opened)
            return dict(outcome)
        report = line + self._child.stdout.read()
        self.close()
        return {"error": "a crash of Python", "stopped": line.startswith("Timeout"), **self._place_in(report)}

    def _place_in(self, report: str) -> Outcome:
        """The innermost of the author's lines. The report writes other characters than ASCII as escapes."""
        for escaped, line in _FRAME.findall(report):
            file = Path(
                re.sub(r"\\[xuU]((?<=U)[0-9a-f]{8}|(?<=u)[0-9a-f]{4}|[0-9a-f]{2})", _character, escaped)
            )
            if file.is_relative_to(self.root) and "site-packages" not in file.parts:
                return {"file": file.relative_to(self.root).as_posix(), "line": int(line)}
        return {}


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16))
