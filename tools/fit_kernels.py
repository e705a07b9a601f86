"""Fit the curves of kernel and collective time to tables of measured rates.

Run `python tools/fit_kernels.py FOLDER`, and then tools/fit_constants.py. The folder holds the tables as CSV
and an index.json that credits them; the tables are their authors', and only the curves are kept here. It
rewrites estimator/time/curves.json. Each curve is a sum of terms, which curves.py beside it
explains, so it is found by linear least squares on the relative error.
"""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator.time.curves import CURVES_FILE
from shardwise.parallel.collectives import reach

Row = dict[str, Any]
Sample = tuple[Sequence[float], float]  # a curve's terms, and the seconds that were measured

GPUS = ("a100", "h100", "h200", "b200", "b300", "gb200", "gb300", "l40s", "rtx-pro-6000")
TRAINING_TABLES = {
    "h100": "h200",
    "h200": "h200",
    "b200": "gb200",
    "gb200": "gb200",
    "b300": "gb300",
    "gb300": "gb300",
}
COLLECTIVES = {
    "gather": ("all_gather", "reduce_scatter"),
    "all_reduce": ("all_reduce",),
    "all_to_all": ("alltoall",),
}
LEAST_MESSAGE = 2**21  # training sends nothing smaller
A100_PCIE = {"C": 3.12e14, "W_hbm": 1.935e12}


class Tables:
    """Remembers which tables were read, for their credits."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._read = folder, list[str]()
        self._index = {entry["file"]: entry for entry in json.loads((folder / "index.json").read_bytes())}

    def rows(self, name: str) -> list[Row]:
        if f"{name}.csv" not in self._index:
            return []
        self._read.append(f"{name}.csv")
        with (self._folder / f"{name}.csv").open(encoding="utf-8") as file:
            return [
                {key: float(text) if text[:1].isdigit() else text for key, text in row.items()}
                for row in csv.DictReader(file)
            ]

    def credits(self) -> list[dict[str, str]]:
        entries = [self._index[name] for name in self._read]
        found = sorted({(entry["repo"], entry["commit"], entry["licence"]) for entry in entries})
        return [dict(zip(("repository", "commit", "licence"), one, strict=True)) for one in found]


def fit(samples: Sequence[Sample], *names: str) -> dict[str, float]:
    """No coefficient is negative. A "share" is that of a peak rate, so it is its coefficient's inverse."""
    terms = np.array([np.array(row) / seconds for row, seconds in samples])
    scale, used, weights = terms.mean(axis=0), np.ones(len(names), bool), np.ones(len(terms))
    for _ in range(10):
        found = np.zeros(len(names))
        found[used] = np.linalg.lstsq((terms / scale)[:, used] * weights[:, None], weights)[0] / scale[used]
        used &= found > 0
        errors = abs(terms @ found - 1)
        weights = np.maximum(errors, 0.05) ** -0.5  # so that a few badly tuned shapes count for little
    curve = {name: 1 / value if name == "share" else value for name, value in zip(names, found, strict=True)}
    curve |= {"rows": len(samples), "mean_error": errors.mean()}
    return {name: float(f"{value:.4g}") for name, value in curve.items() if name != "_"}


def matmul(rows: Sequence[Row], peak: float, W_hbm: float) -> dict[str, float]:
    samples: list[Sample] = []
    for row in rows:
        m, n, k = row["m"], row["n"], row["k"]
        terms = [1, 2 * m * n * k / peak, 2 * k / peak, 2 * (m * k + n * k + m * n) / W_hbm]
        samples.append((terms, 2 * m * n * k / row["tflops"] / 1e12))
    return fit(samples, "latency_s", "share", "idle_outputs", "traffic")


def narrow_matmul(rows: Sequence[Row], peak: float, W_hbm: float) -> dict[str, float]:
    """The share, from the large shapes. These tables time a cast too, which a run prices apart."""
    samples: list[Sample] = []
    for row in (row for row in rows if min(row["m"], row["n"], row["k"]) >= 2048):
        flops = 2 * row["m"] * row["n"] * row["k"]
        samples.append(([flops / peak, row["m"] * row["k"] / W_hbm, 1], flops / row["tflops"] / 1e12))
    return fit(samples, "share", "_", "_")


