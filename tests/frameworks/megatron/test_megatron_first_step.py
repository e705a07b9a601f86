"""First plans keep the rules of start-up and of the first step, which validation does not check.

The rules are written here from the sources that they name, and read only the exported file.
"""

import re
import shlex
from itertools import accumulate

import pytest
from conformance.jobs import seeded_jobs
from sweeps import sampled

from shardwise import plan
from shardwise.reports.export import export

MODELS = [
    "gpt-oss-120b", "llama-3-8b", "mixtral-8x7b", "llama-2-13b", "qwen3-235b", "llama-3-70b", "deepseek-v3",
    "glm-5.2", "llama-3-405b", "qwen3.8-2.4t", "deepseek-v4-pro",
]  # fmt: skip
WITH_MULTICAST = ("h100", "h200", "h800", "h20", "b200", "b300", "gb200", "gb300")
WITH_NVLINK = (*WITH_MULTICAST, "a100", "a100-40gb", "gh200")


class Script:
    """An export's flags and variables, by name."""

    def __init__(self, text, chip):
        self.chip, self.text = chip, text
        lines = [
            shlex.split(line.replace("='", " '")) for line in text.splitlines() if re.match(r"  --", line)
        ]
        self.flags = {name[2:]: " ".join(values) for name, *values in lines}
        self.variables = dict(re.findall(r"^export (\w+)=(.*)", text, re.MULTILINE))
        self.tp, self.cp = self["tensor-model-parallel-size"], self["context-parallel-size"]
        self.tokens = self["seq-length"] * self["micro-batch-size"] // (self.tp * self.cp)

    def __getitem__(self, name):
        return int(self.flags[name])

    def chunks(self):
        """The layers in each, if they are spelt out."""
        layout = self.flags.get("pipeline-model-parallel-layout", "").replace(",", "")
        layout = re.sub(r"t\*(\d+)", lambda found: "t" * int(found[1]), layout)
        layout = re.sub(r"\((.*?)\)\*(\d+)", lambda found: found[1] * int(found[2]), layout)
        return [chunk.count("t") for chunk in layout.split("|")]


def userbuffers(script):
    """Transformer Engine, pytorch/module/base.py."""
    if "tp-comm-overlap" in script.flags:
        recipe = script.flags.get("fp8-recipe")
        yield "userbuffers need NVLink", script.chip in WITH_NVLINK
        yield "multicast", script.chip in WITH_MULTICAST or script.variables.get("UB_SKIPMC") == "1"
        yield "buffers in bf16", "bf16" in script.flags
        yield "their recipes", recipe in (None, "tensorwise", "mxfp8") and "fp4-format" not in script.flags
        yield "MXFP8's tiles", recipe != "mxfp8" or script.tokens % 128 == 0


def quantization(script):
    """Transformer Engine, pytorch/quantization.py and csrc/quantizer.cpp."""
    recipe = script.flags.get("fp8-recipe") or script.flags.get("fp4-recipe")
    if recipe:
        multiple = 32 if recipe == "mxfp8" else 16
        experts = script.flags.get("moe-ffn-hidden-size")
        ffn = int(experts) // script["expert-tensor-parallel-size"] if experts else None
        widths = script["hidden-size"], ffn or script["ffn-hidden-size"] // script.tp, script.tokens
        yield "whole blocks", all(width % multiple == 0 for width in widths)
        yield "MXFP8's chips", recipe != "mxfp8" or script.chip in ("b200", "b300", "gb200", "gb300")
        yield "blockwise chips", recipe != "blockwise" or script.chip not in ("l40s", "rtx-4090")


