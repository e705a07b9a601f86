"""A small site around the loader alone, with a stand-in engine."""

import json
import queue
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shardwise_site.bundle import bundle
from shardwise_site.runtime import package_runtime

HERE = Path(__file__).parent


def write_engine(folder):
    (folder / "live").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "live" / "__init__.py").touch()
    (folder / "live" / "table.json").write_text('["µ"]', encoding="utf-8")
    shutil.copy(HERE / "worker.py", folder / "live")
    return folder


def write_site(folder, engine, then=""):
    """index.html downloads the runtime, and single.html holds it. Both run the script `then`."""
    scripts = package_runtime(engine).scripts
    (folder / "assets").mkdir(parents=True)
    for name, content in scripts.items():
        (folder / "assets" / name).write_bytes(content)
    listed = [{"url": f"assets/{name}", "bytes": len(content)} for name, content in scripts.items()]
    main = f"self.scripts = {json.dumps(listed)};\n{bundle(HERE / 'main.js')}{then}"
    (folder / "main.js").write_text(main, encoding="utf-8")
    head = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
    (folder / "index.html").write_text(f'{head}<script src="main.js"></script>', encoding="utf-8")
    inline = "".join(f"<script>{text}</script>" for text in [*map(bytes.decode, scripts.values()), main])
    (folder / "single.html").write_text(head + inline, encoding="utf-8")
    return folder


@contextmanager
def serving(folder):
    """Yields an origin that serves `folder`, and a queue of what pages post to it."""
    posted = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=folder)

        def do_POST(self):
            posted.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posted
        server.shutdown()
