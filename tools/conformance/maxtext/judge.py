"""Put exported files to MaxText, and print a line of JSON for each. Run it in MaxText's own Python.

    unshare -n python judge.py FILE...

MaxText validates the settings, builds the model and traces a training step, on CPU devices that stand in for
the cluster's. Nothing is compiled. A peak comes from compiles.jsonl, which holds what the TPU compiler said
of the settings written there, and only while the export's trace is as large as the trace of those settings.
"""

import gc
import json
import multiprocessing
import re
import shlex
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from math import isclose, prod
from pathlib import Path
from typing import Any
from unittest import mock

import devices
import jax
import numpy as np
import step
from maxtext.configs import pyconfig
from maxtext.trainers.pre_train import train_compile
from omegaconf import OmegaConf

Check = Callable[[list[str], dict[str, Any]], dict[str, Any]]

QUIET = ("log_config=false", 'jax_cache_dir=""', "skip_jax_distributed_system=true")
COMPILES = Path(__file__).with_name("compiles.jsonl")
# Settings that say what the model computes. Any other difference makes a compile another layout's.
HYPERPARAMETERS = json.loads(Path(__file__).with_name("hyperparameters.json").read_text(encoding="utf-8"))
SAME_SIZE = 0.005
NO_TPUS = "the TPUs and their compiler, so the step is traced and its kernels are lowered, but not compiled"
NO_GPUS = "the GPUs and cuDNN, so the step is traced with plain attention, and not compiled"
NO_ENGINE = "the GPUs and Transformer Engine, so the settings are only validated"


def read(text: str) -> tuple[dict[str, Any], list[str]]:
    """The file's settings, and the words that its last command puts after it."""
    command = re.findall(r"^#.*maxtext\.trainers\.pre_train\.\w+ \S+(.*)$", text, re.MULTILINE)[-1]
    return OmegaConf.to_container(OmegaConf.create(text)), shlex.split(command)


def configured(argv: list[str], settings: dict[str, Any]) -> Any:
    """The file of a `model_name` is merged over the export, and must leave each setting as it was."""
    config = pyconfig.initialize_pydantic(argv)
    final = config.model_dump(mode="json")
    # MaxText reads the word "none" as no value.
    changed = [
        key
        for key, value in settings.items()
        if final[key] != value and (final[key], value) != (None, "none")
    ]
    if changed:
        raise ValueError(f"MaxText changes {', '.join(changed)}.")
    return pyconfig.HyperParameters(config)


def _slices(argv: list[str], settings: dict[str, Any]) -> tuple[Any, Any]:
    """The config, and the mesh that JAX lays over the slices' chips."""
    words = dict(word.split("=", 1) for word in argv[2:])
    tpus = devices.as_tpus(words["compile_topology"], int(words["compile_topology_num_slices"]))
    config = configured(argv, settings)
    with mock.patch.object(train_compile, "get_topology_desc", return_value=mock.Mock(devices=tpus)):
        return config, train_compile.get_topology_mesh(config)


def on_tpus(argv: list[str], settings: dict[str, Any]) -> dict[str, Any]:
    config, mesh = _slices(argv, settings)
    parameters = step.built(config, mesh)
    return {"stubbed": [NO_TPUS], "counted": parameters, "footprint": step.traced(argv, config, mesh, "tpu")}


def as_compiled(argv: list[str], settings: dict[str, Any]) -> dict[str, Any]:
    return {"footprint": step.traced(argv, *_slices(argv, settings), None)}


def on_gpus(argv: list[str], settings: dict[str, Any]) -> dict[str, Any]:
    degrees = {key: value for key, value in settings.items() if key.endswith("_parallelism")}
    slices = prod(degree for key, degree in degrees.items() if key.startswith("dcn"))
    gpus, argv = devices.as_gpus(prod(degrees.values()), slices), [*argv, f"num_slices={slices}"]
    config = configured(argv, settings)
    if config.quantization:
        step.train_utils.validate_train_config(config)
        return {"stubbed": [NO_ENGINE]}
    shape = np.multiply(config.ici_parallelism, config.dcn_parallelism)
    mesh = jax.sharding.Mesh(np.reshape(gpus, shape), config.mesh_axes)
    parameters = step.built(config, mesh)
    plain = ["attention=dot_product", "context_parallel_strategy=all_gather", "override_model_config=true"]
    step.traced([*argv, *plain], config, mesh, None)
    return {"stubbed": [NO_GPUS], "counted": parameters}


def _outcome(check: Check, settings: dict[str, Any], words: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan.yml")
        OmegaConf.save(settings, path)
        argv = ["train", str(path), *words, *QUIET, f"base_output_directory={folder}"]
        try:
            return {"outcome": "accepted"} | check(argv, settings)
        except Exception as error:
            traceback.print_exc()
            said = re.sub(r"See http.*|/\S*/", "", " ".join(str(error).split()))
            return {"outcome": "refused", "message": f"{type(error).__name__}: {said[:300].strip()}"}


def outcome(check: Check, settings: dict[str, Any], words: list[str]) -> dict[str, Any]:
    """JAX cannot change its devices once it has them, so each check gets a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_outcome, check, settings, words).result()


def _layout(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in HYPERPARAMETERS}


def compiled(settings: dict[str, Any], footprint: step.Footprint) -> dict[str, Any]:
    """What the TPU compiler said, if it compiled this layout of a model that is just as large."""
    for line in COMPILES.read_text(encoding="utf-8").splitlines():
        old = json.loads(line)
        if _layout(old["settings"]) != _layout(settings):
            continue
        before = outcome(as_compiled, old["settings"], old["command"])["footprint"]
        if not all(isclose(*sizes, rel_tol=SAME_SIZE) for sizes in zip(before, footprint, strict=True)):
            return {"message": f"It traces to {footprint}, and what was compiled to {before}."}
        return {
            **{key: old[key] for key in ("outcome", "peak_memory_bytes", "message")},
            "stubbed": [f"{NO_TPUS}; the peak is that of “{old['id']}” in compiles.jsonl"],
        }
    return {}


def judge(text: str) -> dict[str, Any]:
    settings, words = read(text)
    check = on_tpus if settings["hardware"] == "tpu" else on_gpus
    verdict = {"outcome": "", "peak_memory_bytes": None, "message": "", "stubbed": []} | outcome(
        check, settings, words
    )
    if counted := verdict.pop("counted", None):
        verdict["message"] = f"{counted:,} parameters"
    if footprint := verdict.pop("footprint", None):
        verdict["message"] += f", and {footprint.state:,} bytes of state on a device"
        verdict |= compiled(settings, footprint)
    return verdict


if __name__ == "__main__":
    gc.freeze()  # or each forked process would copy all that was imported, just by looking for garbage
    for name in sys.argv[1:]:
        print(json.dumps(judge(Path(name).read_text(encoding="utf-8"))), flush=True)
