"""The changes that a run on Hugging Face's stack can be given: those that its own tool can make."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from shardwise.frameworks.common.framework import Framework, Objection, Rule
from shardwise.frameworks.transformers.changes import tool_changes
from shardwise.frameworks.transformers.choices import has_little_state
from shardwise.frameworks.transformers.features import suits_liger, uses_fsdp
from shardwise.job.job import Job
from shardwise.job.tools import TRL
from shardwise.parallel.layout import DEEPSPEED, Layout

Move = tuple[Layout, tuple[str, ...]]  # a layout to start from, and the keys that the search may then choose

_RECOMPUTE = ("recompute", "recompute_modules")
_STEP = ("microbatch", *_RECOMPUTE)
_ACTIVATIONS = "activations"
_AXES = ("tp", "cp", "replicas")


class StackMoves:
    def __init__(self, job: Job, layout: Layout, has_room: bool = False) -> None:
        self._tool, self._layout, self._has_room = tool_changes(job), layout, has_room

    def _objection(self, job: Job, layout: Layout) -> Objection | None:
        """What the run does already is allowed, whatever the tool is known to offer."""
        now = self._layout
        is_same_step = (layout.recompute, layout.offload) == (now.recompute, now.offload)
        if not is_same_step and layout.recompute not in self._tool.recomputations(layout):
            return Objection("Its tool cannot checkpoint so.")
        if not is_same_step and _ACTIVATIONS in layout.offload and layout.recompute != "full":
            return Objection("As in a plan, activations are worth offloading only as checkpoints.")
        if layout.liger_kernels and not now.liger_kernels and not suits_liger(job.model):
            return Objection("Liger has no kernels for this model.")
        is_same_library = (layout.sharding, bool(layout.zero)) == (now.sharding, bool(now.zero))
        for axis in set(_AXES) - set(self._tool.axes(layout)):
            if getattr(layout, axis) != getattr(now, axis) or (
                getattr(layout, axis) > 1 and not is_same_library
            ):
                return Objection("Its tool cannot split the run so.")
        return None

    def rules(self, framework: Framework) -> tuple[Rule, ...]:
        """The framework takes it on trust that another tool runs what TRL cannot. Advice must not."""
        strict = replace(self._tool.job, tool=TRL)

        def as_in_trl(rule: Rule) -> Rule:
            return rule._replace(check=lambda job, layout: rule.check(strict, layout))

        met = [rule for rule in framework.rules if not rule.check(strict, self._layout)]
        own = Rule(frozenset((*_AXES, "zero", "offload", "recompute")), self._objection)
        return (*framework.rules, *map(as_in_trl, met if self._tool.job.tool != TRL else ()), own)

    def _sharded(self, choice: dict[str, Any]) -> Layout:
        kept = (_ACTIVATIONS,) if _ACTIVATIONS in self._layout.offload else ()
        return self._layout.choosing(choice | {"offload": (*kept, *choice["offload"])})

    def _is_worth_trying(self, choice: dict[str, Any]) -> bool:
        """As in a plan, one GPU offloads with DeepSpeed. Adapters offload only for lack of room."""
        job, now = self._tool.job, self._layout
        if job.chips == 1 and choice["zero"] and choice["sharding"] != DEEPSPEED and not uses_fsdp(now):
            return False
        if not job.finetune or set(choice["offload"]) <= set(now.offload):
            return True
        return not self._has_room and ("weights" in choice["offload"] or not has_little_state(job))

    def _shardings(self) -> list[Layout]:
        return list(map(self._sharded, filter(self._is_worth_trying, self._tool.shardings(self._layout))))

    def _with_other_activations(self, layout: Layout) -> list[Layout]:
        states = tuple(part for part in layout.offload if part != _ACTIVATIONS)
        if states != layout.offload:
            return [layout._replace(offload=states)]
        # No measured run shows that offloading them saves time, so only a lack of room is a reason.
        may_offload = self._tool.offloads_activations() and not self._has_room
        return [layout._replace(offload=(_ACTIVATIONS, *states))] if may_offload else []

    def moves(self) -> Iterator[Move]:
        """Each change alone, and with the batch and the checkpointing that it makes room for."""
        layout, tool = self._layout, self._tool
        yield from ((layout, free) for free in (("microbatch",), _RECOMPUTE, _STEP))
        starts = [
            *map(layout.choosing, (*tool.kernels(layout), *tool.switches(layout))),
            *self._shardings(),
            *self._with_other_activations(layout),
        ]
        yield from product((start for start in dict.fromkeys(starts) if start != layout), ((), _STEP))
        yield from ((layout, (axis, "dp", "replicas", "microbatch")) for axis in tool.axes(layout))

    def whole_layouts(self) -> Iterator[Move]:
        """Every sharding, with its kernels as they are and with all of them fused."""
        layout, tool = self._layout, self._tool
        fused = {key: value for choice in tool.kernels(layout) for key, value in choice.items()}
        kernels: tuple[dict[str, Any], ...] = (
            {},
            fused,
            {key: fused[key] for key in fused if key != "attention_kernel"},
        )
        shardings = [layout, *self._shardings()]
        shardings += [one.choosing(choice) for one in shardings for choice in tool.switches(one)]
        shardings += [other for one in shardings for other in self._with_other_activations(one)]
        for start in dict.fromkeys(one.choosing(choice) for one, choice in product(shardings, kernels)):
            yield start, (*_STEP, "dp", *tool.axes(start))
