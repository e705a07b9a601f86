"""A small site around the loader alone, with a stand-in engine."""

import json
import shutil
from pathlib import Path

from shardwise_site.output.bundle import bundle
from shardwise_site.runtime import package_runtime
from shardwise_site.runtime.engine import Code, engine_files
from shardwise_site.runtime.payload import denser

HERE = Path(__file__).parent


def write_engine(folder):
    (folder / "explorable").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "explorable" / "__init__.py").touch()
    (folder / "explorable" / "table.json").write_text('["µ"]', encoding="utf-8")
    shutil.copy(HERE / "worker.py", folder / "explorable")
    return folder


def write_site(folder, engine, then="", packages=None):
    """index.html downloads the runtime, and single.html holds it. Both run the script `then`."""
    scripts = package_runtime(Code(engine_files(engine) | (packages or {}))).scripts
    (folder / "assets").mkdir(parents=True)
    for name, content in scripts.items():
        (folder / "assets" / name).write_bytes(content)
    listed = [{"url": f"assets/{name}", "bytes": len(content)} for name, content in scripts.items()]
    main = f"self.scripts = {json.dumps(listed)};\n{bundle(HERE / 'main.js')}{then}"
    (folder / "main.js").write_text(main, encoding="utf-8")
    head = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
    (folder / "index.html").write_text(f'{head}<script src="main.js"></script>', encoding="utf-8")
    inline = "".join(
        f"<script>{text}</script>"
        for text in [*(denser(*script).decode() for script in scripts.items()), main]
    )
    (folder / "single.html").write_text(head + inline, encoding="utf-8")
    return folder
