"""Put exported files to MaxText, and print a line of JSON for each. Run it in MaxText's own Python.

    unshare -n python judge.py FILE...

A TPU plan is compiled by the `train_compile` command in its own comments. A GPU plan can only be validated.
Compiles take minutes, so verdicts are kept in the folder that MAXTEXT_VERDICTS names, if it is set.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import sys
import tempfile
import traceback
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from maxtext.configs import pyconfig
from maxtext.trainers.pre_train import train_compile
from maxtext.utils import model_creation_utils, sharding, train_utils

QUIET = ("log_config=false", 'jax_cache_dir=""')


def launch_checks(config: Any, mesh: Any) -> None:
    """What `train` checks and `train_compile` does not."""
    train_utils.validate_train_config(config)
    _, model = model_creation_utils.create_nnx_abstract_model(config, mesh)
    if not config.using_pipeline_parallelism:
        sharding.assert_params_sufficiently_sharded(
            nnx.state(model, nnx.Param), mesh, config.sharding_tolerance
        )


def compile_for_tpus(path: Path, words: list[str]) -> dict[str, Any]:
    argv = ["train_compile", str(path), *words, *QUIET]
    config = pyconfig.initialize(argv)
    launch_checks(config, train_compile.get_topology_mesh(config))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        train_compile.main(argv)
    sizes = {name: int(size) for name, size in re.findall(r"(\w+)_size_in_bytes=(\d+)", printed.getvalue())}
    return {
        "peak_memory_bytes": sizes["argument"] + sizes["temp"],
        "message": f"{sizes['argument']:,} bytes of arguments and {sizes['temp']:,} of temporaries",
    }


def validate_for_gpus(path: Path) -> dict[str, Any]:
    degrees = re.findall(
        r"^(ici|dcn)_\w+_parallelism: (\d+)$", path.read_text(encoding="utf-8"), re.MULTILINE
    )
    chips = prod(int(degree) for _, degree in degrees)
    slices = prod(int(degree) for network, degree in degrees if network == "dcn")
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={chips}"
    config = pyconfig.initialize(
        ["train", str(path), "skip_jax_distributed_system=true", f"num_slices={slices}", *QUIET]
    )
    if config.quantization:
        train_utils.validate_train_config(config)
        return {"stubbed": ["the GPUs and Transformer Engine, so the settings are only validated"]}
    shape = [
        inside * across for inside, across in zip(config.ici_parallelism, config.dcn_parallelism, strict=True)
    ]
    launch_checks(config, jax.sharding.Mesh(np.reshape(jax.devices(), shape), config.mesh_axes))
    return {"stubbed": ["the GPUs, so the settings are validated and the model is built, but not compiled"]}


def judge(path: Path, words: list[str]) -> dict[str, Any]:
    verdict = {"outcome": "accepted", "peak_memory_bytes": None, "message": "", "stubbed": []}
    try:
        return verdict | (compile_for_tpus(path, words) if words else validate_for_gpus(path))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        said = re.sub(r"See http.*|/\S*/", "", " ".join(str(error).split()))
        if "lockfile" in said:
            raise  # another process is using libtpu, which says nothing of the plan
        outcome = "out_of_memory" if "RESOURCE_EXHAUSTED" in said else "refused"
        return verdict | {"outcome": outcome, "message": f"{type(error).__name__}: {said[:300].strip()}"}


def verdict_of(path: Path, folder: Path) -> str:
    text = path.read_text(encoding="utf-8")
    command = re.search(r"^#.*\.train_compile \S+ (.*)$", text, re.MULTILINE)
    words = command[1].split() if command else []
    settings = [line for line in text.splitlines() if line and not line.startswith("#")]
    releases = [version(package) for package in ("maxtext", "jax", "libtpu")]
    kept = folder / hashlib.sha256(json.dumps([releases, words, settings]).encode()).hexdigest()
    if not kept.exists():
        # JAX cannot change its devices once it has them, so each file gets a process of its own.
        if not (child := os.fork()):
            try:
                kept.write_text(json.dumps(judge(path, words)), encoding="utf-8")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    if not kept.exists():
        sys.exit(f"MaxText gave no verdict on {path.name}. Only one process at a time can use libtpu.")
    return kept.read_text(encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:]:
            print(
                verdict_of(Path(name).resolve(), Path(os.environ.get("MAXTEXT_VERDICTS", scratch))),
                flush=True,
            )
