"""Media types that do not depend on the machine's own table."""

from mimetypes import MimeTypes
from pathlib import PurePosixPath

_TYPES = MimeTypes().types_map[True] | {
    ".avif": "image/avif",
    ".js": "text/javascript",
    ".webp": "image/webp",
    ".woff2": "font/woff2",
}


def media_type(name: str) -> str:
    return _TYPES.get(PurePosixPath(name).suffix.lower(), "application/octet-stream")
