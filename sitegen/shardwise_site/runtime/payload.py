"""Files as classic scripts: the one way to load bytes that works over HTTP, from disk and in a sandbox.

site_templates/js/engine/payload.js reads what these scripts register.
"""

import base64
import json
import lzma
import re
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from hashlib import sha256

from shardwise_site.runtime import cache

# A script shows nothing of its progress until it has arrived, so a slow line must bring one every few
# seconds. A multiple of 3, so that base64 needs no padding.
_CHUNK_BYTES = 150_000
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_PIECE = re.compile(rb'(?<=":")[^"]+')
# Base 85 in the characters from "(" to "|", but for the two that a string in an inline script cannot hold.
_BASE85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    bytes(range(40, 125)).replace(b"<", b"}").replace(b"\\", b"~"),
)


def xz(content: bytes) -> bytes:
    """A quarter shorter than gzip, but slower to write and to read. Only the worker can read it."""
    return lzma.compress(content, check=lzma.CHECK_CRC32)


def gzip(content: bytes) -> bytes:
    compressor = zlib.compressobj(level=9, wbits=_GZIP_WINDOW, memLevel=9)
    packed = compressor.compress(content) + compressor.flush()
    # Byte 9 names the operating system, which must not show in the output.
    return packed[:9] + b"\xff" + packed[10:]


def cached(stem: str, pack: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
    kind = f"{pack.__name__}-{stem}"
    return lambda content: cache.remembered(kind, cache.digest(content), lambda: pack(content))


def _script(stem: str, pieces: Mapping[str, bytes]) -> tuple[str, bytes]:
    encoded = ",".join(f'{json.dumps(name)}:"{base64.b64encode(b).decode()}"' for name, b in pieces.items())
    name = f"{stem}.{cache.digest(encoded)[:12]}.js"
    return name, f'(self.shardwisePayload??={{}})["{name}"]={{{encoded}}};\n'.encode()


@lru_cache(maxsize=64)
def carried_digest(script: bytes) -> str:
    """Hashes the JSON that a script registers, so that a frame can check what its host page lends."""
    return sha256(script.partition(b"]=")[2].removesuffix(b";\n")).hexdigest()


def denser(name: str, script: bytes) -> bytes:
    """The script in base 85, which is a sixteenth shorter. "!" marks such a piece.

    It is for the offline file. Over a network, gzip wins back nearly all that base64 adds.
    """

    def recoded(piece: re.Match[bytes]) -> bytes:
        return b"!" + base64.b85encode(base64.b64decode(piece[0])).translate(_BASE85)

    kind = f"base85-{name.partition('.')[0]}"
    return cache.remembered(kind, cache.digest(_BASE85, script), lambda: _PIECE.sub(recoded, script))


def carrying(
    stem: str, files: Mapping[str, bytes], pack: Callable[[bytes], bytes] = gzip
) -> dict[str, bytes]:
    """Scripts that carry `files`, by content-hashed name, in order."""
    chunks: list[dict[str, bytes]] = [{}]
    for name, content in files.items():
        packed = pack(content)
        for start in range(0, len(packed), _CHUNK_BYTES):
            if start:
                chunks.append({})
            chunks[-1][name] = packed[start : start + _CHUNK_BYTES]
    return dict(
        _script(f"{stem}-{number}", pieces) for number, pieces in enumerate(chunks, start=1) if pieces
    )
