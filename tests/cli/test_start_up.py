"""A command loads only what it uses, since loading is most of a small job's wait."""

import subprocess
import sys

ESTIMATE = """
import sys
from shardwise_site.cli import main

main("estimate --model llama-3-8b --hardware h100 --chips 8 --seq-len 8192 --global-batch 64".split())
print(*sys.modules, file=sys.stderr)
"""


def test_an_estimate_loads_no_real_framework_and_no_reader_of_files():
    run = subprocess.run([sys.executable, "-c", ESTIMATE], capture_output=True, text=True, check=True)
    loaded = set(run.stderr.split())
    assert "shardwise.planner.estimate" in loaded
    unused = {f"shardwise.frameworks.{key}" for key in ("megatron", "torchtitan", "maxtext")}
    assert loaded.isdisjoint({*unused, "shardwise.planner.importing", "yaml"})
