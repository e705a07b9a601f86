"""The best layout is handed over before the search ends, and is the one that the search ends with."""

import pytest

from shardwise.job.load import load_job
from shardwise.planner.search.ranked import ranked
from shardwise.planner.steps import finish

JOBS = [
    {"model": "llama-3-8b", "hardware": "h100", "chips": 16, "seq_len": 4096, "global_batch": 64},
    {"model": "mixtral-8x7b", "hardware": "a100", "chips": 64, "seq_len": 4096, "global_batch": 128},
    {"model": "llama-3-70b", "hardware": "tpu-v5p", "chips": 256, "seq_len": 8192, "global_batch": 256},
]


@pytest.mark.parametrize("keys", JOBS, ids=lambda keys: keys["model"])
def test_the_early_plan_has_the_final_plan_s_best_layout_and_answer(keys):
    early = []
    final = finish(ranked(load_job(keys), on_best=early.append))
    assert [(plan.plans, plan.answer) for plan in early] == [((final.best,), final.answer)]
