"""A job: what is trained, on what, and whichever layout choices are already made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from shardwise.catalog.blocks.operator import Limit
from shardwise.catalog.hardware import Hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.job import special_keys
from shardwise.job.corrections import UNCORRECTED, Corrections
from shardwise.job.finetune import Finetune
from shardwise.job.keys import KeySpec, amount, switch, whole, word
from shardwise.job.lengths import Lengths
from shardwise.job.objectives import LM, OBJECTIVES
from shardwise.job.objectives.dpo import REFERENCES
from shardwise.job.passes import Pass
from shardwise.job.tools import TOOL_TITLES, TRL
from shardwise.parallel.layout import (
    KEYS,
    MAX_CHIPS,
    Layout,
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
LOSS_FUSIONS = ("te", "native", "none")
MOMENT_TYPES = ("fp32", "bf16", "fp16", "fp8")


@dataclass(frozen=True, kw_only=True)
class Job:
    """The one declaration of a job's keys. Where a field is None, its key's help says what holds."""

    model: Annotated[Model, special_keys.MODEL]
    hardware: Annotated[Hardware, special_keys.HARDWARE]
    chips: Annotated[int, whole("how many chips", 1, MAX_CHIPS)]
    seq_len: Annotated[int, whole("tokens in a sequence; 8k is 8,192", 1, MAX_SEQ_LEN, "length")]
    global_batch: Annotated[int, whole("sequences in a step", 1, MAX_BATCH)]
    objective: Annotated[str, special_keys.OBJECTIVE] = LM
    reference: Annotated[
        str | None, word("DPO's reference model; by default, the base under LoRA, else resident", REFERENCES)
    ] = None
    finetune: Annotated[Finetune | None, special_keys.FINETUNE] = None  # None where all the weights train
    optimizer: Annotated[str, word("how wide the weights and the optimizer's state are", OPTIMIZERS)] = (
        "adamw"
    )
    software_date: Annotated[str | None, special_keys.SOFTWARE_DATE] = None
    torch_compile: Annotated[str, special_keys.TORCH_COMPILE] = "none"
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
    layout: Annotated[Mapping[str, Any], special_keys.LAYOUT] = field(default_factory=dict, hash=False)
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
    calibration: Annotated[tuple["Entry", ...], special_keys.CALIBRATION] = field(default=(), hash=False)
    # Settings of the real run that the user has agreed to leave out.
    ignore: Annotated[tuple[str, ...], special_keys.SETTING_NAMES] = ()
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


_DEFAULTS = {one.name: one.default for one in fields(Job)}
_FIELDS: dict[str, KeySpec] = {
    name: kind.__metadata__[0] for name, kind in Job.__annotations__.items() if name != "corrections"
}
REQUIRED_KEYS = {key: _FIELDS[key] for key in ("model", "hardware", "chips", "seq_len", "global_batch")}
JOB_KEYS = {
    **REQUIRED_KEYS,
    "framework": word(KEYS["framework"].meaning, KEYS["framework"].words),
    **_FIELDS,
    "not_understood": special_keys.SETTING_NAMES,
}
DATA_KEYS = ("samples", "epochs", "mean_seq_len", "packing")
# The optional keys with one plain value that say how the run goes. Each is also a variable of the page.
ASSUMED_KEYS = tuple(
    key
    for key, declared in _FIELDS.items()
    if declared.meaning
    and key not in (*REQUIRED_KEYS, *DATA_KEYS, "objective", "tokens", "price_per_chip_hour")
)
