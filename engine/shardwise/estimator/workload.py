"""What every layout of one job has in common, worked out once."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import wraps
from math import log2
from typing import Any, TypeVar, TypeVarTuple

from shardwise.estimator.constants import Constants, corrected
from shardwise.estimator.fitted import CONSTANTS
from shardwise.estimator.flops import flops_per_token, layer_counts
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


class Workload:
    """Build one for a job, and pass it with each layout. It holds what has been worked out so far."""

    def __init__(self, job: Job, constants: Constants = CONSTANTS) -> None:
        if job.corrections is not UNCORRECTED:
            constants = corrected(constants, job.corrections)
        self.job, self.model, self.constants = job, job.model, constants
        trained = job.layers + job.layers[-1:] * job.mtp_layers
        self.kind_of_layer = [job.layer_kinds.index(layer) for layer in trained]
        self.layer_counts = layer_counts(job)
        self.flops_per_token = flops_per_token(job)
        # The sorts of weight that some pass reads and does not train.
        self.frozen = tuple(dict.fromkeys(sort for one in job.passes for sort in one.frozen_bytes))

        self.curves = curves = curves_of(job.hardware)
        self.software = software_of(job, constants)
        self.rates = rates_of(job, curves, constants, self.software)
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
