"""A plan to take away."""

from collections.abc import Sequence
from typing import NamedTuple

from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.ranked import ranked_for_export
from shardwise.planner.steps import Steps
from shardwise.planner.wording import framework_words, mesh_words, slower_words
from shardwise.planner_page.markup import folded
from shardwise.planner_page.panels.offers import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import chosen, for_deadline, once, plan_of
from shardwise.planner_page.variables import OWN_SETTINGS
from shardwise.reports.export import FORMATS, export
from shardwise.reports.render.tags import Html, joined, tag
from shardwise.reports.wording import run_words

_LISTING_FORMATS = ("markdown", "csv")
# Only a format that has comments has a place for the link.
_WITHOUT_LINK = ("csv", "trace")
LINK_WORDS = "Open this plan: "


def _link_back(format_key: str) -> Html | None:
    """The page's script writes the address."""
    if format_key in _WITHOUT_LINK:
        return None
    address = tag("span", "planner.html", data_address="")
    if format_key == "markdown":
        return joined(f"\n{LINK_WORDS}<", address, ">\n")
    return joined(f"\n# {LINK_WORDS}", address, "\n")


class _Export(NamedTuple):
    """What the panel says, and the file if there is one."""

    remark: Html
    format_key: str = ""
    text: str | None = None


def _with_file(remark: Html, results: Sequence[Estimate], question: Question) -> _Export:
    return _Export(remark, question.export, export(question.export, map(question.budget.spent_on, results)))


def _in_time(result: Estimate, question: Question) -> bool:
    return (question.budget.spent_on(result).days or 0) <= question.days


def _for_other_framework(picked: Estimate, question: Question) -> Steps[_Export]:
    """A framework's settings are for a plan of its own, so another framework's layout is not translated."""
    wanted, title = question.export, FORMATS[question.export].title
    job = question.yours if question.pick == "yours" and question.yours else question.job
    plan = yield from once(ranked_for_export, job, wanted, 1)
    if plan.best is None:
        return _Export(tag("p.empty", f"There is nothing to export for {title}. ", plan.answer))
    if plan.best.framework != wanted:
        said = f"{title} does not run these choices as they are. Its comments say what stands in."
        return _with_file(tag("p", said), [plan.best], question)
    whole = question.budget.spent_on(plan.best)
    late = _in_time(picked, question) and not _in_time(plan.best, question)
    remark = tag(
        "p",
        f"The chosen layout is for {framework_words(picked.layout)}. This is the best for {title}: ",
        tag("strong", mesh_words(plan.best.layout)),
        f", {slower_words(plan.best.step_time_s, picked.step_time_s)}. ",
        None if whole.days is None else run_words(whole),
        tag("strong", " That misses your deadline.") if late else None,
    )
    remedy = (yield from for_deadline(job.pinned(framework=wanted), question)) if late else None
    more = remedy and offer(remedy._replace(changes={**remedy.changes, "framework": wanted}), question)
    return _with_file(joined(remark, more), [plan.best], question)


def _export(question: Question) -> Steps[_Export]:
    picked, label, pick = yield from chosen(question)
    if question.export == OWN_SETTINGS:
        has_settings = picked and picked.framework in FORMATS
        question = question._replace(export=picked.framework if picked and has_settings else "job")
    if picked and question.export in REAL_FRAMEWORKS and picked.framework != question.export:
        return (yield from _for_other_framework(picked, question))
    if picked is None or not picked.fits:
        which = {"yours": "your layout runs and fits", "1": "a layout fits"}.get(
            pick, "the chosen layout fits"
        )
        return _Export(tag("p.empty", f"There is nothing to export until {which}."))
    results = [picked]
    if question.export in _LISTING_FORMATS and pick == "1":
        results = list((yield from plan_of(question.job)).plans) or results
    named = tag(
        "p",
        f"{label} is ",
        tag("strong", mesh_words(picked.layout)),
        f" in {framework_words(picked.layout)}.",
        " The file lists the others after it." if results[1:] else None,
    )
    return _with_file(named, results, question)


def exported_text(question: Question) -> Steps[str | None]:
    return (yield from _export(question)).text


def exported(question: Question) -> Steps[Html]:
    remark, format_key, text = yield from _export(question)
    if text is None:
        return remark
    written = FORMATS[format_key]
    buttons = (
        tag("button.primary", f"Export {written.file_name}", type="button", data_key="download"),
        tag("button", "Copy", type="button", data_key="copy", aria_live="polite"),
    )
    shown = tag("pre", text, _link_back(format_key), tabindex=0, role="region",
                aria_label=written.file_name, data_media_type=written.media_type)  # fmt: skip
    return joined(remark, tag("p.actions", *buttons), folded("Show the file", shown))
