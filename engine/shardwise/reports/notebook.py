"""An answer as a notebook shows it."""

from shardwise.planner.comparison import Comparison
from shardwise.planner.display import Displayed
from shardwise.planner.fit import Fit
from shardwise.planner.review import Review
from shardwise.reports.comparison import comparison_report
from shardwise.reports.document import Paragraph, Report
from shardwise.reports.fit import fit_report
from shardwise.reports.render.html import render
from shardwise.reports.review import review_report


def _report(answer: Displayed) -> Report:
    match answer:
        case Comparison():
            return comparison_report(answer, answer.job)
        case Fit():
            return fit_report(answer)
        case Review():
            return review_report(answer)
    return [[Paragraph(answer.summary())]]


def notebook_html(answer: Displayed) -> str:
    return render(*_report(answer))
