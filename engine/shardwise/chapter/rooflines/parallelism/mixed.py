"""FSDP and tensor parallelism together, on N = DP·TP chips, with TP packed innermost."""

from typing import NamedTuple

from shardwise.chapter.rooflines.layer import intensity, sparsity
from shardwise.chapter.rooflines.links import unless_alone
from shardwise.chapter.rooflines.parallelism import fsdp, tp
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, looked_up, named
from shardwise.explorable.quantity import NotApplicable, at_least
from shardwise.parallel.fabric import link_bytes_per_s, outer_link_bytes_per_s


@quantity("mixed.chips", "chips", "The chips of the mix, N.")
def chips(s: Setup) -> float:
    return s.DP * s.TP


@quantity("mixed.divides", "flag", "Whether TP shares the model's heads out evenly.")
def divides_heads(s: Setup) -> bool:
    return s.TP in s.tp_degrees


@quantity("mixed.tokens", "tokens", "The batch over all N chips.")
def tokens_per_chip(s: Setup) -> float:
    return s.B / s.N


@quantity("mixed.math_time", "seconds", "One layer's forward matmuls on one of N chips.")
def math_seconds(s: Setup) -> float:
    return 4 * s.B * s.D * s.k_eff * s.F / (s.N * s.C)


def _fsdp_link(s: Setup) -> float:
    return named("W_DP", s.W_ici * s.M_DP if s.is_torus else outer_link_bytes_per_s(s.fabric, s.DP, s.TP))


@quantity("mixed.fsdp_time", "seconds", "Gathering a chip's 1/TP of a layer's weights; on TPUs, over ICI.")
def fsdp_seconds(s: Setup) -> float:
    return unless_alone(s.DP, 4 * s.D * s.E_eff * s.F / (s.TP * _fsdp_link(s)))


@quantity("mixed.tp_time", "seconds", "Gathering and scattering a TP group's 1/DP of the activations.")
def tp_seconds(s: Setup) -> float:
    link = named("W_TP", link_bytes_per_s(s.fabric, s.TP, s.M_TP))
    return unless_alone(s.TP, 4 * s.B * s.D / (s.DP * link))


@quantity("mixed.dcn_time", "seconds", "The weight traffic between pods, when a TPU mix outgrows one pod.")
def dcn_seconds(s: Setup) -> float:
    if not s.is_torus or s.DP <= 1 or s.N <= s.domain:
        return 0.0
    return 4 * s.D * s.E_eff * s.F / (max(s.domain, s.TP) * s.W_dcn)


@quantity("mixed.comms_time", "seconds", "The slowest of the mix's transfers, taken to run side by side.")
def comms_seconds(s: Setup) -> float:
    times = [named("t_FSDP", fsdp_seconds(s)), named("t_TP", tp_seconds(s))]
    between_pods = dcn_seconds(s)
    return call(max, *times, named("t_DCN", between_pods)) if between_pods else call(max, *times)


class LayerTimes(NamedTuple):
    """One layer's forward pass, in seconds."""

    math: float
    weights: float
    tokens: float  # TP's traffic, or EP's

    def both_passes(self, tokens_symbol: str = "t_TP", like: float = 0) -> float:
        """Each takes its slowest clock. Backward doubles the matmuls and the weights' traffic alone."""
        math, weights = looked_up("t_math", self.math, like), looked_up("t_FSDP", self.weights, like)
        tokens = looked_up(tokens_symbol, self.tokens, like)
        forward = named("t_fwd", call(max, math, weights, tokens))
        return forward + named("t_bwd", call(max, 2 * math, 2 * weights, tokens))


def layer_times(s: Setup) -> LayerTimes:
    weights = max(fsdp_seconds(s), dcn_seconds(s)) if s.DP > 1 else 0.0
    return LayerTimes(math_seconds(s), weights, tp_seconds(s))


