"""The layers' weights as Transformer Engine holds them, with several projections in one matrix."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import COLUMNS, EXPERT_COLUMNS, EXPERT_ROWS, MIXER_INPUT, ROWS, TOKENS
from shardwise.catalog.layers import Layer

_OUTSIDE_TRANSFORMER_ENGINE = ("router", "shared_gate")


class Matrix(NamedTuple):
    inputs: int
    outputs: int
    split: str

    @property
    def cut_and_whole(self) -> tuple[int, int]:
        """The side that tensor parallelism cuts, and the other."""
        by_rows = self.split in (ROWS, EXPERT_ROWS)
        return (self.inputs, self.outputs) if by_rows else (self.outputs, self.inputs)

    def ranks(self, tp: int, expert_tp: int) -> int:
        return {TOKENS: 1, EXPERT_COLUMNS: expert_tp, EXPERT_ROWS: expert_tp}.get(self.split, tp)


def _matrices(layer: Layer) -> Iterator[Matrix]:
    operators, fused = layer.operators, 0
    for name, operator in operators.items():
        if not operator.matrices or name in _OUTSIDE_TRANSFORMER_ENGINE:
            continue
        source = operators[operator.reads[0]]
        inputs = operator.inputs or source.width // (operator.top_k or 1)
        outputs = operator.matrices // (operator.experts or 1) // inputs
        if source.name == MIXER_INPUT and operator.split == COLUMNS:
            fused += outputs
        else:
            yield Matrix(inputs, outputs, operator.split)
    if fused:
        yield Matrix(operators[MIXER_INPUT].width, fused, COLUMNS)


@lru_cache(maxsize=32)
def matrices_of(layers: tuple[Layer, ...]) -> tuple[Matrix, ...]:
    """Each shape once. Routed experts have a matrix each."""
    return tuple(dict.fromkeys(matrix for layer in layers for matrix in _matrices(layer)))
