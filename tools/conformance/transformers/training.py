"""Runs `trl sft` or `trl dpo` from a YAML file, as the first rank of a fake world, on the longest batches."""

import importlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import datasets
import samples
import torch
import torch.testing._internal.distributed.fake_pg
import yaml
from hollow import HOLLOW, LEDGER
from torch.distributed.run import get_args_parser
from transformers import Trainer, TrainerCallback

STEPS = 2  # The second has the optimizer's state.
_MICROBATCHES = 3  # The first has no gradients yet, and only the last reduces them.


class _Peaks(TrainerCallback):
    """Loading is left out, since the judge does not load as the stack does."""

    def __init__(self) -> None:
        self.parameters: list[int] = []

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        LEDGER.peak = LEDGER.held


def command_of(text: str) -> str:
    return "dpo" if re.search(r"^#.*\btrl dpo\b", text, re.MULTILINE) else "sft"


def _world(settings: dict[str, Any]) -> int:
    world = int(settings.get("nproc_per_node", 1)) * int(settings.get("nnodes", 1))
    if world > 1 or "deepspeed" in settings or "fsdp" in settings:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(world), MASTER_ADDR="localhost")
        os.environ.update(MASTER_PORT="0", LOCAL_WORLD_SIZE=str(settings.get("nproc_per_node", 1)))
        torch.distributed.init_process_group("fake", rank=0, world_size=world)
    return world


def _check_leftovers(leftovers: list[str]) -> None:
    """`trl` hands torchrun what its own parser does not know, and a misspelt key would go to Accelerate."""
    if unknown := get_args_parser().parse_known_args([*leftovers, "script.py"])[1]:
        raise ValueError(f"neither TRL nor torchrun knows {' '.join(unknown)}")


def _plain_loss(trainer: Any, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
    return Trainer.compute_loss(trainer, model, inputs, num_items_in_batch=num_items_in_batch)


def train(path: Path, config: dict[str, Any], *, plain_loss: bool = False) -> None:
    text = path.read_text("utf-8")
    command, world = command_of(text), _world(yaml.safe_load(text))
    script = importlib.import_module(f"trl.scripts.{command}")
    if plain_loss:
        importlib.import_module("trl").SFTTrainer.compute_loss = _plain_loss
    with tempfile.TemporaryDirectory() as folder:
        samples.save_model_files(folder, config)
        given = ["--model_name_or_path", folder, "--dataset_name", "samples", "--output_dir", folder]
        short = ["--max_steps", str(STEPS), "--save_strategy", "no", "--dataloader_pin_memory", "false"]
        *parsed, leftovers = script.make_parser().parse_args_and_config(
            ["--config", str(path), *given, *short], return_remaining_strings=True
        )
        _check_leftovers(leftovers)
        args = parsed[1]
        args.gradient_accumulation_steps = min(args.gradient_accumulation_steps, _MICROBATCHES)
        if args.deepspeed:
            args.hf_deepspeed_config.config |= {
                "gradient_accumulation_steps": args.gradient_accumulation_steps,
                "train_batch_size": args.gradient_accumulation_steps * args.train_batch_size * world,
            }
        rows = STEPS * args.gradient_accumulation_steps * args.train_batch_size * world
        samples.install(command, rows, args.max_length, packed=getattr(args, "packing", False))
        datasets.disable_progress_bars()
        importlib.import_module("transformers.trainer").DEFAULT_CALLBACKS.append(_Peaks)
        Trainer.save_model = lambda *_, **__: None
        with HOLLOW:
            script.main(*parsed)
