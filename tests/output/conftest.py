import pytest

from shardwise_site.output.builder import read_pages
from shardwise_site.output.site import site_files
from shardwise_site.runtime import Runtime
from shardwise_site.training import training_site

# These tests are about the files round the runtime. The browser tests use the real one.
RUNTIME = Runtime({"engine-1.0123456789ab.js": b"/* engine */"}, "The runtime's <notice>.", [])


@pytest.fixture
def runtime():
    return RUNTIME


@pytest.fixture
def notes(tmp_path):
    """Writes files, given as {name: text or bytes}, and returns their folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "my notes (2) é" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "my notes (2) é"

    return write


@pytest.fixture
def text_of(notes):
    """The text of each page, by name."""
    return lambda files: {
        page.source.name: "".join(page.sections) for page in read_pages(notes(files), training_site)
    }


@pytest.fixture
def built(notes):
    return lambda files: site_files(read_pages(notes(files), training_site), RUNTIME)
