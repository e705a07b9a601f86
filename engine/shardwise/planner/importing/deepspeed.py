"""A DeepSpeed config, alone or in a script. The keys are those of DeepSpeed 0.20, and of earlier releases."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from shardwise.errors import InputError
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.launcher import CHIPS
from shardwise.inputs.documents import parse_document
from shardwise.inputs.run_file import Document
from shardwise.inputs.settings import (
    UNKNOWN,
    Setting,
    Settings,
    Table,
    UnknownError,
    as_number,
    is_among,
    is_on,
)
from shardwise.inputs.tables import parsed_table

_MICROBATCH, _ZERO = "train_micro_batch_size_per_gpu", "zero_optimization."
_OWN = re.compile(
    rf"zero_optimization(\..*)?|{_MICROBATCH}|(bf16|bfloat16|fp16)\.enabled|steps_per_print|wall_clock_breakdown"
)
_HARMLESS = re.compile(
    r"(_.*|fp16\.(?!fp16_master).*|(optimizer\.params|scheduler|flops_profiler|comms_logger|csv_monitor|aio"
    r"|checkpoint|nebula|datastates|timers)\..*|bf16\.(immediate_grad_update|check_\w*overflow|auto_cast"
    r"|loss_scale\w*|initial_scale_power|hysteresis|min_loss_scale)|optimizer\.legacy_fusion"
    r"|gradient_(clipping|predivide_factor|allreduce_op|accumulation_steps)|managed_gradient_accumulation"
    r"|steps_per_print|wall_clock_breakdown|memory_breakdown|prescale_gradients|dump_state|disable_python_gc"
    r"|disable_allgather|log_level|dataloader_drop_last|vocabulary_size|use_node_local_storage|sparse_gradients"
    r"|zero_(allow_untested|force_ds_cpu)_optimizer|seq_parallel_communication_data_type"
    r"|use_data_before_expert_parallelism|data_types\.(param_dtype|buffer_dtype|keep_in_fp32_modules)"
    r"|torch_autocast\.(dtype|lower_precision_safe_modules)"
    r"|activation_checkpointing\.(number_checkpoints|contiguous_memory_optimization|profile|synchronize_\w+)"
    r"|tensor_parallel\.(dtype|tp_overlap_comm|preset_model|keep_module_on_host|tp\.tp_grain_size)"
    r"|zero_optimization\.(stage3_)?(contiguous_gradients|reduce_scatter|use_multi_rank_bucket_allreduce"
    r"|allgather_partitions|allgather_sequential|compute_grad_norm|load_from_fp32_weights|elastic_checkpoint"
    r"|gather_(16bit|fp16)_weights_on_model_save|ignore_unused_parameters|round_robin_gradients"
    r"|parameter_alignment|memory_efficient_linear|pipeline_loading_checkpoint|override_module_apply"
    r"|log_trace_cache_warnings|enable_sanity_checks|module_granularity_threshold|leaf_module\..*"
    r"|cpu_offload_use_pin_memory|mics_hierarchical_params_gather|model_persistence_threshold"
    r"|offload_(param|optimizer)\.(pin_memory|nvme_path|buffer_count|buffer_size|max_in_cpu|fast_init"
    r"|pipeline_(read|write)|cpuadam_cores_perc)))"
)
# Elements that are held whole. Up to these, which are twice the defaults or more, they take a few GB.
_LIMITS = {
    "reduce_bucket_size": 1e9,
    "allgather_bucket_size": 1e9,
    "sub_group_size": 2e9,
    "prefetch_bucket_size": 1e9,
    "param_persistence_threshold": 1e6,
    "max_live_parameters": 2e9,
    "max_reuse_distance": 2e9,
}
# Every other key must be off.
_ASSUMED = {
    f"{_ZERO}zero_hpz_partition_size": (0, 1),
    f"{_ZERO}offload_optimizer.ratio": (1,),
    "communication_data_type": ("bf16", "bfp16", "fp16"),
}
_OPTIMIZERS = dict.fromkeys(("adam", "adamw", "fusedadam", "muadam", "muadamw", "lamb")) | {"muon": "muon"}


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
    """What it leaves at "auto" is the Trainer's to fill in, and so unknown."""
    table = next((one for one in _tables(document) if any(map(_OWN.fullmatch, one))), {})
    return {name: one._replace(value=UNKNOWN) if one.value == "auto" else one for name, one in table.items()}


