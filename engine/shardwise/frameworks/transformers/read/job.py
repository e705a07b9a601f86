"""The keys of a job, in the order in which they depend on each other."""

import re
from collections.abc import Callable
from typing import Any

from shardwise.catalog.hub import hub_id_in, hub_model
from shardwise.frameworks.common.read.deepspeed_config import MICROBATCH
from shardwise.frameworks.common.read.findings import TRIAL_STEPS, Findings, Readers
from shardwise.frameworks.common.read.logs import STEP_TIME
from shardwise.frameworks.transformers.read.adapters import adapter_readers
from shardwise.frameworks.transformers.read.chips import chips, doubt_processes, logged_dp
from shardwise.frameworks.transformers.read.doubts import doubtful_settings
from shardwise.frameworks.transformers.read.files.log import WHOLE_RUN_STEP
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    ADAPTER,
    DEEPSPEED,
    LOGGED,
    OWN,
    PROGRAM,
    RunSettings,
    UnseenError,
)
from shardwise.frameworks.transformers.read.sharding import Sharding
from shardwise.frameworks.transformers.read.tools import TOOLS
from shardwise.frameworks.transformers.read.tools.trainer import NO_ADAPTERS, WHOLE_LOGITS, Trainer
from shardwise.frameworks.transformers.settings import EAGER_ATTENTION
from shardwise.inputs.numbers import real_number
from shardwise.inputs.settings import UnknownError, as_number, is_unknown
from shardwise.job.finetune import LORA
from shardwise.job.objectives import LM
from shardwise.job.tools import TOOL_RELEASES, TRAINER, TRL

# An id is printed only if it is made of words and short codes, as no token is.
_WORDS = r"(?:(?:[A-Za-z]{1,20}|[A-Za-z0-9]{1,10})(?![A-Za-z0-9])[-_.]{0,3}){1,16}+"
_HUB_ID = re.compile(f"{_WORDS}/{_WORDS}")
_QUANTIZED = re.compile(r"(?i)(?<![a-z])(gptq|awq|aqlm|bnb|(nv)?fp4|int[48]|[48]bit|w[48]a\d+)(?![a-z])")
_ADAMS = ("adam", "adamw", "fusedadam")


def _if_seen(readers: Readers) -> Readers:
    """These are left to the planner, and not asked for, while the file that would state them is missing."""

    def quietly(read: Callable[[], Any]) -> Any:
        try:
            return read()
        except UnseenError:
            return None

    return {key: lambda read=read: quietly(read) for key, read in readers.items()}  # type: ignore[misc]


def _read_model(tool: Trainer) -> None:
    found = tool.found
    named = tool.settings.stated(*tool.MODEL, f"{ADAPTER}base_model_name_or_path")
    if not named or is_unknown(named.value) or found.described_model:
        return
    path = str(named.value)
    if model := hub_model(path) or hub_model(hub_id_in(path)):
        found.named_model = model, named.cited()
    elif _HUB_ID.fullmatch(path[:200]) and "hf_" not in path:
        found.notes.append(
            f"Shardwise does not have the shape of {path}. "
            f"Give https://huggingface.co/{path}/resolve/main/config.json too."
        )
    else:
        found.notes.append(
            "Shardwise does not have the shape of the model that it names. Give its config.json too."
        )


def _doubt_quantized_model(tool: Trainer) -> None:
    """A config.json gives the shape of a quantized checkpoint, and not how wide its weights are."""
    named = tool.settings.stated(*tool.MODEL)
    is_quantized = named and _QUANTIZED.search(str(named.value).rpartition("/")[2])
    if is_quantized and tool.found.values.get("finetune.method") in (NO_ADAPTERS, LORA):
        tool.doubt(*tool.MODEL)
        tool.found.notes.append("By its name the checkpoint is quantized, and Shardwise does not know how.")


def _by_deepspeed(tool: Trainer, *names: str) -> int | None:
    """A count that DeepSpeed's config fixes, or Accelerate's for it."""
    stated = tool.settings.stated(*names) if tool.found.values.get("layout.sharding") == "deepspeed" else None
    return tool.settings.count(*names) if stated and as_number(stated.value) else None


def _microbatch(tool: Trainer) -> int:
    if logged := tool.stated_count(f"{LOGGED}microbatch"):
        return logged
    if OWN not in tool.settings.unseen or tool.settings.stated(tool.MICROBATCH):
        return tool.microbatch()
    fixed = _by_deepspeed(tool, DEEPSPEED + MICROBATCH) or tool.stated_count(f"{LOGGED}state_microbatch")
    return fixed or tool.microbatch()


