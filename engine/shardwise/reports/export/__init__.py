"""A plan to take away: a job file, a document, a table, or a framework's settings. See docs/exports.md."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from shardwise.errors import InputError, look_up
from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise.planner.estimate import Estimate
from shardwise.reports.export import job_file, markdown, settings, spreadsheet

__all__ = ["FORMATS", "Format", "export"]


class Format(NamedTuple):
    title: str
    file_name: str
    media_type: str
    write: Callable[[Sequence[Estimate]], str]


def _settings_format(key: str) -> Format:
    framework = framework_named(key)
    assert framework.export
    return Format(
        framework.title, framework.export.file_name, framework.export.media_type, partial(settings.write, key)
    )


FORMATS = {
    "job": Format("Job file", "job.toml", "application/toml", job_file.write),
    "markdown": Format("Markdown", "plan.md", "text/markdown", markdown.write),
    "csv": Format("CSV", "plans.csv", "text/csv", spreadsheet.write),
    **{key: _settings_format(key) for key in REAL_FRAMEWORKS},
}


def export(format_key: str, estimates: Iterable[Estimate]) -> str:
    """A file's text, from estimates that come best first. Markdown and CSV list all; the rest, the first."""
    chosen, listed = look_up("export format", format_key, FORMATS), list(estimates)
    if not listed:
        raise InputError("there is no layout to export")
    return chosen.write(listed)
