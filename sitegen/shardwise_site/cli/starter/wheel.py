"""Packs the running Shardwise as a wheel, so that a workflow can install it however it came to be here."""

import base64
import csv
import io
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import shardwise
import shardwise_site
from shardwise_site.paths import CHAPTER, TEMPLATES

_TAG = "py3-none-any"
_FOLDERS = {
    "shardwise": Path(shardwise.__file__).parent,
    "shardwise_site": Path(shardwise_site.__file__).parent,
    # In a clone these two lie outside the package.
    "shardwise_site/site_templates": TEMPLATES,
    "shardwise_site/markdown/content": CHAPTER,
}


def _package_files() -> dict[str, bytes]:
    return {
        f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for name, folder in _FOLDERS.items()
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") or part == "__pycache__" for part in path.relative_to(folder).parts)
    }


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(sha256(data).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def own_wheel() -> tuple[str, bytes]:
    """Its file name and its bytes, which are the same each time."""
    installed = distribution("shardwise")
    stem = f"shardwise-{installed.version}"
    about = {name: installed.read_text(name) for name in ("METADATA", "entry_points.txt", "licenses/LICENSE")}
    about["WHEEL"] = f"Wheel-Version: 1.0\nGenerator: shardwise\nRoot-Is-Purelib: true\nTag: {_TAG}\n"
    files = dict(sorted(_package_files().items()))
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in about.items() if text}
    record = f"{stem}.dist-info/RECORD"
    files[record] = _record(files, record)
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return f"{stem}-{_TAG}.whl", packed.getvalue()
