"""The settings that no key of the job holds. Each is harmless, or else is not understood.

Every field of releases 0.1 to 0.4 is read elsewhere, or is listed here.
"""

import re

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.torchtitan.execution.loss import LOSS_CHUNKS
from shardwise.frameworks.torchtitan.execution.pipeline import OUTSTANDING_SENDS
from shardwise.frameworks.torchtitan.read.recipes import MADE_BY, TRANSFORMS, stated_calls
from shardwise.inputs.python import Call, calls_in
from shardwise.inputs.python.values import UNSEEN
from shardwise.inputs.settings import as_number, is_on, is_unknown

_HARMLESS = "|".join(
    (
        # Records of the run, its data, its schedule of learning rates and its checkpoints.
        r"^(job|profil\w*|metrics|lr_scheduler|checkpoint\w*|validat\w*|debug|comm|dataloader|tokenizer)(\.|$)",
        r"^(garbage_collector|memory_estimation|fault_tolerance|override|compile|loss|optim|optimizer)$",
        r"^(garbage_collector|memory_estimation|fault_tolerance)\.",
        r"^(module|config|CHIPS|output_dir|resume_step|print_config|create_seed_checkpoint)$|_(path|folder)$",
        r"^training\.(max_norm|dataset|seed|gc_|warmup|dataloader|preprocess_|debug_|deterministic_warn)",
        r"^optim\.(optimizer|lr_scheduler|max_norm|gradient_clipper|enable_cuda_graph)$",
        r"^optimizer\.(lr|betas?\d?|eps|weight_decay|fused|param_groups|optimizers)$",
        r"^loss\.(loss_fn|global_vocab_size)$",
        r"^model\.(print_after_conversion|norm_type|local_compile_regions)$",
        # How a format's scales are made, which changes little.
        r"^(float8|mx|quantize)\.",
        r"^activation_(checkpoint|remat)\.(preserve_rng_state|determinism_check|debug|early_stop)$",
        r"^activation_checkpoint\.(\w*mm_shapes_by_fqns|\w*memory_budget\w*)$",
        r"^(parallelism|experimental)\.(context_parallel_(?!degree)|spmd_backend|enable_compiled_autograd)",
        r"^parallelism\.(pp_num_unshard_lookahead_factor|pipeline_parallel_expert_parallel_overlap)$",
        r"^(activation_checkpoint|activation_remat|model|model_spec)$",
    )
)
# The estimate takes these to be off.
_OFF = re.compile(
    r"(debug|training)\.(deterministic|detect_anomaly|batch_invariant|spmd_typechecking)$"
    r"|optimizer\.(early_step_in_backward|optimizer_factory_kwargs_by_name)$|optim\.ema$"
    r"|.*\.emulate$|fault_tolerance\.enable$|(dist_moe_runtime|sdc_replayer|override|override\.imports)$"
    r"|(job|experimental)\.custom_|training\.cuda_graph_per_microbatch_group$"
    r"|parallelism\.(\w*fsdp_symm_mem\w*|pp_max_unsharded_active_stages)$|.*_schedule_csv$"
)
_EXPECTED = {
    "optimizer.implementation": ("fused", "foreach", "for-loop"),
    "compile.backend": ("inductor",),
    "comm.mode": ("default",),
    "comm.backend": ("default",),
    "comm_backend": ("default",),
}
# Converters and transforms whose effect is read, or small.
_KNOWN_CHANGES = re.compile(r"Float8|MXFP8|NVFP4|ContextParallelTransform|TokenDispatcherTransform|FreezeMoE")
_KNOWN_CONVERTERS = re.compile(r"(quantize\.(linear|grouped_mm)\.)?(float8|mx)$")
_OTHER_TRAINERS = re.compile(r"simple_fsdp|graph_trainer|autoparallel|compiler_toolkit|GraphTrainer|torchft")
_MOST_UNSEEN_BYTES = 1e9


def _switched_on(found: Findings) -> None:
    for name in [name for name in found.settings.table if _OFF.match(name)]:
        stated = found.settings.get(name)
        is_section = name == "override" and stated and isinstance(stated.value, Call)
        if stated and is_on(stated.value) and not is_section:
            found.not_understood(stated.spelt)
    for name, values in _EXPECTED.items():
        found.expect(name, *values)
    for section in ("parallelism", "training") if found.values.get("layout.tp", 1) > 1 else ():
        found.expect(f"{section}.disable_loss_parallel", False)
    found.settings.get("parallelism.disable_loss_parallel", "training.disable_loss_parallel")


