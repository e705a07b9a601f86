"""The entry point of the page's worker: a JSON request in, a JSON reply out."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from shardwise.live.session import Session

_open: dict[str, Session] = {}


def _open_page(request: Mapping[str, Any]) -> dict[str, Any]:
    _open["page"] = Session(request["page"])
    return {}


def _update(request: Mapping[str, Any]) -> dict[str, Any]:
    return _open["page"].update(request)


_OPERATIONS: dict[str, Callable[[Mapping[str, Any]], dict[str, Any]]] = {
    "open": _open_page,
    "update": _update,
}


def handle(request_json: str) -> str:
    request = json.loads(request_json)
    return json.dumps(_OPERATIONS[request["op"]](request), separators=(",", ":"), allow_nan=False)
