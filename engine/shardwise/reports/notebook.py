"""An answer as a notebook shows it."""

from shardwise.planner.comparison import Comparison
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.fit import Fit
from shardwise.planner.importing import Imported
from shardwise.planner.review import Review
from shardwise.planner.search.result import Plan
from shardwise.reports.comparison import comparison_report
from shardwise.reports.document import Paragraph, paragraphs
from shardwise.reports.estimate import doubts, job_notes, verdict_lines, warnings
from shardwise.reports.figures.peak_memory import memory_figure
from shardwise.reports.figures.standalone import standalone
from shardwise.reports.figures.step_time import time_figure
from shardwise.reports.fit import fit_report
from shardwise.reports.imported import import_report
from shardwise.reports.plan import answer_lines
from shardwise.reports.ranking import ranking
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html
from shardwise.reports.review import review_report
from shardwise.reports.wording import job_words, whole_layout_words


def _pictures(result: Estimate | None) -> list[Html]:
    return [memory_figure(result), time_figure(result), render([warnings(result)])] if result else []


def _parts(answer: Displayed) -> list[Html]:
    match answer:
        case Plan(job=job):
            advice = paragraphs([item.sentence for item in answer.advice])
            about = [Paragraph(job_words(job), "aside"), *job_notes(job, answer.notes)]
            table = render(doubts(job), answer_lines(answer), advice, about, ranking(answer))
            return [table, *_pictures(answer.best or answer.closest)]
        case Estimate(job=job):
            about = [Paragraph(f"{job_words(job)}. {whole_layout_words(answer.layout)}.", "aside")]
            return [render(doubts(job), verdict_lines(answer), about), *_pictures(answer)]
        case Comparison():
            return [render(*comparison_report(answer))]
        case Fit():
            return [render(*fit_report(answer))]
        case Review():
            return [render(*review_report(answer))]
        case Imported():
            return [render(*import_report(answer))]
    raise TypeError(f"{type(answer).__name__} has no report")


def notebook_html(answer: Displayed) -> str:
    return standalone(*_parts(answer))
