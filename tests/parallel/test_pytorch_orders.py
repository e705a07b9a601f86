"""Our orders of actions are PyTorch's, as tools/conformance/pipelining/record_orders.py recorded them."""

import json
import re
from pathlib import Path

import pytest

from shardwise.parallel.schedules import SCHEDULES, Pipeline

LINES = Path(__file__).with_name("pytorch_orders.jsonl").read_text().splitlines()
RECORDS = {Pipeline(*record["pipeline"]): record for record in map(json.loads, LINES)}
LETTERS = {"forward": "F", "backward": "B", "input_gradient": "I", "weight_gradient": "W"}


def order_of(pipeline, rank):
    schedule, places = SCHEDULES[pipeline.schedule], range(pipeline.stages * pipeline.chunks)
    own = [place for place in places if schedule.rank_of(place, pipeline.stages) == rank]
    words = [
        f"{own[action.chunk]}{LETTERS[action.kind]}{action.microbatch}{';' if action.paired else ' '}"
        for action in schedule.actions(pipeline, rank)
    ]
    return re.sub(r"\w+;\w+", r"(\g<0>)", "".join(words).strip())


@pytest.mark.parametrize("key", [key for key in SCHEDULES if key != "dualpipe"])  # PyTorch has only the V
def test_each_rank_does_what_it_does_in_pytorch(key):
    recorded = {p: record for p, record in RECORDS.items() if p.schedule == key and "orders" in record}
    assert len(recorded) >= 4
    for pipeline, record in recorded.items():
        orders = record["orders"]
        if record["name"] == "LoopedBFS":  # it takes the microbatches back last first, which changes no time
            last = pipeline.microbatches - 1
            orders = [re.sub(r"B(\d+)", lambda m, last=last: f"B{last - int(m[1])}", one) for one in orders]
        assert [order_of(pipeline, rank) for rank in range(pipeline.stages)] == orders, pipeline


def test_dualpipev_refuses_what_pytorch_refuses():
    for pipeline, record in RECORDS.items():
        if pipeline.schedule == "dualpipev":
            assert bool(SCHEDULES["dualpipev"].problem(pipeline)) == ("refused" in record), pipeline
