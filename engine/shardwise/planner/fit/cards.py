"""The fewest cards of each kind on which a job is sure to fit."""

from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC
from shardwise.planner.calibration.other_chips import moved_to
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.chip_counts import fewest_needed, fewest_that_fit, for_any_count
from shardwise.planner.steps import Steps

MOST_CARDS = 4096


class CardsNeeded(NamedTuple):
    hardware: Hardware
    plan: Estimate | None  # the best on the fewest cards, with no offloading unless the job pins it
    offloaded: Estimate | None  # the same with offloading, where that takes fewer cards

    def to_dict(self) -> dict[str, Any]:
        return {
            "hardware": self.hardware.name,
            "chips": self.plan and self.plan.job.chips,
            "plan": self.plan and self.plan.to_dict(),
            "chips_with_offloading": self.offloaded and self.offloaded.job.chips,
        }


def cards_needed(job: Job, hardware: Hardware, batch_per_chip: int | None = None) -> Steps[CardsNeeded]:
    """With `batch_per_chip`, the batch grows with the cards, so that any number of them can share it."""
    job = for_any_count((yield from moved_to(job, hardware)))
    if job.precision_problem():
        return CardsNeeded(hardware, None, None)
    plan, offloaded = (yield from fewest_needed(job, MOST_CARDS, batch_per_chip)), None
    # No software stands behind a generic plan, so nothing says that it can offload.
    if plan and plan.job.chips > 1 and "offload" not in job.layout and plan.framework != GENERIC:
        fewer = yield from fewest_that_fit(job, 1, plan.job.chips - 1, batch_per_chip)
        offloaded = fewer if fewer and fewer.layout.offload else None
    return CardsNeeded(hardware, plan, offloaded)
