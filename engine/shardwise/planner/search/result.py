"""A plan: the layouts that a search found, and what is said of them."""

from dataclasses import dataclass
from typing import Any

from shardwise.job.job import Job
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.advice import Advice
from shardwise.planner.wording import fit_sentence, launch_words, speed_words


def _entry(result: Estimate) -> dict[str, Any]:
    return {"chips": result.job.chips, **result.to_dict()}


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan(Displayed):
    job: Job
    answer: str  # whether it fits, then how fast it is and what it costs, and then the layout
    plans: tuple[Estimate, ...] = ()  # best first; each uses all the chips and fits
    simplest: Estimate | None = None  # of those within the estimate's error of the best
    safer: Estimate | None = None  # within that error, and much safer than the best
    tighter: Estimate | None = None  # much faster than the best, but without the default headroom
    faster_precision: Estimate | None = None  # much faster than the best, in a narrower number format
    closest: Estimate | None = None  # if there is no plan, the layout that needs the least memory
    advice: tuple[Advice, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def best(self) -> Estimate | None:
        return self.plans[0] if self.plans else None

    def summary(self) -> str:
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise plan`; docs/jobs.md explains each key."""
        return {
            "not_understood": list(self.job.model.not_understood),
            "answer": str(self.answer),
            "job": self.job.to_dict(),
            "plans": [
                {**_entry(result), "simplest": result is self.simplest, "safer": result is self.safer}
                for result in self.plans
            ],
            "tighter": self.tighter and _entry(self.tighter),
            "faster_precision": self.faster_precision and _entry(self.faster_precision),
            "closest": self.closest and _entry(self.closest),
            "advice": [
                {"kind": item.kind, "sentence": str(item.sentence), "plan": _entry(item.plan)}
                for item in self.advice
            ],
            "notes": list(map(str, self.notes)),
        }


def answer_sentences(best: Estimate) -> tuple[str, str, str]:
    return fit_sentence(best), f"It takes about {speed_words(best)}.", f"Use {launch_words(best)}."
