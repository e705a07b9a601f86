"""The YAML file that MaxText reads over its base.yml, with the commands that check and launch it."""

import json
import shlex

from shardwise.frameworks.common.comments import comment
from shardwise.frameworks.maxtext.batch import per_device_batch_size
from shardwise.frameworks.maxtext.choices import GPU_MEMORY_SHARE
from shardwise.frameworks.maxtext.configs import Config, compiles_for, contested
from shardwise.frameworks.maxtext.devices import devices_per_chip, on_devices
from shardwise.frameworks.maxtext.export import parallelism
from shardwise.frameworks.maxtext.mesh import slice_chips, topology
from shardwise.frameworks.maxtext.model.decoders import V4_AXIS_RULES
from shardwise.frameworks.maxtext.model.shape import model_assumptions, model_settings
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

FILE_NAME = "maxtext_plan.yml"


def _spelt(value: object) -> str:
    """YAML 1.1 takes an exponent for a number only after a point."""
    text = json.dumps(value)
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text


def _lines(group: Config) -> list[str]:
    return [f"{key}: {_spelt(value)}" for key, value in group.items()]


def _word(key: str, value: object) -> str:
    return shlex.quote(f"{key}={value if isinstance(value, str) else _spelt(value).replace(' ', '')}")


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
    name = topology(job.hardware, job.chips)
    if not name or not compiles_for(name):
        return lines
    target = f"compile_topology={name}", f"compile_topology_num_slices={slices}"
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


def _notes(job: Job, layout: Layout, overrides: list[str]) -> list[str]:
    notes = ["It takes 20 steps on synthetic data. For a real run, set the data, steps and checkpoints."]
    if overrides:
        notes.append("Keep the command's last words, which MaxText would not take from this file.")
    if devices_per_chip(job.hardware) > 1:
        notes.append("Each chip is two devices, which the mesh and the batch count.")
    if per_device_batch_size(job, layout) < 1:
        notes.append(
            "With per_device_batch_size under 1, it loads a sequence a device and trains on only that share."
        )
    return comment(" ".join(notes))


def _model_notes(job: Job, model: Config) -> list[str]:
    if not model:
        return comment("Add your model's keys, or its model_name, to the command.")
    notes = [model_assumptions(job)]
    if job.model.sparse:
        notes.append(
            "The indexer is not trained, as in MaxText's own file for such a model, so load a checkpoint. "
            "Training it (indexer_loss_scaling_factor) takes memory and time that this plan does not have."
        )
    if model["decoder_block"] == "kimi_linear":
        notes.append(
            "MaxText cannot balance this block's router, so load a checkpoint, whose bias does that."
        )
    return [line for note in notes for line in comment(note)]


def write(job: Job, layout: Layout) -> list[list[str]]:
    layout, model = on_devices(job, layout), model_settings(job)
    groups = (
        parallelism.mesh_settings(job, layout),
        parallelism.batch_settings(job, layout),
        parallelism.pipeline_settings(job, layout),
        parallelism.memory_settings(job, layout),
        parallelism.number_settings(job, layout) | parallelism.kernel_settings(job, layout),
    )
    whole = {key: value for group in (model, *groups) for key, value in group.items()}
    overrides = [_word(key, value) for key, value in contested(whole).items()]
    if model and job.model.low_rank:
        # In a file these would replace all of base.yml's rules, and on the command they are added.
        overrides.append(_word("logical_axis_rules", V4_AXIS_RULES))
    if overrides:
        overrides.insert(0, "override_model_config=true")
    launch = _tpu_launch if job.hardware.platform == "tpu" else _gpu_launch
    return [
        launch(job, overrides),
        _notes(job, layout, overrides),
        _lines(parallelism.trial_settings(job)),
        _model_notes(job, model) + _lines(model),
        *map(_lines, groups),
    ]
