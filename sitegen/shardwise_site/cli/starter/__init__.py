"""The files that a new site starts with."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from shardwise.errors import InputError
from shardwise_site.cli.starter.wheel import own_wheel

WHEEL_FOLDER = ".github/shardwise"
_HERE = Path(__file__).parent


def example_files(example: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted((_HERE / example).glob("*.*"))}


def publishing_files(folder: Path) -> dict[str, bytes]:
    """The workflow installs whichever wheel it finds, so a folder that has one gets no second."""
    kept = sorted((folder / WHEEL_FOLDER).glob("shardwise-*.whl"))
    name, wheel = (kept[0].name, b"") if kept else own_wheel()
    return {
        ".github/workflows/pages.yml": (_HERE / "pages.yml").read_bytes(),
        f"{WHEEL_FOLDER}/{name}": wheel,
        ".gitignore": b"/dist/\n",
    }


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def write_missing(files: dict[str, bytes], folder: Path) -> list[str]:
    """Returns the names that it wrote. It replaces nothing, and if it fails it takes back what it made."""
    missing = [name for name in files if not _is_there(folder / name)]
    made: list[Path] = []
    try:
        for name in missing:
            path = folder / name
            for parent in reversed(list(takewhile(lambda parent: not parent.is_dir(), path.parents))):
                if _is_there(parent):
                    raise InputError(f"{parent} is not a folder")
                parent.mkdir()
                made.append(parent)
            with path.open("xb") as file:
                made.append(path)
                file.write(files[name])
    except BaseException:
        for path in reversed(made):
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise
    return missing
