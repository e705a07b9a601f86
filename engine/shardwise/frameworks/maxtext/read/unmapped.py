"""The settings that bear on a step's memory or time, and that a job cannot hold."""

import re

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import model_from_shape
from shardwise.errors import InputError
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.maxtext.configs import harmless_keys, weighty_defaults
from shardwise.frameworks.maxtext.model.decoders import V4_AXIS_RULES
from shardwise.frameworks.maxtext.read.mesh import unpaired_axis
from shardwise.frameworks.maxtext.read.precedence import has_value
from shardwise.frameworks.maxtext.read.remat import uneven_tensors
from shardwise.inputs.settings import Setting, UnknownError, is_on

# The job's readers take these, even if they stopped short for want of the chips.
_READ = re.compile(
    r"(ici|dcn)_(?!diloco|\w*autoregressive)\w+_parallelism|shard_optimizer_over_data|per_device_batch_size"
    r"|gradient_accumulation_steps|num_pipeline_(microbatches|repeats)|num_layers_per_pipeline_stage"
)
# Keys of earlier releases, and the tables of trainers that are refused where they are switched on.
_GONE = re.compile(
    r"(^|_)(path|dir|directory|profil\w+|checkpoint\w*|goodput|metrics|dataset|tokenizer|eval|stack_trace|nnx"
    r"|gcs|log|tile|grain|xprof|seed)(_|$)|^(sa_|cosine_|dpo[._]|lora\.|launch\.|fsdp_shard_on_exp$|num_epochs$)"
)
_KEY = re.compile(r"(?!hf_)[a-z][a-z0-9_.-]*")
# What a log prints of these is worked out from other keys.
_DERIVED = re.compile(
    r"logical_axis_rules|data_sharding|mesh_axes|input_data_sharding\w+|lora|dpo|padded_base_moe_mlp_dim"
)
_NEGLIGIBLE = 0.02  # of a chip's memory, which is a third of the estimate's error
# Keys that only a run with this feature reads.
_FEATURES = {
    "experts": r"(te_)?moe_\w+|\w+_moe\w*|sparse_matmul|capacity_factor|num_experts_per_tok",
    "layout.ep": r"\w*ring_of_experts\w*|\w*ragged_buffer_factor|expert_replica\w+|num_moe_token_chunks",
    "layout.pp": r"\w*pipeline\w*|\w+_per_stage",
    "layout.cp": r"\w*context_\w+|ulysses_\w+",
    "layout.tp": r"te_comm_gemm_overlap",
    "mtp_layers": r"mtp_\w+",
}


def _has(found: Findings, feature: str) -> bool:
    """A feature that the files leave open may be there."""
    if feature == "experts":
        return found.has_experts() or any(key.startswith("model") for key in found.unknown)
    if feature == "mtp_layers":
        return feature in found.values
    return bool(found.values.get(feature) != 1)


def _taken_for_granted(found: Findings, name: str) -> list[object]:
    """The values of a key at which the estimate holds."""
    settings, default = found.settings, weighty_defaults()[name]
    on_gpus = settings.word("hardware").startswith("gpu")
    if "hardware" in found.values:
        on_gpus = load_hardware(found.values["hardware"]).platform != "tpu"
    if name == "mu_dtype":
        return [default, settings.word("weight_dtype", default="float32")]
    if name == "context_parallel_strategy" and on_gpus:
        return [default, "ring"]
    # What is known of its memory on GPUs does not tell a scan from unrolled layers.
    if name == "scan_layers" and on_gpus:
        return [True, False]
    if name == "pipeline_parallel_layers":
        return [default, found.layers()]
    if name == "logical_axis_rules":
        return [default, V4_AXIS_RULES]
    if name == "attention_type":
        return [default, "mla", "compressed"]
    return [default]


def _narrow_moment_share(found: Findings) -> float:
    """The share of a chip's memory that a first moment in 16 bits saves, which the estimate counts."""
    try:
        parameters = total_params(model_from_shape(found.need("model")))
    except InputError as error:
        raise UnknownError from error
    shards = found.need("chips") / found.need("layout.replicas") if found.need("layout.zero") else 1
    return float(2 * parameters / shards / load_hardware(found.need("hardware")).HBM)


def _is_idle(found: Findings, name: str) -> bool:
    """Whether the run's other settings leave this one without an effect that matters."""
    settings = found.settings
    if any(re.fullmatch(keys, name) and not _has(found, feature) for feature, keys in _FEATURES.items()):
        return True
    if weighty_defaults()[name] == "remat":
        return settings.word("remat_policy") != "custom"
    if name == "mu_dtype":
        return settings.word(name) == "bfloat16" and _narrow_moment_share(found) < _NEGLIGIBLE
    if name == "capacity_factor":
        return settings.switch("sparse_matmul", default=True)
    if name == "use_tunix_gradient_accumulation":
        return settings.count("gradient_accumulation_steps", default=1) == 1
    return False


def _counts(found: Findings, name: str, setting: Setting) -> bool:
    if name in harmless_keys() or _READ.fullmatch(name) or (setting.logged and _DERIVED.fullmatch(name)):
        return False
    if name not in weighty_defaults():
        # A log of another release prints many such keys that nobody chose.
        return not setting.logged and not _GONE.search(name) and is_on(setting.value)
    granted = found.maybe(lambda: _taken_for_granted(found, name)) or [weighty_defaults()[name]]
    if any(has_value(setting, value) for value in granted):
        return False
    return not found.maybe(lambda: _is_idle(found, name))


def report_unmapped(found: Findings) -> None:
    settings = found.settings
    doubts = [name for name, setting in settings.unread_settings().items() if _counts(found, name, setting)]
    doubts += found.maybe(lambda: uneven_tensors(settings)) or ()
    doubts += filter(None, [found.maybe(lambda: unpaired_axis(found))])
    if found.values.get("model", {}).get("low_rank") and "logical_axis_rules" not in settings.written:
        found.notes.append(
            "Without an axis rule for them, every device holds DeepSeek-V4's output matrices whole."
        )
        doubts.append("logical_axis_rules")
    # Of Qwix's recipes, only this one quantizes the routed experts.
    by_qwix = found.has_experts() and found.maybe(lambda: settings.switch("use_qwix_quantization"))
    if by_qwix and found.maybe(lambda: settings.option("quantization")) not in ("", "fp8_full"):
        doubts.append("quantization")
    for name in doubts:
        # A token that was pasted in as a key must not be printed back.
        found.not_understood(name if _KEY.fullmatch(name) else "unknown-key")
