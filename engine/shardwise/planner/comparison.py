"""One job on several kinds of chip, side by side. See docs/plan-a-run.md."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.inputs.keys import bounded, known_keys
from shardwise.job.job import JOB_KEYS, Job
from shardwise.job.load import JobSpec, job_values, read_values
from shardwise.job.request import MAX_PLAN_CHIPS, PLAN_KEYS, Request, plan_request
from shardwise.job.sentence import Sentence, separated
from shardwise.notation import count, seconds
from shardwise.parallel.layout import GENERIC
from shardwise.planner.calibration.other_chips import moved_to, unused_entries
from shardwise.planner.cautions import COST_NEEDS_BUDGET
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.chip_counts import fewest_in_time, fewest_needed, for_any_count
from shardwise.planner.search.plan import advised
from shardwise.planner.search.ranked import ranked
from shardwise.planner.steps import Steps, finish
from shardwise.planner.wording import chips_words, days_words, listed

MAX_OFFERS = 32
_PLACEHOLDER = "b200"  # a job that names no hardware is read with one that has every precision
_PRICE_OF_NO_CHIP = "The job names no hardware, so its price is not used. Each offer has a price of its own."


class Offer(NamedTuple):
    hardware: Hardware
    price_per_chip_hour: float | None = None
    chips: int | None = None  # by default the job's, or as many as its deadline or its memory calls for


class OfferRow(NamedTuple):
    offer: Offer
    plan: Estimate | None  # the best layout
    note: str = ""  # why it has no plan, or one that is not quite as asked
    late: bool = False  # it misses the deadline

    @property
    def standing(self) -> tuple[bool, bool]:
        """Whether its plan lacks the headroom, and whether it is generic. The lowest standing is ranked."""
        assert self.plan
        return not self.plan.leaves_headroom, self.plan.framework == GENERIC

    def to_dict(self) -> dict[str, Any]:
        return {
            "hardware": self.offer.hardware.name,
            "price_per_chip_hour": self.offer.price_per_chip_hour,
            "chips": self.plan and self.plan.job.chips,
            "plan": self.plan and self.plan.to_dict(),
            "note": str(self.note),
            "late": self.late,
        }


def _cluster_words(result: Estimate) -> str:
    return f"{result.job.chips:,} × {result.job.hardware.name}"


def _outcome_words(result: Estimate) -> str:
    time = f"{seconds(result.step_time_s)} a step" if result.days is None else days_words(result.days)
    return time if result.cost is None else f"{time} and a cost of {count(result.cost)}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Displayed):
    job: Job
    rows: tuple[OfferRow, ...]  # in the order of the offers
    notes: tuple[str, ...]

    @property
    def _ranked(self) -> list[OfferRow]:
        """Only like is ranked against like. An idealised or a tight plan would win for being so."""
        planned = [row for row in self.rows if row.plan]
        best = min((row.standing for row in planned), default=None)
        return [row for row in planned if row.standing == best]

    @property
    def fastest(self) -> Estimate | None:
        plans = [row.plan for row in self._ranked if row.plan]
        return min(plans, key=lambda plan: plan.step_time_s, default=None)

    @property
    def cheapest(self) -> Estimate | None:
        """The cheapest of those with a price that are in time. One price alone says nothing of the others."""
        priced = [row for row in self._ranked if row.plan and row.plan.cost is not None]
        in_time = [row.plan for row in priced if row.plan and not row.late]
        return min(in_time, key=lambda plan: plan.cost or 0.0, default=None) if len(priced) > 1 else None

    @property
    def answer(self) -> str:
        fastest, cheapest, ranked = self.fastest, self.cheapest, self._ranked
        if fastest is None:
            return "The job runs on none of these."
        title = "fastest and the cheapest" if cheapest is fastest else "fastest"
        said = f"The {title} is {_cluster_words(fastest)}, at {_outcome_words(fastest)}."
        if cheapest and cheapest is not fastest:
            in_time = " in time" if any(row.late for row in ranked) else ""
            said += f" The cheapest{in_time} is {_cluster_words(cheapest)}, at {_outcome_words(cheapest)}."
        if not fastest.leaves_headroom:
            said = f"None of these is sure to fit. {said}"
        if left_out := [row.offer.hardware.name for row in self.rows if row.plan and row not in ranked]:
            said += f" That leaves out the {listed(left_out)}, whose estimate is not of the same kind."
        return said

    def summary(self) -> str:
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise compare`; docs/jobs.md explains each key."""
        rows = [
            row.to_dict()
            | {mark: bool(row.plan) and row.plan is getattr(self, mark) for mark in ("fastest", "cheapest")}
            for row in self.rows
        ]
        return {"answer": self.answer, "rows": rows, "notes": list(self.notes)}


