"""A plain description of how a layout runs. A framework writes it, and the estimator prices it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from shardwise.estimator.time.modules import Modules
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

# The moments of a step at which memory may peak.
LOSS = "loss"  # the end of a forward pass, with every activation kept
BACKWARD = "backward"  # the last layer's backward pass, with what it rebuilds
LAST_BACKWARD = "end of backward"  # a microbatch's activations are gone, and all its gradients exist
UPDATE = "update"  # the optimizer's step, with no activations
MOMENTS = (LOSS, BACKWARD, LAST_BACKWARD, UPDATE)

# What an allocation can be sized by. Each counts elements on one chip, after TP, CP and EP and before ZeRO.
PARAMETERS = "parameters"  # all that its pipeline stage holds
MATRICES = "matrices"  # those of them in the layers' matmuls
LAYER = "layer"  # those of the stage's largest layer
EMBEDDING, HEAD = "embedding", "head"  # the input table and the output matrix; 0 on other stages
TRAINED = "trained"  # all the parameters, or the adapters. See also FROZEN and PACKED in `job.passes`.
LARGEST_PACKED = "largest packed"  # the 4-bit matrices of the one operator that has most
LOGITS = "logits"  # of a whole microbatch; 0 on other stages than the head's
HIDDEN = "hidden"  # a microbatch's tokens at the model's width, not split by TP
BYTES = "bytes"  # one, for a size that the framework works out itself
# The name of an operator, or LAYER_INPUT, counts that tensor for a microbatch, where it is largest.

# Where a transfer goes.
AMONG_SHARDS = "among shards"  # an AllGather or a ReduceScatter of the whole, among the ranks that shard it
AMONG_REPLICAS = "among replicas"  # an AllReduce of a rank's shard, among the ranks that hold the same one
TO_HOST = "to host"  # a rank's shard crosses the host link, in either direction
IN_HBM, IN_HOST = "in HBM", "in host memory"  # the optimizer reads and writes a rank's shard

# How context-parallel ranks share a sequence: by passing keys and values round, by gathering them all, or
# by trading their part of the sequence for a part of the heads.
RING, ALL_GATHER, ALL_TO_ALL = "ring", "all-gather", "all-to-all"

# Norms, gates and rotations: each is one kernel that was written by hand, or some are, or none is.
FUSED, MIXED, EAGER = "fused", "mixed", "eager"
COMPILED_REGIONS = "compiled regions"  # eager PyTorch in which some of them are compiled, each on its own


class Shards(NamedTuple):
    """The ranks that share one copy. `math.inf` leaves those parameters out of an allocation."""

    dense: float = 1
    expert: float = 1


WHOLE = Shards()


def zero_shards(layout: Layout) -> Shards:
    return Shards(layout.dense_shards, layout.expert_shards)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """What one layer keeps for its backward pass. Mappings give bytes for each element of a tensor.

    It is compared by identity, so a framework caches the function that makes it. See `checkpointing`.
    """

    kept: Mapping[str, float]
    offloaded: Mapping[str, float]  # kept in host memory, and not in `kept`
    rebuilt: Mapping[str, float]  # on the chip again while this layer's backward pass runs
    recomputed: frozenset[str]  # operators that run a second time
    regathers: bool = False  # as in `LayerExecution`, where it depends on what is recomputed


class LayerExecution(NamedTuple):
    """An overlap is 1 where the traffic is woven into the compute, 0.5 where part can hide, and 0 if none."""

    checkpoints: tuple[Checkpoint, ...]  # one for each of `job.layer_kinds`
    # Where `recompute_layers` or `offload_layers` is over 0, the other layers of a chunk use these.
    other_checkpoints: tuple[Checkpoint, ...]
    compiled: bool  # a compiler fuses the whole step, which spares elementwise traffic and kernel launches
    regathers: bool  # under sequence parallelism, a block's input is gathered again for its weight gradient
    tp_overlap: float
    cp_overlap: float
    ep_overlap: float
    pp_overlap: float
    cp_exchange: str = RING
    kernels: str = FUSED  # where the step is not compiled
    sends_need_chunks: bool = False  # `pp_overlap` holds only with more than one virtual stage
    masks_unselected: bool = False  # sparse attention computes every causal score, and masks the unselected
    one_hot_embedding: bool = False  # the embedding is a matmul of the output head's size
    # A microbatch is as long as its longest sample, and a packed sample attends only to itself.
    variable_lengths: bool = False
    modules: Modules | None = None  # it takes the place of `kernels`
    attention_dropout: bool = False
    hidden_dropout: bool = False  # on each block's output, before the residual sum
    extra_loss_bytes: float = 0.0  # read and written for each logit, beyond what the usual loss moves


class Allocation(NamedTuple):
    """Memory other than the layers' activations."""

    part: str  # a field of Memory: weights, gradients, optimizer, activations, logits or buffers
    sized_by: str
    bytes_each: float
    shards: Shards = WHOLE
    during: tuple[str, ...] = MOMENTS
    on_host: bool = False
    if_room: bool = False  # a compiler holds it only as far as there is room, so it never decides "fits"


class Transfer(NamedTuple):
    """A movement of all of a stage's weights, gradients or optimizer state, layer by layer."""

    route: str
    bytes_each: float  # for each parameter
    shards: Shards
    each_microbatch: bool = False  # or else once a step
    overlapped: bool = False
    sized_by: str = TRAINED  # or FROZEN, or PACKED
    hooked_modules: float = 0.0  # in a layer; Python's hooks fetch the weights of each on its own


class Reserve(NamedTuple):
    """Memory that tensors cannot use."""

    runtime_bytes: float  # the driver's context, and the collective libraries' buffers
    slack: float  # what the allocator or the compiler may need beyond the tensors, as a share of them


class Executor(Protocol):
    """What the estimator asks of a framework. The search is exact only if each reads no more than it says."""

    def layers(self, job: Job, layout: Layout, /) -> LayerExecution:
        """Reads none of: dp, pp, zero, replicas, microbatch, schedule, virtual_stages, stage_layers,
        chunked_loss, recompute_layers and offload_layers.

        Only the checkpoints read recomputation and offloading. Only they and `ep_overlap` read the
        experts' keys, and a layer keeps least where those keys have their defaults.
        """

    def states(self, job: Job, layout: Layout, /) -> tuple[Allocation, ...]:
        """Weights, gradients and optimizer state that are sized by parameters, at the moments when any
        microbatch and schedule would hold them.

        Reads only the degrees, zero, replicas, offload, precision, grad_dtype and overlap.
        """

    def buffers(self, job: Job, layout: Layout, /) -> tuple[Allocation, ...]:
        """All other memory. It may read any key, but covering a layer frees at most its activations."""

    def transfers(self, job: Job, layout: Layout, /) -> tuple[Transfer, ...]:
        """Reads no key of recomputation or of the schedule, nor offload_layers, chunked_loss, dispatcher
        or expert_overlap. Of the microbatches, it reads only whether there are several.

        `offload` may change those that stay on the chip and its host, but not those between chips.
        """

    def reserve(self, job: Job, /) -> Reserve: ...
