"""What fits: the longest sequence, the largest microbatch, and the fewest cards of each kind."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.job.job import Job, JobSpec, read_values
from shardwise.job.request import ONE_JOB_KEYS, request_of
from shardwise.notation import size
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.fit.cards import MOST_CARDS, CardsNeeded, cards_needed
from shardwise.planner.fit.limits import NOTHING, Limit, largest_microbatch, longest_sequence, savings_of
from shardwise.planner.search.chip_counts import best_on, for_any_count
from shardwise.planner.steps import Steps, finish
from shardwise.planner.wording import counted

MOST_KINDS = 64
_BATCH_PER_CHIP = 8  # where the job has no batch; it leaves the search a choice of microbatches
_SAVING_WORDS = {"checkpointing": "gradient checkpointing", "offloading": "offloading to the CPU"}


class FitRequest(NamedTuple):
    job: Job  # with stand-ins for what was left out
    has_hardware: bool
    has_length: bool
    batch_per_chip: int | None  # in place of a batch
    kinds: tuple[Hardware, ...]  # those whose cards are to be counted


class Limits(NamedTuple):
    saving: str  # a key of `SAVINGS`
    longest: Limit | None
    largest: Limit | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "saving": self.saving,
            "longest_seq_len": self.longest and self.longest.value,
            "largest_microbatch": self.largest and self.largest.value,
            "layout": self.longest and self.longest.layout.to_dict(),
        }


def limit_words(limit: Limit) -> str:
    return f"{limit.value:,}{' or more' if limit.is_highest_tried else ''}"


def _headline(limits: Sequence[Limits], field: str) -> tuple[Limit, str] | None:
    """The highest limit without offloading, or else with it, and the least saving that reaches it."""
    found = [(getattr(row, field), row.saving) for row in limits if getattr(row, field)]
    usual = [entry for entry in found if not entry[0].layout.offload] or found
    if not usual:
        return None
    limit, saving = max(usual, key=lambda entry: entry[0].value)
    return limit, "" if saving == NOTHING else f", with {_SAVING_WORDS[saving]}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit(Displayed):
    request: FitRequest
    limits: tuple[Limits, ...]  # on the job's own chips
    cards: tuple[CardsNeeded, ...]
    best: Estimate | None = None  # for the job as it stands, if that has chips and a length

    def _limit_sentences(self) -> Iterable[str]:
        job = self.request.job
        chips = f"{job.chips:,} × {job.hardware.name}"
        if (longest := _headline(self.limits, "longest")) is None:
            yield f"Not even a short sequence is sure to fit on {chips}."
            return
        yield f"On {chips}, the longest sequence that fits has {limit_words(longest[0])} tokens{longest[1]}."
        if largest := _headline(self.limits, "largest"):
            batch = f"the largest batch per device is {limit_words(largest[0])}"
            yield f"At {job.seq_len:,} tokens, {batch}{largest[1]}."
        elif self.request.has_length:
            yield f"At {job.seq_len:,} tokens, not even a batch of 1 is sure to fit."

    def _cards_sentence(self) -> str:
        plans = [row.plan for row in self.cards if row.plan]
        if not plans:
            return f"It is not sure to fit on up to {MOST_CARDS:,} cards of any of these kinds."
        fewest = min(plans, key=lambda plan: (plan.job.chips, plan.job.hardware.HBM)).job
        if len(self.cards) == 1:
            return f"It needs {fewest.chips:,} × {fewest.hardware.name}."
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

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise fit`."""
        return {
            "not_understood": list(self.request.job.model.not_understood),
            "answer": self.answer,
            "limits": [row.to_dict() for row in self.limits],
            "cards": [row.to_dict() for row in self.cards],
        }


def _kinds(on: object, values: Mapping[str, Any]) -> tuple[Hardware, ...]:
    if on is None:
        if "hardware" in values:
            return (values["hardware"],) if "seq_len" in values else ()
        gpus = (one for one in HARDWARE.values() if not one.is_torus)
        return tuple(sorted(gpus, key=lambda one: (one.HBM, one.C)))
    if not isinstance(on, list | tuple) or not 1 <= len(on) <= MOST_KINDS:
        raise InputError(f"on must be a list of 1 to {MOST_KINDS} kinds of card, not {described(on)}")
    return tuple(map(load_hardware, on))


def read_fit(spec: JobSpec, on: object = None) -> FitRequest:
    """Only the model is needed, with the hardware or the length."""
    values = read_values(spec.to_dict() if isinstance(spec, Job) else spec, ONE_JOB_KEYS)
    kinds, has_length = _kinds(on, values), "seq_len" in values
    if kinds and not has_length:
        needs = "seq_len, to count the cards" if on else "hardware, to find what fits it, or seq_len"
        raise InputError(f"the job needs {needs}{'' if on else ', to count the cards of each kind'}")
    if "chips" in values and "hardware" not in values:
        raise InputError("chips needs hardware, the kind of card")
    has_batch = bool(values.keys() & {"global_batch", "batch_tokens"})
    stand_ins = {"hardware": HARDWARE["b200"], "chips": 1, "seq_len": values.get("mean_seq_len", 1024)}
    job = request_of(stand_ins | ({} if has_batch else {"global_batch": 1}) | values).job
    if not has_batch:
        job = replace(job, global_batch=_BATCH_PER_CHIP * job.chips * job.layout.get("microbatch", 1))
    batch_per_chip = None if has_batch else job.global_batch // job.chips
    return FitRequest(job, "hardware" in values, has_length, batch_per_chip, kinds)


def fitted(request: FitRequest) -> Steps[Fit]:
    job, limits, cards, best = request.job, [], [], None
    if request.has_hardware:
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
    return Fit(request=request, limits=tuple(limits), cards=tuple(cards), best=best)


def fit(job: JobSpec, on: list[Any] | None = None) -> Fit:
    """What fits a job's hardware, and the cards that it needs of each kind in `on`.

    Without `on`, the cards are those of the job's hardware, or of every GPU if it names none.
    """
    return finish(fitted(read_fit(job, on)))
