import re

import pytest

from shardwise.frameworks.common.read.last_run import last_run_text
from shardwise.frameworks.common.read.out_of_memory import out_of_memory, ran_out_elsewhere

GIB, MIB = 2**30, 2**20
FAILURE = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
FORMATS = {
    "megatron": (
        "using world size: {size}, data-parallel size: 1\n",
        " iteration {step:8}/ 900 | elapsed time per iteration (ms): {time} |\n",
    ),
    "torchtitan": (
        "[titan] Building device mesh with parallelism: tp={size}\n",
        "[titan] step: {step:2}  loss: 7.1  memory: 9.00GiB  tps: {time}\n",
    ),
    "maxtext": ("Config param ici_fsdp_parallelism: {size}\n", "completed step: {step}, seconds: {time},\n"),
}


@pytest.fixture(params=FORMATS)
def run(request):
    """Writes a run whose steps take `time`, with its settings if it has a `size`."""
    head, line = FORMATS[request.param]

    def written(steps, time, size=None, prefix=""):
        lines = [prefix + line.format(step=step, time=time) for step in steps]
        return "".join([head.format(size=size), *lines] if size else lines)

    return written


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        (range(1, 4), FAILURE, range(1, 9)),
        (range(1, 2), FAILURE, range(1, 9)),
        ((), FAILURE, range(1, 9)),
        (range(1, 9), FAILURE, range(9, 20)),
        (range(92, 101), "", range(51, 70)),
        (range(1, 101), "", range(51, 170)),
        (range(1, 9), " loading checkpoint from ckpt at iteration 8\n", range(9, 20)),
    ],
)
@pytest.mark.parametrize("prints_settings", [False, True])
def test_only_the_last_run_is_left(run, first, between, second, prints_settings):
    last = run(second, 3500, 2222 if prints_settings else None)
    log = run(first, 7777, 4444) + "[Rank 0] max allocated: 7777.0\n" + between + last
    text, notes = last_run_text(log)
    assert text.endswith(last)
    assert text.count("\n") == log.count("\n")
    assert "7777" not in text
    assert ("4444" in text) != prints_settings
    assert out_of_memory(text) is None
    assert notes == ["It holds 2 runs, and only the last was read."]


def test_a_last_run_that_failed_at_once_has_no_earlier_step(run):
    text, _ = last_run_text(run(range(1, 9), 7777, 4) + run((), 0, 2) + FAILURE)
    assert "7777" not in text
    assert out_of_memory(text)


def test_one_run_is_left_whole(run):
    a_step_apart = run([1, 1, 2, 3, 2, 3, 4, 4], 3500, 4)
    in_blocks = "".join(
        run(steps, 3500, prefix=f"[rank{n}]:") for steps in ((1, 2, 3), (4, 5)) for n in (0, 1)
    )
    buffered = run(range(1, 5), 3500, 4) + FAILURE + run([5, 5], 3500) + FAILURE
    for log in (a_step_apart, in_blocks, buffered):
        assert last_run_text(log) == (log, [])


NEW = (
    "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB. GPU 3 has a total "
    "capacity of 80.00 GiB of which 0 bytes is free. Including non-PyTorch memory, this process has "
    "79.00 GiB memory in use. Of the allocated memory 75.00 GiB is allocated by PyTorch, with 20.00 MiB "
    "allocated in private pools (e.g., CUDA Graphs), and 512.00 MiB is reserved by PyTorch but unallocated.\n"
)
OLD = (
    "RuntimeError: CUDA out of memory. Tried to allocate 1.50 GiB (GPU 0; 80.00 GiB total capacity; "
    "75.00 GiB already allocated; 0 bytes free; 75.50 GiB reserved in total by PyTorch)\n"
)
SIZES = {
    "requested_bytes": 1.5 * GIB,
    "capacity_bytes": 80 * GIB,
    "free_bytes": 0,
    "allocated_bytes": 75 * GIB,
    "unallocated_bytes": 512 * MIB,
}


@pytest.mark.parametrize(
    ("message", "sizes"),
    [
        (OLD, SIZES),
        (NEW, SIZES | {"process_bytes": 79 * GIB}),
        (NEW.replace("CUDA out", "HIP out"), SIZES | {"process_bytes": 79 * GIB}),
        (re.sub("(GiB|total) ", "\\1\n", NEW), SIZES | {"process_bytes": 79 * GIB}),
        (NEW.replace("capacity", "capacty").replace("this process", "Process 12"), SIZES),
        (FAILURE + NEW, {"requested_bytes": 2 * GIB}),
        ("RuntimeError: CUDA error: out of memory\n", {}),
        ("RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space hbm.", {}),
    ],
    ids=range(8),
)
def test_the_sizes_of_one_message(message, sizes):
    assert out_of_memory(message).sizes == sizes
    assert not ran_out_elsewhere(message)


@pytest.mark.parametrize(
    "line",
    [
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.",
        "Memory cgroup out of memory: Killed process 7 (python)",
        "RESOURCE_EXHAUSTED: Ran out of memory in memory space vmem while allocating on stack",
    ],
)
def test_another_memory_is_not_taken_for_the_chips(line):
    assert (out_of_memory(line), ran_out_elsewhere(line)) == (None, True)


def test_advice_on_memory_is_no_failure():
    assert out_of_memory("WARNING: lower the batch if you run out of memory.\n# " + FAILURE) is None
