"""What the layers keep of one sequence, operator by operator, when some operators are recomputed."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from shardwise.catalog.blocks.operator import SCORES, Operator
from shardwise.catalog.layers import Layer, Sublayer
from shardwise.chapter.estimated.jobs import TEXTBOOK, cheap_modules, mesh, workload
from shardwise.chapter.rooflines.setup import Setup
from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.flops import layer_flops
from shardwise.estimator.memory.checkpointing import checkpoint, saved_tensors
from shardwise.estimator.memory.peak import allocated_bytes
from shardwise.estimator.shards import layer_widths, tensor_split
from shardwise.estimator.workload import Workload
from shardwise.explorable.explaining.term import looked_up
from shardwise.parallel.layout import Layout


class Kept(NamedTuple):
    """For one layer and one sequence, on one of TP chips."""

    tensors: dict[str, float]  # bytes, by the operator whose output each is
    rerun: frozenset[str]  # the operators that run a second time

    @property
    def total(self) -> float:
        return sum(self.tensors.values())


def one_sequence(s: Setup) -> Workload:
    return workload(s, round(s.TP), s.T, 1)


def usual_layer(work: Workload) -> Layer:
    """The kind that the model has most of."""
    return Counter(work.job.layers).most_common(1)[0][0]


def tp_group(s: Setup, sequence_parallel: bool = True, flash: bool = True) -> Layout:
    return mesh(s, 1, s.TP)._replace(sequence_parallel=sequence_parallel, flash_attention=flash)


def marked_in(work: Workload, layer: Layer, choice: str) -> frozenset[str]:
    """The operators that a value of the variable `recomputed` names."""
    if choice == "cheap":
        return layer.operators_of(cheap_modules(work.job))
    names = frozenset(layer.operators)
    return names if choice == "all" else names.intersection(choice.split(","))


def _checkpoint(layer: Layer, layout: Layout, marked: Collection[str]) -> Checkpoint:
    saved = saved_tensors(layer, fp8=False, flash_attention=layout.flash_attention)
    # An output that no gradient reads is never kept. It is made again if a marked operator needs it.
    unread = layer.operators.keys() - checkpoint(layer, saved).kept.keys()
    return checkpoint(layer, saved, {*marked, *unread})


def kept_by(work: Workload, layer: Layer, layout: Layout, marked: Collection[str] = ()) -> Kept:
    chosen, widths = _checkpoint(layer, layout, marked), layer_widths(work, layer, tensor_split(layout), 1.0)
    tokens = layer.loops * work.job.seq_len
    return Kept({name: each * widths[name] * tokens for name, each in chosen.kept.items()}, chosen.recomputed)


def kept_by_all(work: Workload, layout: Layout, choice: str = "none") -> float:
    kinds = Counter(work.job.layers).items()
    return sum(count * kept_by(work, one, layout, marked_in(work, one, choice)).total for one, count in kinds)


def rerun_share(layer: Layer, operator: Operator, seq_len: int) -> float:
    """The operator's forward FLOPs, over those of the whole layer's forward and backward passes."""
    alone = Layer(layer.kind, (Sublayer((operator,)),), layer.loops)
    return layer_flops(alone, seq_len, backward=False).total / layer_flops(layer, seq_len).total


def logit_bytes(work: Workload, layout: Layout) -> float:
    (stage,) = work.stages(layout)
    sized = allocated_bytes(work, layout, stage, TEXTBOOK.buffers(work.job, layout))
    return sum(size for one, size in sized if one.part == "logits")


def _by_the_token(s: Setup, total: float) -> float:
    return s.T * looked_up("bytes a token", total / float(s.T), like=s.T)


def layer(s: Setup) -> float:
    work = one_sequence(s)
    return _by_the_token(s, kept_by(work, usual_layer(work), tp_group(s)).total)


def unsplit(s: Setup) -> float:
    work = one_sequence(s)
    return _by_the_token(s, kept_by(work, usual_layer(work), tp_group(s, sequence_parallel=False)).total)


def scores(s: Setup) -> float:
    work = one_sequence(s)
    kinds = work.job.layer_kinds
    return _by_the_token(
        s, max(kept_by(work, one, tp_group(s, flash=False)).tensors[SCORES] for one in kinds)
    )


def model(s: Setup) -> float:
    return _by_the_token(s, kept_by_all(one_sequence(s), tp_group(s)))


def inputs(s: Setup) -> float:
    return _by_the_token(s, kept_by_all(one_sequence(s), tp_group(s), "all"))


def logits(s: Setup) -> float:
    return _by_the_token(s, logit_bytes(one_sequence(s), tp_group(s)))
