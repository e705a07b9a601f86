"""A per-user store of bytes that survives damage and concurrent builds."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_DIGEST_BYTES = 32
_VERSIONS_KEPT = 12


def digest(*parts: bytes | str) -> str:
    """A hash of several values, which tells ("ab", "c") from ("a", "bc")."""
    each = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(each)).hexdigest()


def folder() -> Path:
    return Path(os.environ.get("SHARDWISE_CACHE") or platformdirs.user_cache_dir("shardwise")).expanduser()


def read(kind: str, key: str) -> bytes | None:
    """The stored bytes, or None if they are absent or damaged."""
    path = folder() / kind / key
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[_DIGEST_BYTES:]
    if hashlib.sha256(content).digest() != stored[:_DIGEST_BYTES]:
        return None
    with suppress(OSError):
        path.touch()
    return content


def write(kind: str, key: str, content: bytes, most: int = _VERSIONS_KEPT) -> None:
    """Store atomically, and drop the entries of this kind that have gone unused longest."""
    subfolder = folder() / kind
    # A cache that cannot be written costs time, not the build.
    with suppress(OSError):
        subfolder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=subfolder, prefix=".writing-") as scratch:
            draft = Path(scratch, key)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(subfolder / key)
        entries = sorted(subfolder.glob("[0-9a-f]" * 64), key=lambda entry: entry.stat().st_mtime)
        for entry in entries[:-most]:
            entry.unlink()


def remembered(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    content = read(kind, key)
    if content is None:
        content = make()
        write(kind, key, content)
    return content