def _best(request: Request, offer: Offer) -> Steps[tuple[Estimate | None, str]]:
    job = yield from moved_to(request.job, offer.hardware)
    job = replace(job, price_per_chip_hour=offer.price_per_chip_hour)
    if lacking := job.precision_problem():
        return None, f"It does not run: {lacking}."
    if request.finds_chips and not offer.chips:
        days = request.days
        found = yield from fewest_in_time(for_any_count(job), days) if days else fewest_needed(job)
        return found, "" if found else "No number of these chips runs it."
    job = replace(job, chips=offer.chips or job.chips)
    result = yield from ranked(job, top=1, with_simplest=False)
    if result.best and result.best.leaves_headroom:
        return result.best, ""
    advice = (yield from advised(result)).advice
    other = next((item.plan for item in advice if item.kind in ("fewer_chips", "more_chips")), None)
    if other is None:
        return result.best, result.answer
    lack = f"On {chips_words(job.chips)}, no layout is sure to fit." if result.best else result.answer
    return other, Sentence(lack, f" This row has {chips_words(other.job.chips)}.")


def _row(request: Request, offer: Offer) -> Steps[OfferRow]:
    plan, note = yield from _best(request, offer)
    late = bool(plan and plan.days and request.days and plan.days > request.days)
    generic = bool(plan and plan.framework == GENERIC and not request.job.framework)
    notes = {
        note: True,
        "It is calibrated.": plan and plan.job.corrections.moved,
        "It misses the deadline.": late,
        "No real framework runs it, so its estimate is a generic and idealised one.": generic,
    }
    return OfferRow(
        offer, plan, separated(" ", (said for said, applies in notes.items() if said and applies)), late
    )


def compared(request: Request, offers: Iterable[Offer]) -> Steps[Comparison]:
    """Every row has the request's batch, so that all of them train the same run."""
    rows = []
    for offer in offers:
        rows.append((yield from _row(request, offer)))
    priced = any(row.offer.price_per_chip_hour is not None for row in rows)
    unbudgeted = [COST_NEEDS_BUDGET] if priced and not request.job.run_tokens else []
    unused = yield from unused_entries(request.job, (row.offer.hardware for row in rows))
    return Comparison(job=request.job, rows=tuple(rows), notes=(*request.notes, *unused, *unbudgeted))


def read_offer(spec: object) -> Offer:
    """A preset's name, or a mapping with `hardware` and perhaps `price_per_chip_hour` and `chips`."""
    given = known_keys({"hardware": spec} if isinstance(spec, str) else spec, "offer", Offer._fields)
    if "hardware" not in given:
        raise InputError("an offer needs hardware")
    chips = bounded(given["chips"], "chips", 1, MAX_PLAN_CHIPS) if "chips" in given else None
    values = read_values({key: given[key] for key in given if key != "chips"}, JOB_KEYS)
    return Offer(values["hardware"], values.get("price_per_chip_hour"), chips)


def with_own_offer(job: Job, offers: list[Offer]) -> list[Offer]:
    """The job's own hardware comes first, unless it is offered anyway. It then has the job's price too."""
    own = Offer(job.hardware, job.price_per_chip_hour)
    if all(offer.hardware != own.hardware for offer in offers):
        return [own, *offers]
    return [
        own._replace(chips=offer.chips)
        if offer.hardware == own.hardware and offer.price_per_chip_hour is None
        else offer
        for offer in offers
    ]


def read_comparison(job: JobSpec, offers: object) -> tuple[Request, list[Offer]]:
    """The job may leave out its hardware. Offers that all have their chips then stand in for its own."""
    if not isinstance(offers, list | tuple) or not 1 <= len(offers) <= MAX_OFFERS:
        raise InputError(f"a comparison needs a list of 1 to {MAX_OFFERS} offers, not {described(offers)}")
    read = [read_offer(offer) for offer in offers]
    values = job_values(job, PLAN_KEYS)
    if "hardware" in values:
        return plan_request(values), read
    counted = {"chips": read[0].chips} if all(offer.chips for offer in read) else {}
    request = plan_request({"hardware": HARDWARE[_PLACEHOLDER], **counted, **values})
    notes = (*request.notes, _PRICE_OF_NO_CHIP) if "price_per_chip_hour" in values else request.notes
    return request._replace(job=replace(request.job, hardware=read[0].hardware), notes=notes), read


def compare(job: JobSpec, offers: list[Any]) -> Comparison:
    """Plan a job on each offer, which is a preset's name or a mapping with the fields of `Offer`."""
    return finish(compared(*read_comparison(job, offers)))
