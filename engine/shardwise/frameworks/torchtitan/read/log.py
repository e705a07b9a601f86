"""What a log of torchtitan prints of its settings and its steps. The patterns cover releases 0.1 to 0.4."""

import re

from shardwise.frameworks.common.read.logs import PEAK_MEMORY, distinct_steps, steady, steps_of
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Table

RATE, MODEL_NAME, PARAMETERS, MODEL_ARGS = "tokens_per_chip_s", "model_name", "total_parameters", "model_args"
MONTH, SHARDING, CHECKPOINTING, REGIONS = "month", "sharding", "checkpointing", "remat_regions"
QUANTIZED, COMPILED_MODEL, COMPILED_LOSS, ASYNC_TP = (
    "quantized",
    "compiled_model",
    "compiled_loss",
    "async_tp",
)

_MARKS = re.compile(
    r"\[titan\]|-D device mesh with \[|device mesh with parallelism|Applied [FH]SDP to the model"
)
_STEP = (
    r"step: *(?P<step>\d{1,12}) +loss:[^\n]{0,100}?memory: *(?P<memory>\d{1,6}(?:\.\d+)?)GiB"
    r"[^\n]{0,30}?[tw]ps: *(?P<figure>[\d,.]{1,20})"
)
_FIGURES = {
    "training.local_batch_size": r"local batch size (\d+)",
    "training.global_batch_size": r"global batch size (\d+)",
    "training.gradient_accumulation_steps": r"gradient accumulation steps (\d+)",
    "training.seq_len": r"sequence length (\d+)",
    "training.max_context_length": r"maximum context length (\d+)",
    "training.num_tokens_per_train_step": r"tokens per DP rank, (\d+) tokens per train step",
    "tokens_per_rank": r"initialized with (\d+) tokens per DP rank",
    "training.steps": r"total steps (\d+)",
    "parallelism.pipeline_parallel_schedule": r"Using pipeline schedule (\w+)",
    "pipeline_microbatches": r"Using pipeline schedule \w+ with (\d+) microbatches",
    "pipeline_stages": r"Using pipeline schedule \w+ with \d+ microbatches and (\d+) stages",
    PARAMETERS: r"size: ([\d,]+) total parameters",
    MODEL_ARGS: r" with \w*ModelArgs\(([^\n]{1,2000})",
    MODEL_NAME: r"Model (\w+ [\w.-]+) size:",
    CHECKPOINTING: r"Applied (\w+) (?:activation checkpointing|to \d+ transformer blocks)",
    REGIONS: r"transformer blocks\. Save patterns: ([^\n]{1,1000})",
    SHARDING: r"Applied (?:\w+ ){0,3}?(FSDP|HSDP|DDP)\b",
    QUANTIZED: r"(Float8|MXFP8|NVFP4)(?:Linear| (?:\w+ ){0,2}training (?:active|enabled))",
}
# These are on if the line is there.
_SWITCHES = {
    COMPILED_MODEL: "Compiling each TransformerBlock",
    COMPILED_LOSS: "Compiling the loss function",
    ASYNC_TP: "Async T(?:ensor Parallelism to|P is enabled)",
    "training.enable_cpu_offload": "Applied CPU Offloading",
    "recorded_cuda_graph": "Recorded CUDA graph",
    "hybrid_ep": "Initializing HybridEP buffer",
}
_AXES = {
    "pp": "pipeline_parallel", "dp_replicate": "data_parallel_replicate", "dp_shard": "data_parallel_shard",
    "dp": "data_parallel_shard", "cp": "context_parallel", "tp": "tensor_parallel", "ep": "expert_parallel",
}  # fmt: skip
_GIB = 2**30


def _mesh(log: RunFile) -> Table:
    """An axis that the mesh does not name has a degree of 1."""
    if found := log.last(r"device mesh with parallelism: ([^\n]{0,200})"):
        degrees = dict(re.findall(r"(\w+)=(\d+)", found[1]))
    elif found := log.last(r"-D device mesh with \[([^\]\n]{0,200})\], \[([\d, ]{1,100})\]"):
        degrees = dict(zip(re.findall(r"\w+", found[1]), re.findall(r"\d+", found[2]), strict=False))
        degrees = {"dp_shard": "1"} | degrees if "dp" not in degrees else degrees
        if inner := degrees.get("dp_shard_in_ep"):
            degrees |= {"dp_shard": str(int(inner) * int(degrees.get("dp_shard_mod_ep", 1))), "ep": inner}
    elif (found := log.last("Applied FSDP")) and not log.last("Tensor Parallel|Context Parallel|PP rank"):
        degrees = {"dp_shard": "-1"}
    else:
        return {}
    ones = dict.fromkeys(("pp", "dp_replicate", "cp", "tp"), "1")
    names = {f"parallelism.{_AXES[axis]}_degree": n for axis, n in (ones | degrees).items() if axis in _AXES}
    return {name: log.logged(name, degree, found.start()) for name, degree in names.items()}


def _start_up(log: RunFile) -> Table:
    table = _mesh(log)
    for name, pattern in _FIGURES.items():
        if found := log.last(pattern):
            table[name] = log.logged(name, found[1], found.start())
    for name, pattern in _SWITCHES.items():
        if found := log.last(pattern):
            table[name] = log.logged(name, "true", found.start())
    if found := next(log.printed(r"(20\d\d-(?:0[1-9]|1[0-2]))-\d\d [\d:,]{12} - "), None):
        table[MONTH] = log.logged(MONTH, found[1], found.start())
    # Checkpointing is applied, and logged, between the count of parameters and the sharding.
    if PARAMETERS in table and SHARDING in table and "training.seq_len" in table:
        table.setdefault(CHECKPOINTING, table[SHARDING]._replace(value="none"))
    return table


def logged_settings(log: RunFile) -> Table:
    matches = list(log.printed(_STEP))
    if not matches and not _MARKS.search(log.text):
        return {}
    table, run = _start_up(log), distinct_steps(steps_of(matches))
    if step := steady(log, run):
        table[RATE] = log.logged("tps", step.figure, step.position)
    if run:
        of_run = (one for one in matches if one.start() >= run[0].position)
        peak = max(of_run, key=lambda one: float(one["memory"]))
        table[PEAK_MEMORY] = log.logged("memory", round(float(peak["memory"]) * _GIB), peak.start())
        log.notes.append("Its memory is what PyTorch reserved, which is somewhat more than the tensors take.")
    return table
