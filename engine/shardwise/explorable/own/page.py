"""Runs an author's module in the page's worker, which stops a function that does not return."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

from shardwise.errors import InputError
from shardwise.explorable.own.module import LoadedModule
from shardwise.explorable.own.running import IMPORT_SECONDS, Outcome, Runner
from shardwise.explorable.own.subject import NAME, no_module, own_subject
from shardwise.explorable.session import Session
from shardwise.explorable.subject import Subject

FOLDER = "own-files"  # among the engine's files


class Worker:
    """What js/engine/own-code.js provides."""

    root = FOLDER
    # Takes a function's name, and raises KeyboardInterrupt in so many seconds. Zero calls that off.
    set_alarm: Callable[[str, float], None] = staticmethod(lambda name, seconds: None)


def use_worker(folder: str, set_alarm: Callable[[str, float], None]) -> None:
    Worker.root, Worker.set_alarm = f"{folder}/{FOLDER}", set_alarm


def _within(seconds: float, name: str, work: Callable[[], Outcome]) -> Outcome:
    try:
        Worker.set_alarm(name, seconds)
        outcome = work()
        Worker.set_alarm(name, 0)
    except KeyboardInterrupt:  # The alarm rang just as the function ended.
        Worker.set_alarm(name, 0)
        return {"error": "", "stopped": True}
    return outcome


def _module(page: Mapping[str, Any]) -> LoadedModule:
    if "module" not in page:
        return no_module()
    if find_spec("numpy"):  # Only a page that asks for it has it.
        from shardwise.explorable.own.wide_integers import widen_imports_from

        widen_imports_from(Worker.root)
    runner = Runner(Worker.root, page["module"])
    described = _within(IMPORT_SECONDS, "", runner.load)
    if "error" in described:
        place = f"{described.get('file', page['module'])}:{described.get('line', 1)}"
        raise InputError(f"{place}: {'it took too long' if described['stopped'] else described['error']}")
    return LoadedModule(
        described, lambda recipe, name, seconds: _within(seconds, name, lambda: runner.evaluate(recipe))
    )


class _OwnSession(Session):
    def __init__(self, _: Subject, page: Mapping[str, Any]) -> None:
        self._module = _module(page)
        # The alarm cannot reach a loop in C. The page then starts a new worker, and names the function.
        self._stuck: list[str] = list(page.get("stuck", ()))
        super().__init__(own_subject(self._module), page)

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if request.get("actions"):
            self._module.forgive()
        while self._stuck:
            self._module.give_up_on(self._stuck.pop())
        return super().answer(request)


OWN = Subject(NAME, session=_OwnSession)