def splits(s: Setup) -> list[Setup]:
    """Every whole split of the N chips whose TP shares the heads out evenly, by rising TP."""
    total = round(s.N)
    return [s.but(DP=total // width, TP=width) for width in s.tp_degrees if total % width == 0]


@quantity(
    "mixed.best_whole_tp", "number", "The TP, dividing N and the heads, whose slowest transfer is fastest."
)
def best_whole_tp(s: Setup) -> float:
    times = [(comms_seconds(split), split.TP) for split in splits(s)]
    least = min(times)[0]
    return looked_up(
        "TP_best", next(width for seconds, width in times if at_least(least, seconds)), like=s.TP
    )


@quantity("mixed.can_hide", "flag", "Whether the best whole split of the N chips is compute-bound.")
def best_split_hides(s: Setup) -> bool:
    return any(at_least(math_seconds(split), comms_seconds(split)) for split in splits(s))


@quantity("mixed.balance", "number", "The DP at which the two transfers are equal on a torus. It may pass N.")
def balanced_dp(s: Setup) -> float:
    if not s.is_torus:
        raise NotApplicable(
            "On GPUs the bandwidths change with the split, so no one formula gives the balance."
        )
    balanced: float = (s.B * s.N / (s.E_eff * s.F) * (s.M_DP / s.M_TP)) ** 0.5
    return balanced


@quantity("mixed.best_dp", "number", "The FSDP degree that makes the slower of the two transfers fastest.")
def best_dp(s: Setup) -> float:
    if s.is_torus:
        balanced = balanced_dp(s)
        # The two transfers may balance at a split that N chips do not have.
        if balanced > s.N:
            return call(min, balanced, s.N)
        return balanced if balanced >= 1 else call(max, balanced, 1)
    return s.N / best_whole_tp(s)


@quantity("mixed.max_tp", "number", "The widest TP whose traffic hides, on the axes that the mix gives it.")
def max_tp(s: Setup) -> float:
    return tp.max_degree(s.but(axes=s.M_TP))


def _split_floor(s: Setup) -> float:
    """The tokens a chip that hide one split's weights, on the slower network where they cross both."""
    if s.DP <= 1:
        return 0.0
    link = _fsdp_link(s)
    if s.is_torus and s.domain < s.N:
        link = min(link, named("W_DP", max(1, s.domain / s.TP) * s.W_dcn))
    return sparsity(s) * (s.C / (s.TP * link))


def _split_of_lowest_floor(s: Setup) -> Setup:
    widest = max(1.0, max_tp(s))
    return min((split for split in splits(s) if at_least(widest, split.TP)), key=_split_floor)


@quantity(
    "mixed.whole_tp", "number", "The TP, dividing N and the heads, that hides and has the lowest floor."
)
def tp_of_lowest_floor(s: Setup) -> float:
    return looked_up("TP_floor", _split_of_lowest_floor(s).TP, like=s.TP)


@quantity(
    "mixed.whole_floor", "tokens", "The tokens a chip from which some whole split of these N chips hides."
)
def whole_floor(s: Setup) -> float:
    """0 where TP alone carries them all."""
    best = _split_of_lowest_floor(s)
    return _split_floor(best.but(TP=looked_up("TP_floor", best.TP, like=s.TP)))


@quantity("mixed.floor", "tokens", "The tokens a chip below which no mix of FSDP and TP hides its traffic.")
def floor_tokens_per_chip(s: Setup) -> float:
    """On a torus TP need not be whole, chips are plenty, and only the traffic inside a pod counts."""
    if s.is_torus:
        if s.M_TP * s.k_eff * s.F * s.W_ici < s.C:  # no TP hides, but a TP of 1 costs nothing
            return sparsity(s) * (intensity(s) / s.M_DP)
        return sparsity(s) * (intensity(s) ** 2 / (s.M_DP * s.M_TP * s.k_eff * s.F))
    return whole_floor(s)


@quantity("mixed.fsdp_floor", "tokens", "FSDP's own floor on the same N chips, with every axis of a torus.")
def fsdp_alone_floor(s: Setup) -> float:
    return fsdp.floor_tokens_per_chip(fsdp.over_all_chips(s))


@quantity("mixed.gain", "times", "How many times lower the mix's floor is than FSDP's on the same links.")
def gain_over_fsdp(s: Setup) -> float:
    floor = named("floor_mix", floor_tokens_per_chip(s))
    if not floor:
        raise NotApplicable("These chips need no FSDP at all, so the mix has no floor.")
    # The torus formula is for one pod, so FSDP is held to one pod too.
    alone = fsdp.torus_floor(s) if s.is_torus else fsdp_alone_floor(s)
    return named("floor_FSDP", alone) / floor
