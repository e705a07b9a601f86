"""What a reader should know about how a job and its layout were taken."""

from collections.abc import Iterator

from shardwise.estimator.routing import imbalance
from shardwise.frameworks import framework_named
from shardwise.job.adapters import targets_in
from shardwise.job.finetune import ALL_LINEAR, Finetune
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.sentence import JobKey, Sentence, with_keys
from shardwise.parallel.layout import (
    DISPATCH_KEYS,
    GENERIC,
    TRANSFORMERS,
    TRANSFORMERS_KEYS,
    Layout,
)
from shardwise.parallel.mesh import cluster_problem

COST_NEEDS_BUDGET = "A cost needs the run’s length (tokens, or samples) as well as a price."
_APPLIES_TO = {
    "recompute_modules": "selective recomputation",
    "recompute_layers": "full recomputation",
    "offload_layers": "offloaded activations",
    "stage_layers": "a pipeline with as many chunks as it has entries",
    **dict.fromkeys(DISPATCH_KEYS, "a mixture of experts"),
}
_KEYS_OF = {
    "megatron": (
        "cross_entropy_fusion", "attention_dropout", "hidden_dropout", "tp_comm_overlap",
        "overlap_param_gather", "fp8_param_gather", "exp_avg_dtype", "exp_avg_sq_dtype",
    ),
    "torchtitan": ("torch_compile",),
}  # fmt: skip


def _on_adapters(job: Job, finetune: Finetune) -> Iterator[str]:
    present = (ALL_LINEAR, *targets_in(job.model))
    if absent := [name for name in finetune.targets if name not in present]:
        yield f"The model has no {' or '.join(absent)}, so only the other targets get adapters."


def _passed_over(job: Job, layout: Layout) -> Iterator[str]:
    """What is stated for another objective or framework. `generic` says itself that it is idealised."""
    if job.reference and job.objective != DPO:
        yield Sentence(JobKey("reference"), " is passed over, since it applies only to DPO.")
    for key in TRANSFORMERS_KEYS if job.framework != TRANSFORMERS else ():
        if job.layout.get(key, Layout._field_defaults[key]) != Layout._field_defaults[key]:
            yield Sentence(JobKey(key), " is passed over, since it applies only to Transformers.")
    for owner, keys in _KEYS_OF.items() if layout.framework != GENERIC else ():
        for key in keys if layout.framework != owner else ():
            if getattr(job, key) != getattr(Job, key):
                title = framework_named(owner).title
                yield Sentence(JobKey(key), f" is passed over, since it is estimated only under {title}.")


def cautions(job: Job, layout: Layout) -> Iterator[str]:
    hardware = job.hardware
    yield from job.corrections.questioned
    for key, choice in _APPLIES_TO.items():
        if job.layout.get(key) and job.layout[key] != getattr(layout, key) == Layout._field_defaults[key]:
            yield Sentence(JobKey(key), f" is passed over, since it applies only to {choice}.")
    yield from _passed_over(job, layout)
    if missing := cluster_problem(hardware, job.chips):
        yield f"Such a cluster may not exist: {missing}."
    if job.finetune:
        yield from _on_adapters(job, job.finetune)
    yield from framework_named(layout.framework).cautions(job, layout)
    if layout.ep > 1 and not job.routing_imbalance:
        yield with_keys(
            f"As with real data, a layer’s busiest chip is taken to get {imbalance(job, layout.ep):.2f} "
            "times an even share of the tokens. Set `routing_imbalance` if you have measured your router."
        )
    if layout.precision == "fp8" and hardware.eight_bit == "int8":
        yield f"The {hardware.name} gains nothing from fp8, so this answers for int8 matmuls."
    if layout.framework == GENERIC:
        if layout.virtual_stages > 1 and job.microbatches(layout) % layout.pp:
            yield with_keys("Most frameworks interleave only when the microbatches are a multiple of `pp`.")
        if layout.zero >= 2 and layout.pp > 1:
            yield "A pipeline accumulates whole gradients, so ZeRO does not shard them here."
    if job.price_per_chip_hour is not None and job.run_tokens is None:
        yield COST_NEEDS_BUDGET
