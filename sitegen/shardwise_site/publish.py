"""Writes a site into a folder, and touches only the files that a build put there."""

import contextlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from shardwise.errors import InputError

RECORD = ".shardwise-files.json"


def _recorded(out: Path) -> set[str]:
    """The files of the last build here. Paths that lead elsewhere are not ours, whatever the record says."""
    try:
        names = json.loads((out / RECORD).read_bytes())
        return {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    except (OSError, ValueError, TypeError):
        return set()


def check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, not a folder")
    if out.exists() and not (out / RECORD).exists():
        others = sorted(path.name for path in out.iterdir() if not path.name.startswith("."))
        if others:
            raise InputError(f"{out} holds {others[0]}, which no build made; choose an empty or new folder")


def _write(files: Mapping[str, bytes], out: Path) -> None:
    before = _recorded(out)
    for name in files.keys() - before:
        if (out / name).exists() and not (
            (out / name).is_file() and (out / name).read_bytes() == files[name]
        ):
            raise InputError(
                f"{out / name} was not made by a build, so it will not be replaced; move it away"
            )
    out.mkdir(parents=True, exist_ok=True)
    # Everything is written before anything is replaced, so a full disk leaves the last site whole.
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=out) as staging:
        staged = {name: Path(staging, str(number)) for number, name in enumerate(files)}
        for name, path in staged.items():
            path.write_bytes(files[name])
        (out / RECORD).write_text(json.dumps(sorted(before | files.keys()), indent=0), encoding="utf-8")
        for name in sorted(staged, key=lambda name: name.endswith(".html")):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            staged[name].replace(out / name)
    for name in before - files.keys():
        (out / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (out / name).parent.rmdir()
    (out / RECORD).write_text(json.dumps(sorted(files), indent=0), encoding="utf-8")


def publish(files: Mapping[str, bytes], out: Path) -> None:
    try:
        check_folder(out)
        _write(files, out)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror}") from None
