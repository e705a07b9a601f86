"""An Ironwood chip is two devices. A layout counts chips, and MaxText's settings count devices."""

import pytest
import yaml

from shardwise import estimate, plan
from shardwise.planner.importing import import_files
from shardwise.reports.export import export

JOB = {"model": "llama-3-70b", "hardware": "tpu-v7", "chips": 64, "seq_len": 8192, "global_batch": 256}
AXES = ("tensor", "context", "fsdp", "data")


def priced(layout, **job):
    result = estimate(JOB | job | {"framework": "maxtext", "layout": layout})
    assert result.framework == "maxtext"
    return result


@pytest.mark.parametrize(
    ("layout", "mesh", "per_device"),
    [
        ({"microbatch": 4}, (1, 1, 128, 1), 2),
        ({"microbatch": 4, "replicas": 2}, (1, 1, 64, 2), 2),
        ({"microbatch": 1}, (1, 2, 64, 1), 0.5),
        ({"microbatch": 2, "cp": 4}, (1, 8, 16, 1), 0.25),
        ({"microbatch": 2, "tp": 2}, (4, 1, 32, 1), 0.5),
    ],
)
def test_the_mesh_and_the_batch_count_devices_and_read_back_as_chips(layout, mesh, per_device):
    result = priced(layout)
    text = export("maxtext", [result])
    keys = yaml.safe_load(text)
    assert tuple(keys[f"ici_{axis}_parallelism"] for axis in AXES) == mesh
    assert keys["per_device_batch_size"] == per_device
    assert 128 * per_device * keys["gradient_accumulation_steps"] == 256
    assert "compile_topology=tpu7x-128 " in text
    back = import_files([("plan.yml", text.encode())])
    assert (back.ignored, estimate(back.job).layout) == ([], result.layout)


def test_a_chip_holds_what_two_chips_of_one_device_would():
    pair, single = priced({"microbatch": 4}), priced({"microbatch": 2}, hardware="tpu-v5p", chips=128)
    assert list(pair.memory) == pytest.approx([2 * part for part in single.memory])


def test_a_logs_devices_and_its_peak_on_one_become_the_chips():
    log = (
        "Config param model_name: llama3.1-70b\nNum_devices: 128, shape (1, 128)\n"
        "[train] Total estimated memory size: 80.0 GB, estimated output size: 6.0 GB\n"
    )
    run = import_files([("run.log", log.encode())]).filled({"hardware": "tpu-v7"})
    assert (run.job["chips"], run.measured["peak_memory_bytes"]) == (64, 160 * 2**30)


@pytest.mark.parametrize(
    ("model", "chips"), [("llama-3-70b", 64), ("glm-5.2", 256), ("deepseek-v4-pro", 512), ("kimi-k3", 1024)]
)
def test_the_first_plan_is_maxtexts_and_keeps_the_error_of_an_unchecked_layout_free(model, chips):
    best = plan(
        JOB | {"model": model, "chips": chips, "seq_len": 4096, "global_batch": 2 * chips}, top=1
    ).best
    assert (best.framework, best.leaves_headroom) == ("maxtext", True)
    assert 1.1 * best.peak_memory_bytes <= best.memory_limit_bytes
