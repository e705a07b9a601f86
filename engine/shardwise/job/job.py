"""A job: what is trained, on what, and whichever layout choices are already made."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardwise.catalog.blocks.operator import Limit
from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.load import load_model
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.errors import InputError
from shardwise.inputs.documents import described, flag, read_document
from shardwise.inputs.keys import bounded, known_keys, one_of
from shardwise.inputs.numbers import real_number
from shardwise.job.adapters import check_targets
from shardwise.job.corrections import UNCORRECTED, Corrections
from shardwise.job.finetune import Finetune, read_finetune
from shardwise.job.not_understood import ignored_settings
from shardwise.job.objectives import LM, OBJECTIVES
from shardwise.job.passes import Pass
from shardwise.parallel.layout import KEYS, MAX_CHIPS, Layout, plain_choices, read_choice, read_choices

if TYPE_CHECKING:
    from shardwise.job.calibration import Entry

MAX_SEQ_LEN = 2**27
MAX_BATCH = 2**27
MAX_IMBALANCE = 16
MAX_MTP_LAYERS = 8
MAX_HEADROOM = 0.9
REQUIRED_KEYS = ("model", "hardware", "chips", "seq_len", "global_batch")
_GOODPUT_KEYS = ("failures_per_chip_day", "checkpoint_s", "restart_s")
# Each stands for the flag of its name, and only Megatron-LM reads it.
MEGATRON_KEYS = (
    "cross_entropy_fusion", "attention_dropout", "hidden_dropout", "tp_comm_overlap", "overlap_param_gather",
    "fp8_param_gather", "exp_avg_dtype", "exp_avg_sq_dtype",
)  # fmt: skip
ASSUMED_KEYS = (
    "optimizer", "software_date", "torch_compile", "routing_imbalance", "mtp_layers", "headroom",
    *MEGATRON_KEYS, *_GOODPUT_KEYS,
)  # fmt: skip
JOB_KEYS = (
    *REQUIRED_KEYS, "framework", "finetune", *ASSUMED_KEYS,
    "layout", "tokens", "price_per_chip_hour", "calibration", "not_understood", "ignore",
)  # fmt: skip
OPTIMIZERS = ("adamw", "adamw-bf16", "adamw-8bit", "muon")
COMPILED_PARTS = ("model", "loss", "async_tp")
LOSS_FUSIONS = ("te", "native", "none")
MOMENT_TYPES = ("fp32", "bf16", "fp16", "fp8")


@dataclass(frozen=True, kw_only=True)
class Job:
    model: Model
    hardware: Hardware
    chips: int
    seq_len: int
    global_batch: int  # sequences
    objective: str = LM
    finetune: Finetune | None = None  # None where all the weights train
    optimizer: str = OPTIMIZERS[0]
    software_date: str | None = None  # YYYY-MM; None for the newest that was measured
    # Those of COMPILED_PARTS that an older torchtitan compiles, with commas between them.
    torch_compile: str = "none"
    cross_entropy_fusion: str = LOSS_FUSIONS[0]
    attention_dropout: float = 0.0
    hidden_dropout: float = 0.0
    tp_comm_overlap: bool | None = None  # None to follow the layout's `overlap`
    overlap_param_gather: bool = True  # it also needs the layout's `overlap`
    fp8_param_gather: bool | None = None  # None for only the layouts that need it
    # The types of Adam's two moments. None for what `optimizer` gives.
    exp_avg_dtype: str | None = None
    exp_avg_sq_dtype: str | None = None
    # The tokens that the busiest chip's experts get, over an even share. None for what real data gives.
    routing_imbalance: float | None = None
    mtp_layers: int = 0  # for multi-token prediction: each is like the last layer, and runs the head again
    # The share of usable memory that a plan must leave free. None for the error of each layout's estimate.
    headroom: float | None = None
    # The stated fields of a Layout. The job's `framework` is among them.
    layout: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tokens: float | None = None  # the whole run's budget
    price_per_chip_hour: float | None = None
    # For goodput. Each is a published figure where it is None.
    failures_per_chip_day: float | None = None
    checkpoint_s: float | None = None  # for which a checkpoint holds the training up
    restart_s: float | None = None  # from a failure to the first step after it
    ignore: tuple[str, ...] = ()  # settings of the real run that the user has agreed to leave out
    calibration: tuple["Entry", ...] = field(default=(), hash=False)
    # What follows from `calibration`, once `planner.calibration.calibrated` has filled it in.
    corrections: Corrections = field(default=UNCORRECTED, compare=False, repr=False)

    @cached_property
    def passes(self) -> tuple[Pass, ...]:
        """What a step does with each microbatch."""
        return OBJECTIVES[self.objective](self.model, self.finetune)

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

    @property
    def framework(self) -> str | None:
        return self.layout.get("framework")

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
        """Those of the training pass on one chip, before sequence parallelism splits them."""
        return layout.microbatch * self.sample_tokens / layout.cp

    def to_dict(self) -> dict[str, Any]:
        """A job file's content, which `load_job` turns back into this job."""
        preset = next((key for key, model in MODELS.items() if model == self.model), None)
        written = {
            **{key: getattr(self, key, None) for key in JOB_KEYS},
            "ignore": list(self.ignore) or None,
            "model": preset or shape_of(self.model),
            "hardware": hardware_spec(self.hardware),
            "finetune": self.finetune and self.finetune.to_dict(),
            **{key: None for key in ASSUMED_KEYS if getattr(self, key) == getattr(Job, key)},
            "calibration": [entry.to_dict() for entry in self.calibration] or None,
            "layout": plain_choices(
                {key: value for key, value in self.layout.items() if key not in JOB_KEYS}
            ),
        }
        return {key: value for key, value in written.items() if value is not None}