def _global_batch(tool: Trainer) -> int:
    found, name = tool.found, "gradient_accumulation_steps"
    if logged := tool.stated_count(f"{LOGGED}global_batch"):
        return logged
    fixed = _by_deepspeed(tool, DEEPSPEED + name) or _by_deepspeed(tool, ACCELERATE + name)
    own = found.maybe(tool.accumulation)
    if fixed and own and fixed != own:
        raise UnknownError("DeepSpeed’s config and the run’s own settings give different accumulations.")
    tool.settings.consulted.clear()
    try:
        if fixed and not own:
            return int(fixed * found.need("layout.microbatch") * found.need("layout.dp"))
        return tool.global_batch()
    except UnknownError:
        if whole := _by_deepspeed(tool, f"{DEEPSPEED}train_batch_size") or tool.stated_count(
            f"{LOGGED}batch_of_rates"
        ):
            return whole
        raise


def _data_parallel(tool: Trainer) -> int:
    dp, logged = tool.found.data_parallel(), logged_dp(tool)
    if logged and logged != dp:
        tool.found.not_understood("total_train_batch_size")
        tool.found.notes.append(
            f"The log’s batch is of {logged:,} data-parallel ranks, and the job has {dp:,}."
        )
    return dp


def _mean_seq_len(tool: Trainer) -> int | None:
    """Older releases count the tokens of a split sequence on each of its ranks."""
    values, logged = tool.found.values, tool.settings.get(f"{LOGGED}tokens_per_step")
    is_split = values.get("layout.tp", 1) * values.get("layout.cp", 1) > 1
    if not logged or "mean_seq_len" in values or values.get("packing") or is_split or tool.pads_otherwise():
        return None
    mean = round(logged.value / int(tool.known("global_batch")) / (2 if tool.is_dpo else 1))
    return mean if 0 < mean <= int(tool.known("seq_len")) else None


def _tokens(tool: Trainer) -> int | None:
    """A number of steps wins over the epochs. Padding is not among a run's tokens."""
    values = tool.found.values
    steps = tool.found.maybe(lambda: tool.settings.count("max_steps")) or 0
    if steps <= TRIAL_STEPS or "samples" in values:
        return None
    is_padded = "mean_seq_len" in values and not values.get("packing")
    length = (
        real_number(values["mean_seq_len"], "mean_seq_len", "length") if is_padded else tool.known("seq_len")
    )
    return round(steps * int(tool.known("global_batch")) * float(length) * (2 if tool.is_dpo else 1))


def _samples(tool: Trainer) -> int | None:
    """With packing, the log counts full sequences, which the samples' mean length does not describe."""
    is_repacked = tool.packing() and "mean_seq_len" in tool.found.values
    return tool.stated_count(f"{LOGGED}samples") if _counts_epochs(tool) and not is_repacked else None


def _counts_epochs(tool: Trainer) -> bool:
    stated = tool.settings.table.get("max_steps")
    return "tokens" not in tool.found.values and not (stated and (as_number(stated.value) or 1) > 0)


def _mixed_precision(tool: Trainer) -> str:
    for precision in ("bf16", "fp16") if tool.found.values.get("layout.sharding") == "deepspeed" else ():
        if tool.is_stated_as(f"{DEEPSPEED}{precision}.enabled", True):
            return precision
    return tool.mixed_precision()


def _weight_dtype(tool: Trainer) -> str:
    """DeepSpeed casts the weights to its own format, however they were loaded."""
    is_cast = tool.found.values.get("layout.sharding") == "deepspeed"
    if is_cast and not tool.found.maybe(tool.weight_dtype):
        return str(tool.found.values.get("layout.precision") or _mixed_precision(tool) or tool.weight_dtype())
    return tool.weight_dtype()


def _precision(tool: Trainer) -> str:
    weights = _mixed_precision(tool) or tool.known("layout.weight_dtype")
    if weights == "fp32":
        tool.doubt_if_on("tf32")
    return "fp16" if weights == "fp16" else "bf16"


def _optimizer(tool: Trainer) -> str | None:
    """One that DeepSpeed's config names takes the place of Trainer's."""
    name = f"{DEEPSPEED}optimizer.type"
    if not tool.settings.stated(name):
        return tool.optimizer()
    return str(tool.meaning(dict.fromkeys(_ADAMS, "adamw-fused"), name, default="adamw"))


def _read_step_time(tool: Trainer) -> None:
    """From the whole run, where no steady step was logged."""
    found, settings = tool.found, tool.settings
    whole, rate = settings.stated(WHOLE_RUN_STEP), settings.stated(f"{LOGGED}samples_per_s")
    if STEP_TIME in found.values or not (
        whole or (rate and rate.value >= 0.025 and "global_batch" in found.values)
    ):
        return
    if any(map(settings.is_stated_on, ("resume_from_checkpoint", "auto_resume_from_checkpoints"))):
        found.notes.append(
            "The run may have been resumed, so its total time gives no step time. Give its log."
        )
    elif whole:
        found.put(STEP_TIME, round(whole.value, 4), whole.cited())
    elif rate:
        found.put(STEP_TIME, round(found.values["global_batch"] / rate.value, 4), rate.cited())
    if STEP_TIME in found.values:
        found.notes.append("The step time is the whole run’s mean, which includes any evaluating and saving.")


