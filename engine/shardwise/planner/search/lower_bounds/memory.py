"""Whether a layout can still fit once its other choices are made, and the fewest layers that make it fit.

A bound counts only the states, whole gradients and kept activations. Other buffers may rise or fall with any
choice.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from operator import attrgetter, mul
from typing import NamedTuple

from shardwise.estimator.execution import BACKWARD, BYTES, PARAMETERS, UPDATE, Allocation, LayerExecution
from shardwise.estimator.memory.activations import layer_activations, stage_activations
from shardwise.estimator.memory.peak import microbatches_held, stage_bytes
from shardwise.estimator.shards import Params, stage_params, tensor_split
from shardwise.estimator.stages import Stage, chunk_layers
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.space import Choice, Space

# The searched keys that `Executor.states` and `Executor.layers` read.
_SHARDING_KEYS = "tp", "pp", "ep", "expert_tp", "zero", "replicas", "offload"
_LAYER_KEYS = attrgetter(
    "tp", "cp", "ep", "expert_tp", "dispatcher", "expert_overlap", "offload", "recompute", "recompute_modules"
)
_ONE = Params(1.0)


class ActivationBudget(NamedTuple):
    """What a stage's states leave for activations, in bytes for each token of each microbatch in flight."""

    stage: Stage
    held: float  # microbatches
    chip: float
    host: float


def _remembering_layers(framework: Framework) -> Framework:
    """For one search, in which it describes each way of running the layers only once."""
    known: dict[tuple[object, ...], LayerExecution] = {}

    def layers(job: Job, layout: Layout) -> LayerExecution:
        key = _LAYER_KEYS(layout)
        how = known.get(key)
        if how is None:
            how = known[key] = framework.layers(job, layout)
        return how

    return replace(framework, layers=layers)


