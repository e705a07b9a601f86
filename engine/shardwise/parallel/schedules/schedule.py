"""What a pipeline schedule is. Each stage is one rank, which holds one or more chunks of layers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

FORWARD = "forward"
BACKWARD = "backward"  # both gradients in one pass
INPUT_GRADIENT = "input_gradient"
WEIGHT_GRADIENT = "weight_gradient"


class Pipeline(NamedTuple):
    schedule: str
    stages: int
    microbatches: int
    chunks: int = 1  # runs of layers on each rank
    paired: bool = False  # in interleaved 1F1B, a forward pass runs beside another microbatch's backward pass


class PassTimes(NamedTuple):
    """One rank's times for one microbatch, over all its chunks. Recomputation counts in `input_gradient`."""

    forward: float
    input_gradient: float
    weight_gradient: float


class Action(NamedTuple):
    kind: str
    microbatch: int
    chunk: int = 0  # among the rank's own chunks, in the model's order
    paired: bool = False  # it and the next action start together, and send their results together


class Schedule(ABC):
    title: str
    fewest_chunks = 1
    most_chunks = 1  # 0 for no limit

    def rank_of(self, chunk: int, stages: int) -> int:
        """The rank that holds a chunk, where the whole model's chunks are counted in order."""
        return chunk % stages

    def runs_in_reverse(self, pipeline: Pipeline, microbatch: int) -> bool:
        """Whether a microbatch enters at the last rank, and so meets the ranks in the opposite order."""
        return False

    def problem(self, pipeline: Pipeline) -> str | None:
        """Why the schedule cannot run this pipeline, whatever the software. None if it can."""
        fewest, most, chunks = self.fewest_chunks, self.most_chunks, pipeline.chunks
        if chunks < fewest or 0 < most < chunks:
            allowed = "one chunk" if most == 1 else f"{most} chunks" if most else f"{fewest} or more chunks"
            return f"{self.title} has {allowed} on each stage, not {chunks:,}"
        return None

    @abstractmethod
    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        """The time that a rank waits in one step, in the unit of `passes`. Hops take no time."""

    @abstractmethod
    def held(self, pipeline: Pipeline, rank: int) -> float:
        """The most activations that a rank keeps at once, in microbatches of all its layers.

        A chunk's activations are kept from its forward pass until its weight gradient is done.
        """

    @abstractmethod
    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        """What a rank does in one step, in order."""


class VSchedule(Schedule):
    """Two chunks a rank. The model runs down the ranks and back, so the first rank also computes the loss."""

    fewest_chunks = most_chunks = 2

    def rank_of(self, chunk: int, stages: int) -> int:
        return chunk if chunk < stages else 2 * stages - 1 - chunk
