"""A Bash file to source: the environment, two arrays of flags, and a function that launches them."""

import shlex
from collections.abc import Iterable, Iterator

from shardwise.estimator.job import Job
from shardwise.frameworks.megatron import features, hybrid, model
from shardwise.frameworks.megatron.flags import parallelism_flags
from shardwise.frameworks.text import comment, job_title
from shardwise.parallel.layout import Layout


def _environment(job: Job, layout: Layout) -> Iterator[str]:
    yield f"# For GPUs of compute capability {features.compute_capability(job)}."
    # Names go in a quoted word: an interactive shell may not treat a comment as one.
    yield f"SHARDWISE_PLAN={shlex.quote(job_title(job))}"
    yield "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
    if features.uses_fsdp(layout):
        yield "unset CUDA_DEVICE_MAX_CONNECTIONS"
    elif layout.expert_overlap:
        yield "export CUDA_DEVICE_MAX_CONNECTIONS=32"
    elif features.orders_by_one_queue(job, layout):
        yield "export CUDA_DEVICE_MAX_CONNECTIONS=1"
    if features.offloads_experts(job, layout):
        yield "export NVTE_CPU_OFFLOAD_V1=1"
    if layout.cuda_graphs:
        yield "export NCCL_GRAPH_REGISTER=0"


def _array(name: str, flags: Iterable[str]) -> list[str]:
    return [f"{name}=(", *(f"  {flag}" for flag in flags), ")"]


def _model(job: Job) -> list[str]:
    if reason := model.refusal(job):
        return [*comment(f"MODEL_ARGS is yours to set, for a model of {job.model.layers:,} layers. {reason}")]
    note = (
        "The model's sizes. Its rotary base, its norms' epsilon, its kind of activation function and its "
        "router's scoring are left to you."
    )
    return [*comment(note), *_array("MODEL_ARGS", model.model_flags(job))]


def _packages(job: Job, layout: Layout) -> str:
    needs = {
        "DeepEP": layout.dispatcher == "deepep" and features.flex_backend(job) == "deepep",
        "DeepEP with HybridEP": layout.dispatcher == "deepep" and features.flex_backend(job) == "hybridep",
        "flash-linear-attention": model.has_linear_attention(job),
        "mamba-ssm, causal-conv1d": bool(job.model.mamba),
        "emerging-optimizers": job.optimizer == "muon",
    }
    return ", ".join(["Apex", *filter(needs.get, needs)]) + " and Transformer Engine 2.19 or later"


def _launch(job: Job, layout: Layout) -> list[str]:
    each = min(job.chips, job.hardware.chips_per_host)
    nodes = -(-job.chips // each)
    last = job.chips - (nodes - 1) * each
    processes = str(each) if last == each else f'"$((NODE_RANK == {nodes - 1} ? {last} : {each}))"'
    where = (
        f"on each of the {nodes:,} nodes, with NODE_RANK and MASTER_ADDR set" if nodes > 1 else "on one node"
    )
    meeting = (
        '--node-rank "${NODE_RANK:?}" --master-addr "${MASTER_ADDR:?}" --master-port "${MASTER_PORT:-29500}"'
    )
    script = "pretrain_hybrid.py" if hybrid.is_hybrid(job) else "pretrain_gpt.py"
    # An untrained router is uneven, and the estimate is for even routing.
    routing = " --moe-router-force-load-balancing" if job.model.is_moe else ""
    return [
        *comment(
            f"Source this file in a checkout of Megatron-LM, and call launch_on_mock_data {where}. It needs "
            f"{_packages(job, layout)}. Data parallelism has no flag: a world size of {job.chips:,} leaves "
            f"{layout.dp:,} ranks for it."
        ),
        "launch_on_mock_data() {",
        f"  torchrun --nnodes {nodes} --nproc-per-node {processes} \\",
        *([f"    {meeting} \\"] if nodes > 1 else []),
        f'    {script} "${{MODEL_ARGS[@]}}" "${{PARALLELISM_ARGS[@]}}" \\',
        f"    --tokenizer-type NullTokenizer --mock-data{routing} \\",
        '    --train-iters 10 --lr 1e-4 --eval-iters 0 --log-interval 1 "$@"',
        "}",
    ]


def write(job: Job, layout: Layout) -> list[list[str]]:
    return [
        list(_environment(job, layout)),
        _model(job),
        _array("PARALLELISM_ARGS", parallelism_flags(job, layout)),
        _launch(job, layout),
    ]
