"""A layout as `parallelism`, `training` and `activation_remat`. torchtitan/config/ defines their fields."""

import json
from typing import Any

from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.torchtitan.execution.fsdp import state_bytes
from shardwise.frameworks.torchtitan.execution.pipeline import OUTSTANDING_SENDS, schedule_name
from shardwise.frameworks.torchtitan.model.families import family
from shardwise.frameworks.torchtitan.python_text import call
from shardwise.frameworks.torchtitan.remat import default_modules, recomputed_regions
from shardwise.frameworks.torchtitan.settings import GRAPHS, JOB, LAYOUT
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_STAGES = """\
def _stages(layer_counts):
    layers = (f"layers.{{index}}" for index in range(sum(layer_counts)))
    stages = [[next(layers) for _ in range(held)] for held in layer_counts]
    stages[0].insert(0, "tok_embeddings")
    stages[-1] += {last}
    return stages"""

_REMAT_BY_LAYER = '''\
@dataclass(kw_only=True, slots=True)
class RematByLayer(DefaultActivationRematConfig):
    """The first layers of each stage recompute everything, and the others follow the default policy."""

    full_layers: int

    def apply(self, model, **options):
        DefaultActivationRematConfig.apply(self, model, **options)
        for layer in list(model.layers.values())[: self.full_layers]:
            layer.configure_remat_regions([], [])'''


def _arguments(written: dict[str, Any]) -> list[str]:
    """Settings of one section, as the arguments of its config."""
    return [
        f"{name.partition('.')[2]}={json.dumps(value) if isinstance(value, str) else value}"
        for name, value in written.items()
    ]


def _parallelism(job: Job, layout: Layout) -> str:
    pipeline = [
        f'pipeline_parallel_schedule="{schedule_name(layout)}"',
        f"pipeline_parallel_module_fqns_per_model_part=_stages({list(chunk_layers(job, layout))})",
        f"num_pp_microbatches={job.microbatches(layout)}",
        f"pipeline_parallel_max_outstanding_sends={OUTSTANDING_SENDS}" if layout.virtual_stages > 1 else "",
    ]
    # "default" is "always" but for the head, whose weights the backward pass needs at once.
    return call(
        "parallelism = ParallelismConfig",
        *_arguments(LAYOUT.written(layout, "replicas")),
        f"data_parallel_shard_degree={layout.dp // layout.replicas}",
        f'fsdp_reshard_after_forward="{"default" if layout.zero == 3 else "never"}"',
        f"fsdp_defer_gradient_reduction={layout.zero < 2}",
        *_arguments(LAYOUT.written(layout, "tp", "sequence_parallel", "ep", "cp", "pp")),
        *(pipeline if layout.pp > 1 else ()),
    )


def _training(job: Job, layout: Layout) -> str:
    """Its batches count tokens, and a microbatch is counted before cp and tp split it."""
    return call(
        "training = TrainingConfig",
        *_arguments(JOB.written(job)),
        f"num_tokens_per_microbatch_per_dp_rank={layout.microbatch * job.seq_len}",
        f"num_tokens_per_train_step={job.batch_tokens}",
        f'dtype="{"bfloat16" if state_bytes(job) == 2 else "float32"}"',
        'mixed_precision_param="bfloat16"',
        *_arguments(LAYOUT.written(layout, "grad_dtype")),
        f"enable_cpu_offload={bool(layout.offload)}",
        *_arguments(GRAPHS.written(layout)),
        "steps=20",
    )


def _remat(job: Job, layout: Layout) -> str:
    if layout.recompute == "none":
        return "activation_remat = None"
    if layout.recompute == "full" and layout.recompute_layers:
        return f"activation_remat = RematByLayer(full_layers={layout.recompute_layers})"
    if layout.recompute == "full":
        return "activation_remat = FullActivationRematConfig()"
    regions = recomputed_regions(layout.recompute_modules, family(job.model))
    if regions == recomputed_regions(default_modules(job.model), family(job.model)):
        return "activation_remat = DefaultActivationRematConfig()"
    patterns = ['save_regions=["*"]', f"recompute_regions={json.dumps(regions)}"]
    return call("activation_remat = ActivationRematConfig", *patterns)


def settings(job: Job, layout: Layout) -> list[str]:
    """Paragraphs of Python."""
    helpers = []
    if layout.pp > 1:
        residuals = ["output_res_proj", "output_res_norm"] if job.model.attention_residuals else []
        helpers.append(_STAGES.format(last=json.dumps([*residuals, "norm", "lm_head"])))
    if layout.recompute == "full" and layout.recompute_layers:
        helpers.append(_REMAT_BY_LAYER)
    return [*helpers, "\n\n".join(write(job, layout) for write in (_parallelism, _training, _remat))]
