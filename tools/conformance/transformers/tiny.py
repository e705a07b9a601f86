"""Really trains a tiny model from each export, on CPUs. Run it in the stack's Python, with no network.

    python tiny.py FILE.yaml ...

Each file gets one line of JSON, with the losses of the first and the last step. The model is of the export's
family, and has two narrow layers. Each GPU is a process, joined to the others by gloo.

It leaves out what has no kernel for a CPU: Liger, FlashAttention, paging and offloaded activations.
"""

# ruff: noqa: E402  (DeepSpeed chooses its device as it is imported.)
import importlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "simulated"))
os.environ.update(DS_ACCELERATOR="cpu", TQDM_DISABLE="1", ACCELERATE_BYPASS_DEVICE_MAP="true")
os.environ.update(HF_DEACTIVATE_ASYNC_LOAD="1")  # Threads do not survive a fork.
sys.modules["fla"] = None  # Its kernels are for GPUs, and Transformers has plain ones.
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)

import cpu_ring
import samples
import torch
import transformers
import yaml
from accelerate import DistributedType, PartialState
from forks import in_a_fork
from gpu import dropout
from hub import CONFIGS, tiny
from launch import command_of, parsed, processes
from torch.distributed.fsdp._flat_param import FlatParamHandle

for _module in ("deepspeed", "trl.trainer.sft_trainer", "trl.trainer.dpo_trainer"):
    importlib.import_module(_module)

MOST_PROCESSES, STEPS = 4, 6
_SHORT = {
    "max_steps": STEPS,
    "max_length": 16,
    "learning_rate": 0.005,
    "logging_steps": 1,
    "logging_nan_inf_filter": False,
    "save_strategy": "no",
}
_TEXT = " ".join(samples.WORDS[3:] * 3)


def _without_gpu_kernels(settings: dict[str, Any]) -> dict[str, Any]:
    """What has no kernel for a CPU. The traces run the Python around these."""
    changes: dict[str, Any] = dict.fromkeys(("use_liger_kernel", "activation_offloading"), False)
    if "flash" in settings["attn_implementation"]:
        changes["attn_implementation"] = "eager"
    if settings.get("fsdp_config", {}).get("version") == 1:
        each_reads = {"sync_module_states": False, "cpu_ram_efficient_loading": False}
        changes["fsdp_config"] = settings["fsdp_config"] | each_reads
    return settings | changes | {"optim": settings["optim"].removeprefix("paged_")}


def _save_inputs(folder: Path, keys: dict[str, Any]) -> None:
    config = samples.save_model_files(str(folder / "model"), tiny(keys))
    torch.manual_seed(0)
    getattr(transformers, config.architectures[0])(config).save_pretrained(folder / "model")
    rows = {"sft": {"text": _TEXT}, "dpo": {"prompt": "one ", "chosen": _TEXT, "rejected": "two two two"}}
    for command, row in rows.items():
        (folder / command).mkdir()
        (folder / command / "train.jsonl").write_text((json.dumps(row) + "\n") * 512, "utf-8")


def _join(folder: Path, rank: int, world: int) -> None:
    """Accelerate shards only over what it takes for GPUs."""
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(world), LOCAL_WORLD_SIZE=str(world)
    )
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=world)
    PartialState._prepare_backend = lambda *_, **__: ("gloo", DistributedType.MULTI_GPU)
    PartialState.set_device = lambda state: setattr(state, "device", torch.device("cpu"))


def _train(folder: Path, command: str, rank: int, world: int) -> dict[str, Any]:
    if world:
        _join(folder, rank, world)
    losses: list[float] = []
    log = transformers.Trainer.log

    def logged(trainer: Any, logs: dict[str, float], *args: Any) -> None:
        losses.extend([logs["loss"]] if "loss" in logs else [])
        log(trainer, logs, *args)

    transformers.Trainer.log = logged
    given = {"model_name_or_path": "model", "dataset_name": command, "output_dir": "out"}
    script, arguments = parsed(command, folder / "config.yaml", {key: folder / given[key] for key in given})
    script.main(*arguments)
    saved = sorted(path.name for path in (folder / "out").rglob("*"))
    if rank == 0 and not any(name.endswith(".safetensors") for name in saved):
        raise FileNotFoundError(f"the trained weights are not among {saved}")
    return {"tiny_losses": [round(losses[0], 3), round(losses[-1], 3)]}


def train(path: Path) -> dict[str, Any]:
    text = path.read_text("utf-8")
    settings, command = yaml.safe_load(text), command_of(text)
    world = processes(settings)
    if world > MOST_PROCESSES:
        return {"tiny_losses": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["HF_DATASETS_CACHE"] = name
        (folder / "config.yaml").write_text(yaml.safe_dump(_without_gpu_kernels(settings) | _SHORT), "utf-8")
        _save_inputs(folder, CONFIGS[settings["model_name_or_path"]])
        if "PARALLELISM_CONFIG_CP_SIZE" in settings["env"]:
            cpu_ring.install()
        others = []
        for rank in range(1, world):
            if not (child := os.fork()):
                in_a_fork(lambda rank=rank: _train(folder, command, rank, world))
                os._exit(0)
            others.append(child)
        found = in_a_fork(lambda: _train(folder, command, 0, world))
        for child in others:
            os.waitpid(child, 0)
    return found if "tiny_losses" in found else {"outcome": "refused", **found}


if __name__ == "__main__":
    torch.set_num_threads(1)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)  # for gloo, inside the namespace
    importlib.import_module("deepspeed.comm.torch").build_shm_op = lambda: None
    torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor
    FlatParamHandle.to_cpu = nullcontext  # To save a weight, FSDP1 would copy it there and free the first.
    torch.nn.functional.dropout = dropout
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    for file in sys.argv[1:]:
        print(json.dumps(in_a_fork(lambda file=file: train(Path(file)))), flush=True)
