"""The one declaration of a layout's keys. Job files, flags, pins, the CSV and the docs derive from it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import described, flag
from shardwise.inputs.keys import bounded, known_keys, one_of

MAX_CHIPS = 2**24
GENERIC, TRANSFORMERS = "generic", "transformers"
_FRAMEWORKS = ("megatron", "torchtitan", "maxtext", TRANSFORMERS, GENERIC)
FSDP2, FSDP1, DEEPSPEED = _SHARDINGS = ("fsdp2", "fsdp1", "deepspeed")
_SCHEDULES = ("1f1b", "interleaved", "zero-bubble", "gpipe", "interleaved-zero-bubble", "zbv", "dualpipev")
_MODULES = (
    "layernorm", "qkv_proj", "mla_up_proj", "core_attn", "out_proj", "mlp_act", "mlp", "moe_act",
    "expert_up",    "shared_experts", "moe",
)  # fmt: skip


class Key(NamedTuple):
    """How one key is read. Its type follows from its default."""

    meaning: str
    words: tuple[str, ...] = ()  # the values of a word, or of a list of words
    least: int = 1  # of a number, or of each in a list of numbers
    most: int = MAX_CHIPS


class Layout(NamedTuple):
    """Every choice, made. Chips = tp·pp·dp·cp, and ep·expert_tp is carved out of tp·dp·cp."""

    tp: Annotated[int, Key("tensor-parallel degree")] = 1
    pp: Annotated[int, Key("pipeline stages")] = 1
    dp: Annotated[int, Key("data-parallel degree")] = 1
    cp: Annotated[int, Key("context-parallel degree")] = 1
    ep: Annotated[int, Key("expert-parallel degree; it needs no further chips")] = 1
    expert_tp: Annotated[int, Key("tensor-parallel degree inside each routed expert")] = 1
    zero: Annotated[int, Key("ZeRO stage, up to 3; it shards over dp·cp/replicas ranks", least=0, most=3)] = 1
    replicas: Annotated[
        int, Key("groups of dp ranks that each hold a whole copy; ZeRO shards within a group")
    ] = 1
    microbatch: Annotated[int, Key("sequences in a microbatch, for one data-parallel rank")] = 1
    schedule: Annotated[str, Key("pipeline schedule", _SCHEDULES)] = "1f1b"
    virtual_stages: Annotated[int, Key("chunks of layers on each pipeline stage")] = 1
    recompute: Annotated[
        str, Key("which activations the backward pass computes again", ("none", "selective", "full"))
    ] = "none"
    precision: Annotated[str, Key("the matmuls' number format", ("bf16", "fp16", "fp8", "fp4"))] = "bf16"
    grad_dtype: Annotated[str, Key("the gradients' number format", ("fp32", "bf16", "fp16"))] = "fp32"
    sequence_parallel: Annotated[bool, Key("TP also splits norms and residuals")] = True
    flash_attention: Annotated[bool, Key("fused attention that stores no scores")] = True
    overlap: Annotated[bool, Key("traffic runs beside compute")] = True
    recompute_modules: Annotated[
        tuple[str, ...], Key("what selective recomputation computes again", _MODULES)
    ] = ()
    recompute_layers: Annotated[
        int, Key("how many layers of each chunk are fully recomputed; 0 for all", least=0)
    ] = 0
    offload: Annotated[
        tuple[str, ...], Key("what waits in host memory", ("activations", "optimizer", "weights"))
    ] = ()
    offload_layers: Annotated[
        int, Key("how many layers of each chunk offload their activations; 0 for all", least=0)
    ] = 0
    chunked_loss: Annotated[bool, Key("the loss is taken in pieces, so the logits are never whole")] = False
    stage_layers: Annotated[
        tuple[int, ...], Key("layers in each chunk, in the model's order; empty for an even split", least=0)
    ] = ()
    dispatcher: Annotated[
        str,
        Key(
            "how tokens reach their experts: one copy for each expert, or for each node",
            ("alltoall", "deepep"),
        ),
    ] = "alltoall"
    expert_overlap: Annotated[bool, Key("one microbatch computes while another's tokens travel")] = False
    block_scaling: Annotated[bool, Key("fp8 has a scale for each block of values, not each tensor")] = False
    fp8_dispatch: Annotated[bool, Key("tokens go to their experts in fp8, and come back in 16 bits")] = False
    cuda_graphs: Annotated[bool, Key("a layer's kernels are launched as one recorded graph")] = False
    sharding: Annotated[
        str, Key("under transformers: what shards; with ZeRO 0, either FSDP means plain DDP", _SHARDINGS)
    ] = FSDP2
    weight_dtype: Annotated[
        str, Key("under transformers: the format in which weights are loaded", ("bf16", "fp16", "fp32"))
    ] = "bf16"
    autocast: Annotated[bool, Key("under transformers: mixed precision, as Trainer's bf16 or fp16")] = True
    attention_kernel: Annotated[
        str, Key("under transformers: whose fused attention, PyTorch's or flash-attn's", ("sdpa", "flash"))
    ] = "sdpa"
    loss_kernel: Annotated[
        str, Key("under transformers: whose chunked loss; cce is cut cross-entropy", ("trl", "liger", "cce"))
    ] = "trl"
    liger_kernels: Annotated[bool, Key("under transformers: Liger's norms, rotations and gates")] = False
    lora_kernels: Annotated[bool, Key("under transformers: Axolotl's fused LoRA kernels")] = False
    bucket_size: Annotated[
        int, Key("under transformers: DeepSpeed's reduce_bucket_size; 0 for auto", least=0, most=10**11)
    ] = 0
    sync_each_batch: Annotated[
        bool, Key("under transformers: FSDP reduces gradients after each microbatch, so they stay sharded")
    ] = True
    framework: Annotated[str, Key("the software that runs it", _FRAMEWORKS)] = GENERIC

    @property
    def chips(self) -> int:
        return self.tp * self.pp * self.dp * self.cp

    @property
    def dense_shards(self) -> int:
        """The ranks that ZeRO spreads a non-expert weight over. Context-parallel ranks count."""
        return self.dp * self.cp // self.replicas

    @property
    def expert_shards(self) -> int:
        """The ranks that ZeRO spreads a routed expert's weight over."""
        return self.tp * self.dense_shards // (self.ep * self.expert_tp)

    @property
    def grad_bytes(self) -> int:
        return 4 if self.grad_dtype == "fp32" else 2

    @property
    def is_quantized(self) -> bool:
        """Whether the layers' matmuls take operands of 8 bits or fewer."""
        return self.precision in ("fp8", "fp4")

    def choosing(self, choice: Mapping[str, Any]) -> "Layout":
        """As `_replace`, but in a third of the time, since it visits only the keys that change."""
        values = list(self)
        for key, value in choice.items():
            values[_PLACES[key]] = value
        return tuple.__new__(Layout, values)

    def settled(self) -> "Layout":
        """Without the keys that only refine a choice which it does not make."""
        offloads = "activations" in self.offload
        return self._replace(
            recompute_modules=self.recompute_modules if self.recompute == "selective" else (),
            recompute_layers=self.recompute_layers if self.recompute == "full" else 0,
            offload_layers=self.offload_layers if offloads else 0,
            stage_layers=self.stage_layers if len(self.stage_layers) == self.pp * self.virtual_stages else (),
        )

    @property
    def idle_keys(self) -> tuple[str, ...]:
        """Those whose defaults say nothing about its run."""
        if self.framework != TRANSFORMERS:
            return TRANSFORMERS_KEYS
        absent = ("pp", "ep", "expert_tp", "schedule", "virtual_stages", "dispatcher")
        if self.sharding == DEEPSPEED:
            return (*absent, "replicas", "sync_each_batch")
        unsharded = ("sharding", "replicas", "overlap", "sync_each_batch") if self.zero < 2 else ()
        return (*absent, "grad_dtype", *unsharded)

    def to_dict(self) -> dict[str, Any]:
        """Without the keys that mean nothing to its framework."""
        foreign = () if self.framework == TRANSFORMERS else TRANSFORMERS_KEYS
        return plain_choices({key: value for key, value in self._asdict().items() if key not in foreign})


