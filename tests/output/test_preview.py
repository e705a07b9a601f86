"""The server of `shardwise serve`."""

import json
import threading
from http.client import HTTPConnection

import pytest

from shardwise.errors import InputError
from shardwise_site.cli import main
from shardwise_site.output.preview import Preview, listen
from shardwise_site.training import training_site


@pytest.fixture
def preview(notes, runtime):
    folder = notes({"a.md": "First ![](p.png)", "p.png": b"one", "private.txt": "secret"})
    made = Preview(folder, training_site, lambda code: runtime, report=lambda _: None)
    made.refresh()
    return made


@pytest.fixture
def server(preview):
    with listen(preview, 0) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        yield listening
        listening.shutdown()


def get(server, path, **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def status(preview):
    preview.refresh()
    return json.loads(preview.file("_preview.json"))


def test_it_listens_on_loopback_and_answers_only_to_its_own_names(server):
    assert server.server_address[0] == "127.0.0.1"
    for host in ("127.0.0.1:8000", "localhost:9", "LOCALHOST"):
        assert get(server, "/", Host=host)[0] == 200
    for host in ("example.org", "localhost.example.org:8000", "127.0.0.1.example.org", ""):
        assert get(server, "/", Host=host)[0] == 403


def test_nothing_outside_the_site_is_served(server, notes):
    secret = notes({}) / "private.txt"
    for path in ("/private.txt", "/a.md", "/assets/", "/../private.txt", "/%2e%2e/private.txt", "/%00"):
        assert get(server, path)[0] == 404
    assert get(server, secret.as_uri().removeprefix("file:/"))[0] == 404
    assert get(server, "/embed/board.html?theme=dark")[0] == 200


def test_only_a_change_to_the_site_asks_for_a_reload(preview, notes):
    first = status(preview)
    notes({"private.txt": "another secret"})
    assert status(preview) == first
    notes({"p.png": b"another picture"})
    assert status(preview)["version"] != first["version"]


def test_a_mistake_keeps_the_last_site_until_it_is_mended(preview, notes):
    notes({"a.md": "{live}`nothing`"})
    assert "a.md:1: unknown" in status(preview)["error"]
    assert b"First" in preview.file("index.html")
    notes({"a.md": "Second"})
    assert status(preview)["error"] == ""
    assert b"Second" in preview.file("index.html")


def test_a_preview_installs_no_service_worker(preview):
    assert b"service-worker.js" not in preview.file("index.html")


def test_a_port_in_use_is_named(server, preview):
    with pytest.raises(InputError, match=f"cannot listen on port {server.server_port}: .*--port"):
        listen(preview, server.server_port)


def test_bad_arguments_are_named(tmp_path, capsys):
    assert (main(["serve", str(tmp_path)]), main(["serve", "--port", "70000"])) == (2, 2)
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["files", "that"]


def test_warnings_are_shown_until_they_are_mended(preview, notes):
    notes({"a.md": "{live} `B`"})
    (warning,) = status(preview)["warnings"]
    assert "a.md:1: “{live}” is not a hook" in warning
    notes({"a.md": "Mended {live}`B`"})
    assert status(preview)["warnings"] == []
