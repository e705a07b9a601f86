"""Comments and paragraphs, as every exported file writes them."""

import re
from textwrap import wrap

from shardwise.catalog.documents import plain_text
from shardwise.estimator.job import Job

_COMMENT_WIDTH = 100
# Programs obey some comments: Python its encoding declaration and script metadata, and editors their
# modelines. Each pattern ends where a space breaks it.
_DIRECTIVE = re.compile(
    r"coding(?=[:=])|\b(?:vim?(?:[<=>]?\d+)?|ex|local variables)(?=:)|-(?=\*-)|/(?=//)", re.IGNORECASE
)
# An interactive shell may not take a pasted comment for one.
_SUBSTITUTION = re.compile(r"[$<>](?=[({])")


def one_line(text: str) -> str:
    """Whole, but without line breaks or control characters."""
    return plain_text(text, limit=len(text))


def _without_directives(text: str) -> str:
    return _DIRECTIVE.sub(r"\g<0> ", one_line(text))


def job_title(job: Job) -> str:
    """It holds users' names, so each format must quote it."""
    return _without_directives(f"{job.model.name} on {job.chips:,} × {job.hardware.name}")


def comment(text: str, bullet: str = "") -> list[str]:
    """Comment lines, which are the same in TOML, YAML, Python and a shell, and which none of them acts on."""
    inert = _SUBSTITUTION.sub(r"\g<0> ", one_line(text)).replace("`", "'").replace("\\", "/")
    return wrap(
        _without_directives(inert),
        _COMMENT_WIDTH,
        initial_indent=f"# {bullet}",
        subsequent_indent=f"# {' ' * len(bullet)}",
        break_on_hyphens=False,
        break_long_words=False,
    )


def file_of(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
