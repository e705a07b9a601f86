import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shardwise.errors import InputError
from shardwise_site.runtime import cache
from shardwise_site.runtime.distribution import LOADER, SHA256, WASM, pyodide_files


@pytest.fixture(scope="module")
def genuine():
    return pyodide_files()


@pytest.fixture
def release(genuine, tmp_path, monkeypatch):
    """A folder with the release, named as the only source, and an empty cache."""
    folder = tmp_path / "release"
    folder.mkdir()
    for name, content in genuine.items():
        (folder / name).write_bytes(content)
    monkeypatch.setenv("SHARDWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SHARDWISE_PYODIDE_DIR", str(folder))
    return folder


@pytest.fixture
def mirror(release, monkeypatch):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=release.parent)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.delenv("SHARDWISE_PYODIDE_DIR")
    monkeypatch.setenv("SHARDWISE_PYODIDE_URL", f"http://127.0.0.1:{server.server_port}/release")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield release
    server.shutdown()
    server.server_close()


def test_a_folder_is_read_once_and_the_cache_serves_after(release, genuine):
    assert pyodide_files() == genuine
    shutil.rmtree(release)
    assert pyodide_files() == genuine


def test_a_mirror_serves_the_release(mirror, genuine):
    assert pyodide_files() == genuine


@pytest.mark.skipif(os.name == "nt", reason="uses a shell script")
def test_when_npm_fails_the_download_takes_over_and_both_failures_are_named(mirror, genuine, monkeypatch):
    (mirror / "npm").write_text("#!/bin/sh\necho 'npm error code E403' >&2\nexit 1\n")
    (mirror / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(mirror))
    monkeypatch.setattr(
        "shardwise_site.runtime.distribution.DEFAULT_URL", os.environ["SHARDWISE_PYODIDE_URL"]
    )
    monkeypatch.delenv("SHARDWISE_PYODIDE_URL")
    (mirror / WASM).unlink()
    with pytest.raises(InputError, match=r"npm: npm error code E403; .*404"):
        pyodide_files()
    (mirror / WASM).write_bytes(genuine[WASM])
    assert pyodide_files() == genuine


def test_a_mirror_that_lacks_a_file_is_named(mirror):
    (mirror / WASM).unlink()
    with pytest.raises(InputError, match=r"127\.0\.0\.1.*404.*SHARDWISE_PYODIDE_DIR"):
        pyodide_files()


def test_a_changed_file_is_refused_and_nothing_is_cached(release, genuine):
    (release / LOADER).write_bytes(genuine[LOADER] + b" ")
    with pytest.raises(InputError, match=r"pyodide\.mjs does not have the pinned hash"):
        pyodide_files()
    assert not cache.folder().exists()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_cache_heals(release, genuine, damage):
    pyodide_files()
    entry = cache.folder() / "pyodide" / SHA256[LOADER]
    entry.write_bytes(damage(entry.read_bytes()))
    assert pyodide_files() == genuine
    assert cache.read("pyodide", SHA256[LOADER]) == genuine[LOADER]


def test_concurrent_builds_share_a_cache(release, genuine):
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda _: pyodide_files() == genuine, range(6)))
    assert {entry.name for entry in (cache.folder() / "pyodide").iterdir()} == set(SHA256.values())


def test_a_cache_that_cannot_be_written_does_not_stop_the_build(release, genuine):
    cache.folder().write_text("a file is in the way")
    assert pyodide_files() == genuine


def test_the_cache_does_not_grow_for_ever(release):
    for number in range(40):
        cache.write("engine", cache.digest(str(number)), b"zip")
    assert len(list((cache.folder() / "engine").iterdir())) == 12
