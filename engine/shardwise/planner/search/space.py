"""The layouts that the search considers for a job under one framework, a few keys at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from math import ceil, gcd
from typing import Any

from shardwise.catalog.parameters import head_params
from shardwise.errors import InputError
from shardwise.estimator.stages import split_layers
from shardwise.estimator.validity import memory_problem, schedule_problem, splits_heads
from shardwise.estimator.workload import Workload
from shardwise.frameworks.framework import Framework, Rule
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.torus import divisors
from shardwise.planner.defaults import implied_choices

MAX_MESHES = 20_000
# The keys that each level chooses. Until then they hold their defaults. The others are never searched.
LEVELS = {
    "meshes": ("tp", "pp", "dp", "cp"),
    "microbatches": ("microbatch",),
    "experts": ("ep", "expert_tp", "dispatcher", "expert_overlap"),
    "sharding": ("zero", "offload"),
    "schedules": ("schedule", "virtual_stages", "stage_layers"),
    "replicas": ("replicas",),
    "recomputation": ("recompute", "recompute_modules"),
    "finishes": ("recompute_layers", "offload_layers", "chunked_loss"),
}
SEARCHED = tuple(key for keys in LEVELS.values() for key in keys)


class Space:
    """Each level's method gives the options that the framework allows. A layout through all of them runs."""

    def __init__(self, work: Workload, framework: Framework) -> None:
        self.work, self.job, self.framework = work, work.job, framework
        self.pins = implied_choices(work.job)
        self.menu = framework.menu(work.job)
        self.objections: Counter[str] = Counter()
        self._start = Layout(**self.pins)._replace(framework=framework.key)
        self._rules: dict[str, list[Rule]] = {level: [] for level in LEVELS}
        # A pinned key is known from the start, unless it only refines a choice that is still to be made.
        known = {key for key in self.pins if getattr(self._start.settled(), key) == self.pins[key]}
        known -= {"recompute_modules", "stage_layers"}
        for rule in framework.rules:
            due = [level for level, keys in LEVELS.items() if rule.keys.intersection(keys) - known]
            self._rules[due[-1] if due else "meshes"].append(rule)

    def allows(self, level: str, layout: Layout) -> bool:
        for rule in self._rules[level]:
            if objection := rule.check(self.job, layout):
                self.objections[objection.reason] += 1
                return False
        return True

    def _allowed(self, level: str, layouts: Iterable[Layout]) -> Iterator[Layout]:
        return (layout for layout in layouts if self.allows(level, layout))

    def _matching(self, key: str, options: Iterable[Any]) -> list[Any]:
        return [option for option in options if self.pins.get(key, option) == option]

    def _pinned_or(self, key: str, usual: Iterable[Any]) -> Iterable[Any]:
        return (self.pins[key],) if key in self.pins else usual

    def meshes(self) -> list[Layout]:
        job, start, model, found = self.job, self._start, self.job.model, []
        depths = self._matching("pp", (pp for pp in divisors(job.chips) if pp <= model.layers))
        for tp in self._matching("tp", divisors(gcd(job.chips, model.heads))):
            for pp in depths if splits_heads(model, tp) else ():
                rest, spare = divmod(job.chips, tp * pp)
                for cp in () if spare else self._matching("cp", divisors(gcd(rest, job.seq_len))):
                    dp = rest // cp
                    divides = job.global_batch % (dp * start.microbatch) == dp % start.replicas == 0
                    if divides and self.pins.get("dp", dp) == dp:
                        found.append(start._replace(tp=tp, pp=pp, dp=dp, cp=cp))
            if len(found) > MAX_MESHES:
                raise InputError(
                    f"{job.chips:,} chips divide in over {MAX_MESHES:,} ways for this job; pin tp, pp or cp"
                )
        return list(self._allowed("meshes", found))

    def microbatches(self, layout: Layout) -> Iterator[Layout]:
        """From the smallest up."""
        sizes = self._pinned_or("microbatch", divisors(self.job.global_batch // layout.dp))
        return self._allowed("microbatches", (layout._replace(microbatch=size) for size in sizes))

    def _expert_choices(self, layout: Layout) -> Iterator[Layout]:
        model, menu, ranks = self.job.model, self.menu, layout.tp * layout.dense_shards
        for width in self._pinned_or("expert_tp", sorted({1, layout.tp})):
            if ranks % width == model.expert_ffn % width == 0:
                for ep in self._matching("ep", reversed(divisors(gcd(ranks // width, model.experts)))):
                    ways = self._pinned_or("dispatcher", menu.dispatcher if ep > 1 else ("alltoall",))
                    overlaps = self._pinned_or("expert_overlap", menu.expert_overlap if ep > 1 else (False,))
                    for way, overlap in product(ways, overlaps):
                        yield layout._replace(ep=ep, expert_tp=width, dispatcher=way, expert_overlap=overlap)

    def experts(self, layout: Layout) -> Iterator[Layout]:
        """For each `expert_tp`, from the largest `ep` down."""
        if self.job.model.is_moe:
            return self._allowed("experts", self._expert_choices(layout))
        return self._allowed("experts", [layout] if layout.ep == layout.expert_tp == 1 else [])

    def sharding(self, layout: Layout) -> Iterator[Layout]:
        choices = product(
            self._pinned_or("zero", self.menu.zero), self._pinned_or("offload", self.menu.offload)
        )
        return self._allowed(
            "sharding", (layout._replace(zero=zero, offload=parts) for zero, parts in choices)
        )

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
        head_flops = 6 * head_params(model)
        head_in_layers = head_flops * model.layers / (flops.total - head_flops)

        def longest(held: int) -> float:
            return max(held + head_in_layers, ceil((model.layers - held) / (pp - 1)))

        best = min(range(model.layers // pp, 0, -1), key=longest)
        return best if best < model.layers // pp else None

    def _schedule_choices(self, layout: Layout) -> Iterator[Layout]:
        pp, layers = layout.pp, self.job.model.layers
        beside_head = self._beside_head(pp) if pp > 1 and self.menu.stage_layers else None
        whole_rounds = self.job.microbatches(layout) % pp == 0 or "virtual_stages" in self.pins
        for name, chunks in self.schedule_options(pp):
            if whole_rounds or chunks == 1 or SCHEDULES[name].most_chunks:
                uneven = [split_layers(layers, name, pp, chunks, beside_head)] if beside_head else []
                for split in self._pinned_or("stage_layers", [(), *uneven]):
                    split = split if len(split) == pp * chunks else ()
                    yield layout._replace(schedule=name, virtual_stages=chunks, stage_layers=split)

    def schedules(self, layout: Layout) -> Iterator[Layout]:
        runnable = (one for one in self._schedule_choices(layout) if not schedule_problem(self.job, one))
        return self._allowed("schedules", runnable)

    def replicas(self, layout: Layout) -> Iterator[Layout]:
        """From the fewest up. ZeRO 2 and 3 keep at least two ranks to shard over."""
        ranks, carved = layout.dp * layout.cp, layout.ep * layout.expert_tp
        counts = (
            copies
            for copies in divisors(layout.dp)
            if copies == 1
            or (layout.tp * ranks // copies % carved == 0 and (layout.zero < 2 or copies < ranks))
        )
        return self._allowed(
            "replicas", (layout._replace(replicas=n) for n in self._pinned_or("replicas", counts))
        )

    def recompute_options(self) -> list[tuple[str, tuple[str, ...]]]:
        """(recompute, modules) pairs. A pin of no modules means the usual ones."""
        usual = self.menu.recompute_modules
        if "recompute_modules" in self.pins:
            usual = (self.pins["recompute_modules"],) if self.pins["recompute_modules"] else usual[:1]
        return [
            (kind, modules)
            for kind in self._pinned_or("recompute", self.menu.recompute)
            for modules in (usual if kind == "selective" else [()])
        ]

    def recomputation(self, layout: Layout) -> Iterator[Layout]:
        choices = (
            layout._replace(recompute=kind, recompute_modules=modules)
            for kind, modules in self.recompute_options()
        )
        if layout.recompute_layers or layout.offload_layers:
            choices = (one for one in map(Layout.settled, choices) if not memory_problem(one))
        return self._allowed("recomputation", choices)

    def counted_key(self, layout: Layout) -> str | None:
        """The key that limits this layout's saving to some layers, if the search may set it."""
        full, offloads = layout.recompute == "full", "activations" in layout.offload
        if full and not offloads and self.menu.recompute_layers:
            return None if self.pins.keys() & {"recompute", "recompute_layers"} else "recompute_layers"
        if offloads and not full and self.menu.offload_layers:
            return None if self.pins.keys() & {"offload", "offload_layers"} else "offload_layers"
        return None

    def losses(self, layout: Layout) -> Iterator[Layout]:
        chunked = self._pinned_or("chunked_loss", self.menu.chunked_loss)
        return (layout._replace(chunked_loss=one) for one in chunked)

    def after_meshes(self) -> tuple[Callable[[Layout], Iterator[Layout]], ...]:
        """The levels between the meshes and the finishes, in order."""
        return (
            self.microbatches,
            self.experts,
            self.sharding,
            self.schedules,
            self.replicas,
            self.recomputation,
        )
