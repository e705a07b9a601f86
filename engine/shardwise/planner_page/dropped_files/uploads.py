"""The files that the page sends, and what to say of one that is of no use to it."""

import re
from binascii import a2b_base64
from collections.abc import Mapping
from typing import Any

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.run_file import MAX_BYTES
from shardwise.notation import size

READABLE = (
    "The page reads launch scripts, settings, logs, nccl-tests’ output, job files and a model’s config.json."
)
# Each kind is told by the bytes that it starts with.
_UNREAD = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image",
    rb"%PDF-": "a PDF",
    rb'....\0\0\0\0\{"': "a model’s weights, in the safetensors format",
    rb"GGUF": "a model’s weights, in the GGUF format",
    rb"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    rb"\x1f\x8b": "a compressed file, so unpack it first",
    rb"(?i)\s{0,99}<(?:!doctype|html)": "a web page, so download the raw file",
    rb"version https://git-lfs": "a Git LFS pointer, so fetch the file with “git lfs pull”",
}


def unpacked(upload: Mapping[str, Any]) -> tuple[str, bytes]:
    """A file's name and content. Of one that is too large, the page sends only the start."""
    name, data = upload["name"], a2b_base64(upload["base64"])
    for start, kind in _UNREAD.items():
        if re.match(start, data, re.DOTALL):
            raise InputError(f"{quoted(name, 80)} is {kind}. {READABLE}")
    if upload["size"] > len(data):
        raise InputError(f"{quoted(name, 80)} is over {size(MAX_BYTES)}. Give its first few thousand lines.")
    return name, data
