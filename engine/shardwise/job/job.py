"""A job: what is trained, on what, and whichever layout choices are already made."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from shardwise.catalog.blocks.operator import Limit
from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import PLANNER_NAMES
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.load import load_model, model_spec
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.errors import InputError
from shardwise.inputs.documents import described, read_document
from shardwise.inputs.keys import bounded, known_keys, one_of
from shardwise.job.adapters import check_targets
from shardwise.job.corrections import UNCORRECTED, Corrections
from shardwise.job.finetune import Finetune, read_finetune
from shardwise.job.keys import Folder, GivenValue, KeySpec, amount, switch, whole, word
from shardwise.job.lengths import Lengths
from shardwise.job.not_understood import check_understood, setting_names
from shardwise.job.objectives import LM, OBJECTIVES
from shardwise.job.objectives.dpo import BASE, REFERENCES
from shardwise.job.passes import Pass
from shardwise.job.quantized import finetune_on
from shardwise.job.tools import TOOL_TITLES, TRL
from shardwise.parallel.layout import (
    KEYS,
    MAX_CHIPS,
    TRANSFORMERS,
    TRANSFORMERS_KEYS,
    Layout,
    plain_choices,
    read_choices,
)

if TYPE_CHECKING:
    from shardwise.job.calibration import Entry

MAX_SEQ_LEN = 2**27
MAX_BATCH = 2**27
MAX_SAMPLES = 10**13
COMMON_OPTIMIZERS = ("adamw", "adamw-bf16", "adamw-8bit", "muon")
# The others are Trainer's. There "adamw" is whichever of the first two was its default at the job's date.
OPTIMIZERS = (
    *COMMON_OPTIMIZERS,
    *("adamw-fused", "adamw-foreach", "adamw-4bit", "paged-adamw", "paged-adamw-8bit", "adafactor"),
)
COMPILED_PARTS = ("model", "loss", "async_tp")
LOSS_FUSIONS = ("te", "native", "none")
MOMENT_TYPES = ("fp32", "bf16", "fp16", "fp8")


def _month(given: GivenValue) -> str:
    """A TOML file may hold a whole date, whose day is passed over."""
    found = re.fullmatch(r"(20[0-9]{2}-(?:0[1-9]|1[0-2]))(?:-[0-3][0-9])?", str(given.value).strip())
    if not found:
        raise InputError(
            f"{given.key} must be a year and a month, such as 2025-11, not {described(given.value)}"
        )
    return found[1]


def _compiled_parts(given: GivenValue) -> str:
    """A job keeps the parts as one string, with commas between them."""
    value = given.value
    words = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    parts = {one_of(part, given.key, (*COMPILED_PARTS, "none")) for part in words}
    return ",".join(part for part in COMPILED_PARTS if part in parts) or "none"


def _calibration(given: GivenValue) -> tuple["Entry", ...]:
    # Its entries hold jobs, so that module imports this one.
    from shardwise.job.calibration import read_calibration

    return read_calibration(given.value, given.folder)


def _objective(given: GivenValue) -> str:
    if str(given.value).strip().lower() == "grpo":
        raise InputError(
            "GRPO is not planned yet, since Shardwise does not price the generation of its samples; "
            f"objective may be {' or '.join(OBJECTIVES)}"
        )
    return one_of(given.value, given.key, OBJECTIVES)


_OBJECTIVE = KeySpec(
    _objective, "lm for pre-training and SFT, or dpo, whose batch counts pairs", "|".join(OBJECTIVES)
)
_MODEL = KeySpec(
    lambda given: load_model(given.value, given.folder),
    f"a Hub id such as Qwen/Qwen3-8B, a config.json, its folder, a shape file, or: {', '.join(MODELS)}",
    "NAME|PATH",
    write=model_spec,
)
_HARDWARE = KeySpec(
    lambda given: load_hardware(given.value),
    f"a preset, whose figures --set can change: {', '.join(PLANNER_NAMES)}",
    "NAME",
    write=hardware_spec,
)
_FINETUNE = KeySpec(lambda given: read_finetune(given.value), write=Finetune.to_dict)
_LAYOUT = KeySpec(
    lambda given: read_choices(given.value),
    write=lambda layout: plain_choices({key: layout[key] for key in layout if key != "framework"}),
)
_CALIBRATION = KeySpec(_calibration, write=lambda entries: [entry.to_dict() for entry in entries])
_SETTING_NAMES = KeySpec(lambda given: tuple(setting_names(given.value, given.key)), write=list)


@dataclass(frozen=True, kw_only=True)
class Job:
    """The one declaration of a job's keys. Where a field is None, its key's help says what holds."""

    model: Annotated[Model, _MODEL]
    hardware: Annotated[Hardware, _HARDWARE]
    chips: Annotated[int, whole("how many chips", 1, MAX_CHIPS)]
    seq_len: Annotated[int, whole("tokens in a sequence; 8k is 8,192", 1, MAX_SEQ_LEN, "length")]
    global_batch: Annotated[int, whole("sequences in a step", 1, MAX_BATCH)]
    objective: Annotated[str, _OBJECTIVE] = LM
    reference: Annotated[
        str | None, word("DPO's reference model; by default, the base under LoRA, else resident", REFERENCES)
    ] = None
    finetune: Annotated[Finetune | None, _FINETUNE] = None  # None where all the weights train
    optimizer: Annotated[str, word("how wide the weights and the optimizer's state are", OPTIMIZERS)] = (
        "adamw"
    )
    software_date: Annotated[
        str | None,
        KeySpec(_month, "how old the software is; by default, the newest that was measured", "YYYY-MM"),
    ] = None
    torch_compile: Annotated[
        str,
        KeySpec(
            _compiled_parts, "what an older torchtitan compiles: any of model, loss and async_tp", "PARTS"
        ),
    ] = "none"
    routing_imbalance: Annotated[
        float | None,
        amount(
            "the tokens that the busiest chip's experts get, over an even share; 1 for forced routing",
            "FACTOR",
            1,
            16,
        ),
    ] = None
    mtp_layers: Annotated[
        int, whole("multi-token prediction layers that are trained with the model", 0, 8)
    ] = 0
    headroom: Annotated[
        float | None,
        amount(
            "the memory that a plan must leave free, such as 0.05; by default, the estimate's error",
            "SHARE",
            0,
            0.9,
            "percent",
        ),
    ] = None
    cross_entropy_fusion: Annotated[
        str, word("Megatron-LM's kernel for the loss; te by default", LOSS_FUSIONS)
    ] = "te"
    attention_dropout: Annotated[
        float, amount("Megatron-LM's dropout on attention's scores; 0 by default", "RATE", 0, 1)
    ] = 0.0
    hidden_dropout: Annotated[
        float, amount("Megatron-LM's dropout on each block's output; 0 by default", "RATE", 0, 1)
    ] = 0.0
    tp_comm_overlap: Annotated[
        bool | None, switch("Megatron-LM weaves TP traffic into its matmuls; by default, with --overlap")
    ] = None
    overlap_param_gather: Annotated[
        bool, switch("Megatron-LM gathers weights beside compute; by default, with --overlap")
    ] = True
    fp8_param_gather: Annotated[
        bool | None, switch("Megatron-LM keeps no bf16 copy of fp8 weights; by default, where needed")
    ] = None
    exp_avg_dtype: Annotated[
        str | None, word("Adam's first moment in Megatron-LM, if not --optimizer's", MOMENT_TYPES)
    ] = None
    exp_avg_sq_dtype: Annotated[
        str | None, word("Adam's second moment in Megatron-LM, if not --optimizer's", MOMENT_TYPES)
    ] = None
    tool: Annotated[
        str, word("under transformers: in whose keys a review gives changes; trl by default", TOOL_TITLES)
    ] = TRL
    accelerate_config: Annotated[
        bool, switch("under transformers: Accelerate's config says how the run is sharded")
    ] = False
    failures_per_chip_day: Annotated[
        float | None, amount("for goodput; by default, a published rate", "RATE", 1e-9, 1)
    ] = None
    checkpoint_s: Annotated[
        float | None,
        amount("for goodput: how long a checkpoint holds the training up", "SECONDS", 0.001, 1e6, "seconds"),
    ] = None
    restart_s: Annotated[
        float | None,
        amount("for goodput: the time from a failure to the next step", "SECONDS", 0, 1e6, "seconds"),
    ] = None
    # The stated fields of a Layout. The job's `framework` is among them.
    layout: Annotated[Mapping[str, Any], _LAYOUT] = field(default_factory=dict, hash=False)
    tokens: Annotated[float | None, amount("the run's token budget, such as 15T", "N", 1, 1e21, "tokens")] = (
        None
    )
    samples: Annotated[
        int | None, whole("the data set's size, in place of --tokens", 1, MAX_SAMPLES, "count")
    ] = None
    epochs: Annotated[float, amount("passes over the samples; 1 by default", "N", 1e-6, 1e6)] = 1.0
    mean_seq_len: Annotated[
        int | None, whole("a sample's mean length, where --seq-len is the longest", 1, MAX_SEQ_LEN, "length")
    ] = None
    packing: Annotated[bool, switch("samples are packed into full sequences, and not padded")] = False
    price_per_chip_hour: Annotated[float | None, amount("in any currency", "PRICE", 0, 1e9)] = None
    calibration: Annotated[tuple["Entry", ...], _CALIBRATION] = field(default=(), hash=False)
    # Settings of the real run that the user has agreed to leave out.
    ignore: Annotated[tuple[str, ...], _SETTING_NAMES] = ()
    # What follows from `calibration`, once `planner.calibration.calibrated` has filled it in.
    corrections: Corrections = field(default=UNCORRECTED, compare=False, repr=False)

    @cached_property
    def passes(self) -> tuple[Pass, ...]:
        """What a step does with each microbatch."""
        return OBJECTIVES[self.objective](self.model, self.finetune, self.reference)

    @cached_property
    def training_pass(self) -> Pass:
        """A step has one. Sequences that share a loss go through it together."""
        (training,) = (one for one in self.passes if one.has_backward)
        return training

    def token_share(self, one: Pass) -> float:
        """A pass's tokens, for each token of the training pass."""
        return one.sequences / self.training_pass.sequences

    @cached_property
    def sample_tokens(self) -> int:
        """Those that are trained on, for each sample that `global_batch` and `microbatch` count."""
        return self.training_pass.sequences * self.seq_len

    @property
    def batch_tokens(self) -> int:
        return self.global_batch * self.sample_tokens

    @cached_property
    def lengths(self) -> Lengths:
        return Lengths(min(self.mean_seq_len or self.seq_len, self.seq_len), self.seq_len)

    @cached_property
    def trained_tokens(self) -> int:
        """The tokens of a step that are not padding."""
        if self.packing:
            return self.batch_tokens
        return self.global_batch * self.training_pass.sequences * self.lengths.mean

    @property
    def run_tokens(self) -> float | None:
        """The whole run's budget, however it was given."""
        if self.samples is None:
            return self.tokens
        return self.epochs * self.samples * self.training_pass.sequences * self.lengths.mean

    @property
    def framework(self) -> str | None:
        return self.layout.get("framework")

    @property
    def is_fine_tuning(self) -> bool:
        """Pre-training has a budget of tokens, and no adapters, pairs or set of samples."""
        return self.finetune is not None or self.objective != LM or self.samples is not None

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return self.training_pass.layers

    @cached_property
    def layer_kinds(self) -> tuple[Layer, ...]:
        return self.training_pass.layer_kinds

    @cached_property
    def split_limits(self) -> tuple[Limit, ...]:
        """What the model's blocks ask of tensor and context parallelism."""
        operators = (operator for layer in self.layer_kinds for operator in layer.operators.values())
        return tuple(dict.fromkeys(limit for operator in operators for limit in operator.limits))

    def pinned(self, **choices: Any) -> "Job":
        """The same job with more of its layout stated."""
        return replace(self, layout={**self.layout, **choices})

    def microbatches(self, layout: Layout) -> int:
        return self.global_batch // (layout.dp * layout.microbatch)

    def microbatch_tokens(self, layout: Layout) -> float:
        """The training pass's tokens on one chip, before sequence parallelism splits them."""
        return layout.microbatch * self.sample_tokens / layout.cp

    def precision_problem(self, precision: str | None = None) -> str | None:
        """Why its chips cannot run a number format, which is by default the one that it states."""
        precision = precision or self.layout.get("precision", self.hardware.half)
        if precision == "bf16" and not self.hardware.bf16:
            return f"the {self.hardware.name} has no bf16, and trains in fp16"
        lacks = {"fp8": self.hardware.C_fp8 is None, "fp4": self.hardware.C_fp4 is None}.get(precision)
        return f"the {self.hardware.name} has no {precision}" if lacks else None

    def to_dict(self) -> dict[str, Any]:
        """A job file's content, which `load_job` turns back into this job. Defaults are left out."""
        values = {key: getattr(self, key, None) for key in JOB_KEYS}
        return {
            key: JOB_KEYS[key].write(value) for key, value in values.items() if value != _DEFAULTS.get(key)
        }


