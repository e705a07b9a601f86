"""Put exports to TRL, with no GPU. Run it in the Python of the Hugging Face stack, with no network.

    python judge.py [OPTION ...] FILE.yaml ...

Each file gets one line of JSON, in order. TRL's own parser reads it, and TRL's own script then trains for two
steps as the first rank of a fake world, at the model's full size, on tensors that hold nothing.
"""

# ruff: noqa: E402  (The GPU must be pretended before the stack is imported.)
import argparse
import gc
import importlib
import json
import logging
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "simulated"))
os.environ.update(DS_ACCELERATOR="cuda", TQDM_DISABLE="1", HF_HUB_DISABLE_TELEMETRY="1")
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)

import breakdown
import cuda
import yaml
from forks import in_a_fork
from hollow import LEDGER

# Imported first, it loads its library for the CPU.
importlib.import_module("bitsandbytes")
cuda.pretend()

import gpu
import loading
import other_kernels
import stand_ins
import training
from hub import CONFIGS

stand_ins.install()
loading.install()
for _module in ("trl.trainer.sft_trainer", "trl.trainer.dpo_trainer", "trl.scripts.sft", "trl.scripts.dpo"):
    importlib.import_module(_module)
gpu.rename_types()
gc.freeze()  # or each fork would copy all that was imported


def _trace(path: Path, options: argparse.Namespace) -> dict[str, Any]:
    text = path.read_text("utf-8")
    if re.search(r'^# +hardware = "(t4|v100)', text, re.MULTILINE):  # These have no flash kernel.
        gpu.PROPERTIES.major = 7
    if options.config:
        config = json.loads(options.config.read_text("utf-8"))
    else:
        config = CONFIGS[yaml.safe_load(text)["model_name_or_path"]]
    if options.breakdown:
        breakdown.install()
    other_kernels.install(options.loss, options.lora_kernels)
    training.train(path, config, plain_loss=options.plain_loss or bool(options.loss))
    if options.breakdown:
        print(path.name, *breakdown.lines(options.breakdown), sep="\n", file=sys.stderr, flush=True)
    return {"peak_memory_bytes": LEDGER.peak, "stubbed": sorted({"the GPU and the network", *stand_ins.used})}


def judge(path: Path, options: argparse.Namespace) -> dict[str, Any]:
    found = in_a_fork(lambda: _trace(path, options))
    outcome = "refused" if "message" in found else "accepted"
    return {"outcome": outcome, "peak_memory_bytes": None, "message": "", "stubbed": [], **found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--breakdown", type=int, metavar="ROWS", help="list the tensors of the peak")
    parser.add_argument("--config", type=Path, help="a config.json, for a model that hub.py lacks")
    parser.add_argument("--plain-loss", action="store_true", help="Transformers' own loss, and not TRL's")
    parser.add_argument("--loss", choices=other_kernels.LOSSES, help="another package's loss, and not TRL's")
    parser.add_argument("--lora-kernels", action="store_true", help="Axolotl's kernels for the adapters")
    given = parser.parse_args()
    for file in given.files:
        print(json.dumps(judge(file, given)), flush=True)
    os._exit(0)  # Triton's bindings would list all that the frozen objects hold.
