"""Answers at Python's prompt and in a notebook."""

import json

import pytest

import shardwise
from shardwise.notation import seconds, size

NAME = "<script>alert(1)</script>"
MODEL = {"name": NAME, "layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 32_000}
JOB = {"model": MODEL, "hardware": "h100", "chips": 8, "seq_len": 2048, "global_batch": 32}
ANSWERS = {
    "Plan": shardwise.plan,
    "Estimate": shardwise.estimate,
    "Comparison": lambda job: shardwise.compare(job, ["h100", "a100"]),
    "Fit": lambda job: shardwise.fit(job | {"framework": "transformers"}),
    "Review": shardwise.review,
    "Imported": lambda job: shardwise.import_files([(f"{NAME}.json", json.dumps(job).encode())]),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_answer_has_a_short_repr_and_html_in_which_a_name_stays_text(kind):
    answer = ANSWERS[kind](JOB)
    assert repr(answer).startswith(f"<{kind}: ")
    assert 40 < len(repr(answer)) < 400
    html = answer._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script" not in html


def test_a_notebook_shows_a_plans_table_and_both_pictures():
    result = shardwise.plan(JOB)
    html = result._repr_html_()
    assert html.count("<tr") == 1 + len(result.plans)
    assert html.count("<figure") == 2
    assert all(
        seconds(one.step_time_s) in html and size(one.peak_memory_bytes) in html for one in result.plans
    )
