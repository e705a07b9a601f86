"""Writes a site into a folder, and touches only the files that a build put there."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from shardwise.errors import InputError

RECORD = ".shardwise-files.json"
_STAGING = ".staging-"


def _recorded(out: Path) -> set[str]:
    """The files of the last build here. Paths that lead elsewhere are not ours, whatever the record says."""
    try:
        names = json.loads((out / RECORD).read_bytes())
        return {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    except (OSError, ValueError, TypeError):
        return set()


@contextlib.contextmanager
def _naming_the_cause(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror}") from None


def check_folder(out: Path) -> None:
    with _naming_the_cause(out):
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file, not a folder")
        if not out.exists() or (out / RECORD).exists():
            return
        if others := sorted(path.name for path in out.iterdir() if not path.name.startswith(".")):
            raise InputError(f"{out} holds {others[0]}, which no build made; choose an empty or new folder")


def _check_room(out: Path, name: str, data: bytes, is_ours: bool) -> None:
    path = out / name
    in_the_way = [out / part for part in Path(name).parents if (out / part).is_file()]
    if path.is_dir() or (path.exists() and not is_ours and path.read_bytes() != data):
        in_the_way.append(path)
    if in_the_way:
        raise InputError(f"{in_the_way[0]} was not made by a build, so it will not be replaced; move it away")


def _remove_old_staging(out: Path) -> None:
    """A build that was killed leaves its staging folder, which holds only files that are named by number."""
    for folder in out.glob(f"{_STAGING}{'[a-z0-9_]' * 8}"):
        if (
            folder.is_dir()
            and not folder.is_symlink()
            and all(path.name.isdigit() for path in folder.iterdir())
        ):
            shutil.rmtree(folder)


def _record(names: Iterable[str], staged: Path, out: Path) -> None:
    """Replaces the record in one step, since a record that is cut short would disown the whole site."""
    staged.write_text(json.dumps(sorted(names), indent=0), encoding="utf-8")
    staged.replace(out / RECORD)


def _write(files: Mapping[str, bytes], out: Path) -> None:
    before = _recorded(out)
    for name, data in files.items():
        _check_room(out, name, data, name in before)
    out.mkdir(parents=True, exist_ok=True)
    _remove_old_staging(out)
    # Everything is written before anything is replaced, so a full disk leaves the last site whole.
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=out) as staging:
        staged = {name: Path(staging, str(number)) for number, name in enumerate(files)}
        record = Path(staging, str(len(files)))
        for name, path in staged.items():
            path.write_bytes(files[name])
        _record(before | files.keys(), record, out)
        # Assets go first, so that nothing names a file that is not there yet.
        for name in sorted(staged, key=lambda name: not name.startswith("assets/")):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            staged[name].replace(out / name)
        for name in before - files.keys():
            (out / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                (out / name).parent.rmdir()
        _record(files, record, out)


def publish(files: Mapping[str, bytes], out: Path) -> None:
    check_folder(out)
    with _naming_the_cause(out):
        _write(files, out)
