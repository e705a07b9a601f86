"""A plan to take away: a job file, a document, a table, or a framework's settings. See docs/frameworks.md."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from shardwise.errors import InputError, look_up
from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise.frameworks.common.framework import Export
from shardwise.planner.estimate import Estimate
from shardwise.reports.export import job_file, markdown, settings, spreadsheet, trace

__all__ = ["FORMATS", "Format", "export"]


class Format(NamedTuple):
    title: str
    file_name: str
    media_type: str
    write: Callable[[Sequence[Estimate]], str]


class SettingsFormat(NamedTuple):
    """A framework's own settings. It reads as a `Format`, and loads the framework only once it is used."""

    framework: str

    @property
    def title(self) -> str:
        return framework_named(self.framework).title

    @property
    def file_name(self) -> str:
        return self._export().file_name

    @property
    def media_type(self) -> str:
        return self._export().media_type

    def write(self, estimates: Sequence[Estimate]) -> str:
        return settings.write(self.framework, estimates)

    def _export(self) -> Export:
        found = framework_named(self.framework).export
        assert found
        return found


FORMATS: dict[str, Format | SettingsFormat] = {
    "job": Format("Job file", "job.toml", "application/toml", job_file.write),
    "markdown": Format("Markdown", "plan.md", "text/markdown", markdown.write),
    "csv": Format("CSV", "plans.csv", "text/csv", spreadsheet.write),
    "trace": Format("Trace for Perfetto", "step.trace.json", "application/json", trace.write),
    **{key: SettingsFormat(key) for key in REAL_FRAMEWORKS},
}


def export(format_key: str, estimates: Iterable[Estimate]) -> str:
    """A file's text, from estimates that come best first. Markdown and CSV list all; the rest, the first."""
    chosen, listed = look_up("export format", format_key, FORMATS), list(estimates)
    if not listed:
        raise InputError("there is no layout to export")
    return chosen.write(listed)
