"""A framework keeps its settings in globals and takes long to import, so each run gets a fork."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any


def in_a_fork(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What the work returns, or else a `message` that says why it failed."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        with os.fdopen(reading) as pipe:
            answer = pipe.read()
        status = os.waitpid(child, 0)[1]
        return json.loads(answer) if answer else {"message": f"The process died with status {status}."}
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    try:
        found = work()
    except (Exception, SystemExit) as refusal:
        traceback.print_exc()
        where = traceback.extract_tb(refusal.__traceback__)[-1]
        found = {"message": f"{where.name}: {str(refusal) or where.line}"}
    os.write(writing, json.dumps(found).encode())
    os._exit(0)
