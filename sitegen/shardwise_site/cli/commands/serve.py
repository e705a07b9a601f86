"""`shardwise serve`: a preview that rebuilds and reloads as you write."""

import argparse
import contextlib
import threading
import time
from functools import partial
from pathlib import Path

from shardwise.errors import InputError
from shardwise_site.paths import CHAPTER

_POLL_SECONDS = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "content", nargs="?", type=Path, default=CHAPTER, metavar="CONTENT_DIR", help="default: the chapter"
    )
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes any free port")
    parser.add_argument(
        "--drafts", action="store_true", help="also show the files that a build leaves out as drafts"
    )


def run(args: argparse.Namespace) -> None:
    # Imported here so that the other commands do not wait for the Markdown and template libraries.
    from shardwise_site.markdown.sources import markdown_files
    from shardwise_site.output.preview import LOOPBACK, Preview, listen
    from shardwise_site.runtime import package_runtime
    from shardwise_site.training import training_site

    if not 0 <= args.port < 2**16:
        raise InputError(f"a port goes from 0 to 65535; {args.port} is outside that")
    markdown_files(args.content)
    preview = Preview(args.content, training_site, package_runtime, partial(print, flush=True), args.drafts)
    with listen(preview, args.port) as server, contextlib.suppress(KeyboardInterrupt):
        preview.refresh()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            print(f"Serving http://{LOOPBACK}:{server.server_port}/ (Ctrl+C stops it)", flush=True)
            while True:
                time.sleep(_POLL_SECONDS)
                preview.refresh()
        finally:
            server.shutdown()