def _offload(found: Findings) -> list[str]:
    settings, away = found.settings, []
    for what, name, older in (
        ("optimizer", "offload_optimizer", "cpu_offload"),
        ("weights", "offload_param", "cpu_offload_param"),
    ):
        names = f"{_ZERO}{name}.device", f"{_ZERO}{older}", f"{_ZERO}{older}s"
        # Only the third stage offloads weights.
        if settings.switch(*names) and (what == "optimizer" or found.need("layout.zero") == 3):
            away.append(what)
            found.expect(names[0], "cpu")
    if settings.switch("activation_checkpointing.cpu_checkpointing"):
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
    group = found.settings.count(f"{_ZERO}mics_shard_size", default=-1, least=-1)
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
    if settings.get(_MICROBATCH):
        return settings.count(_MICROBATCH)
    batch = settings.count("train_batch_size")
    return batch // (settings.count("gradient_accumulation_steps", default=1) * int(found.need("layout.dp")))


def _chips(found: Findings) -> int:
    """DeepSpeed insists that its three batch sizes agree with the ranks."""
    settings = found.settings
    if settings.get(CHIPS):
        return settings.count(CHIPS)
    each = settings.count(_MICROBATCH) * settings.count("gradient_accumulation_steps")
    return settings.count("train_batch_size") // each * int(found.need("layout.tp") * found.need("layout.cp"))


def _is_in_doubt(name: str, setting: Setting, settings: Settings) -> bool:
    head = name.partition(".")[0]
    section = settings.table.get("compile.deepcompile" if head == "compile" else f"{head}.enabled")
    if _HARMLESS.fullmatch(name) or setting.logged or (section and not is_on(section.value)):
        return False
    if limit := _LIMITS.get(name.removeprefix(_ZERO).removeprefix("stage3_")):
        return (as_number(setting.value) or 0) > limit
    return not is_among(setting.value, _ASSUMED[name]) if name in _ASSUMED else is_on(setting.value)


def _report_leftovers(found: Findings) -> None:
    settings = found.settings
    settings.get(_MICROBATCH, "train_batch_size")
    if found.maybe(lambda: _precision(found)):
        settings.get("torch_autocast.enabled")  # without bf16 or fp16, it leaves the weights in fp32
    settings.get("bf16.enabled", "bfloat16.enabled", "fp16.enabled")
    if found.values.get("layout.tp") == 1:
        settings.get("activation_checkpointing.partition_activations")
    found.ignored += [
        one.spelt for name, one in settings.left_over().items() if _is_in_doubt(name, one, settings)
    ]


def _derive(found: Findings, readers: dict[str, Callable[[], Any]]) -> None:
    for key, reader in readers.items():
        found.derive(key, reader)


def read_sharding(found: Findings) -> None:
    """What it decides also where Megatron-DeepSpeed's flags give the rest, before the degrees are known."""
    settings = found.settings
    readers: dict[str, Callable[[], Any]] = {
        "layout.zero": lambda: settings.count(f"{_ZERO}stage", default=0, least=0),
        "layout.offload": lambda: _offload(found) or None,
        "layout.grad_dtype": lambda: (
            settings.word("data_types.grad_accum_dtype")
            or found.maybe(lambda: _precision(found))
            or found.need("layout.precision").replace("fp8", "bf16")
        ),
        "layout.overlap": lambda: settings.switch(
            f"{_ZERO}overlap_comm", default=found.values.get("layout.zero") == 3
        ),
        "optimizer": lambda: _optimizer(found),
    }
    _derive(found, readers)


def read_batch(found: Findings) -> None:
    """What it decides where no framework's flags do."""
    settings = found.settings
    degrees = ("tensor_parallel.autotp_size", "tensor_parallel.tp_size", "tensor_parallel.tp.tp_size")
    readers: dict[str, Callable[[], Any]] = {
        "layout.tp": lambda: settings.count(*degrees, default=1, least=0) or 1,
        "layout.pp": lambda: 1,
        "layout.cp": lambda: settings.count("sequence_parallel_size", default=1),
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
        "layout.microbatch": lambda: _microbatch(found),
        "global_batch": lambda: _global_batch(found),
        "layout.precision": lambda: _precision(found),
    }
    _derive(found, readers)
    # The training program decides this, and the config cannot tell.
    found.ask("layout.recompute")


def read_rest(found: Findings) -> None:
    """Once the degrees are known."""
    found.derive("layout.replicas", lambda: _replicas(found))
    _report_leftovers(found)