class MemoryBounds:
    def __init__(self, space: Space) -> None:
        self._space, self._work, self._job, self._framework = space, space.work, space.job, space.framework
        self._expert_degrees: dict[tuple[int, int, int], set[tuple[int, int]]] = {}
        self._rank_states: dict[tuple[object, ...], list[float]] = {}
        self._means: dict[tuple[object, ...], tuple[float, float]] = {}
        self._rank_params: dict[tuple[int, int, int, int], list[float]] = {}
        self._allocations: dict[tuple[object, ...], tuple[Allocation, ...]] = {}
        # Layouts that agree in these have the same states and transfers. `dp` follows from the others.
        self.sharding_of = attrgetter(*_SHARDING_KEYS, *(() if space.framework.shards_over_cp else ("cp",)))
        self.executor = _remembering_layers(space.framework)

    def layers(self, layout: Layout) -> LayerExecution:
        return self.executor.layers(self._job, layout)

    def state_bytes(self, layout: Layout, stage: Stage, moment: str = BACKWARD) -> tuple[float, float]:
        """The bytes of a stage's weights, gradients and optimizer state, on the chip and on the host."""
        sharding = self.sharding_of(layout)
        states = self._allocations.get(sharding)
        if states is None:
            states = self._allocations[sharding] = self._framework.states(self._job, layout)
        params, held = stage_params(self._work, stage, tensor_split(layout)), [0.0, 0.0]
        for one in states:
            if moment in one.during:
                count = _ONE if one.sized_by == BYTES else params[one.sized_by]
                held[one.on_host] += count.sharded_bytes(one.bytes_each, one.shards)
        return held[False], held[True]

    def mean_states(self, layout: Layout) -> tuple[float, float]:
        """The mean stage's states at their largest, on the chip and on the host."""
        sharding = self.sharding_of(layout)
        if sharding not in self._means:
            (whole,) = self._work.even_stages(1)
            backward, update = self.state_bytes(layout, whole), self.state_bytes(layout, whole, UPDATE)
            chip, host = map(max, backward, update)
            self._means[sharding] = chip / layout.pp, host / layout.pp
        return self._means[sharding]

    def fullness(self, layout: Layout, chip_bytes: float, host_bytes: float) -> float:
        """The share of the chip or the host that is taken. It is over 1 if the layout does not fit."""
        limit = self._space.limit(layout)
        return max(chip_bytes / max(1.0, limit.chip), host_bytes / max(1.0, limit.host))

    def mean_fullness(self, layout: Layout) -> float:
        """A lower bound on the fullness under any schedule."""
        return self.fullness(layout, *self.mean_states(layout))

    def fitting_expert_degrees(self, mesh: Layout) -> set[tuple[int, int]]:
        """The pairs of ep and expert_tp that may run on a mesh, with a sharding whose states fit."""
        space, unchosen = self._space, {"microbatch", "dispatcher", "expert_overlap"}
        if self._framework.shards_over_cp:
            mesh = mesh.choosing({"dp": mesh.dp * mesh.cp, "cp": 1})
            unchosen |= {"dp", "cp"}
        key = mesh.tp, mesh.cp, mesh.pp
        if key not in self._expert_degrees:
            rules = [*space.early_rules("experts", unchosen), *space.early_rules("sharding", unchosen)]
            shardings, self._expert_degrees[key] = space.possible_sharding(mesh), set()
            for ep, expert_tp in {(one.get("ep", 1), one.get("expert_tp", 1)) for one in space.experts(mesh)}:
                for sharding in shardings:
                    layout = mesh.choosing({"ep": ep, "expert_tp": expert_tp, **sharding})
                    if (
                        not any(rule.check(self._job, layout) for rule in rules)
                        and self.mean_fullness(layout) <= 1
                    ):
                        self._expert_degrees[key].add((ep, expert_tp))
                        # What suits one pair is the likeliest to suit the next.
                        shardings = [sharding, *(other for other in shardings if other is not sharding)]
                        break
        return self._expert_degrees[key]

    def _params(self, layout: Layout, stage: Stage) -> float:
        return sum(stage_params(self._work, stage, tensor_split(layout))[PARAMETERS])

    def free_bytes(self, layout: Layout, ranks: Sequence[LeastStage]) -> list[float]:
        """What the states leave on each rank."""
        chip, sharding = self._space.limit(layout).chip, self.sharding_of(layout)
        states = self._rank_states.get(sharding)
        if states is None:
            states = [min([self.state_bytes(layout, stage)[0] for stage in one.stages()]) for one in ranks]
            self._rank_states[sharding] = states
        return [chip - taken for taken in states]

    def less_gradients(
        self, free_bytes: list[float], layout: Layout, ranks: Sequence[LeastStage], bytes_each: float
    ) -> list[float]:
        """What is left on each rank beside so many bytes of whole gradient for each parameter."""
        if not bytes_each:
            return free_bytes
        key = layout.tp, layout.pp, layout.ep, layout.expert_tp
        if key not in self._rank_params:
            self._rank_params[key] = [
                min([self._params(layout, stage) for stage in one.stages()]) for one in ranks
            ]
        held = zip(free_bytes, self._rank_params[key], strict=True)
        return [free - bytes_each * params for free, params in held]

    def kept_fullness(self, layout: Layout) -> float:
        """A lower bound on the fullness of a whole layout."""
        each = layer_activations(self._work, self.layers(layout).checkpoints, tensor_split(layout))
        kept = [layer.kept for layer in each]
        over = self._job.microbatch_tokens(layout) * max(
            one.held * (sum(map(mul, one.stage.layers, kept)) - one.chip)
            for one in self.activation_budgets(layout)
        )
        return self.fullness(layout, self._space.limit(layout).chip + over, 0.0)

    def activation_budgets(self, layout: Layout, replicas: Choice | None = None) -> list[ActivationBudget]:
        """With `replicas`, the layout has not chosen its own, and has the states of these."""
        found, tokens, limit = [], self._job.microbatch_tokens(layout), self._space.limit(layout)
        replicated = layout.choosing(replicas) if replicas else layout
        gradient_bytes = self._framework.whole_gradient_bytes(self._job, layout)
        for stage in self._work.stages(layout, by_layers=False):
            chip, host = self.state_bytes(replicated, stage)
            if gradient_bytes:
                chip += gradient_bytes * self._params(layout, stage)
            held = microbatches_held(self._job, layout, stage)
            free = (limit.chip - chip) / (held * tokens), (limit.host - host) / (held * tokens)
            found.append(ActivationBudget(stage, held, *free))
        return found

    def _most_saved(self, layout: Layout) -> float:
        """For each token, by covering one more layer of each chunk."""
        how, split = self.layers(layout), tensor_split(layout)
        covered, others = (
            layer_activations(self._work, one, split) for one in (how.checkpoints, how.other_checkpoints)
        )
        saved = max(other.kept + other.excess - one.kept for one, other in zip(covered, others, strict=True))
        return max(1e-9, saved * layout.virtual_stages)

    def least_layers(self, layout: Layout, budgets: list[ActivationBudget]) -> int:
        """A lower bound on the layers of each chunk that must be covered."""
        how, split = self.layers(layout), tensor_split(layout)
        uncovered = how._replace(checkpoints=how.other_checkpoints)
        excess = max(
            stage_activations(self._work, one.stage, uncovered, split).kept - one.chip for one in budgets
        )
        return max(1, ceil(excess / self._most_saved(layout) - 1e-9))

    def overflow(self, layout: Layout) -> float | None:
        """The bytes too many on the chip of the first stage that does not fit. It is None if they all fit."""
        limit, error = self._space.limit(layout), memory_error(self._job, layout)
        for chip, host in stage_bytes(self._work, self.executor, layout, error):
            if not limit.holds(chip, host):
                return chip - limit.chip
        return None

    def fitted(self, layout: Layout, budgets: list[ActivationBudget]) -> Layout | None:
        """The layout if it fits, covering as few layers as will do where the search may count them."""
        space, key = self._space, self._space.counted_key(layout)
        if key:
            longest, layers = max(chunk_layers(self._job, layout)), self.least_layers(layout, budgets)
            in_flight = self._job.microbatch_tokens(layout) * max(one.held for one in budgets)
            saved = self._most_saved(layout) * in_flight
            while layers < longest:
                counted = layout.choosing({key: layers})
                if not space.allows("losses", counted):
                    break
                if (overflow := self.overflow(counted)) is None:
                    return counted
                layers += max(1, ceil(overflow / saved - 1e-9))
        return layout if space.allows("losses", layout) and self.overflow(layout) is None else None
