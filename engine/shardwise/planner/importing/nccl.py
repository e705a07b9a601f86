"""The tables that nccl-tests prints."""

import re
from collections.abc import Iterator
from typing import Any

from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Source, as_number

_COLLECTIVES = "all_reduce|all_gather|reduce_scatter|alltoall|sendrecv|broadcast|reduce|scatter|gather"
_NAMED = re.compile(rf"(?<![a-z_])({_COLLECTIVES})[_ ]perf", re.IGNORECASE)
_RANK = re.compile(r"Rank +(\d+) (?:Group +\d+ )?Pid +\d+ on +(\S+) device")
# The size, the count and the type; in some versions an operation and a root; then three figures.
_ROW = re.compile(
    r"(?<![\w.])(\d{1,15}) +\d{1,15} +[a-z]\w{2,9} +(?:([a-z]{3,7}) +)?(?:-?\d{1,6} +)?"
    r"([\d.e+]{1,12}) +(\d{1,6}\.\d+) +(\d{1,6}\.\d+) "
)
_PREAMBLE = 400_000
_MOST_TABLES = 100


def _collective(file: RunFile, before: str, operation: str | None, ratio: float, ranks: int) -> str | None:
    """Where nothing names it, the ratio of its two bandwidths often does (nccl-tests' PERFORMANCE.md)."""
    if named := _NAMED.findall(before):
        return str(named[-1]).lower()
    if ratio > 1.02:
        return "all_reduce"
    if operation not in (None, "none") and ratio < 0.999:
        return "all_reduce" if ranks == 2 else "reduce_scatter"
    squeezed = re.sub("[_-]", "", file.name.lower())
    return next((name for name in _COLLECTIVES.split("|") if name.replace("_", "") in squeezed), None)


def _ranks(collective: str | None, algorithm: float, bus: float) -> int:
    """Among n ranks the bus bandwidth is (n − 1)/n of the other, or twice that. 0 unless just one n fits."""
    passes = {"all_reduce": 2, "all_gather": 1, "reduce_scatter": 1, "alltoall": 1}.get(collective or "", 0)
    rounding = 0.005 * (1 + passes)
    fitting = [n for n in range(2, 1025) if abs(algorithm * passes * (n - 1) / n - bus) <= rounding]
    return fitting[0] if len(fitting) == 1 else 0


def nccl_rates(file: RunFile) -> Iterator[tuple[dict[str, Any], Source]]:
    """For each table, the out-of-place bus bandwidth of its largest message."""
    text = file.text
    heads = [found.end() for found in file.printed(r"algbw +busbw[^\n]{0,200}")][: _MOST_TABLES + 1]
    read_to = 0
    for start, end in zip(heads[:_MOST_TABLES], [*heads[1:], len(text)], strict=False):
        rows = [row for row in _ROW.finditer(text, start, min(end, start + _PREAMBLE)) if as_number(row[4])]
        if not rows:
            continue
        row = max(rows, key=lambda row: int(row[1]))
        before, read_to = text[max(read_to, start - _PREAMBLE) : start], rows[-1].end()
        hosts = dict(_RANK.findall(before))
        ratio = float(row[5]) / float(row[4])
        chips = max((int(rank[:9]) + 1 for rank in hosts), default=0)
        collective = _collective(file, before, row[2], ratio, chips)
        rate = {
            "collective": collective,
            "chips": chips or _ranks(collective, float(row[4]), float(row[5])),
            "nodes": len(set(hosts.values())) if len(hosts) == chips else 0,
            "message_bytes": int(row[1]),
            "bus_bytes_per_s": round(float(row[5]) * 1e9),
        }
        yield {key: value for key, value in rate.items() if value}, file.source(row.start())
