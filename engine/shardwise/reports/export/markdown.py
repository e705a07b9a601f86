"""Markdown for a design document: the first layout in full, the others beside it, and the job to rerun."""

from collections.abc import Iterator, Sequence

from shardwise.frameworks.common.comments import job_title
from shardwise.parallel.layout import Layout
from shardwise.planner.estimate import Estimate
from shardwise.reports.document import Fact, Facts, InlineCode, Listing, Paragraph, Title
from shardwise.reports.estimate import bottleneck, choices, doubts, figures, warnings
from shardwise.reports.export.job_file import job_toml
from shardwise.reports.ranking import MAIN_KEYS, layouts_by_key
from shardwise.reports.render.markdown import render
from shardwise.reports.wording import batch_words


def _job_facts(result: Estimate) -> Iterator[Fact]:
    job, layout = result.job, result.layout
    if job.finetune:
        yield Fact("Fine-tuning", job.finetune.description)
    yield Fact("Batch", batch_words(job))
    unusual = [
        key for key, usual in Layout()._asdict().items() if key in MAIN_KEYS or getattr(layout, key) != usual
    ]
    yield Fact("Layout", choices(layout, unusual))
    if moved := job.corrections.moved:
        yield Fact("Calibration", " ".join(moved))


def write(estimates: Sequence[Estimate]) -> str:
    best = estimates[0]
    return render(
        doubts(best.job),
        [
            Title(job_title(best.job), level=1),
            Paragraph(bottleneck(best)),
            Facts(list(_job_facts(best))),
            Paragraph("These are Shardwise's estimates, not measurements."),
        ],
        [Title("Where time and memory go"), figures(best), warnings(best)],
        [Title("Layouts compared"), layouts_by_key(estimates)] if len(estimates) > 1 else [],
        [
            Title("To reproduce"),
            Paragraph(
                [
                    "Save this as ",
                    InlineCode("job.toml"),
                    " and run ",
                    InlineCode("shardwise estimate job.toml"),
                    ".",
                ]
            ),
            Listing("toml", job_toml(best)),
        ],
    )
