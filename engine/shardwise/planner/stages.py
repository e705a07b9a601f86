"""A model cut into pipeline stages, and what a schedule makes of them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shardwise.parallel.layout import Layout


class Stage(NamedTuple):
    """A stage, standing for the `copies` stages that hold the same layers."""

    position: int  # of the earliest of them, which holds the most microbatches
    copies: int
    layers: tuple[int, ...]  # how many of each kind
    first: bool  # it holds the embedding
    last: bool  # it holds the output head


def layers_per_stage(layers: int, pp: int) -> list[int]:
    """As even as can be. Spare layers go to the middle stages, since the ends hold the vocabulary."""
    each, spare = divmod(layers, pp)
    longer = range(pp - 1 - spare, pp - 1)
    return [each + (position in longer) for position in range(pp)]


def distinct_stages(kinds: Sequence[int], pp: int) -> tuple[Stage, ...]:
    """`kinds` numbers the kind of each layer, in order and from 0."""
    positions: dict[tuple[tuple[int, ...], bool, bool], list[int]] = {}
    start, kind_count = 0, max(kinds) + 1
    for position, length in enumerate(layers_per_stage(len(kinds), pp)):
        held = Counter(kinds[start : start + length])
        content = tuple(held[kind] for kind in range(kind_count)), position == 0, position == pp - 1
        positions.setdefault(content, []).append(position)
        start += length
    return tuple(Stage(found[0], len(found), *content) for content, found in positions.items())


def microbatches_in_flight(layout: Layout, microbatches: int, position: int) -> float:
    """How many microbatches' activations a stage holds at its peak."""
    pp, chunks = layout.pp, layout.virtual_stages
    if chunks > 1:
        return min(microbatches, (2 * (pp - 1 - position) + (chunks - 1) * pp + 1) / chunks)
    # Zero-bubble's later stages keep activations for the weight gradients that they put off.
    return min(microbatches, pp if layout.schedule == "zero-bubble" else pp - position)


def idle_slots(layout: Layout, microbatches: int) -> float:
    """The bubble, counted in the time that a stage spends on one microbatch."""
    pp, chunks = layout.pp, layout.virtual_stages
    unfilled = max(0, pp - microbatches)
    if layout.schedule == "zero-bubble":
        # ZB-H1 leaves forward + input gradient − weight gradient idle; full recompute adds a forward pass.
        return (2 * (pp - 1) + unfilled) / 4 if layout.recompute == "full" else (pp - 1 + unfilled) / 3
    return (pp - 1 + (chunks - 1) * unfilled) / chunks
