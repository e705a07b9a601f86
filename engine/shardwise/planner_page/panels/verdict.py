"""The verdict: whether it fits, how fast it is and what it costs. Then the advice, and the reasons."""

import re
from collections.abc import Iterator

from shardwise.estimator.workload import Workload
from shardwise.job.job import Job
from shardwise.job.sentence import Sentence, separated
from shardwise.notation import count, number, percent, seconds
from shardwise.planner.defaults import complete_layout
from shardwise.planner.estimate import Estimate
from shardwise.planner.review import Review
from shardwise.planner.review.changes import overflows
from shardwise.planner.search.obstacles import pins_words
from shardwise.planner.search.plan import advised
from shardwise.planner.search.result import Plan
from shardwise.planner.steps import Steps
from shardwise.planner.wording import budget_words, days_words, fit_sentence, launch_words
from shardwise.planner_page.markup import button, folded
from shardwise.planner_page.panels.offers import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import first_of, once, plan_of, review_of
from shardwise.reports.document import PageLink, Paragraph, Section, paragraphs
from shardwise.reports.estimate import doubts, layout_sentence, warnings
from shardwise.reports.plan import precision_words, reasons, tighter_words
from shardwise.reports.render.html import inline, render
from shardwise.reports.render.tags import Html, joined, tag
from shardwise.reports.review import what_holds_it_back
from shardwise.reports.wording import fit_verdict, format_words, goodput_words, memory_words, peak_words

_LONG_HEADLINE, _LONG_NOTE = 56, 160
_INVITATION = "Drop your run’s files on this page, or type in its layout."
_PROMISE = "You will see where its time and memory go, and which settings to change in your own framework."


def _headline(verdict: str, fit: str | None, result: Estimate | None = None) -> Html:
    """Of a long verdict, only the first clause is set large."""
    is_plain = not isinstance(verdict, Sentence)
    found = re.fullmatch(r"(.+?[.:]) (.+)", verdict) if is_plain and len(verdict) > _LONG_HEADLINE else None
    lead, rest = (found[1], joined(" ", tag("span", found[2]))) if found else (verdict, None)
    style = "p.headline.long" if len(lead) > _LONG_HEADLINE else "p.headline"
    return tag(style, lead, rest, data_fit=fit, data_step_time=result and result.step_time_s)


def refusal(cause: str) -> Html:
    return _headline(f"There is no plan: {cause}.", "refused")


def _figure(label: str, value: str, note: str | None) -> Html:
    return tag("div", tag("dt", label), tag("dd", value, note and tag("small", note)))


def _figures(result: Estimate) -> Iterator[Html]:
    job, (low_s, high_s) = result.job, result.step_time_range_s
    likely = inline(PageLink(f"likely {seconds(low_s)} to {seconds(high_s)}", "accuracy"))
    yield _figure("A step", seconds(result.step_time_s), likely if result.has_range else None)
    if result.days is not None:
        yield _figure("The run", days_words(result.days), budget_words(job))
        hours = count(24 * result.days * job.chips)
        if result.cost is None or job.price_per_chip_hour is None:
            yield _figure("Chip-hours", hours, "give a price for the cost")
        else:
            yield _figure(
                "Cost", count(result.cost), f"{hours} chip-hours at {number(job.price_per_chip_hour)}"
            )
    share = f"{percent(result.mfu)} MFU" + (
        f" of the {peak_words(result)}" if result.layout.is_quantized else ""
    )
    yield _figure("Tokens a second", count(result.tokens_per_s), share)


def _fit_and_figures(result: Estimate, question: Question) -> Html:
    headline = _headline(fit_sentence(result), fit_verdict(result), result)
    return joined(headline, tag("dl.figures", *_figures(question.budget.spent_on(result))))


def _held(job: Job) -> Html | None:
    if not (pins := pins_words(job)):
        return None
    return tag("p", "This plan is held to ", pins, ". ", button("Let go", {"pins": ""}, "let go"))


def _note(note: str) -> Html:
    """A long one shows only its first sentence."""
    return folded(note.partition(". ")[0], tag("p", note)) if len(note) > _LONG_NOTE else tag("p.aside", note)


def _planned(plan: Plan, question: Question) -> Html:
    best = plan.best
    if best is None:
        said = _headline(plan.answer, fit_verdict(plan.closest) if plan.closest else "refused")
    else:
        use = f"Use {launch_words(best)}." if best.leaves_headroom else plan.answer
        said = joined(_fit_and_figures(best, question), tag("p", use))
    return joined(render(doubts(plan.job)), said, *map(_note, plan.notes), _held(plan.job))


def _checked(found: Review, question: Question) -> Html:
    result, measured = found.estimate, found.measured
    if not found.explained:
        said = _headline(found.answer, "may fit", result)
    elif overflows(result, measured):
        said = _headline(found.answer, "does not fit", result)
    elif not result.fits:
        said = _headline(
            f"It runs, though by the estimate it should not fit. {found.answer}", "may fit", result
        )
    else:
        said = joined(_fit_and_figures(result, question), tag("p", tag("strong", found.answer)))
    is_generic = result.job.framework not in (None, result.framework)
    refused = complete_layout(Workload(result.job)).refusal if is_generic else None
    # A measurement that agrees with the estimate is in the pictures too, and needs less emphasis.
    agrees = found.explained and not measured.out_of_memory
    beside = paragraphs([separated(" ", found.beside)], "aside") if agrees else paragraphs(found.beside)
    return joined(render(doubts(result.job)), said, render(beside, [Paragraph(refused, "aside")]))


def answer(question: Question) -> Steps[Html]:
    if question.measured is None:
        return _planned((yield from first_of(question.job)), question)
    found = yield from review_of(question)
    if found is None:
        return joined(_headline(_INVITATION, None), tag("p.invitation", _PROMISE))
    return _checked(found, question) if isinstance(found, Review) else _headline(found, "refused")


def _with_advice(job: Job) -> Steps[Plan]:
    return (yield from advised((yield from plan_of(job))))


def advice(question: Question) -> Steps[Html]:
    if question.measured is not None:
        return Html()
    plan = yield from once(_with_advice, question.job)
    offers = [offer(item, question) for item in plan.advice]
    if faster := plan.faster_precision:
        take = button(f"Use {format_words(faster)}", {"precision": faster.layout.precision}, "precision")
        offers.append(tag("p", precision_words(plan, take), data_advice="precision"))
    if tighter := tighter_words(plan):
        fill = tag("p", tighter, " ", button("Fill the chips", {"headroom": "0"}, "tighter"))
        offers.append(folded("A faster layout might just fit", fill))
    return joined(*offers)


def why(question: Question) -> Steps[Html]:
    """They are the verdict's, whichever layout is chosen for the pictures."""
    found = yield from review_of(question)
    if isinstance(found, Review) and found.explained:
        run = layout_sentence("Your run", found.estimate.layout)
        said: Section = [Paragraph(run), Paragraph(memory_words(found.estimate))]
        return render(said, what_holds_it_back(found), [warnings(found.estimate)])
    plan = (yield from plan_of(question.job)) if question.measured is None else None
    if plan is None or plan.best is None:
        return Html()
    whole = question.budget.spent_on(plan.best)
    # The search leaves the run's length and price out, and failures cost time only over a whole run.
    is_long = whole.days is not None and plan.best.days is None and whole.days >= 1
    failures = Paragraph(goodput_words(whole) if is_long else None, data={"goodput": ""})
    return render(reasons(plan, None if whole.days is None else whole), [failures, warnings(plan.best)])
