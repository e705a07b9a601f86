"""How a kernel's time goes with its shape. tools/fit_kernels.py fits the curves, which are in curves.json."""

import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE, PLANNER_NAMES

CURVES_FILE = Path(__file__).with_name("curves.json")
_USUAL_CHIP = "h100"  # lends its curves to the families that have none
_TPU = "tpu-v7"
_TELLING_FIGURES = ("C", "C_fp4", "HBM", "W_hbm", "W_ici", "W_dcn", "domain")

# FLOPs for each byte of bandwidth, under which a PCIe card or a module is taken to be capped.
_CAPPED_CARD, _CAPPED_MODULE = 170, 100
_CAPPED_SHARE = 0.93  # of the peak; the H20's tables show 0.94


class MatmulCurve(NamedTuple):
    """latency + (FLOPs / share + idle_outputs × the FLOPs of one output) / peak + traffic × bytes / W_hbm"""

    latency_s: float
    share: float  # of the peak, which a very large matmul reaches
    traffic: float  # the share of the operands' traffic that the arithmetic does not hide
    idle_outputs: float = 0.0  # the last wave of tiles leaves some of the chip idle


class AttentionCurve(NamedTuple):
    """The forward pass. Work that is lost or is not a matmul's counts as FLOPs at the peak."""

    latency_s: float
    share: float
    softmax_flops: float  # for each score
    idle_keys: float  # for each query: masked keys in the blocks on the diagonal, and its start and finish
    idle_queries: float  # the longest rows finish while the rest of the chip is idle
    in_training: float  # how much faster the kernels for training are than those of the curve


class LinkCurve(NamedTuple):
    """A collective inside a domain: latency + bytes sent × (1 / share + few_ranks / ranks) / W_ici"""

    latency_s: float
    share: float
    few_ranks: float  # a small group opens too few channels to fill the links


class Curves(NamedTuple):
    matmul: MatmulCurve
    fp8_share: float  # of that format's own peak
    fp4_share: float
    grouped: MatmulCurve  # its latency is for each expert, and its share is of a dense matmul's rate
    attention: AttentionCurve
    attention_backward: float  # as a multiple of the forward pass
    gather: LinkCurve
    all_reduce: LinkCurve  # of each of its two halves
    all_to_all: LinkCurve
    deepep: LinkCurve
    is_capped: bool  # so it keeps its rates in a long run


Curve = TypeVar("Curve", MatmulCurve, AttentionCurve, LinkCurve)


@cache
def curve_table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(CURVES_FILE.read_bytes())
    return table


def _curve(kind: type[Curve], entry: dict[str, float]) -> Curve:
    return kind(**{name: entry[name] for name in kind._fields if name in entry})


def nearest_preset(hardware: Hardware) -> str:
    """The preset of its name, or else the one of its family with which it shares the most figures."""
    for key, name in PLANNER_NAMES.items():
        if name == hardware.name and HARDWARE[key].family == hardware.family:
            return key
    return max(
        (key for key, preset in HARDWARE.items() if preset.family == hardware.family),
        key=lambda key: sum(
            getattr(HARDWARE[key], name) == getattr(hardware, name) for name in _TELLING_FIGURES
        ),
    )


def _is_capped(hardware: Hardware) -> bool:
    """A GeForce's tensor cores, and the H20's, are slowed by design: easily kept busy, and never too hot."""
    most = _CAPPED_CARD if hardware.wiring == "pcie" else _CAPPED_MODULE
    return hardware.platform == "cuda" and most * hardware.W_hbm > hardware.C


def _lender(key: str) -> str:
    """The chip whose tables stand for this one's."""
    measured = [chip for chip in curve_table() if chip in PLANNER_NAMES]
    if key in measured:
        return key
    if HARDWARE[key].platform == "tpu":
        return _TPU
    return next((chip for chip in measured if HARDWARE[chip].family == HARDWARE[key].family), _USUAL_CHIP)


@lru_cache(maxsize=64)
def curves_of(hardware: Hardware) -> Curves:
    """A borrowed rate is scaled by the two chips' `eta_C` or `eta_ici`, as is one that a user has changed."""
    table, key = curve_table(), nearest_preset(hardware)
    lender = _lender(key)
    own, usual = table[lender], table[_USUAL_CHIP]
    # The TPUs' eta_C are those of whole runs, so they do not compare one chip's matmuls with another's.
    speed = hardware.eta_C / HARDWARE[key if lender == _TPU else lender].eta_C
    matmul = _curve(MatmulCurve, own["matmul"])
    if lender != key and _is_capped(HARDWARE[key]):
        speed = _CAPPED_SHARE / matmul.share * hardware.eta_C / HARDWARE[key].eta_C
    # Where a chip has no table of a kind, that kernel keeps the usual ratio to its matmuls.
    borrowed = speed * matmul.share / usual["matmul"]["share"]

    def share(name: str) -> float:
        found: float = (
            speed * own[name]["share"] if name in own else borrowed * usual.get(name, usual["fp8"])["share"]
        )
        return min(1.0, found)

    def link(name: str) -> LinkCurve:
        curve = _curve(LinkCurve, own.get(name) or own.get("all_to_all") or usual[name])
        if "gather" not in own or HARDWARE[lender].link != hardware.link or hardware.wiring != "switch":
            return LinkCurve(curve.latency_s, hardware.eta_ici, 0.0)
        return curve._replace(share=min(1.0, curve.share * hardware.eta_ici / HARDWARE[lender].eta_ici))

    attention = _curve(AttentionCurve, own.get("attention", usual["attention"]))
    in_training = attention.in_training * (speed if "attention" in own else borrowed)
    return Curves(
        matmul._replace(share=share("matmul")),
        share("fp8"),
        share("fp4"),
        _curve(MatmulCurve, table["grouped"]),
        attention._replace(in_training=in_training),
        table["attention_backward"],
        link("gather"),
        link("all_reduce"),
        link("all_to_all"),
        link("deepep"),
        _is_capped(HARDWARE[key]),
    )
