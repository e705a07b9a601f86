"""A whole layout by the chapter's bounds: its slowest transfer, its bubble, and what they do to a step."""

from typing import NamedTuple

from shardwise.chapter.rooflines import whole_job
from shardwise.chapter.rooflines.parallelism import fsdp, mixed, pipeline
from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.highlight import counted
from shardwise.parallel.layout import Layout

_FULL_RECOMPUTATION = 4 / 3


class TrafficRatios(NamedTuple):
    """Each is a time over that of the compute beside it."""

    weights: float  # if they cross the network once for the whole batch
    tokens: float  # the slowest of TP's or EP's activations and the pipeline's hops


class Price(NamedTuple):
    ratio: float  # of the slowest transfer
    bubble: float
    slowdown: float  # a step, over the same step with no waiting, idling or recomputing


def stage_times(s: Setup, layout: Layout) -> mixed.LayerTimes:
    """One layer on a stage's chips. FSDP has every axis of a torus unless TP or EP needs some."""
    stage = s.but(DP=layout.dp * layout.cp, TP=layout.tp, EP=layout.ep)
    if layout.tp == layout.ep == 1:
        alone = fsdp.over_all_chips(stage)
        return mixed.LayerTimes(fsdp.math_seconds(alone), fsdp.comms_seconds(alone), 0.0)
    return whole_job.layer_times(stage)


def traffic_of(s: Setup, layout: Layout) -> TrafficRatios:
    math, weights, tokens = stage_times(s, layout)
    hops = SCHEMES["pipeline"].ratio(pipeline.across(s, layout.pp, layout.chips))
    return TrafficRatios(float(weights / math), float(max(tokens / math, hops)))


def ring_ratio(s: Setup, cp: int, tp: int = 1) -> float:
    """The ring lies outside TP, so the two leave a domain together."""
    axes = s.M_DP if tp > 1 else s.torus_axes or 1
    return (
        float(SCHEMES["cp"].ratio(s.but(CP=cp, axes=axes, domain=max(1, s.domain / tp)))) if cp > 1 else 0.0
    )


def price_of(s: Setup, layout: Layout, traffic: TrafficRatios, microbatches: int) -> Price:
    weights = traffic.weights * (microbatches if layout.zero == 3 else 1)
    bubble = float(pipeline.bubble(s.but(PP=layout.pp, microbatches=microbatches)))
    slowdown = mixed.LayerTimes(1, weights, traffic.tokens).both_passes() / 3
    slowdown *= pipeline.unevenness(s, layout.pp) / (1 - bubble)
    if layout.recompute == "full":
        slowdown *= _FULL_RECOMPUTATION
    return Price(max(weights, traffic.tokens), bubble, slowdown)


def in_words(layout: Layout, microbatches: int) -> str:
    degrees = {"CP": layout.cp, "TP": layout.tp, "PP": layout.pp}
    others = "".join(f" × {name}\xa0{degree:,}" for name, degree in degrees.items() if degree > 1)
    choices = [f"EP\xa0{layout.ep:,}"] if layout.ep > 1 else []
    if layout.expert_tp > 1:
        choices.append("experts sliced by TP")
    if layout.dense_shards > 1:
        groups = f" in groups of {layout.dense_shards:,} ranks" if layout.replicas > 1 else ""
        choices.append(("FSDP" if layout.zero == 3 else f"ZeRO-{layout.zero}") + groups)
    if layout.virtual_stages > 1:
        choices.append(f"{layout.virtual_stages:,} interleaved chunks a stage")
    if layout.schedule == "zero-bubble":
        choices.append("a zero-bubble schedule")
    if layout.recompute_layers:
        within = " of each chunk" if layout.virtual_stages > 1 else " of each stage" if layout.pp > 1 else ""
        choices.append(f"{counted(layout.recompute_layers, 'layer')}{within} recomputed")
    elif layout.recompute != "none":
        choices.append(f"{layout.recompute} recomputation")
    if layout.chunked_loss:
        choices.append("a chunked loss")
    last = (
        f"{counted(microbatches, 'microbatch', 'microbatches')} of {counted(layout.microbatch, 'sequence')}"
    )
    return f"DP\xa0{layout.dp:,}{others}, with {', '.join(choices)}{' and ' if choices else ''}{last}"
