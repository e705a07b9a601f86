"""Pipeline parallelism: layers are split into PP stages, and microbatches flow through them.

A hop crosses one chip's share of the slower network, which is the worst placement.
"""

from math import ceil

from shardwise.chapter.rooflines import memory
from shardwise.chapter.rooflines.links import unless_alone
from shardwise.chapter.rooflines.parallelism import fsdp, mixed
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, looked_up, named
from shardwise.explorable.quantity import NotApplicable
from shardwise.parallel.schedules import SCHEDULES, Pipeline, looped, zero_bubble
from shardwise.parallel.torus import divisors

# A prime number of layers has no even split, and real pipelines give their end stages a layer fewer.
_MOST_UNEVENNESS = 9 / 8


def require_layers(s: Setup) -> None:
    if s.PP > s.L:
        raise NotApplicable(f"PP is {s.PP:,.0f}, but L is only {s.L:,.0f}: too few layers for the stages.")


def unevenness(s: Setup, stages: float) -> float:
    """The longest stage's layers, over an even share. Every stage waits for that one."""
    return float(ceil(s.L / stages) * stages / s.L)


def is_nearly_even(s: Setup, stages: float) -> bool:
    return stages <= s.L and unevenness(s, stages) <= _MOST_UNEVENNESS


@quantity("pipeline.even", "flag", "Whether the longest stage has at most an eighth over its even share.")
def shares_layers_evenly(s: Setup) -> bool:
    return is_nearly_even(s, s.PP)


def stage_counts(s: Setup, chips: int) -> list[int]:
    """The pipelines that can be made of these chips and the model's layers."""
    return [stages for stages in divisors(chips) if is_nearly_even(s, stages)]


def across(s: Setup, stages: float, chips: float) -> Setup:
    """A pipeline over so many chips. Its hops take the scale-out network only if the chips need it."""
    return s.but(PP=stages, W_dcn=s.W_ici if chips <= s.domain else s.W_dcn)


def _runnable(s: Setup, schedule: str, chunks: float) -> Pipeline:
    require_layers(s)
    if s.PP * chunks > s.L:
        raise NotApplicable(f"{s.PP * chunks:,.0f} chunks need more than the model's {s.L:,.0f} layers.")
    line = Pipeline(schedule, round(s.PP), round(s.microbatches), round(chunks))
    if problem := SCHEDULES[schedule].problem(line):
        raise NotApplicable(f"{problem}.")
    return line


def _interleaved(s: Setup) -> Pipeline:
    return _runnable(s, "interleaved" if s.chunks > 1 else "1f1b", s.chunks)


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
    _interleaved(s)
    return _idle_share(s, s.chunks * s.microbatches, looped.idle_slots(s.PP, s.microbatches, s.chunks))


@quantity("pipeline.split_bubble", "percent", "The idle share under ZB-H1, when its three passes are equal.")
def split_backward_bubble(s: Setup) -> float:
    return _idle_share(s, 3 * s.microbatches, zero_bubble.idle_slots(s.PP, s.microbatches))


@quantity("pipeline.dualpipe_bubble", "percent", "The idle share under DualPipe, with three equal passes.")
def dualpipe_bubble(s: Setup) -> float:
    _runnable(s, "dualpipe", chunks=1)
    return _idle_share(s, 3 * s.microbatches, s.PP - 2)


@quantity("pipeline.dualpipev_bubble", "percent", "The idle share under DualPipeV, with three equal passes.")
def dualpipev_bubble(s: Setup) -> float:
    _runnable(s, "dualpipev", chunks=2)
    return _idle_share(s, 3 * s.microbatches, s.PP - 1)


@quantity("pipeline.gpipe_held", "number", "The microbatches whose activations a stage holds under GPipe.")
def gpipe_held(s: Setup) -> float:
    require_layers(s)
    return s.microbatches


@quantity("pipeline.held", "number", "The microbatches whose activations the first stage holds under 1F1B.")
def microbatches_held(s: Setup) -> float:
    require_layers(s)
    return call(min, s.PP, s.microbatches)