KEYS: dict[str, Key] = {name: kind.__metadata__[0] for name, kind in Layout.__annotations__.items()}
_PLACES = {key: place for place, key in enumerate(Layout._fields)}
# They say how tokens travel to experts, and so mean nothing to a dense model.
DISPATCH_KEYS = ("dispatcher", "expert_overlap", "fp8_dispatch")
# Only Transformers has these, so a job that states one and names no framework means that one.
TRANSFORMERS_KEYS = (
    "sharding", "weight_dtype", "autocast", "attention_kernel", "loss_kernel", "liger_kernels",
    "lora_kernels", "bucket_size", "sync_each_batch",
)  # fmt: skip
SWITCHES = tuple(name for name, default in Layout._field_defaults.items() if isinstance(default, bool))


def plain_choices(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Tuples become lists, as JSON gives them back."""
    return {key: list(value) if isinstance(value, tuple) else value for key, value in choices.items()}


def spelt(value: object) -> str:
    """A key's value as a flag takes it."""
    return (",".join(map(str, value)) or "none") if isinstance(value, tuple) else str(value).lower()


def _items(value: object, name: str) -> list[object]:
    """A list, or text with commas or spaces between its items."""
    if isinstance(value, str):
        return [] if value.strip().lower() == "none" else list(re.findall(r"[^\s,;]+", value))
    if isinstance(value, list | tuple):
        return list(value)
    raise InputError(f"{name} must be a list, not {described(value)}")


def read_choice(key: str, value: object, name: str) -> object:
    """`name` is what an error calls the key."""
    default, rule = Layout._field_defaults[key], KEYS[key]
    if isinstance(default, bool):
        return flag(value, name)
    if isinstance(default, int):
        return bounded(value, name, rule.least, rule.most)
    if isinstance(default, str):
        return one_of(value, name, rule.words)
    if not rule.words:
        return tuple(bounded(item, name, rule.least, rule.most) for item in _items(value, name))
    given = {one_of(item, name, rule.words) for item in _items(value, name)}
    return tuple(word for word in rule.words if word in given)


def read_choices(table: object) -> dict[str, Any]:
    """The stated part of a layout, each value checked on its own."""
    given = known_keys(table, "layout", KEYS)
    return {key: read_choice(key, value, f"layout.{key}") for key, value in given.items()}