def _changes_to_the_model(found: Findings) -> None:
    for call in stated_calls(found.settings, "model", "model_spec", TRANSFORMS):
        name = call.name.removesuffix(".Config")
        if name.endswith(("Converter", "Transform")) and not _KNOWN_CHANGES.search(name):
            found.not_understood(name)
        if UNSEEN in call.fields and call.name != "dict":  # a table of kernels has classes as its keys
            found.not_understood(f"model.{UNSEEN}")
        if call.fields.get("non_blocking_capacity_factor"):
            found.not_understood("non_blocking_capacity_factor")
    stated = found.settings.table.get("model.converters")
    for one in (
        stated.value if stated and isinstance(stated.value, list) else [stated.value] if stated else ()
    ):
        if isinstance(one, Call):  # a helper from another file may make any converter
            is_known = bool(_KNOWN_CHANGES.search(one.name)) or one.name.endswith("Converter.Config")
        else:
            is_known = all(map(_KNOWN_CONVERTERS.match, filter(None, str(one or "").split(","))))
        if not is_known and not re.search("mxfp8|float8", getattr(one, "name", "")):
            found.not_understood("model.converters")


def _sections(found: Findings) -> None:
    """Parts of a recipe that come from another file, or are of another kind than the usual one."""
    settings = found.settings
    for name in ("training", "parallelism"):
        stated = settings.get(name)
        if stated and not (isinstance(stated.value, Call) and re.search("Config$|^$", stated.value.name)):
            found.not_understood(name)
    for name in (MADE_BY, "module", "model.name"):
        if name in settings.table and _OTHER_TRAINERS.search(str(settings.table[name].value)):
            found.not_understood("trainer" if name == MADE_BY else name)
    if loss := settings.table.get("loss"):
        names = [call.name for call in calls_in(loss.value) if call.name.endswith(".Config")]
        if is_unknown(loss.value) or not all(re.match("Chunked|CrossEntropy|MTP", name) for name in names):
            found.not_understood("loss")
    chunks = settings.get("loss.num_chunks")
    if chunks and (as_number(chunks.value) or 0) < LOSS_CHUNKS:
        found.not_understood("loss.num_chunks")
    for call in stated_calls(found.settings, "optim", "optimizer"):
        if UNSEEN in call.fields:
            found.not_understood(f"optim.{UNSEEN}")
        if call.fields.get("moment_dtype", "parameter") != "parameter":
            found.not_understood("moment_dtype")


def _unbounded_sends(found: Findings) -> None:
    """Without a limit, a rank holds every gradient that it sent, which the estimate does not count."""
    name, values = "parallelism.pipeline_parallel_max_outstanding_sends", found.values
    stated, chunks = found.settings.get(name), values.get("layout.virtual_stages", 1)
    keys = ("global_batch", "seq_len", "layout.dp", "layout.microbatch", "layout.tp", "layout.cp")
    if chunks == 1 or "software_date" in values or not found.settings.whole or set(keys) - values.keys():
        return
    batch, seq_len, dp, microbatch, tp, cp = (values[key] for key in keys)
    sends = batch // (dp * microbatch) * chunks
    sends = min(sends, as_number(stated.value) or sends) if stated else sends
    hidden = as_number(values.get("model.hidden") or values.get("model", found.outline).get("hidden")) or 0
    if (sends - OUTSTANDING_SENDS) * 2 * hidden * microbatch * seq_len / (tp * cp) > _MOST_UNSEEN_BYTES:
        found.not_understood(name)


def report_unmapped(found: Findings) -> None:
    """It comes last, when every other reader has taken its settings."""
    _switched_on(found)
    _changes_to_the_model(found)
    _sections(found)
    _unbounded_sends(found)
    # A log also prints the settings that nobody chose.
    unread = found.settings.unread_settings().items()
    found.ignored += [one.spelt for name, one in unread if not (one.logged or re.search(_HARMLESS, name))]