JobSpec = Job | Mapping[str, Any] | str | os.PathLike[str]

_DEFAULTS = {one.name: one.default for one in fields(Job)}
_FIELDS: dict[str, KeySpec] = {
    name: kind.__metadata__[0] for name, kind in Job.__annotations__.items() if name != "corrections"
}
REQUIRED_KEYS = {key: _FIELDS[key] for key in ("model", "hardware", "chips", "seq_len", "global_batch")}
JOB_KEYS = {
    **REQUIRED_KEYS,
    "framework": word(KEYS["framework"].meaning, KEYS["framework"].words),
    **_FIELDS,
    "not_understood": _SETTING_NAMES,
}
DATA_KEYS = ("samples", "epochs", "mean_seq_len", "packing")
# The optional keys with one plain value that say how the run goes. Each is also a variable of the page.
ASSUMED_KEYS = tuple(
    key
    for key, declared in _FIELDS.items()
    if declared.meaning
    and key not in (*REQUIRED_KEYS, *DATA_KEYS, "objective", "tokens", "price_per_chip_hour")
)


def job_keys(table: object, known: Collection[str] = JOB_KEYS) -> dict[str, Any]:
    """A job's top-level keys. A layout's key found among them is sent to its place."""
    for key in table if isinstance(table, Mapping) else ():
        if (name := str(key).strip().lower()) in KEYS and name not in known:
            raise InputError(f"the job key {described(key)} belongs inside “layout”")
    return known_keys(table, "job", known)


