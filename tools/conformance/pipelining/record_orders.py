"""Records the order of actions in PyTorch's pipeline schedules, for tests/parallel to replay.

Run it with a Python that has torch; it needs no GPU and no network:

    unshare -n python tools/conformance/pipelining/record_orders.py > tests/parallel/pytorch_orders.jsonl

A line is one pipeline. An order is a rank's actions, such as "0F0 2F0 (0F1;2B0) 2I1 2W1": the model's chunk,
the kind (forward, backward, input gradient or weight gradient) and the microbatch. Brackets hold a pair.
"""

import json
import logging
from collections.abc import Iterator
from typing import Any
from unittest.mock import MagicMock

import torch
from torch.distributed.pipelining import schedules

# Our key, PyTorch's name, and the chunks on each rank.
VARIANTS = [
    ("gpipe", "GPipe", 1),
    ("gpipe", "LoopedBFS", 2),
    ("1f1b", "1F1B", 1),
    ("interleaved", "Interleaved1F1B", 2),
    ("interleaved", "Interleaved1F1B", 3),
    ("zero-bubble", "InterleavedZeroBubble", 1),
    ("interleaved-zero-bubble", "InterleavedZeroBubble", 2),
    ("interleaved-zero-bubble", "InterleavedZeroBubble", 3),
    ("zbv", "ZBVZeroBubble", 2),
    ("dualpipev", "DualPipeV", 2),
]
# Stages and microbatches: too few to fill the pipeline, just enough, and more, with and without a remainder.
SIZES = [(2, 1), (2, 4), (3, 2), (3, 4), (3, 8), (4, 4), (4, 9), (5, 10)]


def _stage(index: int, ranks: int, chunks: int) -> MagicMock:
    stage = MagicMock(stage_index=index, num_stages=ranks * chunks, group_size=ranks, group_rank=0)
    for direction in ("fwd_recv", "fwd_send", "bwd_recv", "bwd_send"):
        getattr(stage, f"get_{direction}_ops").side_effect = lambda _: []
    return stage


def _stepped(schedule_class: Any, rank: int, ranks: int, microbatches: int) -> str:
    """A schedule of one chunk a rank does not follow its `pipeline_order`, so its step is run and watched."""
    stage, seen = _stage(rank, ranks, 1), []
    stage.forward_one_chunk.side_effect = lambda microbatch, *_, **__: seen.append(f"{rank}F{microbatch}")
    stage.backward_one_chunk.side_effect = lambda microbatch, **_: seen.append(f"{rank}B{microbatch}")
    schedule = schedule_class(stage, microbatches)
    schedule._initialize_stage = MagicMock()
    schedule._step_microbatches()
    return " ".join(seen)


def _orders(name: str, ranks: int, microbatches: int, chunks: int) -> Iterator[str]:
    schedule_class = schedules.get_schedule_class(name)
    if issubclass(schedule_class, schedules.PipelineScheduleSingle):
        yield from (_stepped(schedule_class, rank, ranks, microbatches) for rank in range(ranks))
        return
    stages = [_stage(chunk * ranks, ranks, chunks) for chunk in range(chunks)]
    order = schedule_class(stages, microbatches).pipeline_order
    for rank in range(ranks):
        yield " ".join(str(action).removesuffix("OVERLAP_F_B") for action in order[rank] if action)


def main() -> None:
    logging.disable(logging.WARNING)
    for key, name, chunks in VARIANTS:
        for ranks, microbatches in SIZES:
            record = {"torch": torch.__version__.partition("+")[0], "name": name}
            record["pipeline"] = [key, ranks, microbatches, chunks]
            try:
                record["orders"] = list(_orders(name, ranks, microbatches, chunks))
            except ValueError as refusal:
                record["refused"] = str(refusal)
            print(json.dumps(record, separators=(",", ":")))


if __name__ == "__main__":
    main()
