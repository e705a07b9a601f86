"""What every layout of one job has in common, worked out once."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import wraps
from math import log2
from typing import Any, TypeVar, TypeVarTuple

from shardwise.catalog.parameters import head_params
from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import CONSTANTS
from shardwise.estimator.flops import Flops, flops_per_token, layer_flops, outer_flops
from shardwise.estimator.software import software_of
from shardwise.estimator.stages import Stage, chunk_layers, distinct_stages, even_chunks
from shardwise.estimator.time.curves import curves_of
from shardwise.estimator.time.network import MeasuredMesh
from shardwise.estimator.time.rates import rates_of
from shardwise.job.corrections import UNCORRECTED
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def _with_prediction_layers(job: Job, flops: Flops) -> Flops:
    """Each joins two hidden states by a matmul, and then runs a layer and the output head."""
    layer, count = layer_flops(job.layers[-1], job.seq_len), job.mtp_layers
    weights = layer.weights + outer_flops(job, head_params(job.model) + 2 * job.model.hidden**2)
    return Flops(flops.weights + count * weights, flops.attention + count * layer.attention)


class Workload:
    """Build one for a job, and pass it with each layout. It holds what has been worked out so far."""

    def __init__(self, job: Job, constants: Constants = CONSTANTS) -> None:
        if job.corrections is not UNCORRECTED:
            constants = job.corrections.applied(constants)
        self.job, self.model, self.constants = job, job.model, constants
        trained = job.layers + job.layers[-1:] * job.mtp_layers
        self.kind_of_layer = [job.layer_kinds.index(layer) for layer in trained]
        self.flops_per_token = _with_prediction_layers(job, flops_per_token(job))

        self.curves = curves = curves_of(job.hardware)
        self.software = software_of(job, constants)
        self.rates = rates_of(job, curves, constants, self.software)
        # No operator is faster than these. The second is the fp4 rate for a job in fp4.
        self.flops_per_s, self.fp8_flops_per_s = self.rates.matmul, self.rates.quantized
        # The share of the activations' traffic that hides, at best.
        self.hiding = constants.activation_overlap * self.software.overlap
        self.expert_hiding = self.hiding * constants.expert_overlap

        self.mesh = MeasuredMesh(job, constants, curves.gather)
        self.all_reduce_mesh = MeasuredMesh(job, constants, curves.all_reduce)
        self.all_to_all_mesh = MeasuredMesh(job, constants, curves.all_to_all, constants.all_to_all_rate)
        self.deepep_mesh = MeasuredMesh(job, constants, curves.deepep)
        self.straggling = constants.straggling * log2(job.chips / self.mesh.domain_chips)
        self.results: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)

    def even_stages(self, pp: int) -> tuple[Stage, ...]:
        return _stages(self, "1f1b", pp, 1, (), 0)

    def stages(self, layout: Layout, by_layers: bool = True) -> tuple[Stage, ...]:
        """Without `by_layers`, stages are alike whichever of their layers are recomputed or offloaded."""
        leading = (layout.recompute_layers or layout.offload_layers) * by_layers
        return _stages(self, layout.schedule, layout.pp, layout.virtual_stages, layout.stage_layers, leading)

    def chunks(self, layout: Layout) -> tuple[Stage, ...]:
        """Each as a stage of its own, whose `ranks` are its places in the model."""
        lengths, leading = chunk_layers(self.job, layout), layout.recompute_layers or layout.offload_layers
        return _stages(self, "1f1b", len(lengths), 1, lengths, leading)


def remembered(
    function: Callable[[Workload, *Arguments], Result],
) -> Callable[[Workload, *Arguments], Result]:
    """Keeps the results with the workload, so that they go when it does."""

    @wraps(function)
    def looked_up(work: Workload, /, *arguments: *Arguments) -> Result:
        results = work.results[function]
        result: Result | None = results.get(arguments)
        if result is None:
            result = results[arguments] = function(work, *arguments)
        return result

    return looked_up


@remembered
def _stages(
    work: Workload, schedule: str, pp: int, virtual_stages: int, stated: tuple[int, ...], leading: int
) -> tuple[Stage, ...]:
    *chunks, last = stated or even_chunks(work.job, schedule, pp, virtual_stages)
    return distinct_stages(work.kind_of_layer, (*chunks, last + work.job.mtp_layers), schedule, pp, leading)