def read_values(spec: object, keys: Mapping[str, KeySpec], folder: Folder = None) -> dict[str, Any]:
    """From a mapping, or from a JSON or TOML file. Each value is checked on its own."""
    if isinstance(spec, str | os.PathLike):
        return read_values(read_document(spec), keys, Path(spec).parent)
    given = job_keys(spec, keys)
    return {key: keys[key].read(GivenValue(given[key], key, folder)) for key in keys if key in given}


def _check_data(values: Mapping[str, Any]) -> None:
    if "samples" in values and "tokens" in values:
        raise InputError("a run is given by tokens, or by samples and epochs, but not by both")
    if (mean := values.get("mean_seq_len", 0)) > values["seq_len"]:
        raise InputError(f"mean_seq_len is {mean:,}, but seq_len cuts samples off at {values['seq_len']:,}")


def job_of(checked: Mapping[str, Any]) -> Job:
    """From what `read_values` gives, once the values are checked against each other."""
    values = dict(checked)
    check_understood(values.pop("not_understood", ()), values.get("ignore", ()))
    layout = values.setdefault("layout", {})
    # A plan's layout carries its framework, so that key may stand in either place.
    if (named := values.pop("framework", None)) and layout.setdefault("framework", named) != named:
        raise InputError(f"framework is {named}, but layout.framework is {layout['framework']}")
    if layout.keys() & TRANSFORMERS_KEYS:
        layout.setdefault("framework", TRANSFORMERS)
    if values.get("reference") == BASE and "finetune" not in values:
        raise InputError(f"reference = {BASE} is the base under its adapters, so it needs finetune")
    if "chips" not in values and "dp" in layout:
        values["chips"] = prod(layout.get(axis, 1) for axis in ("tp", "pp", "dp", "cp"))
        bounded(values["chips"], "chips", 1, MAX_CHIPS)
    if missing := [key for key in REQUIRED_KEYS if key not in values]:
        raise InputError(f"the job needs {', '.join(missing)}")
    _check_data(values)
    if finetune := finetune_on(values["model"], values.get("finetune")):
        check_targets(values["model"], finetune)
        values["finetune"] = finetune
    return Job(**values)


def load_job(spec: JobSpec, folder: Folder = None) -> Job:
    """A path among a file's values starts from that file's folder, and one in a mapping from `folder`."""
    return spec if isinstance(spec, Job) else job_of(read_values(spec, JOB_KEYS, folder))
