"""Reads an export as the command `trl` does."""

import importlib
import re
from pathlib import Path
from typing import Any

from torch.distributed.run import get_args_parser


def command_of(text: str) -> str:
    return "dpo" if re.search(r"^#.*\btrl dpo\b", text, re.MULTILINE) else "sft"


def processes(settings: dict[str, Any]) -> int:
    """Those that torchrun starts. Without it, one plain process runs."""
    return int(settings.get("nproc_per_node", 0)) * int(settings.get("nnodes", 1))


def parsed(command: str, path: Path, flags: dict[str, object]) -> tuple[Any, list[Any]]:
    """TRL's script, and the arguments of its `main`."""
    script = importlib.import_module(f"trl.scripts.{command}")
    words = [str(word) for name, value in {"config": path, **flags}.items() for word in (f"--{name}", value)]
    *arguments, leftovers = script.make_parser().parse_args_and_config(words, return_remaining_strings=True)
    # `trl` hands torchrun what its own parser does not know, and a misspelt key would go on to Accelerate.
    if unknown := get_args_parser().parse_known_args([*leftovers, "script.py"])[1]:
        raise ValueError(f"neither TRL nor torchrun knows {' '.join(unknown)}")
    return script, arguments
