"""Expert parallelism: routed experts are spread over EP chips, and tokens travel to them and back.

On GPUs a token goes once to each chip that needs it, and crosses once to each domain. On a torus it goes once
for each routed expert, within the most compact block of chips. EP is carved out of the DP chips, so routed
weights are reduced outside it, and shared ones over all of them.
"""

from collections.abc import Callable

from shardwise.chapter.rooflines.links import alpha, unless_alone
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, looked_up, named
from shardwise.explorable.quantity import NotApplicable, round_up
from shardwise.parallel.fabric import link_bytes_per_s, outer_link_bytes_per_s
from shardwise.parallel.torus import longest_side

Reach = Callable[[Setup, float], float]


def require_experts(s: Setup) -> None:
    if not s.is_moe:
        raise NotApplicable("A dense model has no experts to spread.")
    if s.E_r < s.EP:
        raise NotApplicable(f"EP is {s.EP:,.0f}, but a layer has only {s.E_r:,.0f} routed experts to spread.")


@quantity("ep.divides", "flag", "Whether EP deals the routed experts out evenly.")
def divides_experts(s: Setup) -> bool:
    return s.is_moe and s.E_r % s.EP == 0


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


@quantity("ep.side", "number", "The longest side of the block that the EP group fills in one torus.")
def side(s: Setup) -> float:
    require_experts(s)
    if not s.is_torus:
        raise NotApplicable("A switched fabric has no sides.")
    return longest_side(round(min(s.EP, s.domain)), round(s.axes))


@quantity("ep.math_time", "seconds", "One layer's forward matmuls on one of EP chips, for B tokens a group.")
def math_seconds(s: Setup) -> float:
    require_experts(s)
    return 4 * s.B * s.D * s.k_eff * s.F / (s.EP * s.C)


def _slower_leg(s: Setup, chance: Reach) -> tuple[float, float]:
    """A token's copies c, and their rate W, on the network that takes longer to carry them."""
    # A torus relays: each of a token's k_r copies is charged for a quarter of the longest side.
    near = s.k_r * looked_up("s", side(s), like=s.EP) / 4 if s.is_torus else near_copies(s, chance)
    far = far_copies(s, chance) if s.domain < s.EP else 0.0
    copies, link = (far, s.W_dcn) if far / s.W_dcn > near / s.W_ici else (near, s.W_ici)
    return named("c", copies), named("W", link)


@quantity("ep.comms_time", "seconds", "Sending tokens to their experts and back, with even routing.")
def comms_seconds(s: Setup, chance: Reach = reach) -> float:
    require_experts(s)
    copies, link = _slower_leg(s, chance)
    return unless_alone(s.EP, 4 * s.B * s.D_r * copies / (s.EP * link))


@quantity(
    "ep.book_comms_time", "seconds", "The same traffic by the book's rule, which takes p as min(k/n, 1)."
)
def book_comms_seconds(s: Setup) -> float:
    return comms_seconds(s, book_reach)


@quantity("ep.min_width", "number", "The narrowest expert whose matmuls hide the tokens' round trip.")
def min_expert_width(s: Setup) -> float:
    require_experts(s)
    copies, link = _slower_leg(s, reach)
    width = copies * alpha(s, link) / s.k_eff
    return unless_alone(s.EP, width if s.D_r == s.D else width * (s.D_r / s.D))


def weight_axes(s: Setup) -> float:
    return s.M_DP if s.EP > 1 and s.M_DP < s.axes else s.axes


def beside_weights(s: Setup) -> Setup:
    """The EP group with only those axes of a torus that the weights' traffic leaves it."""
    return s.but(axes=min(s.axes, s.torus_axes - weight_axes(s))) if s.is_torus and s.EP > 1 else s


@quantity(
    "ep.mixed_ratio", "times", "The round trip over the matmuls, on the axes that the weights leave free."
)
def ratio_beside_weights(s: Setup) -> float:
    return named("t_comms", comms_seconds(beside_weights(s))) / named("t_math", math_seconds(s))


@quantity("ep.floor", "tokens", "FSDP's floor on DP chips, once routed experts are spread over EP of them.")
def floor_tokens_per_chip(s: Setup) -> float:
    """On a torus the weights keep FSDP's axes, less any that EP needs: it takes TP's place in the mix."""
    require_experts(s)
    if s.DP < s.EP:
        raise NotApplicable(f"EP is {s.EP:,.0f}, but it is carved out of only DP = {s.DP:,.0f}.")
    axes = weight_axes(s)
    seconds = 0.0
    if s.DP > s.EP:
        outside = outer_link_bytes_per_s(s.fabric, s.DP / s.EP, s.EP, axes)
        seconds = 4 * s.D_r * s.E_r * s.F / (s.EP * outside)
    if s.shared and s.DP > 1:
        seconds = seconds + 4 * s.D * s.shared * s.F / link_bytes_per_s(s.fabric, s.DP, axes)
    return named("t_weights", seconds) * s.C / (4 * s.D * s.k_eff * s.F)
