"""Scripts, styles and fonts under content-hashed names, so that a page never meets another build's."""

import base64
import re
from collections.abc import Callable, Collection
from functools import cache
from hashlib import sha256
from pathlib import PurePosixPath

from rcssmin import cssmin
from rjsmin import jsmin

from shardwise_site.output.bundle import bundle
from shardwise_site.output.media import media_type
from shardwise_site.paths import TEMPLATES

FOLDER = "assets"
ACCENTED = "U+C0-D6,U+D8-F6,U+F8-17F"
_FONT_FACE = re.compile(r'@font-face\s*\{[^}]*url\("\.\./([^"]+)"\)[^}]*\}')
_SPACE_BEFORE_PSEUDO_CLASS = re.compile(r"(?<=[\w)\]*])\s+(?=:[a-z:])")


def hashed_path(name: str, data: bytes) -> str:
    """The path leads from the site's root, and needs no escape in an address."""
    plain = PurePosixPath(re.sub(r"[^A-Za-z0-9./-]+", "-", name))
    return f"{FOLDER}/{plain.stem.strip('.-')[:60] or 'file'}-{sha256(data).hexdigest()[:12]}{plain.suffix}"


def without_accents(font: str) -> str:
    return font.replace(".woff2", "-unaccented.woff2")


def data_url(name: str, data: bytes) -> str:
    return f"data:{media_type(name)};base64,{base64.b64encode(data).decode()}"


def template_data_url(name: str) -> str:
    return data_url(name, (TEMPLATES / name).read_bytes())


@cache
def script_text(entry: str) -> str:
    return str(jsmin(bundle(TEMPLATES / "js" / entry)))


def minify_css(css: str) -> str:
    # Inside @container, @layer or another rule, rcssmin would turn `a :is(b)` into `a:is(b)`.
    return str(cssmin(_SPACE_BEFORE_PSEUDO_CLASS.sub(" *", css)))


def _with_fonts(css: str, font_url: Callable[[str], str | None]) -> str:
    """Minifies the sheet and points it at its fonts. A font with no URL is left out."""

    def placed(face: re.Match[str]) -> str:
        url = font_url(face[1])
        return face[0].replace(f"../{face[1]}", url) if url else ""

    return _FONT_FACE.sub(placed, minify_css(css))


def style_text(font_url: Callable[[str], str | None], folders: Collection[str]) -> str:
    """The sheets in css/ and in these of its folders, as one: the tokens, then the rest by name."""
    wanted = (path for folder in {"", *folders} for path in (TEMPLATES / "css" / folder).glob("*.css"))
    sheets = sorted(wanted, key=lambda path: (path.name != "tokens.css", path.stem, len(path.parts), path))
    return _with_fonts("\n".join(path.read_text(encoding="utf-8") for path in sheets), font_url)


class Assets:
    """Each method returns a path from the site's root, and adds the file to `files`."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._paths: dict[str, str] = {}

    def _once(self, name: str, make: Callable[[], bytes]) -> str:
        if name not in self._paths:
            data = make()
            self._paths[name] = hashed_path(name, data)
            self.files[self._paths[name]] = data
        return self._paths[name]

    def static(self, name: str) -> str:
        return self._once(name, (TEMPLATES / name).read_bytes)

    def script(self, entry: str) -> str:
        return self._once(entry, lambda: script_text(entry).encode())

    def style(self, folders: Collection[str]) -> str:
        name = f"{'-'.join(['site', *sorted(folders)])}.css"
        return self._once(name, lambda: style_text(lambda _: None, folders).encode())

    def fonts(self) -> str:
        """The text's typefaces are inside their sheet, so that they arrive before the first paint.

        Their accented letters are in files of their own, which only a page that has one fetches.
        """

        def beside(font: str) -> str:
            return PurePosixPath(self.static(font)).name

        def placed(font: str) -> str:
            return beside(font) if "math" in font else template_data_url(without_accents(font))

        def sheet() -> bytes:
            faces = (TEMPLATES / "css" / "fonts.css").read_text(encoding="utf-8")
            ranged = faces.replace("font-display:", f"unicode-range: {ACCENTED}; font-display:")
            accents = _with_fonts(ranged, lambda font: None if "math" in font else beside(font))
            return (_with_fonts(faces, placed) + accents).encode()

        return self._once("fonts.css", sheet)

    def frame_style(self, folders: Collection[str]) -> str:
        """A sandboxed frame may fetch a font only with CORS headers, so its one typeface is in the sheet."""

        def inside(font: str) -> str | None:
            return template_data_url(font) if "sans" in font else None

        return self._once(
            f"{'-'.join(['frame', *sorted(folders)])}.css", lambda: style_text(inside, folders).encode()
        )
