import html
import re

import pytest

from shardwise_site.output.builder import close_modules, read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site


class Folder:
    """An author's folder. Its page has the variables x and n, unless a test writes its own index.md."""

    def __init__(self, path):
        self.path, self.pages, self.warnings = path, [], []

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def read(self):
        close_modules(self.pages)
        with collected_warnings() as warnings:
            self.pages = read_pages(self.path, training_site)
        self.warnings = [str(warning).replace(f"{self.path}/", "") for warning in warnings]
        return self.pages[0]

    def page(self, module, text, matter="", variables=""):
        """The text starts on line 9, or lower by the lines of `matter` and `variables`."""
        own = "  x: {default: 2, min: 0, max: 4, step: 0.5}\n  n: {default: 3, min: 1, max: 9, step: 1}\n"
        index = f"---\ntitle: T\nsubject: model.py\n{matter}variables:\n{own}{variables}---\n\n{text}\n"
        return self.write({"index.md": index, "model.py": module}).read()

    def shown(self, module, *expressions, **more):
        return shown_in(self.page(module, " ".join(f"{{live}}`{one}`" for one in expressions), **more))

    @property
    def published(self):
        return {path.partition("/")[2] for path in self.pages[0].subject.code().own.files}


def shown_in(page):
    texts = re.findall(r"data-out=[^>]*>([^<]*)<", "".join(page.sections))
    return [html.unescape(text).replace("\xa0", " ") for text in texts]


@pytest.fixture
def shown():
    return shown_in


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path / "my site é")
    yield made
    close_modules(made.pages)
