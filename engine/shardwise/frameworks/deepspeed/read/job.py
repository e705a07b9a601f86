"""The keys of a job that a DeepSpeed config decides."""

from functools import partial

from shardwise.frameworks.common.read.cluster import CHIPS
from shardwise.frameworks.common.read.deepspeed_config import (
    MICROBATCH,
    TP_SIZES,
    ZERO,
    deepspeed_config,
    offloaded,
)
from shardwise.frameworks.common.read.deepspeed_keys import in_doubt
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import UNKNOWN, Table, UnknownError

_OPTIMIZERS = dict.fromkeys(("adam", "adamw", "fusedadam", "muadam", "muadamw", "lamb")) | {"muon": "muon"}


def settings_in(file: RunFile) -> Table:
    """What it leaves at "auto" is another program's to fill in, and so unknown."""
    config = deepspeed_config(file)
    return {name: one._replace(value=UNKNOWN) if one.value == "auto" else one for name, one in config.items()}


def _offload(found: Findings) -> list[str]:
    away = offloaded(found)
    if found.settings.switch("activation_checkpointing.cpu_checkpointing"):
        away.append("activations")
    return away


def _precision(found: Findings) -> str:
    for precision, names in (("bf16", ("bf16.enabled", "bfloat16.enabled")), ("fp16", ("fp16.enabled",))):
        found.settings.consulted.clear()
        if found.maybe(partial(found.settings.switch, *names)):
            return precision
    raise UnknownError("It switches on neither bf16 nor fp16, and Shardwise does not price training in fp32.")


def _replicas(found: Findings) -> int | None:
    """MiCS shards within groups of so many ranks, and each group holds a whole copy."""
    group = found.settings.count(f"{ZERO}mics_shard_size", default=-1, least=-1)
    if group < 1 or found.need("layout.zero") != 3:
        return None
    ranks = int(found.need("layout.dp") * found.need("layout.cp"))
    if ranks % group:
        raise UnknownError(f"MiCS groups of {group:,} do not divide the {ranks:,} data-parallel ranks.")
    return ranks // group


def _optimizer(found: Findings) -> str | None:
    settings = found.settings
    if settings.switch("bf16.bf16_optimizer_states"):
        settings.get("bf16.bf16_master_weights_and_grads", "optimizer.type")
        return "adamw-bf16"
    kind: str | None = settings.choice(_OPTIMIZERS, "optimizer.type", default="adam")
    return kind


def _global_batch(found: Findings) -> int:
    settings = found.settings
    if stated := found.maybe(lambda: settings.count("train_batch_size")):
        return int(stated)
    settings.consulted.clear()
    each = found.need("layout.microbatch") * settings.count("gradient_accumulation_steps", default=1)
    return int(each * found.need("layout.dp"))


def _microbatch(found: Findings) -> int:
    settings = found.settings
    if settings.get(MICROBATCH):
        return settings.count(MICROBATCH)
    batch = settings.count("train_batch_size")
    return batch // (settings.count("gradient_accumulation_steps", default=1) * int(found.need("layout.dp")))


def _chips(found: Findings) -> int:
    """DeepSpeed insists that its three batch sizes agree with the ranks."""
    settings = found.settings
    if settings.get(CHIPS):
        return settings.count(CHIPS)
    each = settings.count(MICROBATCH) * settings.count("gradient_accumulation_steps")
    return settings.count("train_batch_size") // each * int(found.need("layout.tp") * found.need("layout.cp"))


def read_sharding(found: Findings) -> None:
    """What the config decides even where a program's flags give the rest. It needs no degrees."""
    settings = found.settings
    readers: Readers = {
        "layout.zero": lambda: settings.count(f"{ZERO}stage", default=0, least=0),
        "layout.offload": lambda: _offload(found) or None,
        "layout.grad_dtype": lambda: (
            settings.word("data_types.grad_accum_dtype")
            or found.maybe(lambda: _precision(found))
            or found.need("layout.precision").replace("fp8", "bf16")
        ),
        "layout.overlap": lambda: settings.switch(
            f"{ZERO}overlap_comm", default=found.values.get("layout.zero") == 3
        ),
        "optimizer": lambda: _optimizer(found),
    }
    found.derive_all(readers)


def _read_batch(found: Findings) -> None:
    """What the config decides only where no program's flags do."""
    settings = found.settings
    readers: Readers = {
        "layout.tp": lambda: settings.count(*TP_SIZES, default=1, least=0) or 1,
        "layout.pp": lambda: 1,
        "layout.cp": lambda: settings.count("sequence_parallel_size", default=1),
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
        "layout.microbatch": lambda: _microbatch(found),
        "global_batch": lambda: _global_batch(found),
        "layout.precision": lambda: _precision(found),
    }
    found.derive_all(readers)
    # The training program decides this, and the config cannot tell.
    found.ask("layout.recompute")


def read_rest(found: Findings) -> None:
    """What can be read only once the degrees are known."""
    found.derive("layout.replicas", lambda: _replicas(found))
    settings = found.settings
    settings.get(MICROBATCH, "train_batch_size")
    if found.maybe(lambda: _precision(found)):
        settings.get("torch_autocast.enabled")  # without bf16 or fp16, it leaves the weights in fp32
    settings.get("bf16.enabled", "bfloat16.enabled", "fp16.enabled")
    if found.values.get("layout.tp") == 1:
        settings.get("activation_checkpointing.partition_activations")
    found.ignored += in_doubt(settings.unread_settings(), settings.table)


def read(found: Findings) -> None:
    _read_batch(found)
    read_sharding(found)
    read_rest(found)
