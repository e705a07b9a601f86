"""The layouts that the search considers for a job, one choice at a time."""

from collections.abc import Iterable, Iterator
from math import ceil, gcd
from typing import Any

from shardwise.errors import InputError
from shardwise.estimator.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors
from shardwise.planner.validity import most_virtual_stages, splits_heads

MAX_MESHES = 20_000


class Space:
    """Each method gives the options for one more choice. A layout with all of them made can run.

    A choice that is not yet made holds the value that takes the least memory, recomputation and ZeRO aside.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.pins = job, job.layout
        self._start = Layout(**job.layout)._replace(schedule="1f1b", virtual_stages=1)

    def _allowed(self, key: str, options: Iterable[Any]) -> list[Any]:
        return [option for option in options if self.pins.get(key, option) == option]

    def _pinned_or(self, key: str, usual: Iterable[Any]) -> Iterable[Any]:
        return (self.pins[key],) if key in self.pins else usual

    def meshes(self) -> list[Layout]:
        job, start, model = self.job, self._start, self.job.model
        if start.precision == "fp8" and job.hardware.C_fp8 is None:
            return []
        depths = [pp for pp in divisors(job.chips) if pp <= model.layers]
        scheduled, found = self.pins.keys() & {"schedule", "virtual_stages"}, []
        for tp in self._allowed("tp", divisors(gcd(job.chips, model.heads))):
            for pp in self._allowed("pp", depths) if splits_heads(model, tp) else ():
                rest, spare = divmod(job.chips, tp * pp)
                for cp in () if spare else self._allowed("cp", divisors(gcd(rest, job.seq_len))):
                    dp = rest // cp
                    if job.global_batch % (dp * start.microbatch) or dp % start.replicas:
                        continue
                    mesh = start._replace(tp=tp, pp=pp, dp=dp, cp=cp)
                    if self.pins.get("dp", dp) == dp and (not scheduled or self.schedules(mesh)):
                        found.append(mesh)
            if len(found) > MAX_MESHES:
                raise InputError(
                    f"{job.chips:,} chips divide in over {MAX_MESHES:,} ways for this job; pin tp, pp or cp"
                )
        return found

    def expert_splits(self, mesh: Layout) -> Iterator[list[Layout]]:
        """A list for each `expert_tp`, from the largest `ep` down, so that memory rises along it."""
        model, ranks = self.job.model, mesh.tp * mesh.dense_shards
        if not model.is_moe:
            yield from [[mesh]] if mesh.ep == mesh.expert_tp == 1 else []
            return
        for width in self._pinned_or("expert_tp", sorted({1, mesh.tp})):
            if ranks % width == model.expert_ffn % width == 0:
                degrees = self._allowed("ep", reversed(divisors(gcd(ranks // width, model.experts))))
                if degrees:
                    yield [mesh._replace(ep=ep, expert_tp=width) for ep in degrees]

    def zero_stages(self, layout: Layout) -> Iterable[int]:
        """Stage 0 is never faster than 1, and in a pipeline 2 is the same as 1."""
        return self._pinned_or("zero", (3, 2, 1) if layout.pp == 1 else (3, 1))

    def recomputes(self) -> Iterable[str]:
        return self._pinned_or("recompute", ("full", "selective", "none"))

    def microbatches(self, layout: Layout) -> Iterable[int]:
        """In rising order, as is their memory."""
        return self._pinned_or("microbatch", divisors(self.job.global_batch // layout.dp))

    def schedules(self, layout: Layout) -> list[tuple[str, int]]:
        """(schedule, virtual stages) pairs."""
        job, pp = self.job, layout.pp
        most = most_virtual_stages(job.model, pp)
        if "virtual_stages" in self.pins:
            chunks = [self.pins["virtual_stages"]]
        else:
            # The estimator takes a stage's chunks as equal, so they must divide its layers.
            chunks = list(reversed(divisors(ceil(job.model.layers / pp))))
        if job.global_batch // (layout.dp * layout.microbatch) % pp:
            most = 1  # frameworks interleave whole rounds of microbatches only
        options = [("1f1b", 1), ("zero-bubble", 1)][: 1 + (pp > 1)] if 1 in chunks else []
        options += [("interleaved", count) for count in chunks if 1 < count <= most]
        return [option for option in options if self.pins.get("schedule", option[0]) == option[0]]

    def replicas(self, layout: Layout) -> list[int]:
        """In rising order, as is their memory. ZeRO 2 and 3 keep at least two ranks to shard over."""
        if "replicas" in self.pins:
            return [layout.replicas]
        ranks, carved = layout.dp * layout.cp, layout.ep * layout.expert_tp
        return [
            copies
            for copies in divisors(layout.dp)
            if copies == 1
            or (layout.tp * ranks // copies % carved == 0 and (layout.zero < 2 or copies < ranks))
        ]
