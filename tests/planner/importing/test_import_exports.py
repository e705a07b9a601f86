"""Our own exports import back to the job that they came from."""

import pytest
from planner.importing.run_files import chosen, imported
from sweeps import sampled

from shardwise import estimate, export
from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout
from shardwise_site.training.measured.records import records_of

RECORDS = [record for framework in REAL_FRAMEWORKS for record in records_of(framework)]
JOB = {"model": "mixtral-8x7b", "hardware": "h100", "chips": 64, "seq_len": 4096, "global_batch": 256}
LAYOUT = {"ep": 8, "microbatch": 1, "recompute": "full"}


def exported(framework, **changes):
    return export(framework, [estimate(JOB | {"framework": framework, "layout": LAYOUT} | changes)])


def whole(job):
    layout = Layout(**job.layout)
    return job.to_dict() | {"layout": layout._replace(stage_layers=chunk_layers(job, layout))}


@pytest.mark.parametrize(
    "record", sampled(RECORDS, every=4), ids=lambda one: f"{one.job['framework']}-{one.id}"
)
def test_every_recorded_layout(record):
    result, was = imported(record.exported), record.estimate
    assert (result.missing, result.ignored) == ([], [])
    assert whole(load_job(result.job)) == whole(was.job.pinned(**was.layout._asdict()))


def test_a_job_file():
    result = estimate(JOB | {"tokens": 1e12, "layout": LAYOUT})
    assert load_job(imported(export("job", [result])).job) == result.job.pinned(**result.layout._asdict())


@pytest.mark.parametrize("framework", REAL_FRAMEWORKS)
def test_without_comments_only_the_chip_is_missing(framework):
    text = exported(framework)
    bare = imported("\n".join(line for line in text.split("\n") if not line.startswith("#")))
    assert bare.missing == ["hardware"]
    # TRL loads the preset by its publisher's id.
    model = "mistralai/Mixtral-8x7B-v0.1" if framework == "transformers" else JOB["model"]
    assert bare.filled({"hardware": "h100"}).job == imported(text).job | {"model": model}


@pytest.mark.parametrize(
    ("framework", "old", "new"),
    [
        ("megatron", "--expert-model-parallel-size 8", "--expert-model-parallel-size 4"),
        ("torchtitan", "expert_parallel_degree=8", "expert_parallel_degree=4"),
        ("maxtext", "ici_expert_parallelism: 8", "ici_expert_parallelism: 4"),
    ],
)
def test_an_edited_setting_wins_even_over_a_comment(framework, old, new):
    text = exported(framework).replace(
        '#   hardware = "h100"\n', '#   hardware = "h100"\n#   layout.ep = 8\n'
    )
    assert chosen(imported(text.replace(old, new)), "ep") == (4,)


@pytest.mark.parametrize("framework", REAL_FRAMEWORKS)
def test_the_comment_carries_what_no_setting_holds(framework):
    shape = {"name": 'a "$(b)" `c`; é', "layers": 4, "hidden": 1024, "ffn": 4096, "heads": 8, "vocab": 32000}
    more = {"model": shape, "hardware": {"base": "h100", "HBM": 9e10}, "tokens": 1e12, "layout": {}}
    text = exported(framework, **more)
    assert "$(" not in "".join(line for line in text.split("\n") if line.startswith("#"))
    back, was = load_job(imported(text).job), load_job(JOB | more)
    assert (back.model, back.hardware, back.tokens) == (was.model, was.hardware, 1e12)
