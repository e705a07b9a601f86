"""Trace the kernels that no export can state, and write tests/conformance/kernel_traces.json.

    python tools/conformance/record_kernels.py --python PATH [ID...]

PATH is the Python of the Hugging Face stack, as in record.py. It also needs axolotl==0.21.0 and
cut-cross-entropy==25.1.1 on its path, which `pip install --no-deps` is enough for.
"""

import argparse
import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from record import HERE, OFFLINE

from shardwise import estimate, export

TRACES = HERE.parents[1] / "tests" / "conformance" / "kernel_traces.json"


def traced_bytes(job: dict[str, Any], python: str) -> int:
    result = estimate(job)
    flags = ["--loss", result.layout.loss_kernel] if result.layout.loss_kernel != "trl" else []
    flags += ["--lora-kernels"] if result.layout.lora_kernels else []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trl_config.yaml")
        path.write_text(export("transformers", [result]), encoding="utf-8")
        command = ["unshare", "-n", python, str(HERE / "transformers" / "judge.py"), *flags, str(path)]
        printed = subprocess.check_output(command, text=True, env=os.environ | OFFLINE)
    verdict = json.loads(printed.splitlines()[-1])
    if verdict["outcome"] != "accepted":
        raise SystemExit(verdict["message"])
    return int(verdict["peak_memory_bytes"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Trace Liger's loss, cut cross-entropy and Axolotl's kernels."
    )
    parser.add_argument("ids", nargs="*", help="trace these alone")
    parser.add_argument("--python", required=True, help="the interpreter that has the stack")
    args = parser.parse_args()
    cases = runpy.run_path(str(HERE / "transformers" / "cases.py"))["OTHER_KERNELS"]
    traces = json.loads(TRACES.read_text("utf-8")) if args.ids and TRACES.exists() else {}
    for name in args.ids or cases:
        job = cases[name] | {"framework": "transformers"}
        traces[name] = {"job": job, "peak_memory_bytes": (peak := traced_bytes(job, args.python))}
        print(name, f"{estimate(job).peak_memory_bytes / peak - 1:+.1%}", flush=True)
        lines = (f"{json.dumps(key)}: {json.dumps(trace)}" for key, trace in traces.items())
        TRACES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
