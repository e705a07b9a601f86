"""Eager PyTorch's autograd in miniature. It records a forward pass, and finds when each tensor is alive."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple


@dataclass(eq=False, slots=True)
class Tensor:
    width: float  # its elements, for each token unless it is a copy of weights
    size: float  # the bytes of each
    is_weights: bool = False

    @property
    def bytes(self) -> float:
        return self.width * self.size


class Node(NamedTuple):
    output: Tensor
    inputs: Sequence[Tensor]  # those that get a gradient
    saves: Sequence[Tensor] = ()
    holds: Sequence[Tensor] = ()  # others that are alive while it runs forward
    scratch: Sequence[Tensor] = ()  # alive while it runs backward
    trained: float = 0.0  # the weights whose gradient it makes
    passes: bool = False  # its inputs take its output's gradient as it is, as in a sum


class Instant(NamedTuple):
    """What is alive during one operator."""

    per_token: float
    fixed: float
    gradients: float  # the layer's weights that have a gradient by now
    newest: float  # those of them whose gradient this operator makes


class Profile(NamedTuple):
    saved: float  # bytes for each token, once the forward pass is over
    saved_twice: float  # those of them that several operators save
    saved_weights: float  # the bytes of the copies of weights among what it saves
    instants: tuple[Instant, ...]  # those at which memory may peak, from the most for each token down


@dataclass(eq=False, slots=True)
class _Life:
    tensor: Tensor
    first: int
    last: int


def _undominated(instants: Iterable[Instant]) -> tuple[Instant, ...]:
    kept: list[Instant] = []
    for one in sorted(instants, reverse=True):
        if not any(k[1] >= one[1] and k[2] >= one[2] and k[3] >= one[3] for k in kept):
            kept.append(one)
    return tuple(kept)


class Tape:
    """Time counts the operators forward, and then the same ones backward."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def record(self, node: Node) -> Tensor:
        self.nodes.append(node)
        return node.output

    def _forward_lives(self, stop: int) -> Iterable[_Life]:
        lives: dict[Tensor, _Life] = {}
        end = 2 * len(self.nodes) - 1
        for time, node in enumerate(self.nodes[: stop + 1]):
            for tensor in (node.output, *node.inputs, *node.holds, *node.saves):
                life = lives.setdefault(tensor, _Life(tensor, time, time))
                life.last = max(life.last, end - time if tensor in node.saves else time)
        for node in self.nodes[stop + 1 :]:
            for life in filter(None, map(lives.get, (*node.inputs, *node.holds))):
                life.last = max(life.last, stop)
        return lives.values()

    def _backward_lives(self) -> list[_Life]:
        """The gradient of the output is there from the start, as it is when a layer is run again."""
        output = self.nodes[-1].output
        gradients = {output: _Life(output, 0, 0)}
        lives = [gradients[output]]
        for time, node in enumerate(reversed(self.nodes), len(self.nodes)):
            incoming = gradients.pop(node.output, None)
            if incoming is None:
                continue
            incoming.last = time
            lives += [_Life(tensor, time, time) for tensor in node.scratch]
            for tensor in node.inputs:
                made = incoming
                if not node.passes or tensor.size != node.output.size:
                    lives.append(made := _Life(tensor, time, time))
                if earlier := gradients.get(tensor):
                    earlier.last = time
                    lives.append(made := _Life(tensor, time + 1, time))
                gradients[tensor] = made
        return lives

    def profile(self, source: Tensor, reentrant: bool) -> Profile:
        """A checkpoint holds its `source`. A reentrant one runs to the end, and holds the output too.

        Any other stops at the last operator that saves something.
        """
        count = len(self.nodes)
        stop = count - 1 if reentrant else max(time for time, node in enumerate(self.nodes) if node.saves)
        lives = [life for life in self._forward_lives(stop) if life.tensor is not source]
        lives += [_Life(source, 0, 2 * count - 1), *self._backward_lives()]
        if reentrant:
            lives.append(_Life(self.nodes[-1].output, count, 2 * count - 1))
        changes = [0.0] * (2 * count + 1), [0.0] * (2 * count + 1)
        for life in lives:
            changes[life.tensor.is_weights][life.first] += life.tensor.bytes
            changes[life.tensor.is_weights][life.last + 1] -= life.tensor.bytes
        newest = [0.0] * count + [node.trained for node in reversed(self.nodes)]
        columns = accumulate(changes[False]), accumulate(changes[True]), accumulate(newest), newest
        saved = Counter(tensor for node in self.nodes for tensor in node.saves)
        return Profile(
            saved=sum([tensor.bytes for tensor in saved if not tensor.is_weights]),
            saved_twice=sum([tensor.bytes for tensor, times in saved.items() if times > 1]),
            saved_weights=sum([tensor.bytes for tensor in saved if tensor.is_weights]),
            instants=_undominated(map(Instant, *columns)),
        )
