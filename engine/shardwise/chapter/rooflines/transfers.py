"""The collectives that one layer needs under DP, FSDP, TP and their mix, with a chip's bytes for each."""

from typing import NamedTuple

from shardwise.chapter.rooflines.layer import activation_bytes, weight_bytes
from shardwise.chapter.rooflines.setup import Setup


class LayerCollective(NamedTuple):
    collective: str
    arrays: str
    axis: str
    bytes: float  # that one chip sends, on a large ring


def degrees(s: Setup, scheme: str) -> dict[str, float]:
    """The ways that each axis cuts, in a scheme that may use only one of them."""
    return {"DP": 1 if scheme == "tp" else s.DP, "TP": s.TP if scheme in ("tp", "mixed") else 1}


def transfers(s: Setup, scheme: str) -> tuple[list[LayerCollective], list[LayerCollective]]:
    """Forward and backward, each in order. TP keeps its gathered input for the backward pass."""
    ways = degrees(s, scheme)
    weights = weight_bytes(s) / ways["TP"] if ways["DP"] > 1 else 0.0
    if scheme == "dp":
        return [], [LayerCollective("AllReduce", "dW_out, dW_in", "DP", 2 * weights)]
    forward, backward = [], []
    if scheme != "tp":
        forward = [LayerCollective("AllGather", "W_in, W_out", "DP", weights)]
        backward = [
            LayerCollective("AllGather", "W_out, W_in", "DP", weights),
            LayerCollective("ReduceScatter", "dW_out, dW_in", "DP", weights),
        ]
    if scheme != "fsdp":
        activations = activation_bytes(s) / ways["DP"] if ways["TP"] > 1 else 0.0
        for listed, gathered, scattered in ((forward, "In", "Out"), (backward, "dOut", "dIn")):
            listed.insert(0, LayerCollective("AllGather", gathered, "TP", activations))
            listed.append(LayerCollective("ReduceScatter", scattered, "TP", activations))
    return forward, backward
