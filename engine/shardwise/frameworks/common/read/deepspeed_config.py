"""A DeepSpeed config, alone or in a script."""

import re

from shardwise.errors import InputError
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.documents import parse_document
from shardwise.inputs.settings import UNKNOWN, Table
from shardwise.inputs.tables import parsed_table

MICROBATCH, ZERO = "train_micro_batch_size_per_gpu", "zero_optimization."
TP_SIZES = ("tensor_parallel.autotp_size", "tensor_parallel.tp_size", "tensor_parallel.tp.tp_size")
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


def deepspeed_config(file: RunFile) -> Table:
    return next((one for one in _tables(file) if any(map(_OWN.fullmatch, one))), {})


def offloaded(found: Findings, prefix: str = "") -> list[str]:
    """The config's keys stand under `prefix` in the settings."""
    settings, away, zero = found.settings, [], prefix + ZERO
    for what, name, older in (
        ("optimizer", "offload_optimizer", "cpu_offload"),
        ("weights", "offload_param", "cpu_offload_param"),
    ):
        names = f"{zero}{name}.device", f"{zero}{older}", f"{zero}{older}s"
        # Only the third stage offloads weights.
        if settings.switch(*names) and (what == "optimizer" or found.need("layout.zero") == 3):
            away.append(what)
            found.expect(names[0], "cpu")
    return away