JobSpec = Job | Mapping[str, Any] | str | os.PathLike[str]


def job_keys(table: object, known: Collection[str] = JOB_KEYS) -> dict[str, Any]:
    """A job's top-level keys. A layout's key found among them is sent to its place."""
    for key in table if isinstance(table, Mapping) else ():
        if (word := str(key).strip().lower()) in KEYS and word not in known:
            raise InputError(f"the job key {described(key)} belongs inside “layout”")
    return known_keys(table, "job", known)


def _amount(given: Mapping[str, Any], key: str, least: float, most: float, unit: str = "") -> float | None:
    if key not in given:
        return None
    amount = real_number(given[key], key, unit)
    if not least <= amount <= most:
        raise InputError(f"{key} must be from {least:g} to {most:g}, not {described(given[key])}")
    return amount


def read_price(given: Mapping[str, Any]) -> float | None:
    return _amount(given, "price_per_chip_hour", 0, 1e9)


def _month(value: object) -> str:
    """A TOML file may hold a whole date, whose day is passed over."""
    found = re.fullmatch(r"(20[0-9]{2}-(?:0[1-9]|1[0-2]))(?:-[0-3][0-9])?", str(value).strip())
    if not found:
        raise InputError(f"software_date must be a year and a month, such as 2025-11, not {described(value)}")
    return found[1]


def _compiled_parts(value: object) -> str:
    words = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    given = {one_of(word, "torch_compile", (*COMPILED_PARTS, "none")) for word in words}
    return ",".join(part for part in COMPILED_PARTS if part in given) or "none"


def read_assumptions(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `ASSUMED_KEYS` that are given, checked."""
    readers: dict[str, Callable[[str], object]] = {
        "optimizer": lambda key: one_of(given[key], key, OPTIMIZERS),
        "software_date": lambda key: _month(given[key]),
        "torch_compile": lambda key: _compiled_parts(given[key]),
        "cross_entropy_fusion": lambda key: one_of(given[key], key, LOSS_FUSIONS),
        **dict.fromkeys(("attention_dropout", "hidden_dropout"), lambda key: _amount(given, key, 0, 1)),
        **dict.fromkeys(
            ("tp_comm_overlap", "overlap_param_gather", "fp8_param_gather"), lambda key: flag(given[key], key)
        ),
        **dict.fromkeys(
            ("exp_avg_dtype", "exp_avg_sq_dtype"), lambda key: one_of(given[key], key, MOMENT_TYPES)
        ),
        "routing_imbalance": lambda key: _amount(given, key, 1, MAX_IMBALANCE),
        "mtp_layers": lambda key: bounded(given[key], key, 0, MAX_MTP_LAYERS),
        "headroom": lambda key: _amount(given, key, 0, MAX_HEADROOM, "percent"),
        "failures_per_chip_day": lambda key: _amount(given, key, 1e-9, 1),
        "checkpoint_s": lambda key: _amount(given, key, 0.001, 1e6, "seconds"),
        "restart_s": lambda key: _amount(given, key, 0, 1e6, "seconds"),
    }
    return {key: read(key) for key, read in readers.items() if key in given}


def _stated_layout(given: Mapping[str, Any]) -> dict[str, Any]:
    """A plan's layout carries its framework, so that key may stand in either place."""
    layout = read_choices(given.get("layout", {}))
    if "framework" in given:
        named = read_choice("framework", given["framework"], "framework")
        if layout.setdefault("framework", named) != named:
            raise InputError(f"framework is {named}, but layout.framework is {layout['framework']}")
    return layout


def load_job(spec: JobSpec, base_dir: str | os.PathLike[str] | None = None) -> Job:
    """A job from a mapping or from a JSON or TOML file. A model's path is relative to that file."""
    # Its entries hold jobs, so that module imports this one.
    from shardwise.job.calibration import read_calibration

    if isinstance(spec, Job):
        return spec
    if isinstance(spec, str | os.PathLike):
        return load_job(read_document(spec), Path(spec).parent)
    given = job_keys(spec)
    ignore, layout = ignored_settings(given), _stated_layout(given)
    if "chips" not in given and "dp" in layout:
        given["chips"] = prod(layout.get(axis, 1) for axis in ("tp", "pp", "dp", "cp"))
    if missing := [key for key in REQUIRED_KEYS if key not in given]:
        raise InputError(f"the job needs {', '.join(missing)}")
    model = load_model(given["model"], base_dir)
    finetune = read_finetune(given["finetune"]) if "finetune" in given else None
    if finetune:
        check_targets(model, finetune)
    return Job(
        model=model,
        finetune=finetune,
        hardware=load_hardware(given["hardware"]),
        chips=bounded(given["chips"], "chips", 1, MAX_CHIPS),
        seq_len=bounded(given["seq_len"], "seq_len", 1, MAX_SEQ_LEN, "length"),
        global_batch=bounded(given["global_batch"], "global_batch", 1, MAX_BATCH),
        **read_assumptions(given),
        layout=layout,
        ignore=ignore,
        tokens=_amount(given, "tokens", 1, 1e21, "tokens"),
        price_per_chip_hour=read_price(given),
        calibration=read_calibration(given.get("calibration", ()), base_dir),
    )