def pooled(curve: dict[str, float], rows: Sequence[Row], chip: Hardware) -> dict[str, float]:
    """Where a second source has timed the chip's forward matmuls, the share lies midway between the two."""
    if not rows:
        return curve
    other = matmul([row for row in rows if row["layout"] == "TN" and row["b"] == 1], chip.C, chip.W_hbm)
    return curve | {"share": round((curve["share"] + other["share"]) / 2, 4)}


def matmuls(tables: Tables, key: str, chip: Hardware) -> dict[str, dict[str, float]]:
    rows, curves = tables.rows(f"matmul-{key}"), {}
    for name, peak in (
        ("bf16", chip.C),
        ("fp8", chip.C_fp8),
        ("fp8_block", chip.C_fp8),
        ("nvfp4", chip.C_fp4),
    ):
        if peak and (chosen := [row for row in rows if row["precision"] == name]):
            curves[name] = (matmul if name == "bf16" else narrow_matmul)(chosen, peak, chip.W_hbm)
    # Training calls the vendor's library for either kind of scale, so the better of the two kernels counts.
    eight = [curves[name] for name in ("fp8", "fp8_block") if name in curves]
    found = {
        "matmul": pooled(curves["bf16"], tables.rows(f"matmul-train-{key}"), chip),
        "fp8": max(eight, key=lambda curve: curve["share"], default=None),
    }
    return {name: curve for name, curve in (found | {"fp4": curves.get("nvfp4")}).items() if curve}


def grouped_matmul(tables: Tables) -> dict[str, float]:
    """Beside the arithmetic, which runs at the best rate of the same chip's dense matmuls."""
    samples: list[Sample] = []
    for key, W_hbm in (("b200", HARDWARE["b200"].W_hbm), ("a100-pcie", A100_PCIE["W_hbm"])):
        dense = 1e12 * np.median([row["tflops"] for row in tables.rows(f"matmul-train-{key}")])
        for row in tables.rows(f"grouped-matmul-{key}"):
            groups, m, n, k = row["ng"], row["M"], row["N"], row["K"]
            moved = groups * (2 * m * (n + k) + (8 if row["stage"] == "bwd_grad_w" else 2) * n * k)
            flops = 2 * groups * m * n * k
            samples.append(([groups, flops / dense, moved / W_hbm], flops / row["tflops"] / 1e12))
    return fit(samples, "latency_s", "share", "traffic")


def attention(tables: Tables, key: str, chip: Hardware) -> dict[str, float]:
    fastest: dict[tuple[float, ...], float] = {}
    for row in tables.rows(f"attention-fwd-{key}"):
        shape = row["batch"], row["seq_len"], row["heads"], row["head_dim"]
        fastest[shape] = min(row["time_s"], fastest.get(shape, np.inf))
    samples: list[Sample] = []
    for (batch, seq_len, heads, width), seconds in fastest.items():
        queries, keys, flops = batch * seq_len * heads, seq_len / 2, 4 * width
        work = queries * keys * flops, queries * keys, queries * max(flops, 512), keys * flops
        samples.append(([1, *(one / chip.C for one in work)], seconds))
    if len({shape[-1] for shape in fastest}) == 1:  # one head size cannot tell the softmax from the matmuls
        samples = [([terms[0], terms[1], *terms[3:]], seconds) for terms, seconds in samples]
        return fit(samples, "latency_s", "share", "idle_keys", "idle_queries") | {"softmax_flops": 0.0}
    return fit(samples, "latency_s", "share", "softmax_flops", "idle_keys", "idle_queries")


