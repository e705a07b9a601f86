"""How faithfully a framework's settings express a plan, and the comments that tell the user."""

from dataclasses import dataclass, field
from typing import Any

from shardwise.parallel.layout import Layout
from shardwise.planner.estimate import Estimate, estimate_layout
from shardwise.planner.export.text import comment, outcome
from shardwise.planner.stages import layers_per_stage
from shardwise.planner.workload import Workload


@dataclass
class Translation:
    """What a writer finds as it goes. The sentences are the writer's own, with none of a user's text."""

    framework: str
    release: str  # whose source the settings were checked against
    plan: Estimate
    work: Workload = field(init=False)
    layout: Layout = field(init=False)  # what the settings run: the plan's, after any `substitute`
    obstacles: list[str] = field(default_factory=list)  # with one of these, no settings are written
    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.work, self.layout = Workload(self.plan.job), self.plan.layout

    def substitute(self, reason: str, **choices: Any) -> None:
        """Use choices that the framework has, where the estimator can price them."""
        self.differences.append(reason)
        self.layout = self.layout._replace(**choices)

    def heading(self, usage: str) -> list[str]:
        lines = [
            f"# Parallelism settings for {self.framework}, from Shardwise.",
            f"# Names and meanings were checked against the source of {self.release}, not by a run.",
            *comment(f"The plan's estimate: {outcome(self.plan)}."),
        ]
        if self.obstacles:
            return lines + _listed(
                f"{self.framework} CANNOT EXPRESS THIS PLAN, so no settings follow:", self.obstacles
            )
        lines += _listed(f"{self.framework} expresses this plan ONLY NEARLY:", self.differences)
        if self.layout != self.plan.layout:
            changes = ", ".join(
                f"{key} {str(new).lower()}"
                for key, old, new in zip(Layout._fields, self.plan.layout, self.layout, strict=True)
                if old != new
            )
            nearest = estimate_layout(self.work, self.layout)
            lines += comment(f"The estimate with {changes}: {outcome(nearest)}.")
        return [*lines, *_listed("NOT CHECKED:", self.unchecked), "#", *comment(usage)]


def _listed(title: str, sentences: list[str]) -> list[str]:
    items = [line for sentence in sentences for line in comment(sentence, "- ")]
    return ["#", f"# {title}", *items] if items else []


def layers_per_chunk(layers: int, pp: int, virtual_stages: int) -> list[int]:
    """In the model's order, so that chunk i is on rank i mod pp. Each rank holds what the estimator gave it.

    A rank's shorter chunks come first, beside the embedding. The last rank's come last, beside the head.
    """
    by_rank = []
    for rank, held in enumerate(layers_per_stage(layers, pp)):
        each, spare = divmod(held, virtual_stages)
        lengths = [each] * (virtual_stages - spare) + [each + 1] * spare
        by_rank.append(lengths[::-1] if rank == pp - 1 else lengths)
    return [lengths[turn] for turn in range(virtual_stages) for lengths in by_rank]
