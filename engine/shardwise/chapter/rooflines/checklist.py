"""The questions to ask of a run on N chips, in the order that they are worth asking.

They look only at the network. Every degree in an answer divides the chips, and TP and EP are never combined.
"""

from shardwise.chapter.rooflines.parallelism import cp, ep, mixed, pipeline
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import looked_up, named
from shardwise.explorable.quantity import NotApplicable, at_least
from shardwise.parallel.torus import divisors


@quantity("check.fsdp", "flag", "Whether FSDP alone keeps all N chips compute-bound.")
def fsdp_suffices(s: Setup) -> bool:
    return s.N <= 1 or at_least(mixed.tokens_per_chip(s), mixed.fsdp_alone_floor(s))


@quantity(
    "check.tp", "number", "The narrowest TP, dividing N and the heads, that makes the mix compute-bound."
)
def tp_needed(s: Setup) -> float:
    if fsdp_suffices(s):
        return 1
    for split in mixed.splits(s):
        if at_least(mixed.math_seconds(split), mixed.comms_seconds(split)):
            return split.TP
    raise NotApplicable("No split of FSDP and TP is compute-bound here.")


def _expert_groups(s: Setup) -> list[Setup]:
    """The N chips with each EP above 1 that divides both them and the routed experts, on TP's axes."""
    total = round(s.N)
    widths = [width for width in divisors(round(s.E_r))[1:] if total % width == 0]
    return [s.but(DP=s.N, TP=1, EP=looked_up("EP", width, like=s.B), axes=s.M_TP) for width in widths]


def _weights_floor(group: Setup) -> float:
    return ep.floor_tokens_per_chip(group.but(axes=group.M_DP))


def _weights_hide(group: Setup) -> bool:
    return at_least(group.B / group.DP, _weights_floor(group))


def _tokens_hide(group: Setup) -> bool:
    return at_least(ep.math_seconds(group), ep.comms_seconds(group))


def _narrowest_expert_group(s: Setup) -> Setup:
    ep.require_experts(s.but(EP=1))
    if fsdp_suffices(s):
        return s.but(DP=s.N, TP=1, EP=1)
    for group in _expert_groups(s):
        if _weights_hide(group):
            return group
    raise NotApplicable("No EP brings the floor down to this batch.")


@quantity(
    "check.ep", "number", "The narrowest EP, dividing N and the routed experts, that hides the weights."
)
def ep_needed(s: Setup) -> float:
    return _narrowest_expert_group(s).EP


def _best_expert_group(s: Setup) -> Setup:
    """The narrowest that hides the weights, or else the one that comes closest."""
    ep.require_experts(s.but(EP=1))
    if not (groups := _expert_groups(s)):
        raise NotApplicable("No EP above 1 divides both the chips and the routed experts.")
    return next(filter(_weights_hide, groups), None) or min(groups, key=_weights_floor)


@quantity("check.best_ep", "number", "The narrowest EP that hides the weights, or else the closest to it.")
def best_ep(s: Setup) -> float:
    return _best_expert_group(s).EP


@quantity("check.ep_floor", "tokens", "The floor on the weights at that EP.")
def best_ep_floor(s: Setup) -> float:
    return _weights_floor(_best_expert_group(s))


@quantity("check.ep_ratio", "times", "At that EP, the tokens' round trip over the experts' matmuls.")
def ep_traffic_ratio(s: Setup) -> float:
    group = _narrowest_expert_group(s)
    return named("t_comms", ep.comms_seconds(group)) / named("t_math", ep.math_seconds(group))


def _widths_that_hide(s: Setup) -> set[float]:
    """The EPs whose tokens hide. That does not depend on how many groups there are."""
    return {group.EP for group in _expert_groups(s) if _tokens_hide(group)}


def _floors(s: Setup, widths: set[float]) -> dict[str, float]:
    """By the name of the split, the simplest first."""
    floors = {"FSDP alone": mixed.fsdp_alone_floor(s)}
    floors[f"TP\xa0=\xa0{mixed.tp_of_lowest_floor(s):,.0f}"] = mixed.whole_floor(s)
    groups = (group for group in _expert_groups(s) if group.EP in widths)
    return floors | {f"EP\xa0=\xa0{group.EP:,.0f}": _weights_floor(group) for group in groups}


@quantity("check.floor", "tokens", "The lowest floor that FSDP reaches alone, or with a TP or EP that hides.")
def lowest_floor(s: Setup) -> float:
    return min(_floors(s, _widths_that_hide(s)).values())


@quantity("check.floor_split", "text", "The split that reaches that floor.")
def split_of_lowest_floor(s: Setup) -> str:
    floors = _floors(s, _widths_that_hide(s))
    return next(name for name, floor in floors.items() if at_least(min(floors.values()), floor))


def _stages_for_the_floor(s: Setup) -> tuple[float, float]:
    """The stages, and the floor that they reach. A smaller stage may have a lower one: one node's, say."""
    widths, chips = _widths_that_hide(s), round(s.N)
    for stages in pipeline.stage_counts(s, chips):
        stage = s.but(DP=chips // stages, TP=1)
        floor = min(_floors(stage, widths).values())
        if at_least(mixed.tokens_per_chip(stage), floor):
            return stages, floor
    raise NotApplicable("No pipeline that divides the chips and the layers gives each chip enough tokens.")


@quantity("check.pp", "number", "The fewest stages that lift each chip's tokens to its floor; 1 for none.")
def pp_needed(s: Setup) -> float:
    """Weights must cross the network once a step, as under ZeRO-1: ZeRO-3 would undo the gain."""
    stages, _ = s.once(_stages_for_the_floor)
    # More stages would hide their hops even less.
    line = pipeline.across(s, stages, s.N)
    if not at_least(pipeline.math_seconds(line), pipeline.comms_seconds(line)):
        raise NotApplicable(
            f"It would take {stages:,.0f} stages, each too short to hide its hop to the next."
        )
    return stages


@quantity("check.stage_floor", "tokens", "The floor that those stages reach. A smaller group's may be lower.")
def stage_floor(s: Setup) -> float:
    return s.once(_stages_for_the_floor)[1]


@quantity("check.bubble", "percent", "The 1F1B bubble of those stages, if every sequence is a microbatch.")
def least_bubble(s: Setup) -> float:
    stages = looked_up("stages", pp_needed(s), like=s.B)
    return pipeline.bubble(s.but(PP=stages, microbatches=cp.sequences(s)))
