"""Serves under the Content Security Policy that a page of the docs gives."""

import re
from pathlib import Path

from reader import with_header


def under_policy(manual, example=""):
    """A request handler. `example` stands for the address that the page uses as its example."""
    text = (Path(__file__).parents[1] / "docs" / manual).read_text(encoding="utf-8")
    policy = re.search(r"Content-Security-Policy: (.*)", text)[1].replace("https://example.org", example)
    return with_header("Content-Security-Policy", policy)
