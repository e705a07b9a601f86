"""A DeepSpeed config, alone or in a script. What it leaves at "auto" comes from the Trainer's flags."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shardwise.catalog.documents import parse_document
from shardwise.errors import InputError
from shardwise.reading.document import Document
from shardwise.reading.findings import Findings
from shardwise.reading.flags import flags_of, launch_settings
from shardwise.reading.launcher import CHIPS
from shardwise.reading.settings import UNKNOWN, Settings, Table, UnknownError
from shardwise.reading.tables import parsed_table

_TELLING = ("zero_optimization", "train_micro_batch_size_per_gpu", "train_batch_size", "bf16.", "fp16.")
_MICROBATCH = ("train_micro_batch_size_per_gpu", "per_device_train_batch_size")
_HARMLESS = (
    r"^(_|fp16\.|optimizer\.|scheduler\.|wandb|tensorboard|flops_profiler|comms_logger|csv_monitor|torch_autocast)"
    r"|clipping|steps_per_print|wall_clock|prescale|untested|pin_memory|contiguous|round_robin|on_model_save"
    r"|allgather_partitions|reduce_scatter$|bf16_master|^gradient_accumulation_steps$"
)


def _tables(document: Document) -> list[Table]:
    tables = [document.table] if document.content else []
    for text, source in document.script.documents:
        try:
            known = text.replace(f": {UNKNOWN}", f': "{UNKNOWN}"')
            tables.append(parsed_table(document.name, known, parse_document(known, ""), source.line or 1))
        except InputError:
            continue
    return tables


def settings_in(document: Document) -> Table:
    table = next((one for one in _tables(document) if any(name.startswith(_TELLING) for name in one)), {})
    flags = launch_settings(document.script, flags_of, lambda flags: _MICROBATCH[1] in flags, document.notes)
    trainer = {f"{name}.enabled" if name in ("bf16", "fp16") else name: one for name, one in flags.items()}
    # A Trainer has many flags, and few bear on the step.
    quiet = {name: one._replace(logged=True) for name, one in trainer.items()}
    return quiet | {
        name: one._replace(value=UNKNOWN) if one.value == "auto" else one
        for name, one in table.items()
        if one.value != "auto" or name not in quiet
    }


def _offload(settings: Settings) -> list[str]:
    devices = {"optimizer": "offload_optimizer", "weights": "offload_param"}
    away = [what for what, name in devices.items() if settings.switch(f"zero_optimization.{name}.device")]
    older = ["optimizer"] * settings.switch("zero_optimization.cpu_offload")
    return away + older + ["activations"] * settings.switch("activation_checkpointing.cpu_checkpointing")


def _precision(found: Findings) -> str:
    for name in ("bf16", "fp16"):
        found.settings.consulted.clear()
        if found.maybe(partial(found.settings.switch, f"{name}.enabled")):
            return name
    raise UnknownError


def _global_batch(found: Findings) -> int:
    settings = found.settings
    if stated := found.maybe(lambda: settings.count("train_batch_size")):
        return int(stated)
    settings.consulted.clear()
    each = settings.count(*_MICROBATCH) * settings.count("gradient_accumulation_steps", default=1)
    return each * int(found.need("layout.dp"))


def _chips(found: Findings) -> int:
    """DeepSpeed insists that its three batch sizes agree with the ranks."""
    settings = found.settings
    if settings.get(CHIPS):
        return settings.count(CHIPS)
    each = settings.count(*_MICROBATCH) * settings.count("gradient_accumulation_steps")
    return settings.count("train_batch_size") // each * int(found.need("layout.tp") * found.need("layout.cp"))


def read_sharding(found: Findings) -> None:
    """All that it decides where Megatron-DeepSpeed's flags give the rest."""
    found.derive("layout.zero", lambda: found.settings.count("zero_optimization.stage", default=0, least=0))
    found.derive("layout.offload", lambda: _offload(found.settings) or None)


def read(found: Findings) -> None:
    settings = found.settings
    read_sharding(found)
    readers: dict[str, Callable[[], Any]] = {
        "layout.tp": lambda: (
            settings.count("tensor_parallel.autotp_size", "tensor_parallel.tp_size", default=1, least=0) or 1
        ),
        "layout.pp": lambda: 1,
        "layout.cp": lambda: settings.count("sequence_parallel_size", default=1),
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
        "seq_len": lambda: settings.count(
            "max_seq_length", "model_max_length", "cutoff_len", "max_length", "block_size"
        ),
        "layout.microbatch": lambda: (
            found.maybe(lambda: settings.count(_MICROBATCH[0])) or settings.count(_MICROBATCH[1])
        ),
        "global_batch": lambda: _global_batch(found),
        "layout.precision": lambda: _precision(found),
        "layout.grad_dtype": lambda: (
            settings.word("data_types.grad_accum_dtype") or found.maybe(lambda: _precision(found))
        ),
        "layout.overlap": lambda: settings.switch(
            "zero_optimization.overlap_comm", default=found.values.get("layout.zero") in (0, 3)
        ),
        "layout.recompute": lambda: "full" if settings.switch("gradient_checkpointing") else None,
        "optimizer": lambda: "adamw-bf16" if settings.switch("bf16.bf16_optimizer_states") else None,
    }
    for key, reader in readers.items():
        found.derive(key, reader)
    found.ignored += settings.unread(_HARMLESS, ("lora_r", "lora_rank", "use_liger_kernel", "fsdp"))
