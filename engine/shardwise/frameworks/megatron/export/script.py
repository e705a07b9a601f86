"""A Bash file to source: the environment, two arrays of flags, and a function that launches them."""

import shlex
from collections.abc import Iterable, Iterator

from shardwise.frameworks.common.comments import comment, job_title
from shardwise.frameworks.megatron import attention, features, flex, placement
from shardwise.frameworks.megatron.export.flags import parallelism_flags
from shardwise.frameworks.megatron.model import hybrid, sparse
from shardwise.frameworks.megatron.model import shape as model
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _environment(job: Job, layout: Layout) -> Iterator[str]:
    joined = ", joined by NVSwitch" if job.hardware.wiring == "switch" else ""
    yield f"# For GPUs of compute capability {features.compute_capability(job)}{joined}."
    # Names go in a quoted word: an interactive shell may not treat a comment as one.
    yield f"SHARDWISE_PLAN={shlex.quote(job_title(job))}"
    yield "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
    if features.uses_fsdp(layout):
        yield "unset CUDA_DEVICE_MAX_CONNECTIONS"
    elif layout.expert_overlap:
        yield "export CUDA_DEVICE_MAX_CONNECTIONS=32"
    elif features.orders_by_one_queue(job, layout):
        yield "export CUDA_DEVICE_MAX_CONNECTIONS=1"
    if features.uses_userbuffers(job, layout) and not features.has_multicast(job):
        yield "export UB_SKIPMC=1"
    if flex.uses_hybridep(job, layout):
        yield f"export NVLINK_DOMAIN_SIZE={job.hardware.domain}"
        yield "export USE_MNNVL=1"
        yield f"export NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN={flex.ranks_in_a_rack(job, layout)}"
    if features.offloads_experts(job, layout):
        yield "export NVTE_CPU_OFFLOAD_V1=1"
    if layout.cuda_graphs:
        yield "export NCCL_GRAPH_REGISTER=0"


def _array(name: str, flags: Iterable[str]) -> list[str]:
    return [f"{name}=(", *(f"  {flag}" for flag in flags), ")"]


def _model(job: Job) -> list[str]:
    if reason := model.refusal(job):
        return [*comment(f"MODEL_ARGS is yours to set, for a model of {job.model.layers:,} layers. {reason}")]
    return [*comment(model.note(job)), *_array("MODEL_ARGS", model.model_flags(job))]


def _packages(job: Job, layout: Layout) -> str:
    in_one_rack = placement.on_nvlink(job, layout.ep * layout.expert_tp)
    hybridep = "DeepEP with HybridEP" if in_one_rack else "DeepEP with HybridEP built for RDMA"
    needs = {
        "DeepEP": layout.dispatcher == "deepep" and not flex.uses_hybridep(job, layout),
        hybridep: flex.uses_hybridep(job, layout),
        "flash-attn": layout.flash_attention and attention.needs_flash_attn(job),
        "flash-linear-attention 0.5": model.has_linear_attention(job),
        "FlashMLA, fast-hadamard-transform, nvidia-cudnn-frontend[cutedsl]": bool(sparse.variant(job.model)),
        "mamba-ssm, causal-conv1d": bool(job.model.mamba),
        "emerging-optimizers later than 0.3": job.optimizer == "muon",
    }
    return ", ".join(["Apex", *filter(needs.get, needs)]) + " and Transformer Engine 2.19 or later"


def _racks(job: Job) -> list[str]:
    """A scheduler that is not told this splits the groups that were priced on NVLink."""
    each, host = placement.domain_chips(job), job.hardware.chips_per_host
    if not placement.in_racks(job) or job.chips <= host:
        return []
    racks, nodes = -(-job.chips // each), -(-each // host)
    where = (
        f"Place the job in {racks:,} racks, with each run of {nodes} NODE_RANKs ({each} GPUs) in one rack."
        if racks > 1
        else f"Place all {nodes} nodes in one rack."
    )
    return comment(f"{where} Ask your scheduler for that, or NVLink will not join the groups that need it.")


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
    routing = " --moe-router-force-load-balancing" if job.model.is_moe and job.routing_imbalance == 1 else ""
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
        _racks(job),
        _launch(job, layout),
    ]
