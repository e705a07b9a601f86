"""Comments and paragraphs, as every exported file writes them."""

from textwrap import wrap

from shardwise.catalog.documents import plain_text
from shardwise.estimator.job import Job

_COMMENT_WIDTH = 100


def one_line(text: str) -> str:
    """Whole, but without line breaks or control characters."""
    return plain_text(text, limit=len(text))


def job_title(job: Job) -> str:
    """It holds users' names, so each format must quote it."""
    return f"{one_line(job.model.name)} on {job.chips:,} × {one_line(job.hardware.name)}"


def comment(text: str, bullet: str = "") -> list[str]:
    """Comment lines, which are the same in TOML, YAML, Python and a shell."""
    return wrap(
        one_line(text),
        _COMMENT_WIDTH,
        initial_indent=f"# {bullet}",
        subsequent_indent=f"# {' ' * len(bullet)}",
        break_on_hyphens=False,
        break_long_words=False,
    )


def file_of(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
