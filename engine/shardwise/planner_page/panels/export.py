"""A plan to take away."""

from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.plan import ranked_for_export
from shardwise.planner.steps import Steps
from shardwise.planner.wording import framework_words, mesh_words, slower_words
from shardwise.planner_page.panels.verdict import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import chosen, for_deadline, once, plan_of
from shardwise.reports.export import FORMATS, export
from shardwise.reports.render.tags import Html, joined, tag
from shardwise.reports.wording import run_words

_LISTING_FORMATS = ("markdown", "csv")


def _link_back(format_key: str) -> Html | None:
    """The page's script writes the address. A table has no place for one."""
    if format_key == "csv":
        return None
    address = tag("span", "planner.html", data_address="")
    if format_key == "markdown":
        return joined("\nOpen this plan: <", address, ">\n")
    return joined("\n# Open this plan: ", address, "\n")


def _file(results: list[Estimate], question: Question) -> Html:
    written = FORMATS[question.export]
    text = export(question.export, map(question.budget.spent_on, results))
    return joined(
        tag(
            "p.actions",
            tag("button", "Copy", type="button", data_key="copy", aria_live="polite"),
            tag("button", f"Download {written.file_name}", type="button", data_key="download"),
        ),
        tag("pre", text, _link_back(question.export), tabindex=0, role="region",
            aria_label=written.file_name, data_media_type=written.media_type),
    )  # fmt: skip


def _in_time(result: Estimate, question: Question) -> bool:
    return (question.budget.spent_on(result).days or 0) <= question.days


def _for_other_framework(picked: Estimate, question: Question) -> Steps[Html]:
    """A framework's settings are for a plan of its own, so another framework's layout is not translated."""
    wanted, title = question.export, FORMATS[question.export].title
    job = question.yours if question.pick == "yours" and question.yours else question.job
    plan = yield from once(ranked_for_export, job, wanted, 1)
    if plan.best is None:
        return tag("p.empty", f"There is nothing to export for {title}. ", plan.answer)
    if plan.best.framework != wanted:
        said = f"{title} does not run these choices as they are. The comments below say what stands in."
        return joined(tag("p", said), _file([plan.best], question))
    late = _in_time(picked, question) and not _in_time(plan.best, question)
    remark = tag(
        "p",
        f"The chosen layout is for {framework_words(picked.layout)}. This is the best for {title}: ",
        tag("strong", mesh_words(plan.best.layout)),
        f", {slower_words(plan.best.step_time_s, picked.step_time_s)}. ",
        run_words(question.budget.spent_on(plan.best)),
        tag("strong", " That misses your deadline.") if late else None,
    )
    remedy = (yield from for_deadline(job.pinned(framework=wanted), question)) if late else None
    more = remedy and offer(remedy._replace(changes={**remedy.changes, "framework": wanted}), question)
    return joined(remark, more, _file([plan.best], question))


def exported(question: Question) -> Steps[Html]:
    picked, label = yield from chosen(question)
    if picked and question.export in REAL_FRAMEWORKS and picked.framework != question.export:
        return (yield from _for_other_framework(picked, question))
    if picked is None or not picked.fits:
        which = "your layout runs and fits" if label == "Your layout" else "a layout fits"
        return tag("p.empty", f"There is nothing to export until {which}.")
    plan = yield from plan_of(question.job)
    listed = question.export in _LISTING_FORMATS and picked is plan.best
    named = tag(
        "p",
        f"{label} is ",
        tag("strong", mesh_words(picked.layout)),
        f" in {framework_words(picked.layout)}. ",
        "The file lists the others after it. " if listed and len(plan.plans) > 1 else None,
        run_words(question.budget.spent_on(picked)),
    )
    return joined(named, _file(list(plan.plans) if listed else [picked], question))
