"""The report of a review: its verdict, what holds the run back, and what to change."""

from collections.abc import Callable, Sequence

from shardwise.planner.review import Review
from shardwise.planner.review.changes import Change
from shardwise.planner.wording import fit_sentence
from shardwise.reports.document import (
    Inline,
    Item,
    Items,
    Paragraph,
    Report,
    Section,
    Title,
    paragraphs,
)
from shardwise.reports.estimate import chapter_pointer, doubts, figures, job_notes, warnings
from shardwise.reports.wording import job_words, whole_layout_words


def what_holds_it_back(review: Review) -> Section:
    items = [Item([cause.sentence, chapter_pointer(cause)]) for cause in review.causes]
    return [Title("What holds it back"), Items(items)]


def what_to_change(review: Review, control: Callable[[int, Change], Inline] | None = None) -> Section:
    """`control` gives what follows each change's sentence, which on the page is a button that applies it."""
    items = [
        Item([change.sentence, control(number, change) if control else None], change.remove, change.add)
        for number, change in enumerate(review.changes, 1)
    ]
    return [Title("What to change, each on top of the last"), Items(items, numbered=True)] if items else []


def _lead(review: Review) -> Section:
    """Whether it fits comes first. The answer itself says so where it does not."""
    result = review.estimate
    has_room = review.explained and result.fits and not review.measured.out_of_memory
    headline = f"{fit_sentence(result)} {review.answer}" if has_room else review.answer
    return [Paragraph(headline, "headline"), *paragraphs(review.beside)]


def review_report(review: Review, notes: Sequence[str] = ()) -> Report:
    result, job = review.estimate, review.estimate.job
    run = [*paragraphs([job_words(job), whole_layout_words(result.layout)]), *job_notes(job, notes)]
    if not review.explained:
        return [doubts(job), _lead(review), run, [warnings(result)]]
    return [
        doubts(job),
        _lead(review),
        [*what_to_change(review), *paragraphs(review.notes, "aside")],
        run,
        [figures(result)],
        what_holds_it_back(review),
        [warnings(result)],
    ]
