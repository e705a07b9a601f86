"""A static host whose deployments, caching and outages a test decides."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from reader import QuietHandler, serving

from shardwise_site.output import assets
from shardwise_site.output.builder import read_pages
from shardwise_site.output.publish import publish
from shardwise_site.output.site import site_files
from shardwise_site.runtime import package_runtime
from shardwise_site.training import training_site
from shardwise_site.training.code import training_code

STALLS_AFTER_BYTES = 300


class Host:
    def __init__(self, folder):
        self.folder, self.up, self.asked = folder, True, []
        # With nothing cached, whatever works offline is the service worker's doing.
        self.cache_control = "no-store"
        # The next request for a path with one of these in it gets the start of its answer, and no more.
        self.stalls = []
        self.runtime = package_runtime(training_code())

    def deploy(self, path, edition, new_scripts=False, new_engine=False):
        """Every deployment removes the assets of the one before that it does not use."""
        content = self.folder / "content"
        content.mkdir(exist_ok=True)
        (content / "a.md").write_text(f"# Edition {edition}\n{{live}}`fsdp.floor` ![](picture.svg)")
        (content / "b.md").write_text(f"---\npage: other\n---\n# Other {edition}")
        (content / "picture.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="{edition}"/>')
        runtime = _with_engine_renamed(self.runtime, edition) if new_engine else self.runtime
        hashed_path, salt = assets.hashed_path, str(edition).encode() if new_scripts else b""
        with patch.object(assets, "hashed_path", lambda name, data: hashed_path(name, data + salt)):
            publish(site_files(read_pages(content, training_site), runtime), self.folder / "web" / path)


def _with_engine_renamed(runtime, edition):
    old = next(name for name in runtime.scripts if name.startswith("engine-1."))
    new = f"engine-1.{edition:012}.js"
    scripts = {
        name.replace(old, new): data.replace(old.encode(), new.encode())
        for name, data in runtime.scripts.items()
    }
    return replace(runtime, scripts=scripts)


@contextmanager
def static_host(folder):
    host, over = Host(folder), threading.Event()
    publish({}, folder / "web")
    (folder / "web" / "favicon.ico").touch()

    class Handler(QuietHandler):
        def do_GET(self):
            host.asked.append(self.path)
            # Two deployments within a second would have the same date.
            del self.headers["If-Modified-Since"]
            if host.up:
                super().do_GET()

        def end_headers(self):
            # As on most hosts, the redirect to a folder's address says nothing of caching.
            if self.path.endswith("/") or "." in self.path:
                self.send_header("Cache-Control", host.cache_control)
            super().end_headers()

        def copyfile(self, source, output):
            stall = next((part for part in host.stalls if part in self.path), None)
            if not stall:
                return super().copyfile(source, output)
            host.stalls.remove(stall)
            output.write(source.read(STALLS_AFTER_BYTES))
            return over.wait()

    with serving(folder / "web", Handler) as host.origin:
        try:
            yield host
        finally:
            over.set()
