"""Starts exported recipes in torchtitan 0.4.0, on fake tensors in a fake world, and traces a training step.

    unshare -n TORCHTITAN_PYTHON tools/conformance/torchtitan/judge.py torchtitan_plan.py [MORE.py ...]

It prints a line of JSON for each file. torchtitan's own loader reads the recipe, and its own Trainer builds
the model, the mesh, the schedule and the optimizer. The peak is that of the heaviest pipeline rank. It counts
the tensors of an eager run, and neither the allocator's slack nor NCCL's buffers.

The kernels of FlexAttention, Attention Gym, torchao and DeepEP have stand-ins, which each record names. What
they refuse was read in Attention Gym 0.0.17, torchao 0.18 and DeepEP 2.5, as published in deepinfer-ep.
"""

import gc
import importlib
import json
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import stubs
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.fsdp._fully_shard import _fsdp_collectives
from torchtitan.config import ConfigLoader
from tracker import Tracker

# Imported once here, so that each forked trace need not.
importlib.import_module("torchtitan.trainer")
for _model in ("llama3", "qwen3", "qwen3_5", "deepseek_v3", "deepseek_v4", "gpt_oss", "kimi_k3"):
    importlib.import_module(f"torchtitan.models.{_model}")


def _shorten(config: Any) -> None:
    """Memory repeats from the second microbatch on, or in a pipeline once it is full."""
    parallelism, training = config.parallelism, config.training
    dp = parallelism.data_parallel_replicate_degree * parallelism.data_parallel_shard_degree
    round_of_tokens = dp * training.num_tokens_per_microbatch_per_dp_rank
    microbatches, spare = divmod(training.num_tokens_per_train_step, round_of_tokens)
    pp = parallelism.pipeline_parallel_degree
    enough = 2 if pp == 1 else 2 * pp
    holds_all = parallelism.pipeline_parallel_schedule in ("GPipe", "LoopedBFS")
    repeats = microbatches % pp == 0 and not holds_all
    if microbatches > enough and repeats and not spare:
        stubs.used.add(f"microbatches after the first {enough}")
        training.num_tokens_per_train_step = enough * round_of_tokens
        parallelism.num_pp_microbatches = min(parallelism.num_pp_microbatches, enough)


def _count_state(trainer: Any, tracker: Tracker) -> None:
    """The state that a first step leaves behind, so that the traced step is a typical one."""
    offloaded = trainer.config.training.enable_cpu_offload
    for part in trainer.engine.model_parts:
        for buffer in part.buffers():
            tracker.add(buffer)
    for optimizer in trainer.engine.optim.optimizers:
        for weight in optimizer.param_groups[0]["params"]:
            weight.grad = torch.empty_like(weight)
        optimizer.step()
        optimizer.zero_grad()
        for weight, state in optimizer.state.items():
            for tensor in (weight, *state.values()):
                tracker.add(tensor, on_host=offloaded)
    if offloaded:  # with the CPU as the device, a copy to the host does nothing
        stubs.used.add("copies to and from the host")
        accumulate = _fsdp_collectives._accumulate_sharded_grad

        def accumulate_on_host(weight: Any, gradient: torch.Tensor) -> None:
            tracker.add(gradient, on_host=True)
            accumulate(weight, gradient)

        _fsdp_collectives._accumulate_sharded_grad = accumulate_on_host


def trace(path: Path, pp_rank: int, folder: str) -> int:
    sys.path.insert(0, str(path.parent))
    os.environ.update(NGPU=str(importlib.import_module(path.stem).CHIPS), FAKE_PP_RANK=str(pp_rank))
    launch = ["--module", path.stem, "--config", "recipe", "--comm-backend", "fake", "--output-dir", folder]
    config = ConfigLoader().load(launch)
    config.model.local_compile_regions = []
    if not config.training.disable_cuda_graphs:
        stubs.used.add("the CUDA graph")
    _shorten(config)
    if config.parallelism.pipeline_parallel_degree > 1 and hasattr(config.model, "output_res_proj"):
        importlib.import_module("kimi_stages").install(config)
    fake_mode = FakeTensorMode(allow_non_fake_inputs=True)
    stubs.materialize_under(fake_mode)
    trainer = config.build()
    trainer.metrics_processor.should_log = lambda _: False
    with fake_mode:
        tracker = Tracker()
        _count_state(trainer, tracker)
    stubs.run_under(fake_mode, tracker, trainer.engine)
    trainer.train_step(trainer.microbatch_generator(trainer.dataloader))
    return tracker.peak


def _in_child(path: Path, pp_rank: int) -> dict[str, Any]:
    """A fake world cannot be rebuilt, so each rank is traced in a process of its own."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader) as answer:
            text = answer.read()
        os.waitpid(child, 0)
        return dict(json.loads(text))
    try:
        with tempfile.TemporaryDirectory() as folder:
            result = {"peak": trace(path, pp_rank, folder), "stubbed": sorted(stubs.used)}
    except Exception as error:
        traceback.print_exc()
        words = re.sub(r"/\S*/", "", " ".join(str(error).split()))
        result = {"error": f"{type(error).__name__}: {words[:300]}"}
    os.write(writer, json.dumps(result).encode())
    os._exit(0)


def _heaviest_ranks(text: str) -> list[int]:
    """The first holds the most microbatches, the last the loss, and one between may hold more layers."""
    pp = int(re.findall(r"pipeline_parallel_degree=(\d+)", text)[0])
    if pp == 1:
        return [0]
    chunks = json.loads(re.findall(r"_stages\((\[.*\])\)", text)[0])
    layers = [sum(chunks[rank::pp]) for rank in range(pp)]
    if re.search(r'schedule="(ZBVZeroBubble|DualPipeV)"', text):
        layers = [chunks[rank] + chunks[-1 - rank] for rank in range(pp)]
    has_dense_start = "if layer in range" in text  # then the first rank is lighter than its count
    between = [rank for rank in range(1, pp - 1) if layers[rank] + has_dense_start > layers[0]]
    return [0, *sorted(between, key=lambda rank: -layers[rank])[:1], pp - 1]


def judge(path: Path) -> dict[str, Any]:
    ranks = _heaviest_ranks(path.read_text(encoding="utf-8"))
    peaks, stubbed = {}, {"the GPU and the network", "compiled regions, which run eagerly"}
    for pp_rank in ranks:
        result = _in_child(path, pp_rank)
        if "error" in result:
            return {
                "outcome": "refused",
                "peak_memory_bytes": None,
                "message": result["error"],
                "stubbed": [],
            }
        peaks[pp_rank] = result["peak"]
        stubbed.update(result["stubbed"])
    listed = ", ".join(f"{rank}: {peak:,}" for rank, peak in peaks.items())
    return {
        "outcome": "accepted",
        "peak_memory_bytes": max(peaks.values()),
        "message": f"Bytes by pipeline rank: {listed}" if len(ranks) > 1 else "",
        "stubbed": sorted(stubbed),
    }


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    stubs.install()
    gc.freeze()
    for name in sys.argv[1:]:
        print(json.dumps(judge(Path(name).resolve())), flush=True)