def attention(script):
    """Transformer Engine, attention/dot_product_attention/; megatron-core, dsa.py and its kernels."""
    flags = script.flags
    if script.cp > 1 and ("window-size" in flags or "softmax-type" in flags):
        yield "no ring", flags["cp-comm-type"] == "a2a"
        yield "heads to trade", script["num-query-groups"] % (script.tp * script.cp) == 0
    if script.chip in ("l40s", "rtx-4090"):
        yield "flash-attn's heads", script["kv-channels"] <= 192
    if "dsa-kernel-backend" in flags:
        yield "the indexer rotates bf16", "bf16" in flags
    if flags.get("experimental-attention-variant") == "dsv4_hybrid":
        yield "hyper-connections pass FSDP's hooks by", "optim_grads_params" not in flags.values()
    if flags.get("experimental-attention-variant") == "dsa":
        yield "gathered keys", script.cp == 1 or flags["cp-comm-type"] == "allgather"
        offset, period = script["dsa-indexer-skip-topk-offset"], script["dsa-indexer-topk-freq"]
        starts = accumulate(script.chunks()[:-1])
        yield "own indexers", all(first < offset or (first + 1 - offset) % period == 0 for first in starts)


def dispatcher(script):
    """DeepEP, csrc/kernels/ and buffer.py; megatron-core, moe/fused_a2a.py."""
    if backend := script.flags.get("moe-flex-dispatcher-backend"):
        ranks = script["expert-model-parallel-size"] * script["expert-tensor-parallel-size"]
        yield "tokens in bf16 on NVLink", "bf16" in script.flags and script.chip in WITH_NVLINK
        if backend == "deepep":
            yield "DeepEP's groups", ranks in (2, 4, 8, 16, 24, 32, 64, 128, 144, 160)
            yield "nodes of eight", ranks <= 4 or script.chip != "gh200"
            yield "DeepEP's width", script["hidden-size"] % (256 if ranks > 8 else 8) == 0
            yield "DeepEP's choices", script["moe-router-topk"] * script["expert-tensor-parallel-size"] <= 32
        else:
            peers = int(script.variables["NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN"])
            placed = re.search(r"\((\d+) GPUs\)|Place all (\d+) nodes", script.text)
            in_a_rack = int(placed[1] or 4 * int(placed[2]))
            yield "whole groups in a rack", in_a_rack <= 72 and in_a_rack % peers == ranks % peers == 0
            yield "HybridEP's chunks", script.tokens % 64 == 0


def schedule(script):
    """megatron-core, pipeline_parallel/combined_1f1b.py and models/common/utils.py."""
    if "overlap-moe-expert-parallel-comm" in script.flags:
        yield "no empty middle chunk", 0 not in script.chunks()[1:-1]
    if "use-megatron-fsdp" in script.flags:
        yield "FSDP has no stages", script["pipeline-model-parallel-size"] == 1
        yield "FSDP cannot unscale", "fp16" not in script.flags
        yield "FSDP's queues", script.variables.get("CUDA_DEVICE_MAX_CONNECTIONS") != "1"


def broken(text, chip):
    script = Script(text, chip)
    rules = userbuffers, quantization, attention, dispatcher, schedule
    return [name for rule in rules for name, holds in rule(script) if not holds]


def first_plan(job):
    best = plan({**job, "framework": "megatron"}, top=1).best
    return export("megatron", [best]) if best else None


@pytest.mark.parametrize("job", sampled([job for _, job in seeded_jobs(1, MODELS, 165)], every=14))
def test_a_first_plan_breaks_no_rule(job):
    if not (text := first_plan(job)):
        pytest.skip("Megatron-LM has no layout for this job")
    assert broken(text, job["hardware"]) == []


def test_the_rules_catch_what_once_was_exported():
    job = {"model": "gpt-oss-120b", "hardware": "h100", "chips": 128, "seq_len": 4096, "global_batch": 1024}
    text = first_plan(job)
    assert broken(text, "h100") == []
    spoilt = """
  --expert-model-parallel-size 16
  --moe-flex-dispatcher-backend deepep
  --pipeline-model-parallel-layout 'E||(t|)*36,L'
  --overlap-moe-expert-parallel-comm
  --tp-comm-overlap
  --fp8-recipe blockwise
"""
    assert {"multicast", "their recipes", "DeepEP's width", "no empty middle chunk"} <= set(
        broken(text + spoilt, "a100")
    )
