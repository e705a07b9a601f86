"""The layouts that the search considers for a job under one framework, a few keys at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import product
from math import ceil, gcd
from typing import Any

from shardwise.catalog.layers import aligned_chunks
from shardwise.catalog.model import REUSED
from shardwise.catalog.parameters import head_params
from shardwise.errors import InputError
from shardwise.estimator.flops import outer_flops
from shardwise.estimator.memory.peak import Capacity, capacity
from shardwise.estimator.stages import even_chunks, split_layers
from shardwise.estimator.validity import memory_problem, most_stages, schedule_problem, splits_blocks
from shardwise.estimator.workload import Workload
from shardwise.frameworks.common.framework import Framework, Objection, Rule
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.torus import divisors
from shardwise.planner.defaults import implied_choices
from shardwise.planner.headroom import headroom

MAX_MESHES = 20_000
# The keys that each level chooses. Until then they hold their defaults. The others are never searched.
LEVELS = {
    "meshes": ("tp", "pp", "dp", "cp"),
    "microbatches": ("microbatch",),
    "experts": ("ep", "expert_tp", "expert_overlap", "dispatcher"),
    "sharding": ("zero", "offload"),
    "replicas": ("replicas",),
    "schedules": ("schedule", "virtual_stages", "stage_layers"),
    "recomputation": ("recompute", "recompute_modules"),
    "losses": ("chunked_loss", "recompute_layers", "offload_layers"),
}
SEARCHED = tuple(key for keys in LEVELS.values() for key in keys)
# The experts' keys at their defaults, where a layer keeps least.
NO_EXPERT_SPLIT = {"ep": 1, "expert_tp": 1, "dispatcher": "alltoall", "expert_overlap": False}

Choice = dict[str, Any]  # values for one level's keys
# The share of usable memory that a layout must leave free. Choosing more of a layout must never lower it.
Headroom = Callable[[Layout], float]


def no_headroom(layout: Layout) -> float:
    return 0.0


class Space:
    """Each level's method lists its choices. A layout that `take` has allowed at every level can run."""

    def __init__(
        self, work: Workload, framework: Framework, free: Headroom | None = None, variant: int = 0
    ) -> None:
        self.work, self.job, self.framework = work, work.job, framework
        self.capacity, self._free = capacity(work.job, framework), free or partial(headroom, work.job)
        self.pins = implied_choices(work.job)
        self._variant, usual = variant, framework.variants(work.job)[variant]
        self.menu = framework.menu(work.job.pinned(**{**usual, **self.pins}) if usual else work.job)
        # A layer that reuses an indexer's choice must share a chunk with the layer that made it.
        self.aligns_chunks = self.menu.stage_layers and REUSED in work.model.attention_pattern
        # Samples of uneven lengths can gain by being split, since ranks then share the longest.
        self._may_unsplit = (
            self.pins.keys().isdisjoint(("cp", "dp", "microbatch")) and not self.job.mean_seq_len
        )
        self._objections: dict[Rule, Objection] = {}  # the first that each rule has made
        self._start = Layout(**{**usual, **self.pins})._replace(framework=framework.key)
        self._rules: dict[str, list[Rule]] = {level: [] for level in LEVELS}
        # A pinned key is known from the start, unless it only refines a choice that is still to be made.
        known = {key for key in self.pins if getattr(self._start.settled(), key) == self.pins[key]}
        known -= {"recompute_modules", "stage_layers"}
        for rule in framework.rules:
            due = [level for level, keys in LEVELS.items() if rule.keys.intersection(keys) - known]
            self._rules[due[-1] if due else "meshes"].append(rule)
        self._limits: dict[Layout, Capacity] = {}
        self._schedules: dict[tuple[int, bool], list[Choice]] = {}
        self._possible: dict[tuple[str, int, bool], list[Choice]] = {}

    def leaving(self, free: Headroom) -> "Space":
        """The same layouts, with another headroom than the job's."""
        return Space(self.work, self.framework, free, self._variant)

    def limit(self, layout: Layout) -> Capacity:
        """What this layout may take. Whatever follows from a partly chosen one may take no more."""
        limit = self._limits.get(layout)
        if limit is None:
            limit = self._limits[layout] = self.capacity.less(self._free(layout))
        return limit

    def without(self, layout: Layout, keys: Iterable[str]) -> Layout:
        """As it was before these keys were chosen."""
        return layout.choosing({key: getattr(self._start, key) for key in keys})

    def allows(self, level: str, layout: Layout) -> bool:
        for rule in self._rules[level]:
            if objection := rule.check(self.job, layout):
                self._objections.setdefault(rule, objection)
                return False
        return True

    def furthest_objection(self) -> Objection | None:
        """What stopped the layouts that met the most rules. Those got past every earlier objection."""
        objected = [rule for rules in self._rules.values() for rule in rules if rule in self._objections]
        return self._objections[objected[-1]] if objected else None

    def take(self, level: str, layout: Layout, choice: Choice) -> Layout | None:
        """The layout with one more level chosen, unless it cannot run."""
        layout = layout.choosing(choice)
        if level == "schedules" and schedule_problem(self.job, layout):
            return None
        if level == "recomputation" and (layout.recompute_layers or layout.offload_layers):
            layout = layout.settled()
            if memory_problem(layout):
                return None
        return layout if self.allows(level, layout) else None

    def branches(self, level: str, layout: Layout) -> Iterator[Layout]:
        choices: list[Choice] = getattr(self, level)(layout)
        return filter(None, (self.take(level, layout, choice) for choice in choices))

    def early_rules(self, level: str, unchosen: Collection[str]) -> list[Rule]:
        """A later level's rules that can be tried ahead, since they read none of these keys."""
        return [rule for rule in self._rules[level] if rule.keys.isdisjoint(unchosen)]

    def _possible_on(self, pp: int, level: str, choices: Iterable[Choice]) -> Iterator[Choice]:
        """Leaves out the choices that the rules refuse on every pipeline of this depth."""
        rules = self.early_rules(level, unchosen=set(SEARCHED) - {"pp", *LEVELS[level]})
        for choice in choices:
            layout = self._start.choosing({"pp": pp, **choice})
            # Rules take the schedule to be valid, and whether it is may depend on the microbatches.
            undecided = level == "schedules" and schedule_problem(self.job, layout)
            if undecided or not any(rule.check(self.job, layout) for rule in rules):
                yield choice

    def possible_sharding(self, layout: Layout) -> list[Choice]:
        """Those of `sharding` that some layout with so many stages may take."""
        key = "sharding", layout.pp, False
        if key not in self._possible:
            self._possible[key] = list(self._possible_on(layout.pp, "sharding", self.sharding(layout)))
        return self._possible[key]

    def possible_schedules(self, pp: int, whole_rounds: bool) -> list[Choice]:
        """The same for `pipelines`."""
        key = "schedules", pp, whole_rounds
        if key not in self._possible:
            self._possible[key] = list(self._possible_on(pp, "schedules", self.pipelines(pp, whole_rounds)))
        return self._possible[key]

    def _matching(self, key: str, options: Iterable[Any]) -> list[Any]:
        return [option for option in options if self.pins.get(key, option) == option]

    def _pinned_or(self, key: str, usual: Iterable[Any]) -> Iterable[Any]:
        return (self.pins[key],) if key in self.pins else usual

    def meshes(self) -> list[Layout]:
        return self._meshes

    @cached_property
    def _meshes(self) -> list[Layout]:
        job, start, model, found = self.job, self._start, self.job.model, []
        depths = self._matching("pp", (pp for pp in divisors(job.chips) if pp <= most_stages(model)))
        for tp in self._matching("tp", divisors(gcd(job.chips, model.heads))):
            for pp in depths if splits_blocks(job, tp) else ():
                rest, spare = divmod(job.chips, tp * pp)
                for cp in () if spare else self._matching("cp", divisors(gcd(rest, job.seq_len))):
                    dp = rest // cp
                    divides = job.global_batch % (dp * start.microbatch) == dp % start.replicas == 0
                    if divides and self.pins.get("dp", dp) == dp and splits_blocks(job, tp, cp):
                        found.append(start.choosing({"tp": tp, "pp": pp, "dp": dp, "cp": cp}))
            if len(found) > MAX_MESHES:
                raise InputError(
                    f"{job.chips:,} chips divide in over {MAX_MESHES:,} ways for this job; pin tp, pp or cp"
                )
        return [mesh for mesh in found if self.allows("meshes", mesh)]

    def microbatches(self, layout: Layout) -> list[Choice]:
        """From the smallest up."""
        sizes = self._pinned_or("microbatch", divisors(self.job.global_batch // layout.dp))
        if layout.cp > 1 and self._may_unsplit:
            # Where the context-parallel ranks could take whole sequences, that is no slower and no larger.
            sizes = [size for size in sizes if size % layout.cp]
        return [{"microbatch": size} for size in sizes]

    def experts(self, layout: Layout) -> list[Choice]:
        """For each `expert_tp`, from the largest `ep` down."""
        model, ranks = self.job.model, layout.tp * layout.dense_shards
        if not model.is_moe:
            return [{}] if layout.ep == layout.expert_tp == 1 else []
        return [
            {"ep": ep, "expert_tp": width, "expert_overlap": overlap, "dispatcher": dispatcher}
            for width in self._pinned_or("expert_tp", sorted({1, layout.tp}))
            if ranks % width == model.expert_ffn % width == 0
            for ep in self._matching("ep", reversed(divisors(gcd(ranks // width, model.experts))))
            for overlap in self._pinned_or("expert_overlap", self.menu.expert_overlap if ep > 1 else (False,))
            for dispatcher in self._dispatchers(ep)
        ]

    def _dispatchers(self, ep: int) -> Iterable[str]:
        return self._pinned_or("dispatcher", self.menu.dispatcher if ep > 1 else ("alltoall",))

    def with_each_dispatcher(self, layout: Layout) -> Iterator[Layout]:
        """Its own first."""
        yield layout
        others = ({"dispatcher": one} for one in self._dispatchers(layout.ep) if one != layout.dispatcher)
        yield from filter(None, (self.take("experts", layout, choice) for choice in others))

    def offloads(self) -> Iterable[tuple[str, ...]]:
        return self._pinned_or("offload", self.menu.offload)

    def sharding(self, layout: Layout) -> list[Choice]:
        choices = product(self._pinned_or("zero", self.menu.zero), self.offloads())
        return [{"zero": zero, "offload": parts} for zero, parts in choices]

    def replicas(self, layout: Layout) -> list[Choice]:
        """From the fewest up. ZeRO 2 and 3 keep at least two ranks to shard over."""
        ranks, carved = layout.dp * layout.cp, layout.ep * layout.expert_tp
        counts = (
            copies
            for copies in (divisors(layout.dp) if self.menu.replicas else (1,))
            if copies == 1
            or (layout.tp * ranks // copies % carved == 0 and (layout.zero < 2 or copies < ranks))
        )
        return [{"replicas": copies} for copies in self._pinned_or("replicas", counts)]

    def schedule_options(self, pp: int) -> list[tuple[str, int]]:
        """(schedule, virtual stages) pairs. Chunks are priced as equal, so they divide a stage's layers."""
        even = divisors(ceil(self.job.model.layers / pp)) if pp > 1 else (1,)
        found = []
        for name in self._pinned_or("schedule", self.menu.schedules if pp > 1 else ("1f1b",)):
            fewest, most = SCHEDULES[name].fewest_chunks, SCHEDULES[name].most_chunks
            for chunks in self._pinned_or("virtual_stages", (most,) if most else even):
                if fewest <= chunks <= (most or chunks):
                    found.append((name, chunks))
        return found

    def _beside_head(self, pp: int) -> int | None:
        """The layers for the head's stage that best even out the FLOPs, if fewer than its even share do."""
        model, flops = self.job.model, self.work.flops_per_token
        head_flops = outer_flops(self.job, head_params(model))
        head_in_layers = head_flops * model.layers / (flops.total - head_flops)

        def longest(held: int) -> float:
            return max(held + head_in_layers, ceil((model.layers - held) / (pp - 1)))

        best = min(range(model.layers // pp, 0, -1), key=longest)
        return best if best < model.layers // pp else None

    def _splits(self, schedule: str, pp: int, chunks: int, beside_head: int | None) -> list[tuple[int, ...]]:
        """The even split, which is written as none, and one that spares the head's stage."""
        model = self.job.model
        uneven = [split_layers(model.layers, schedule, pp, chunks, beside_head)] if beside_head else []
        if not (self.aligns_chunks and pp > 1):
            return [(), *uneven]
        plain = [even_chunks(self.job, schedule, pp, chunks), *uneven]
        aligned = dict.fromkeys(aligned_chunks(model, split) for split in plain)
        return [(), *uneven, *(split for split in aligned if all(split) and split not in plain)]

    def pipelines(self, pp: int, whole_rounds: bool) -> Iterator[Choice]:
        beside_head = self._beside_head(pp) if pp > 1 and self.menu.stage_layers else None
        for name, chunks in self.schedule_options(pp):
            if whole_rounds or chunks == 1 or SCHEDULES[name].most_chunks:
                for split in self._pinned_or("stage_layers", self._splits(name, pp, chunks, beside_head)):
                    fitting = split if len(split) == pp * chunks else ()
                    yield {"schedule": name, "virtual_stages": chunks, "stage_layers": fitting}

    def whole_rounds(self, layout: Layout) -> bool:
        """A looped schedule has several chunks only for whole rounds of microbatches, or if pinned."""
        return self.job.microbatches(layout) % layout.pp == 0 or "virtual_stages" in self.pins

    def schedules(self, layout: Layout) -> list[Choice]:
        key = layout.pp, self.whole_rounds(layout)
        if key not in self._schedules:
            self._schedules[key] = list(self.pipelines(*key))
        return self._schedules[key]

    def recomputation(self, layout: Layout) -> list[Choice]:
        """A pin of no modules means the usual ones."""
        usual = self.menu.recompute_modules
        if "recompute_modules" in self.pins:
            usual = (self.pins["recompute_modules"],) if self.pins["recompute_modules"] else usual[:1]
        return [
            {"recompute": kind, "recompute_modules": modules}
            for kind in self._pinned_or("recompute", self.menu.recompute)
            for modules in (usual if kind == "selective" else [()])
        ]

    def counted_key(self, layout: Layout) -> str | None:
        """The key that limits this layout's saving to some layers, if the search may set it."""
        full, offloads = layout.recompute == "full", "activations" in layout.offload
        if full and not offloads and self.menu.recompute_layers:
            return None if self.pins.keys() & {"recompute", "recompute_layers"} else "recompute_layers"
        if offloads and not full and self.menu.offload_layers:
            return None if self.pins.keys() & {"offload", "offload_layers"} else "offload_layers"
        return None

    def losses(self, layout: Layout) -> list[Choice]:
        return [{"chunked_loss": one} for one in self._pinned_or("chunked_loss", self.menu.chunked_loss)]


def spaces_of(work: Workload, framework: Framework, free: Headroom | None = None) -> list[Space]:
    """One for each of the framework's variants."""
    return [Space(work, framework, free, variant) for variant in range(len(framework.variants(work.job)))]
