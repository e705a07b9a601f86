"""Pipeline parallelism: layers are split into PP stages, and microbatches flow through them."""

from shardwise.parallel.schedules import looped, zero_bubble
from shardwise.roofline import fsdp
from shardwise.roofline.quantity import NotApplicable, quantity
from shardwise.roofline.setup import Setup
from shardwise.roofline.term import call, named


def require_layers(s: Setup) -> None:
    if s.PP > s.L:
        raise NotApplicable(f"PP is {s.PP:,.0f}, but there are only {s.L:,.0f} layers to make stages of.")


def _idle_share(s: Setup, busy_slots: float, idle_slots: float) -> float:
    require_layers(s)
    if idle_slots > s.PP - 1:  # too long a formula to show twice
        idle_slots = named("idle", idle_slots)
    return idle_slots / (busy_slots + idle_slots)


@quantity("pipeline.bubble", "percent", "The share of a step that a stage sits idle, under GPipe or 1F1B.")
def bubble(s: Setup) -> float:
    return _idle_share(s, s.microbatches, looped.idle_slots(s.PP, s.microbatches, chunks=1))


@quantity("pipeline.interleaved_bubble", "percent", "The idle share when a chip holds several short stages.")
def interleaved_bubble(s: Setup) -> float:
    if s.PP * s.chunks > s.L:
        raise NotApplicable(f"{s.PP * s.chunks:,.0f} chunks need more than the model's {s.L:,.0f} layers.")
    return _idle_share(s, s.chunks * s.microbatches, looped.idle_slots(s.PP, s.microbatches, s.chunks))


@quantity("pipeline.split_bubble", "percent", "The idle share under ZB-H1, when its three passes are equal.")
def split_backward_bubble(s: Setup) -> float:
    return _idle_share(s, 3 * s.microbatches, zero_bubble.idle_slots(s.PP, s.microbatches))


@quantity("pipeline.held", "number", "The microbatches whose activations the first stage holds under 1F1B.")
def microbatches_held(s: Setup) -> float:
    require_layers(s)
    return call(min, s.PP, s.microbatches)


@quantity("pipeline.hop_bytes", "bytes", "One microbatch's activations, handed from a stage to the next.")
def hop_bytes(s: Setup) -> float:
    return 2 * s.B * s.D / s.microbatches


@quantity("pipeline.math_time", "seconds", "One stage's forward matmuls on one microbatch.")
def math_seconds(s: Setup) -> float:
    require_layers(s)
    return s.L / s.PP * 4 * s.B * s.D * s.k_eff * s.F / (s.microbatches * s.C)


@quantity("pipeline.comms_time", "seconds", "One hop, over one chip's share of the scale-out network.")
def comms_seconds(s: Setup) -> float:
    require_layers(s)
    return hop_bytes(s) / s.W_dcn if s.PP > 1 else 0.0


@quantity("pipeline.zero3_tokens", "tokens", "The tokens that pay for each ZeRO-3 gather in a pipeline.")
def tokens_per_gather(s: Setup) -> float:
    return s.B / (s.DP * s.microbatches)


@quantity("pipeline.zero3_batch", "tokens", "The smallest batch that hides ZeRO-3's gathers in a pipeline.")
def zero3_min_batch_tokens(s: Setup) -> float:
    return s.microbatches * fsdp.min_batch_tokens(s)
