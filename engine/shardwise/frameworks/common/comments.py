"""Comments and paragraphs, as every exported file writes them."""

import re
from textwrap import wrap

from shardwise.inputs.documents import plain_text
from shardwise.job.job import Job

_COMMENT_WIDTH = 100
# Each pattern ends where a space breaks it. Editors obey a modeline even outside a comment.
_MODELINE = re.compile(r"\b(?:vim?(?:[<=>]?\d+)?|ex|local variables)(?=:)|-(?=\*-)", re.IGNORECASE)
# Python obeys an encoding declaration, and installers a block of script metadata.
_DECLARATION = re.compile(r"coding(?=[:=])|/(?=//)")
# An interactive shell may not take a pasted comment for one.
_SUBSTITUTION = re.compile(r"[$<>](?=[({])")


def one_line(text: str) -> str:
    """Whole, but without line breaks or control characters."""
    return plain_text(text, limit=len(text))


def _broken(text: str, *patterns: re.Pattern[str]) -> str:
    for pattern in patterns:
        text = pattern.sub(r"\g<0> ", text)
    return text


def job_title(job: Job) -> str:
    """It holds users' names, so each format must quote it."""
    return _broken(f"{one_line(job.model.name)} on {job.chips:,} × {one_line(job.hardware.name)}", _MODELINE)


def comment(text: str, bullet: str = "") -> list[str]:
    """Comment lines, which are the same in TOML, YAML, Python and a shell, and which none of them acts on."""
    plain = one_line(text).replace("`", "'").replace("\\", "/")
    return wrap(
        _broken(plain, _MODELINE, _DECLARATION, _SUBSTITUTION),
        _COMMENT_WIDTH,
        initial_indent=f"# {bullet}",
        subsequent_indent=f"# {' ' * len(bullet)}",
        break_on_hyphens=False,
        break_long_words=False,
    )


def file_of(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
