"""Scripts, styles and fonts under content-hashed names, so that a page never meets another build's."""

import re
from hashlib import sha256
from pathlib import PurePosixPath

from shardwise_site.bundle import bundle
from shardwise_site.paths import TEMPLATES

FOLDER = "assets"


class Assets:
    """Each method returns a path from the site's root, and adds the file to `files`."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._scripts: dict[str, str] = {}

    def add(self, name: str, data: bytes) -> str:
        plain = PurePosixPath(name)
        path = f"{FOLDER}/{plain.stem}-{sha256(data).hexdigest()[:12]}{plain.suffix}"
        self.files[path] = data
        return path

    def static(self, name: str) -> str:
        return self.add(name, (TEMPLATES / name).read_bytes())

    def script(self, entry: str) -> str:
        if entry not in self._scripts:
            self._scripts[entry] = self.add(entry, bundle(TEMPLATES / "js" / entry).encode())
        return self._scripts[entry]

    def style(self) -> str:
        """Every sheet in css/ as one: the tokens, then the rest by name."""
        sheets = sorted(
            (TEMPLATES / "css").glob("*.css"), key=lambda path: (path.name != "tokens.css", path.name)
        )
        css = "\n".join(path.read_text(encoding="utf-8") for path in sheets)
        css = re.sub(
            r'url\("\.\./([^"]+)"\)', lambda m: f'url("{PurePosixPath(self.static(m[1])).name}")', css
        )
        return self.add("site.css", css.encode())
