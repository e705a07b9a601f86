import html
import re
from typing import NamedTuple

import pytest

from shardwise.errors import InputError
from shardwise_site.output.builder import read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site


class Outcome(NamedTuple):
    pages: list
    warnings: list[str]
    error: str

    @property
    def html(self):
        assert not self.error
        return "".join(str(section) for page in self.pages for section in page.sections)

    @property
    def text(self):
        """What a reader sees. An equation stands in ⟦ ⟧, with ¦ between its cells and ⏎ between its rows."""
        marks = {
            "<math[^>]*>": "⟦",
            "</math>": "⟧",
            "</mtr><mtr>": "⏎",
            "</mtd><mtd[^>]*>": "¦",
            "<[^>]*>": "",
        }
        text = self.html
        for tag, mark in marks.items():
            text = re.sub(tag, mark, text)
        return " ".join(html.unescape(text).split())


@pytest.fixture
def read(tmp_path):
    """Reads the text of a.md, or a folder given as {name: text or bytes}. Messages lose the folder's path."""

    def outcome(files):
        for name, content in (files if isinstance(files, dict) else {"a.md": files}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        pages, error = [], ""
        with collected_warnings() as warnings:
            try:
                pages = read_pages(tmp_path, training_site)
            except InputError as raised:
                error = str(raised)
        error, *warnings = (str(line).replace(f"{tmp_path}/", "") for line in (error, *warnings))
        return Outcome(pages, warnings, error)

    return outcome
