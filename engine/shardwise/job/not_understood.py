"""Settings of a run that bear on time or memory and that no key of a job holds.

A job lists them under `not_understood`, and cannot be loaded until `ignore` names each of them too.
"""

import re
from collections.abc import Iterable

from shardwise.errors import InputError

_NAME = re.compile(r"[\w.-]{1,120}")


def plain_name(name: str) -> str:
    """As `--ignore` takes it. A flag loses its dashes, since argparse would take it for one of its own."""
    return name.strip().lstrip("-")


def _compared(name: str) -> str:
    return plain_name(name).replace("-", "_").lower()


def setting_names(value: object, key: str) -> list[str]:
    """From a list, or from text with commas between the names."""
    items = value if isinstance(value, list | tuple) else [value]
    names = [name.strip() for item in items for name in str(item).split(",") if name.strip()]
    if not all(isinstance(item, str) for item in items) or not all(map(_NAME.fullmatch, names)):
        raise InputError(f"{key} must list the names of settings, without their values")
    return list(dict.fromkeys(names))


def still_open(names: Iterable[str], ignore: Iterable[str]) -> list[str]:
    dismissed = set(map(_compared, ignore))
    return [name for name in names if _compared(name) not in dismissed]


def no_verdict(names: list[str]) -> str:
    them = "it" if len(names) == 1 else "them"
    return (
        f"Shardwise does not understand {', '.join(names)}, which may change the run’s time or memory, so it "
        f"gives no verdict. To go on without {them}, add --ignore {','.join(map(plain_name, names))}, or "
        f"list {them} under the job’s key “ignore”"
    )


def check_understood(not_understood: Iterable[str], ignore: Iterable[str]) -> None:
    if names := still_open(not_understood, ignore):
        raise InputError(no_verdict(names))


def ignored_warning(names: Iterable[str]) -> str:
    return f"As you asked, the estimate leaves out {', '.join(names)}, so the real run may differ."