def _read_split(tool: Trainer, sharding: Sharding) -> None:
    found = tool.found
    found.derive("layout.sharding", lambda: found.maybe(sharding.sharding))
    found.derive_all({"layout.tp": sharding.tp, "layout.pp": lambda: 1, "layout.cp": sharding.cp})
    found.derive("chips", lambda: chips(tool, sharding))
    found.derive("layout.dp", lambda: _data_parallel(tool))
    waits = "chips" not in found.values and not tool.settings.unseen - {OWN}
    decisive: Readers = {"zero": sharding.zero, "sharding": sharding.sharding, "offload": sharding.offload}
    found.derive_all(_if_seen(decisive) if waits else decisive, "layout.")
    minor: Readers = {
        "replicas": sharding.replicas,
        "overlap": sharding.overlap,
        "bucket_size": sharding.bucket_size,
        "sync_each_batch": sharding.sync_each_batch,
    }
    found.derive_all(_if_seen(minor), "layout.")


def _read_step(tool: Trainer, sharding: Sharding) -> None:
    found = tool.found
    found.derive_all(
        {
            "seq_len": tool.seq_len,
            "layout.microbatch": lambda: _microbatch(tool),
            "global_batch": lambda: _global_batch(tool),
            "layout.recompute": lambda: "full" if sharding.checkpoints() else tool.recompute(),
            "layout.weight_dtype": lambda: _weight_dtype(tool),
            "layout.chunked_loss": lambda: tool.loss_kernel() != WHOLE_LOGITS,
        }
    )
    minor: Readers = {
        "layout.loss_kernel": lambda: _loss_kernel(tool),
        "layout.precision": lambda: _precision(tool),
        "layout.grad_dtype": lambda: sharding.grad_dtype() or tool.known("layout.precision"),
        "layout.sequence_parallel": lambda: False,
        "layout.autocast": lambda: bool(_mixed_precision(tool)),
        "layout.flash_attention": lambda: tool.attention() != EAGER_ATTENTION,
        "layout.attention_kernel": lambda: tool.attention().replace(EAGER_ATTENTION, "sdpa"),
        "layout.liger_kernels": tool.liger_kernels,
        "layout.lora_kernels": tool.lora_kernels,
        "optimizer": lambda: _optimizer(tool),
        "packing": lambda: tool.packing() or None,
        "mean_seq_len": lambda: _mean_seq_len(tool),
        "tokens": lambda: _tokens(tool),
        "samples": lambda: _samples(tool),
        "epochs": lambda: tool.epochs() if _counts_epochs(tool) and tool.epochs() != 1 else None,
    }
    found.derive_all(_if_seen(minor))


def _loss_kernel(tool: Trainer) -> str | None:
    kernel = tool.found.maybe(tool.loss_kernel)
    return kernel if kernel != WHOLE_LOGITS and tool.known("layout.chunked_loss") else None


def _objective(tool: Trainer) -> str | None:
    objective = tool.objective()
    return None if objective == LM else objective


def _other_tool(tool: Trainer) -> str | None:
    """A job is TRL's unless it says otherwise."""
    tool.settings.stated(PROGRAM, *tool.MODEL)
    return tool.key if tool.settings.tool not in ("", TRL) else None


def read(found: Findings) -> None:
    settings = found.settings
    assert isinstance(settings, RunSettings)
    tool = TOOLS[settings.tool or TRAINER](found, settings)
    sharding = Sharding(tool)
    found.turn_to(settings, TOOL_RELEASES[tool.key])
    _read_model(tool)
    tool.check()
    found.derive("tool", lambda: _other_tool(tool))
    found.derive("software_date", tool.software_date)
    found.derive("accelerate_config", lambda: sharding.is_by_accelerate or None)
    found.derive_all(_if_seen({"objective": lambda: _objective(tool)}))
    if tool.is_dpo:
        found.derive_all(_if_seen({"reference": tool.reference}))
    _read_split(tool, sharding)
    found.derive("finetune.method", tool.finetune)
    if found.values.get("finetune.method", NO_ADAPTERS) != NO_ADAPTERS:
        readers = adapter_readers(tool)
        found.derive_all(readers if ADAPTER in settings.unseen else _if_seen(readers), "finetune.")
    _read_step(tool, sharding)
    _read_step_time(tool)
    doubt_processes(tool)
    _doubt_quantized_model(tool)
    if "mean_seq_len" in found.values and not found.values.get("packing"):
        tool.doubt_if_on(*tool.pads_otherwise())
    found.ignored += doubtful_settings(tool)
    if OWN in settings.unseen and not found.needs:
        found.notes.append("The files show only some of the run’s settings. Give its script or its YAML too.")
