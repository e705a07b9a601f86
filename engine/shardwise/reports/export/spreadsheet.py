"""CSV: a row for each layout, with unrounded figures."""

import csv
import io
import re
from collections.abc import Sequence

from shardwise.catalog.approximations import doubt
from shardwise.frameworks.common.comments import one_line
from shardwise.parallel.layout import spelt
from shardwise.planner.estimate import Estimate

_FIGURES = (
    "microbatches", "fits", "step_time_s", "mfu", "tokens_per_s", "tokens_per_s_per_chip",
    "peak_memory_bytes", "days", "cost", "memory_limit_bytes", "fits_is_sure",
)  # fmt: skip
_GOODPUT = ("share", "checkpoint_interval_s", "days", "cost")
# Where a spreadsheet would start a formula. Some locales split cells at semicolons, even inside quotes.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@＝＋－＠])')


def _cell(value: object) -> object:
    if isinstance(value, bool | tuple):
        return spelt(value)
    return _FORMULA_START.sub(r"\1'", one_line(value)) if isinstance(value, str) else value


def _row(rank: int, result: Estimate) -> dict[str, object]:
    job = result.job
    low, high = result.step_time_range_s if result.has_range else (None, None)
    return {
        **({} if result.has_range else {"not_understood": doubt(job.model)}),
        "rank": rank,
        "model": job.model.name,
        **({"finetune": job.finetune.description} if job.finetune else {}),
        "hardware": job.hardware.name,
        "chips": job.chips,
        "seq_len": job.seq_len,
        "global_batch": job.global_batch,
        **result.layout._asdict(),
        **{name: getattr(result, name) for name in _FIGURES},
        "step_time_low_s": low,
        "step_time_high_s": high,
        **{f"time_{part}_s": value for part, value in result.time._asdict().items()},
        **{f"memory_{part}_bytes": value for part, value in result.memory._asdict().items()},
        "bottleneck": result.bottleneck.kind,
        "warnings": " ".join(result.warnings),
        **{f"goodput_{name}": getattr(result.goodput, name) for name in _GOODPUT},
    }


def write(estimates: Sequence[Estimate]) -> str:
    rows = [_row(rank, result) for rank, result in enumerate(estimates, 1)]
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(rows[0])
    table.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()