def for_training(tables: Tables, key: str, curve: dict[str, float]) -> dict[str, float]:
    """Inference engines' tables give the curve its shape, and cuDNN's training benchmarks its level."""
    if key not in TRAINING_TABLES:
        return curve | {"in_training": 1.0}
    lender, ratios = TRAINING_TABLES[key], []
    chip = HARDWARE[lender]
    own = attention(tables, lender, chip)
    for row in tables.rows(f"attention-train-{lender}"):
        if (row["precision"], row["direction"], row["backend"], row["window"]) == ("bf16", "fwd", "cudnn", 0):
            queries, keys = row["batch"] * row["seq_len"] * row["heads"], row["seq_len"] / 2
            flops = 2 * (row["qk_dim"] + row["v_dim"])
            each = keys * (flops / own["share"] + own["softmax_flops"]) + flops * own["idle_keys"]
            seconds = own["latency_s"] + (queries * each + keys * flops * own["idle_queries"]) / chip.C
            ratios.append(seconds / row["time_s"])
    return curve | {"in_training": round(float(np.median(ratios)), 3)}


def attention_backward(tables: Tables) -> float:
    """The median of the backward pass's time over the forward pass's, in cuDNN's training benchmarks."""
    ratios = []
    for key in ("h200", "gb200", "gb300"):
        passes: dict[tuple[object, ...], dict[str, float]] = {}
        for row in tables.rows(f"attention-train-{key}"):
            if row["precision"] == "bf16":
                shape = row["model"], row["backend"], row["seq_len"]
                passes.setdefault(shape, {})[row["direction"]] = row["time_s"]
        ratios += [both["bwd"] / both["fwd"] for both in passes.values() if len(both) == 2]
    return round(float(np.median(ratios)), 2)


def collectives(tables: Tables, key: str, chip: Hardware) -> Iterator[tuple[str, dict[str, float]]]:
    rows = [row for row in tables.rows(f"nccl-{key}") if row["bytes"] >= LEAST_MESSAGE]
    for name, kinds in COLLECTIVES.items():
        samples: list[Sample] = []
        for row in (row for row in rows if row["op"] in kinds):
            sent_s = row["bytes"] * (1 - 1 / row["ranks"]) / chip.W_ici
            samples.append(
                ([1, sent_s, sent_s / row["ranks"]], row["time_s"] / (2 if name == "all_reduce" else 1))
            )
        yield name, fit(samples, "latency_s", "share", "few_ranks")
    # Combining is always in 16 bits. Training gives these kernels about 20 of a GPU's SMs.
    ranks, samples = 8, []
    for row in (row for row in tables.rows(f"deepep-node-{key}") if row["sms"] >= 20):
        copies = (ranks - 1) * reach(int(row["experts"]), int(row["top_k"]), ranks)
        samples.append(([1, 2 * row["tokens"] * row["hidden"] * copies / chip.W_ici], row["combine_s"]))
    # On Blackwell the tables are of DeepEP's first version. By its README, the second keeps up with NCCL.
    if samples and chip.family == "hopper":
        yield "deepep", fit(samples, "latency_s", "share") | {"few_ranks": 0.0}


def main() -> None:
    tables, chips = Tables(Path(sys.argv[1])), {}
    for key in GPUS:
        chip = HARDWARE[key]
        chips[key] = {
            **matmuls(tables, key, chip),
            "attention": for_training(tables, key, attention(tables, key, chip)),
        }
        # PCIe's rate is set by the host's switches, so one machine's table says little of another.
        if chip.wiring == "switch":
            chips[key] |= dict(collectives(tables, key, chip))
    # Its table is of one device, which is half a chip.
    tpu = HARDWARE["tpu-v7"]
    squares = [row | dict.fromkeys("mnk", row["size"]) for row in tables.rows("matmul-tpu-v7")]
    chips["tpu-v7"] = {"matmul": matmul(squares, tpu.C / 2, tpu.W_hbm / 2)}
    shared = {"grouped": grouped_matmul(tables), "attention_backward": attention_backward(tables)}
    parts = [
        f'"{name}": {json.dumps(part)}' for name, part in {"credits": tables.credits(), **shared}.items()
    ]
    for key, curves in chips.items():
        lines = ",\n".join(f'  "{name}": {json.dumps(curve)}' for name, curve in curves.items())
        parts.append(f'"{key}": {{\n{lines}\n}}')
    CURVES_FILE.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
