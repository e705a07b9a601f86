"""Show that the judge can fail. Each export here passes Megatron-LM's validation, and must then be refused.

python tools/conformance/megatron/controls.py torch-env/bin/python
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from cases import TIED_7B, job, small
from record import verdicts

from shardwise import estimate
from shardwise.reports.export import export

_EMPTY_CHUNK = "--pipeline-model-parallel-layout 'E||(t|)*61,L'"
_USERBUFFERS = "PARALLELISM_ARGS+=(--tp-comm-overlap)"
_DEEPEP = "PARALLELISM_ARGS+=(--moe-token-dispatcher-type flex --moe-flex-dispatcher-backend deepep)"
# A job that runs, a line of Bash that spoils its export, and words of the refusal.
CONTROLS = {
    "an empty middle chunk under the experts' overlap": (
        job("deepseek-v3", "h100", 2048, 4096, 8192, pp=16, virtual_stages=4, ep=64, microbatch=1),
        f"PARALLELISM_ARGS+=({_EMPTY_CHUNK} --overlap-moe-expert-parallel-comm)",
        "shape",
    ),
    "userbuffers on an A100": (job("llama-3-8b", "a100", 8, 4096, 8, tp=2), "unset UB_SKIPMC", "UB_SKIPMC"),
    "userbuffers on a GH200": (job("llama-3-8b", "gh200", 8, 4096, 8, tp=2), "unset UB_SKIPMC", "UB_SKIPMC"),
    "userbuffers in fp16": (small(tp=2, precision="fp16"), _USERBUFFERS, "float16"),
    "userbuffers in blockwise fp8": (
        small(tp=2, precision="fp8", block_scaling=True), _USERBUFFERS, "Userbuffers"
    ),
    "userbuffers in fp4": (
        job("llama-3-8b", "b200", 8, 4096, 8, tp=2, precision="fp4"), _USERBUFFERS, "UB for"
    ),
    "DeepEP across nodes at a width of 2,880": (
        job("gpt-oss-120b", "h100", 128, 4096, 1024, ep=16, microbatch=1), _DEEPEP, "2880"
    ),
    "heads of 256 on Ada": (
        job(TIED_7B, "l40s", 8, 4096, 8, tp=8, flash_attention=False),
        "PARALLELISM_ARGS+=(--attention-backend auto)",
        "no fused attention",
    ),
}  # fmt: skip


def main() -> None:
    spoilt = [
        f"{export('megatron', [estimate({**given, 'framework': 'megatron'})])}{line}\n"
        for given, line, _ in CONTROLS.values()
    ]
    missed = []
    for name, verdict in zip(CONTROLS, verdicts("megatron", sys.argv[1], spoilt), strict=True):
        print(f"{name}: {verdict['outcome']}. {verdict['message']}", flush=True)
        if not verdict["message"].startswith("Rank") or CONTROLS[name][2] not in verdict["message"]:
            missed.append(name)
    sys.exit(f"Not refused as expected: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
