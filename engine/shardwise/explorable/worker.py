"""The entry point of the page's worker: a JSON request in, a JSON reply out."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from shardwise.explorable.scope import MAIN
from shardwise.explorable.session import Session

_open: dict[str, Session] = {}
_planning: dict[Session, Any] = {}
_importing: dict[Session, Any] = {}


# Only the planner's page starts with the planner's modules, so they are imported where they are used.
def _open_page(request: Mapping[str, Any]) -> dict[str, Any]:
    # On a return visit, Python goes on from a snapshot that may hold this very page.
    if "page" in _open and _open["page"].is_for(request["page"]):
        _open["page"].start_over()
    elif request["page"].get("planner"):
        from shardwise.planner_page.controls import PlannerSession

        _open["page"] = PlannerSession(request["page"])
    else:
        _open["page"] = Session(request["page"])
    _planning.clear()
    _importing.clear()
    return {}


def _update(request: Mapping[str, Any]) -> dict[str, Any]:
    return _open["page"].update(request)


def _plan(request: Mapping[str, Any]) -> dict[str, Any]:
    from shardwise.planner_page.session import Planning

    page = _open["page"]
    state = page.scope.states[MAIN]
    if page not in _planning:
        _planning[page] = Planning(state, showing_defaults=request["fresh"])
    planning: Planning = _planning[page]
    return planning.advance(state)


def _import(request: Mapping[str, Any]) -> dict[str, Any]:
    from shardwise.planner_page.importing import Importing

    page = _open["page"]
    importing: Importing = _importing.setdefault(page, Importing())
    return importing.handle(request, page.scope.states[MAIN])


_OPERATIONS: dict[str, Callable[[Mapping[str, Any]], dict[str, Any]]] = {
    "open": _open_page,
    "update": _update,
    "plan": _plan,
    "import": _import,
}


def handle(request_json: str) -> str:
    request = json.loads(request_json)
    return json.dumps(_OPERATIONS[request["op"]](request), separators=(",", ":"), allow_nan=False)
