"""The entry point of the page's worker: a JSON request in, a JSON reply out."""

import json
from collections.abc import Mapping
from typing import Any

from shardwise.explorable.session import Session
from shardwise.explorable.subject import subject_named

_open: dict[str, Session] = {}


def _open_page(page: Mapping[str, Any]) -> dict[str, Any]:
    # On a return visit, Python goes on from a snapshot that may hold this very page.
    if "page" in _open and _open["page"].is_for(page):
        _open["page"].start_over()
    else:
        subject = subject_named(page["subject"])
        _open["page"] = (subject.session or Session)(subject, page)
    return {}


def handle(request_json: str) -> str:
    request = json.loads(request_json)
    reply = _open_page(request["page"]) if request["op"] == "open" else _open["page"].answer(request)
    return json.dumps(reply, separators=(",", ":"), allow_nan=False)
