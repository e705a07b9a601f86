"""A whole site as paths and bytes. Nothing here writes to the disk."""

import base64
import json
from collections.abc import Mapping, Sequence
from hashlib import sha256

from shardwise_site.output.assets import FOLDER, Assets, script_text
from shardwise_site.output.embeds import embed_files
from shardwise_site.output.first_answers import ANSWERS
from shardwise_site.output.offline import offline_file
from shardwise_site.output.shell import Site, page_html
from shardwise_site.page import Page
from shardwise_site.paths import (
    DEPLOYMENT_FILE,
    NOTICES_FILE,
    OFFLINE_FILE,
    RECOVERY_FILE,
    SERVICE_WORKER_FILE,
    TEMPLATES,
)
from shardwise_site.runtime import Runtime


def _notices(runtime: Runtime) -> str:
    licences = [TEMPLATES / "LICENSE.txt", *sorted((TEMPLATES / "fonts").glob("*.txt"))]
    texts = [path.read_text(encoding="utf-8") for path in licences]
    return f"\n\n{'=' * 78}\n\n".join([*texts, runtime.notices])


def is_page(name: str) -> bool:
    return name.endswith(".html") and "/" not in name and name != OFFLINE_FILE


def _hash(data: bytes) -> str:
    return base64.b64encode(sha256(data).digest()).decode()


def _marked(document: bytes, attribute: str, value: str) -> bytes:
    return document.replace(b"<html ", f'<html {attribute}="{value}" '.encode(), 1)


def _of_one_deployment(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Lets recover.js tell a page that has outlived its assets from one whose download failed."""
    assets = sorted(name for name in files if name.startswith(f"{FOLDER}/"))
    deployment = sha256(json.dumps(assets).encode()).hexdigest()[:12]
    marked = {
        name: _marked(data, "data-deployment", deployment)
        for name, data in files.items()
        if is_page(name) or name.startswith("embed/")
    }
    return {**files, **marked, DEPLOYMENT_FILE: f'self.shardwiseDeployment = "{deployment}";\n'.encode()}


def _service_worker(files: Mapping[str, bytes]) -> bytes:
    """Any change to a file changes this script, which is how a browser learns of a new deployment."""
    hashes = {name: _hash(files[name]) for name in sorted(files)}
    build = {"id": sha256(json.dumps(hashes).encode()).hexdigest()[:12], "hashes": hashes}
    script = script_text("offline/service-worker.js")
    return f"self.build = {json.dumps(build, separators=(',', ':'))};\n{script}".encode()


def reading_files(site: Site) -> dict[str, bytes]:
    """The pages, and all that they load."""
    pages, runtime = site.pages, site.runtime
    documents = {f"{page.source.name}.html": page_html(page, site, "hosted").encode() for page in pages}
    documents.setdefault("index.html", documents[f"{pages[0].source.name}.html"])
    return {
        **{f"{FOLDER}/{name}": data for name, data in runtime.scripts.items()},
        **{path: data for page in pages for path, data in page.source.attachments.items()},
        **site.assets.files,
        NOTICES_FILE: _notices(runtime).encode(),
        RECOVERY_FILE: script_text("recover.js").encode(),
        **documents,
    }


def sharing_files(site: Site) -> dict[str, bytes]:
    """The embeds with their assets, and the offline file."""
    embeds = embed_files(site)
    return site.assets.files | embeds | {OFFLINE_FILE: offline_file(site, _notices(site.runtime))}


def site_files(pages: Sequence[Page], runtime: Runtime) -> dict[str, bytes]:
    site = Site(pages, runtime, Assets())
    reading = reading_files(site)
    files = _of_one_deployment(reading | sharing_files(site))
    # A reader who has the copy has the engine too, and needs no first answers.
    kept = {name: files[name] for name in reading if not name.startswith(ANSWERS)}
    # The service worker knows a page by this stamp, which survives a host that adds to the page.
    stamped = {name: _marked(data, "data-stamp", _hash(data)) for name, data in kept.items() if is_page(name)}
    return files | stamped | {SERVICE_WORKER_FILE: _service_worker(kept)}
