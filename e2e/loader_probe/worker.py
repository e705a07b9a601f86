"""Stands in for shardwise.explorable.worker in the loader's tests. It runs in the browser."""

import gc
import json
import sys
from pathlib import Path


def square(number):
    return number * number


def data():
    return json.loads(Path(__file__).with_name("table.json").read_text(encoding="utf-8"))


def library():
    """Uses modules that are imported late, by the engine or by the library itself."""
    import ast
    import csv
    import dataclasses
    import difflib
    import fractions
    import heapq
    import shlex
    import tomllib

    point = dataclasses.make_dataclass("Point", [("x", int)], frozen=True)
    codecs = ["utf-8-sig", "utf-16", "utf-32", "cp1252", "latin-1"]
    return [
        ast.unparse(ast.parse("B/DP")),
        next(csv.reader(['a,"b,c"'])),
        dataclasses.asdict(dataclasses.replace(point(1), x=2)),
        difflib.get_close_matches("fsdb", ["tp", "fsdp"]),
        str(fractions.Fraction("0.75")),
        heapq.nsmallest(1, [3, 2]),
        shlex.join(["a b"]),
        tomllib.loads("day = 2024-02-29")["day"].isoformat(),
        ["µ".encode(codec).decode(codec) for codec in codecs],
        (10**40000 // 10**20000).bit_length(),
    ]


def memory():
    runtime = sys.modules["pyodide_js"]._module
    gc.collect()
    return {
        "heap": runtime.HEAP8.length,
        "handles": runtime._hiwire_num_refs(),
        "objects": len(gc.get_objects()),
    }


def fail():
    raise ValueError("no good")


def recurse():
    return recurse()


def crash():
    sys.modules["os"].abort()


def spin():
    while True:
        pass


def handle(request_json):
    request = json.loads(request_json)
    return json.dumps({"result": globals()[request["op"]](*request.get("args", []))})
