"""Expert parallelism: routed experts are spread over EP chips, and tokens travel to them and back."""

from collections.abc import Callable

from shardwise.parallel.fabric import link_bytes_per_s, outer_link_bytes_per_s
from shardwise.parallel.torus import longest_side
from shardwise.roofline.quantity import NotApplicable, quantity, round_up
from shardwise.roofline.setup import Setup
from shardwise.roofline.term import call, looked_up, named

Reach = Callable[[Setup, float], float]


def require_experts(s: Setup) -> None:
    if not s.is_moe:
        raise NotApplicable("A dense model has no experts to spread.")
    if s.E_r < s.EP:
        raise NotApplicable(f"EP is {s.EP:,.0f}, but a layer has only {s.E_r:,.0f} routed experts to spread.")


def reach(s: Setup, places: float) -> float:
    """The chance that a token visits a given one of `places`, when routing is even."""
    experts = float(s.E_r)
    elsewhere = experts - experts / float(places)
    miss = 1.0
    for picked in range(round(s.k_r)):
        miss *= max(0.0, elsewhere - picked) / (experts - picked)
    return looked_up(f"p({places:,.0f})", 1 - miss, like=s.k)


def book_reach(s: Setup, places: float) -> float:
    """The book's stand-in for `reach`, which never lets two of a token's experts share a place."""
    return call(min, s.k_r / places, 1)


@quantity("ep.domains", "number", "The pods or nodes that one EP group spans.")
def domains(s: Setup) -> float:
    require_experts(s)
    return call(round_up, s.EP / s.domain)


@quantity("ep.near_copies", "number", "A token's copies that travel to other GPUs over the fast link.")
def near_copies(s: Setup, chance: Reach = reach) -> float:
    return (s.EP - named("n", domains(s))) * chance(s, s.EP)


@quantity("ep.far_copies", "number", "A token's copies that travel to other pods or nodes.")
def far_copies(s: Setup, chance: Reach = reach) -> float:
    spanned = named("n", domains(s))
    return (spanned - 1) * chance(s, spanned)


@quantity("ep.side", "number", "The longest side of the EP group's block of the torus.")
def side(s: Setup) -> float:
    require_experts(s)
    if not s.is_torus:
        raise NotApplicable("A switched fabric has no sides.")
    return longest_side(round(s.EP), round(s.axes))


@quantity("ep.math_time", "seconds", "One layer's forward matmuls on one of EP chips, for B tokens a group.")
def math_seconds(s: Setup) -> float:
    require_experts(s)
    return 4 * s.B * s.D * s.k_eff * s.F / (s.EP * s.C)


@quantity("ep.comms_time", "seconds", "Sending tokens to their experts and back, with even routing.")
def comms_seconds(s: Setup, chance: Reach = reach) -> float:
    require_experts(s)
    if s.EP <= 1:
        return 0.0
    copy_bytes = 4 * s.D_r * s.B / s.EP
    if s.is_torus:
        one_way_bytes = 2 * s.B * s.D_r * s.k_r
        near = 2 * one_way_bytes * looked_up("side", side(s), like=s.EP) / (4 * s.EP * s.W_ici)
    else:
        near = copy_bytes * near_copies(s, chance) / s.W_ici
    if s.domain >= s.EP:
        return near
    return call(max, named("t_near", near), named("t_far", copy_bytes * far_copies(s, chance) / s.W_dcn))


@quantity(
    "ep.book_comms_time", "seconds", "The same traffic by the book's rule, which takes p as min(k/n, 1)."
)
def book_comms_seconds(s: Setup) -> float:
    return comms_seconds(s, book_reach)


@quantity("ep.min_width", "number", "The narrowest expert whose matmuls hide the tokens' round trip.")
def min_expert_width(s: Setup) -> float:
    return s.F * named("t_comms", comms_seconds(s)) / named("t_math", math_seconds(s))


@quantity("ep.floor", "tokens", "FSDP's floor on DP chips, once routed experts are spread over EP of them.")
def floor_tokens_per_chip(s: Setup) -> float:
    """On a torus the weights keep FSDP's axes, less any that EP needs: it takes TP's place in the mix."""
    require_experts(s)
    if s.DP < s.EP:
        raise NotApplicable(f"EP is {s.EP:,.0f}, but it is carved out of only DP = {s.DP:,.0f} chips.")
    axes = s.M_DP if s.EP > 1 and s.M_DP < s.axes else s.axes
    seconds = 0.0
    if s.DP > s.EP:
        outside = outer_link_bytes_per_s(s.fabric, s.DP / s.EP, s.EP, axes)
        seconds = 4 * s.D_r * s.E_r * s.F / (s.EP * outside)
    if s.shared and s.DP > 1:
        seconds = seconds + 4 * s.D * s.shared * s.F / link_bytes_per_s(s.fabric, s.DP, axes)
    return named("t_weights", seconds) * s.C / (4 * s.D * s.k_eff * s.F)
