"""A step as a list of passes: what goes through which layers, what trains, and which weights are held."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.model import Model
from shardwise.job.adapters import adapted_stack
from shardwise.job.finetune import QLORA, Finetune

# What a pass trains.
ALL_WEIGHTS, ADAPTERS, NOTHING = "all weights", "adapters", "nothing"
# The model's weights that a pass reads and does not train: those stored in 16 bits, and in fewer.
FROZEN, PACKED = "frozen", "packed"
WEIGHT_BYTES = 2
# NF4, with an 8-bit scale for each 64 weights and an fp32 one for each 256 of those (Dettmers et al., 2023).
PACKED_BYTES = (4 + 8 / 64 + 32 / (64 * 256)) / 8
_PLAIN_NF4_BYTES = (4 + 32 / 64) / 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass:
    """One trip of each microbatch through the model: forward, and then backward if it trains anything."""

    layers: tuple[Layer, ...]  # the model as this pass runs it
    trains: str
    sequences: int = 1  # of `seq_len` tokens, for each sample of the batch
    frozen_bytes: Mapping[str, float] = field(default_factory=dict)  # for a FROZEN and a PACKED weight
    resident: bool = True  # its weights take memory of their own, and are not another pass's

    @cached_property
    def layer_kinds(self) -> tuple[Layer, ...]:
        """The different layers, in the order in which they first come. All passes number them alike."""
        return tuple(dict.fromkeys(self.layers))

    @cached_property
    def has_backward(self) -> bool:
        return self.trains != NOTHING

    @cached_property
    def directions(self) -> int:
        """Weights are gathered, and activations are sent, once in each direction."""
        return 2 if self.has_backward else 1

    @cached_property
    def forward_multiples(self) -> int:
        """Attention, the loss and kernel launches cost twice as much going backward as going forward."""
        return 3 if self.has_backward else 1

    @cached_property
    def matmuls(self) -> int:
        """The matmuls for each of the model's own matrices: one forward, and one for each gradient."""
        return 3 if self.trains == ALL_WEIGHTS else self.directions

    @property
    def layer_bytes(self) -> float:
        """For each parameter of a layer as it is stored. Its adapters and norms are too small to count."""
        return min(self.frozen_bytes.values(), default=WEIGHT_BYTES)


def _packed_bytes(finetune: Finetune) -> float:
    if finetune.bits == 8:
        return 1.0
    return PACKED_BYTES if finetune.double_quant else _PLAIN_NF4_BYTES


def _frozen_bytes(finetune: Finetune | None) -> dict[str, float]:
    if finetune and finetune.method == QLORA:
        return {FROZEN: WEIGHT_BYTES, PACKED: _packed_bytes(finetune)}
    return {FROZEN: WEIGHT_BYTES}


def training_pass(model: Model, finetune: Finetune | None, sequences: int = 1) -> Pass:
    """It trains all the weights, or else the adapters of LoRA or QLoRA."""
    if finetune is None:
        return Pass(layers=layer_stack(model), trains=ALL_WEIGHTS, sequences=sequences)
    layers, frozen = adapted_stack(model, finetune), _frozen_bytes(finetune)
    return Pass(layers=layers, trains=ADAPTERS, sequences=sequences, frozen_bytes=frozen)


def forward_pass(model: Model, finetune: Finetune | None, sequences: int = 1, *, resident: bool) -> Pass:
    """Through the model without adapters, as a reference model runs.

    It runs before the training pass and keeps nothing, so only its weights add to the peak of memory.
    """
    layers = adapted_stack(model, finetune._replace(targets=())) if finetune else layer_stack(model)
    frozen = _frozen_bytes(finetune)
    return Pass(layers=layers, trains=NOTHING, sequences=sequences, frozen_bytes=frozen, resident=resident)
