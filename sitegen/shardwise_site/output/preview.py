"""A site kept in memory, built again when its folder changes, and served to this computer alone."""

import contextlib
import gc
import json
import secrets
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from shardwise.errors import InputError
from shardwise_site.markdown.sources import content_files
from shardwise_site.output.assets import Assets, script_text
from shardwise_site.output.builder import (
    close_modules,
    notes_on_drafts,
    notes_on_modules,
    read_pages,
    subjects_of,
)
from shardwise_site.output.media import media_type
from shardwise_site.output.shell import Site
from shardwise_site.output.site import is_page, reading_files, sharing_files
from shardwise_site.page import Page
from shardwise_site.place import collected_warnings, first_lines
from shardwise_site.runtime import Runtime, joined
from shardwise_site.runtime.engine import Code
from shardwise_site.subject import SubjectLoader

LOOPBACK = "127.0.0.1"
_OWN_HOSTS = (LOOPBACK, "localhost")
_STATUS, _SCRIPT = "_preview.json", "_preview.js"
_EMPTY_PAGE = b"""<!doctype html><html lang="en"><meta charset="utf-8">
<title>The build failed</title><link rel="icon" href="data:,"><body></body>"""


class Build(NamedTuple):
    """The last site that built, and the error of a later attempt if there is one."""

    files: Mapping[str, bytes]
    version: str
    # Made only when asked for, so that a save does not wait for them.
    further_files: Callable[[], Mapping[str, bytes]] = dict
    error: str = ""


def _stamps(folder: Path, more: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in (*content_files(folder), *more):
        # An editor may be in the middle of replacing it.
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps[path] = (status.st_mtime_ns, status.st_size)
    return stamps


class Preview:
    def __init__(
        self,
        content: Path,
        load_subject: SubjectLoader,
        package: Callable[[Code], Runtime],
        report: Callable[[str], None],
        with_drafts: bool = False,
    ) -> None:
        self._content, self._package, self._report = content, package, report
        self._load_subject, self._with_drafts = load_subject, with_drafts
        self._seen: dict[Path, tuple[int, int]] | None = None
        self._pages: Sequence[Page] = ()
        self._runtimes: dict[Hashable, Runtime] = {}
        self._building = threading.Lock()
        self.build = Build({"index.html": _EMPTY_PAGE}, "")
        self.warnings: list[str] = []  # of the last attempt

    def refresh(self) -> None:
        """Builds, if a file has changed since the last attempt."""
        stamps = _stamps(self._content, self._modules_files())
        if stamps == self._seen:
            return
        self._seen = stamps
        with collected_warnings() as warnings:
            self._rebuild()
        if self.build.error:
            gc.collect()  # This ends the processes of the modules that the failed build had started.
        self.warnings = first_lines(warnings)
        for warning in self.warnings:
            self._report(f"warning: {warning}")

    def _modules_files(self) -> list[Path]:
        """A module may read from a folder that is not content, such as _data."""
        authors = [subject.author for subject in subjects_of(self._pages) if subject.author]
        return [self._content / path for author in authors for path in author.published]

    def _runtime(self) -> Runtime:
        """The built-in subject is the same at each build, and so is packaged once."""
        before, self._runtimes = self._runtimes, {}
        for subject in subjects_of(self._pages):
            self._runtimes[subject] = before.get(subject) or self._package(subject.code())
        runtime = joined(self._runtimes)
        for note in runtime.notes if not before else ():
            self._report(f"note: {note}")
        return runtime

    def _rebuild(self) -> None:
        began = time.perf_counter()
        try:
            with self._building:
                close_modules(self._pages)
                self._pages = read_pages(self._content, self._load_subject, self._with_drafts)
                # A service worker would outlive the preview, on an address that other programs use too.
                site = Site(
                    self._pages,
                    self._runtime(),
                    Assets(),
                    service_worker=False,
                    first_answers=False,
                )
                files = reading_files(site)
        except InputError as error:
            self.build = self.build._replace(error=str(error))
            self._report(f"Build failed: {error}")
            return
        version = self.build.version if files == self.build.files else secrets.token_hex(8)
        self.build = Build(files, version, cache(partial(sharing_files, site)))
        for note in (*notes_on_drafts(site.pages), *notes_on_modules(site.pages)):
            self._report(f"note: {note}")
        self._report(f"Built in {time.perf_counter() - began:.1f} s")

    def file(self, name: str) -> bytes | None:
        """Only what a build made has a name here, so no address leads to the disk."""
        files, version, further_files, error = self.build
        if name == _STATUS:
            return json.dumps({"version": version, "error": error, "warnings": self.warnings}).encode()
        if name == _SCRIPT:
            return script_text("preview.js").encode()
        if name not in files:
            with self._building:
                return further_files().get(name)
        if is_page(name):
            before, end, after = files[name].rpartition(b"</body>")
            return (
                before + f'<script src="{_SCRIPT}" data-version="{version}"></script>'.encode() + end + after
            )
        return files[name]


class _Server(ThreadingHTTPServer):
    preview: Preview


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        # Another site can point its own name at this computer, and would then be let in to read.
        if self.headers.get("Host", "").lower().partition(":")[0] not in _OWN_HOSTS:
            self.send_error(HTTPStatus.FORBIDDEN, f"This preview answers only to {' and '.join(_OWN_HOSTS)}")
            return
        name = unquote(self.path.partition("?")[0]).removeprefix("/") or "index.html"
        body = self.server.preview.file(name)
        if body is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(HTTPStatus.OK)
        kind = media_type(name)
        self.send_header("Content-Type", f"{kind}; charset=utf-8" if kind.startswith("text/") else kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=86400" if name.startswith("assets/") else "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def handle(self) -> None:
        # A page that reloads drops its downloads.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        """The terminal is for builds."""


def listen(preview: Preview, port: int) -> ThreadingHTTPServer:
    try:
        server = _Server((LOOPBACK, port), _Handler)
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port}: {error.strerror}; choose another with --port"
        ) from None
    server.preview = preview
    return server
