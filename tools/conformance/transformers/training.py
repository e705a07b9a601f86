"""Runs `trl sft` or `trl dpo` from a YAML file, as the first rank of a fake world, on the longest batches."""

import os
import tempfile
from pathlib import Path
from typing import Any

import samples
import torch
import torch.testing._internal.distributed.fake_pg  # (registers the backend)
import transformers.trainer
import trl
import yaml
from hollow import HOLLOW, LEDGER
from launch import command_of, parsed, processes
from transformers import Trainer, TrainerCallback

STEPS = 2  # The second has the optimizer's state.
_MICROBATCHES = 3  # The first has no gradients yet, and only the last reduces them.


class _AfterLoading(TrainerCallback):
    """Loading is left out of the peak, since the judge does not load as the stack does."""

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        LEDGER.peak = LEDGER.held


def _join(settings: dict[str, Any]) -> int:
    if world := processes(settings):
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(world), MASTER_ADDR="localhost")
        os.environ.update(MASTER_PORT="0", LOCAL_WORLD_SIZE=str(settings["nproc_per_node"]))
        torch.distributed.init_process_group("fake", rank=0, world_size=world)
    return world or 1


def _plain_loss(trainer: Any, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
    return Trainer.compute_loss(trainer, model, inputs, num_items_in_batch=num_items_in_batch)


def train(path: Path, config: dict[str, Any], *, plain_loss: bool = False) -> None:
    text = path.read_text("utf-8")
    command, settings = command_of(text), yaml.safe_load(text)
    world, steps = _join(settings), min(settings.get("gradient_accumulation_steps", 1), _MICROBATCHES)
    if plain_loss:
        trl.SFTTrainer.compute_loss = _plain_loss
    with tempfile.TemporaryDirectory() as folder:
        samples.save_model_files(folder, config)
        given = {"model_name_or_path": folder, "dataset_name": "samples", "output_dir": folder}
        short = {"max_steps": STEPS, "gradient_accumulation_steps": steps, "save_strategy": "no"}
        script, arguments = parsed(command, path, given | short | {"dataloader_pin_memory": False})
        args = arguments[1]
        rows = STEPS * steps * args.train_batch_size * world
        samples.install(command, rows, args.max_length, packed=getattr(args, "packing", False))
        transformers.trainer.DEFAULT_CALLBACKS.append(_AfterLoading)
        Trainer.save_model = lambda *_, **__: None
        with HOLLOW:
            script.main(*arguments)
