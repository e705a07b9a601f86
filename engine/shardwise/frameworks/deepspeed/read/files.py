"""A DeepSpeed config, alone or in a script."""

import re

from shardwise.errors import InputError
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.documents import parse_document
from shardwise.inputs.settings import (
    UNKNOWN,
    Table,
)
from shardwise.inputs.tables import parsed_table

MICROBATCH, ZERO = "train_micro_batch_size_per_gpu", "zero_optimization."
_OWN = re.compile(
    rf"zero_optimization(\..*)?|{MICROBATCH}|(bf16|bfloat16|fp16)\.enabled|steps_per_print|wall_clock_breakdown"
)


def _tables(file: RunFile) -> list[Table]:
    tables = [file.table] if file.content else []
    for text, source in file.script.documents:
        try:
            known = text.replace(f": {UNKNOWN}", f': "{UNKNOWN}"')
            tables.append(parsed_table(file.name, known, parse_document(known, ""), source.line or 1))
        except InputError:
            continue
    return tables


def settings_in(file: RunFile) -> Table:
    """What it leaves at "auto" is the Trainer's to fill in, and so unknown."""
    table = next((one for one in _tables(file) if any(map(_OWN.fullmatch, one))), {})
    return {name: one._replace(value=UNKNOWN) if one.value == "auto" else one for name, one in table.items()}
