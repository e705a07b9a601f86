"""What fits: the longest sequence, the largest microbatch, and the fewest cards of each kind."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from shardwise.job.load import JobSpec
from shardwise.notation import size
from shardwise.planner.calibration import calibrating
from shardwise.planner.calibration.other_chips import unused_entries
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.fit.cards import MOST_CARDS, CardsNeeded, cards_needed
from shardwise.planner.fit.limits import NOTHING, FitLimit, largest_microbatch, longest_sequence, savings_of
from shardwise.planner.fit.request import FitRequest, read_fit
from shardwise.planner.search.chip_counts import best_on, for_any_count
from shardwise.planner.steps import Steps, finish
from shardwise.planner.wording import counted

_SAVING_WORDS = {"checkpointing": "gradient checkpointing", "offloading": "offloading to the CPU"}


class Limits(NamedTuple):
    saving: str  # a key of `SAVINGS`
    longest: FitLimit | None
    largest: FitLimit | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "saving": self.saving,
            "longest_seq_len": self.longest and self.longest.value,
            "largest_microbatch": self.largest and self.largest.value,
            "layout": self.longest and self.longest.layout.to_dict(),
        }


def limit_words(limit: FitLimit) -> str:
    return f"{limit.value:,}{' or more' if limit.is_highest_tried else ''}"


def _headline(by_saving: Mapping[str, FitLimit | None]) -> tuple[str, str] | None:
    """The highest limit without offloading, or else with it, and the least saving that reaches it."""
    found = [(limit, saving) for saving, limit in by_saving.items() if limit]
    usual = [entry for entry in found if not entry[0].layout.offload] or found
    if not usual:
        return None
    limit, saving = max(usual, key=lambda entry: entry[0].value)
    return limit_words(limit), "" if saving == NOTHING else f", with {_SAVING_WORDS[saving]}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Displayed):
    request: FitRequest
    limits: tuple[Limits, ...]  # on the job's own chips
    cards: tuple[CardsNeeded, ...]
    best: Estimate | None = None  # for the job as it stands, if that has chips and a length
    notes: tuple[str, ...] = ()  # on how the batch and the calibration were taken

    def _limit_sentences(self) -> Iterable[str]:
        job = self.request.job
        chips = f"{job.chips:,} × {job.hardware.name}"
        if job.layout.get("sync_each_batch") is False:
            # Every limit allows for accumulation, and here a step without it may need far less.
            chips += " with gradient accumulation"
        if (longest := _headline({row.saving: row.longest for row in self.limits})) is None:
            yield f"Not even a short sequence is sure to fit on {chips}."
            return
        length, saving = longest
        yield f"On {chips}, the longest sequence that fits has {length} tokens{saving}."
        if largest := _headline({row.saving: row.largest for row in self.limits}):
            batch, saving = largest
            yield f"At {job.seq_len:,} tokens, the largest batch per device is {batch}{saving}."
        elif self.request.has_length:
            yield f"At {job.seq_len:,} tokens, not even a batch of 1 is sure to fit."

    def _cards_sentence(self) -> str:
        plans = [row.plan for row in self.cards if row.plan]
        if not plans:
            return f"It is not sure to fit on up to {MOST_CARDS:,} cards of any of these kinds."
        fewest = min(plans, key=lambda plan: (plan.job.chips, plan.job.hardware.HBM)).job
        if len(self.cards) == 1:
            needs = "Without offloading, it needs" if self.cards[0].offloaded else "It needs"
            return f"{needs} {fewest.chips:,} × {fewest.hardware.name}."
        smallest = f"{fewest.hardware.name}, with {size(fewest.hardware.HBM)}"
        cards = counted(fewest.chips, "card")
        return f"It needs as few as {cards}. The smallest kind on which that is enough is the {smallest}."

    @property
    def sentences(self) -> list[str]:
        sentences = list(self._limit_sentences()) if self.limits else []
        return [*sentences, self._cards_sentence()] if self.cards else sentences

    @property
    def answer(self) -> str:
        return " ".join(self.sentences)

    def summary(self) -> str:
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise fit`."""
        return {
            "not_understood": list(self.request.job.model.not_understood),
            "answer": self.answer,
            "limits": [row.to_dict() for row in self.limits],
            "cards": [row.to_dict() for row in self.cards],
            "notes": list(self.notes),
        }


def fitted(request: FitRequest) -> Steps[Fit]:
    job, limits, cards, best = request.job, [], [], None
    if request.has_hardware:
        job = yield from calibrating(job)
        if request.has_length:
            best = yield from best_on(for_any_count(job), job.chips)
        for saving, saved in savings_of(job).items():
            longest = yield from longest_sequence(saved)
            largest = None
            if request.has_length:
                largest = yield from largest_microbatch(saved, best.layout if best else None)
            limits.append(Limits(saving, longest, largest))
    for hardware in request.kinds:
        cards.append((yield from cards_needed(job, hardware, request.batch_per_chip)))
    own = [job.hardware] if request.has_hardware else []
    unused = yield from unused_entries(job, [*own, *request.kinds])
    others = (row.plan.job for row in cards if row.plan and row.hardware not in own)
    moved = [f"{one.hardware.name}: {said}" for one in others for said in one.corrections.moved]
    notes = (*request.notes, *job.corrections.moved, *moved, *unused)
    return Fit(request=request, limits=tuple(limits), cards=tuple(cards), best=best, notes=notes)


def fit(job: JobSpec, on: list[Any] | None = None) -> Fit:
    """What fits a job's hardware, and the cards that it needs of each kind in `on`.

    Without `on`, the cards are those of the job's hardware, or of every GPU if it names none.
    """
    return finish(fitted(read_fit(job, on)))
