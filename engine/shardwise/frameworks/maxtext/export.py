"""The YAML file that MaxText reads over its base.yml, with the commands that check and launch it."""

import json

from shardwise.estimator.job import Job
from shardwise.frameworks.maxtext import settings
from shardwise.frameworks.maxtext.batch import per_device_batch_size
from shardwise.frameworks.maxtext.choices import GPU_MEMORY_SHARE
from shardwise.frameworks.maxtext.decoders import Settings
from shardwise.frameworks.maxtext.mesh import slice_chips, topology
from shardwise.frameworks.maxtext.model import model_settings
from shardwise.frameworks.text import comment
from shardwise.parallel.layout import Layout

FILE_NAME = "maxtext_plan.yml"
# The yml of a model_name is merged over this file. Those of models with an indexer set these keys.
_CONTESTED = ("attention", "weight_dtype")


def _lines(group: Settings) -> list[str]:
    return [f"{key}: {json.dumps(value)}" for key, value in group.items()]


def _command(module: str, *words: str) -> list[str]:
    return [" ".join((f"#   python3 -m maxtext.trainers.pre_train.{module}", FILE_NAME, *words))]


def _tpu_launch(job: Job, overrides: list[str]) -> list[str]:
    chips = slice_chips(job.hardware, job.chips)
    slices = job.chips // chips
    where = f"{slices:,} {'slice' if slices == 1 else 'slices'} of {chips:,} chips"
    lines = [*comment(f"Save this as {FILE_NAME}, and run on every host of {where}:")]
    lines += _command("train", *overrides)
    if slices > 1:
        lines += comment(
            f"Each host needs MEGASCALE_NUM_SLICES={slices}, MEGASCALE_SLICE_ID and "
            "MEGASCALE_COORDINATOR_ADDRESS. A Multislice cluster sets them."
        )
    target = f"compile_topology={topology(job.hardware, job.chips)}", f"compile_topology_num_slices={slices}"
    lines += comment("To have the TPU compiler check it first, on any CPU:")
    return lines + _command("train_compile", *target, *overrides)


def _gpu_launch(job: Job, overrides: list[str]) -> list[str]:
    nodes = -(-job.chips // job.hardware.chips_per_host)
    where = "the node" if nodes == 1 else f"each of {nodes:,} nodes"
    return [
        *comment(
            f"Save this as {FILE_NAME}. On {where}, set NODE_RANK to the node's number from 0 and "
            "JAX_COORDINATOR_IP to the address of node 0, and run:"
        ),
        f"#   export NNODES={nodes} JAX_COORDINATOR_PORT=6002 NVTE_FUSED_ATTN=1",
        f"#   export XLA_PYTHON_CLIENT_MEM_FRACTION={GPU_MEMORY_SHARE}",
        *_command("train", *overrides),
    ]


def _notes(job: Job, layout: Layout, model: Settings) -> list[str]:
    notes = ["It takes 20 steps on synthetic data. For a real run, set the data, steps and checkpoints."]
    if not model:
        notes.append("Add your model's keys, or its model_name, to the command.")
    elif "model_name" not in model:
        notes.append(
            "The model has the plan's shape, with MaxText's defaults for rotary embeddings, routing and the "
            "like. For a published model's own, add its model_name to the command."
        )
    if per_device_batch_size(job, layout) < 1:
        notes.append(
            "With per_device_batch_size under 1, it loads a sequence a chip and trains on only that share."
        )
    return comment(" ".join(notes))


def write(job: Job, layout: Layout) -> list[list[str]]:
    model = model_settings(job)
    numbers, kernels = settings.number_settings(job, layout), settings.kernel_settings(job, layout)
    overrides = []
    if job.model.sparse:
        overrides = [
            "override_model_config=true",
            *(f"{key}={(numbers | kernels)[key]}" for key in _CONTESTED),
        ]
    launch = _tpu_launch if job.hardware.platform == "tpu" else _gpu_launch
    groups = (
        settings.trial_settings(job),
        model,
        settings.mesh_settings(job, layout),
        settings.batch_settings(job, layout),
        settings.pipeline_settings(job, layout),
        settings.memory_settings(job, layout),
        numbers | kernels,
    )
    return [launch(job, overrides), _notes(job, layout, model), *map(_lines, groups)]