@quantity("pipeline.interleaved_held", "number", "The microbatches that the first stage holds, interleaved.")
def interleaved_held(s: Setup) -> float:
    line = _interleaved(s)
    if line.chunks == 1:
        return microbatches_held(s)
    # Microbatches take each chunk in rounds of PP. What is left over makes the rounds longer.
    longest = looped.longest_round(line)
    in_round = s.PP if longest == line.stages else looked_up("round", longest, like=s.PP)
    return call(min, s.microbatches, (2 * s.PP - 1 + (s.chunks - 1) * in_round) / s.chunks)


@quantity("pipeline.dualpipe_held", "number", "The microbatches that a stage holds under DualPipe.")
def dualpipe_held(s: Setup) -> float:
    _runnable(s, "dualpipe", chunks=1)
    return s.PP + 1


@quantity("pipeline.dualpipev_held", "number", "The microbatches that a stage holds under DualPipeV.")
def dualpipev_held(s: Setup) -> float:
    _runnable(s, "dualpipev", chunks=2)
    return s.PP + 0.5


@quantity("pipeline.microbatch_bytes", "bytes", "One microbatch's checkpoints on one of a stage's N chips.")
def microbatch_bytes(s: Setup) -> float:
    require_layers(s)
    return memory.checkpoint_bytes(s) / (s.microbatches * s.PP * s.N)


@quantity(
    "pipeline.weight_bytes", "bytes", "A chip's 1/TP of one stage's bf16 weights, without ZeRO-3 or EP."
)
def weight_bytes(s: Setup) -> float:
    require_layers(s)
    return 2 * s.params / (s.PP * s.TP)


@quantity("pipeline.hop_bytes", "bytes", "One microbatch's activations, handed from a stage to the next.")
def hop_bytes(s: Setup) -> float:
    return 2 * s.B * s.D / s.microbatches


@quantity("pipeline.math_time", "seconds", "One stage's forward matmuls on one microbatch.")
def math_seconds(s: Setup) -> float:
    require_layers(s)
    return s.L / s.PP * (4 * s.B * s.D * s.k_eff * s.F / (s.microbatches * s.C))


@quantity("pipeline.comms_time", "seconds", "One hop, over one chip's share of the scale-out network.")
def comms_seconds(s: Setup) -> float:
    require_layers(s)
    return unless_alone(s.PP, 2 * s.B * s.D / (s.microbatches * s.W_dcn))


@quantity("pipeline.max_stages", "number", "The stages up to which a hop hides. It may be more than L.")
def max_stages(s: Setup) -> float:
    return 2 * s.k_eff * s.F * s.L * s.W_dcn / s.C


@quantity("pipeline.zero3_tokens", "tokens", "The tokens that pay for each ZeRO-3 gather, with no TP.")
def zero3_tokens(s: Setup) -> float:
    return s.B / (s.DP * s.microbatches)


@quantity("pipeline.zero3_batch", "tokens", "The smallest batch that hides ZeRO-3's gathers, with no TP.")
def zero3_min_batch_tokens(s: Setup) -> float:
    return s.microbatches * fsdp.min_batch_tokens(s)


@quantity("pipeline.gather_tokens", "tokens", "One microbatch's tokens for each of a stage's N chips.")
def gather_tokens(s: Setup) -> float:
    return s.B / (s.N * s.microbatches)


@quantity("pipeline.gather_floor", "tokens", "The tokens a chip that hide the weights of a stage of DP × TP.")
def gather_floor(s: Setup) -> float:
    weights, between_pods = named("t_FSDP", mixed.fsdp_seconds(s)), mixed.dcn_seconds(s)
    if between_pods:
        weights = call(max, weights, named("t_DCN", between_pods))
    return mixed.tokens_per_chip(s) * weights / named("t_math", mixed.math_seconds(s))


@quantity(
    "pipeline.gather_batch", "tokens", "The smallest batch that hides ZeRO-3's gathers in such a stage."
)
def gather_batch(s: Setup) -> float:
    return s.microbatches * s.N * named("floor", gather_floor(s))
