"""PyTorch's messages and tracebacks. The wording is that of libc10_cuda in releases 2.0 to 2.16."""

import random
import textwrap

import pytest

from shardwise.frameworks.common.read.out_of_memory import out_of_memory
from shardwise.job.measurements import Measured, read_measured, sizes_setting, with_sizes

GiB = 2**30
START = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.50 GiB"
CHIP = ". GPU 0 has a total capacity of 80.00 GiB of which 512.00 MiB is free. "
OWN = "Including non-PyTorch memory, this process has 79.50 GiB memory in use. "
HELD = "Of the allocated memory 70.00 GiB is allocated by PyTorch, and 8.00 GiB is reserved by PyTorch but "
HELD += "unallocated. If reserved but unallocated memory is large try setting"
MESSAGE = START + CHIP + OWN + HELD
CHIP_SIZES = {"requested_bytes": 2.5 * GiB, "capacity_bytes": 80 * GiB, "free_bytes": GiB / 2}
SIZES = CHIP_SIZES | {"allocated_bytes": 70 * GiB, "unallocated_bytes": 8 * GiB}
WITH_OWN = SIZES | {"process_bytes": 79.5 * GiB}


def process(number, GiBs):
    return f"Process {number} has {GiBs:.2f} GiB memory in use. "


def traceback(*frames):
    lines = ["Traceback (most recent call last):"]
    for file, function, code in frames:
        lines += [f'  File "/home/moe/attention-study/{file}", line 12, in {function}', f"    {code}"]
    return "\n".join([*lines, MESSAGE, ""])


STEP = ("transformers/trainer.py", "training_step", "loss = self.compute_loss(model, inputs)")
MODEL = ("qwen3_moe/modeling_qwen3_moe.py", "forward", "outputs = self.model(")
LINEAR = ("modules/linear.py", "forward", "return F.linear(input, self.weight, self.bias)")
LOSS = ("loss/loss_utils.py", "ForCausalLMLoss", "logits = logits.float()")
BACKWARD = ("autograd/graph.py", "_engine_run_backward", "return Variable._execution_engine.run_backward(")
AT_THE_LOSS = {"failed_during": "forward", "failed_in": "loss"}


def layer(code):
    return ("qwen3_moe/modeling_qwen3_moe.py", "forward", code)


@pytest.mark.parametrize(
    ("message", "sizes"),
    [
        (MESSAGE, WITH_OWN),
        (MESSAGE.replace("CUDA", "HIP"), WITH_OWN),
        (MESSAGE.replace("capacity", "capacty"), WITH_OWN),
        (
            MESSAGE.replace(", and", ", with 1.00 GiB allocated in private pools (e.g., CUDA Graphs), and"),
            WITH_OWN,
        ),
        (START + CHIP + OWN + "72.00 GiB allowed; " + HELD, WITH_OWN | {"allowed_bytes": 72 * GiB}),
        (START + CHIP + process(7, 79.5) + HELD, SIZES),
        (START + CHIP + process(7, 0.5) + process(8, 79) + HELD, SIZES | {"others_bytes": GiB / 2}),
        (START + CHIP + process(7, 0.5) + OWN + HELD, WITH_OWN | {"others_bytes": GiB / 2}),
        (
            START + " (GPU 0; 80.00 GiB total capacity; 70.00 GiB already allocated; 512.00 MiB free; "
            "78.00 GiB reserved in total by PyTorch) If reserved memory is >> allocated memory",
            SIZES,
        ),
        (START + ". GPU ", {"requested_bytes": 2.5 * GiB}),
        (
            "RuntimeError: Allocation on device 0 would exceed allowed memory. (out of memory)\n"
            "Currently allocated     : 70.00 GiB\nRequested               : 2.50 GiB\n"
            "Device limit            : 80.00 GiB\nFree (according to CUDA): 512.00 MiB",
            CHIP_SIZES | {"allocated_bytes": 70 * GiB},
        ),
        (
            "CUDA out of memory. Allocation was preemptively rejected because it would exceed "
            "per_process_memory_fraction limit. Requested size: 2.50 GiB",
            {"requested_bytes": 2.5 * GiB},
        ),
        ("RuntimeError: CUDA error: out of memory", {}),
    ],
)
def test_each_wording(message, sizes):
    assert out_of_memory(message).sizes == sizes


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "[rank3]: ",
        "[default0]:[rank8]: ",
        " 3: ",
        "(Worker pid=17) ",
        "2026-03-01T10:00:00.123Z ",
        "n1: [rank0]: ",
    ],
)
@pytest.mark.parametrize("width", [61, 80, 117, 1000])
def test_lines_that_are_prefixed_and_wrapped_anywhere(prefix, width):
    *frames, message, _ = (prefix + line for line in traceback(STEP, MODEL, LOSS).split("\n"))
    cut = [message[at : at + width] for at in range(0, len(message), width)]
    folded = textwrap.wrap(
        message.removeprefix(prefix), width, initial_indent=prefix, subsequent_indent=prefix
    )
    for lines in (cut, folded):
        failure = out_of_memory("\n".join(frames + lines))
        assert (failure.sizes, failure.where) == (WITH_OWN, AT_THE_LOSS)


@pytest.mark.parametrize("seed", range(5))
def test_ranks_that_write_in_turn_are_not_mixed(seed):
    other = traceback(STEP, MODEL, layer("x = self.mlp(x)"), LINEAR).replace("2.50 GiB", "1.25 GiB")
    ranks = {"[rank1]: ": traceback(STEP, MODEL, MODEL, LOSS).splitlines(), "[rank10]: ": other.splitlines()}
    turns = [rank for rank, lines in ranks.items() for _ in lines]
    random.Random(seed).shuffle(turns)
    failure = out_of_memory("\n".join(rank + ranks[rank].pop(0) for rank in turns))
    said = (failure.sizes["requested_bytes"] / GiB, failure.where["failed_in"])
    assert said in ((2.5, "loss"), (1.25, "mlp"))


@pytest.mark.parametrize(
    ("frames", "during", "place"),
    [
        (
            (MODEL, layer("x, _ = self.self_attn("), layer("q = self.q_proj(x)"), LINEAR),
            "forward",
            "attention",
        ),
        ((MODEL, layer("x = self.post_attention_layernorm(x)"), layer("x.pow(2)")), "forward", "norm"),
        ((MODEL, layer("x = self.mlp(x)"), layer("y = self.experts(x, index)")), "forward", "experts"),
        ((MODEL, layer("x = self.mlp(x)"), ("lora/bnb.py", "forward", "y = lora_B(x)")), "forward", "mlp"),
        ((MODEL, layer("x = residual + x")), "forward", None),
        ((MODEL, ("_fully_shard/_fsdp_collectives.py", "foreach_all_gather", "x")), "forward", "sharding"),
        ((BACKWARD,), "backward", None),
        ((BACKWARD, layer("x = self.mlp(x)"), LINEAR), "backward", "mlp"),
        ((("runtime/engine.py", "backward", "x"), ("zero/stage_1_and_2.py", "step", "x")), "optimizer", None),
        ((("optim/adamw.py", "step", "x"), ("optim/adamw.py", "_init_group", "x")), "optimizer", None),
        ((("pipelining/schedules.py", "step", "x"), MODEL, LOSS), "forward", "loss"),
        ((("transformers/trainer.py", "evaluate", "x"), MODEL, LOSS), "evaluation", "loss"),
        (
            (("a/trainer.py", "_maybe_log_save_evaluate", "x"), ("a/trainer.py", "save_model", "x")),
            "saving",
            None,
        ),
        ((("auto/auto_factory.py", "from_pretrained", "x"),), "loading", None),
        (
            (("tensor_parallel/layers.py", "forward", "x"), ("a/cross_entropy.py", "forward", "x")),
            "forward",
            "loss",
        ),
    ],
)
def test_where_a_traceback_ends(frames, during, place):
    where = out_of_memory(traceback(STEP, *frames)).where
    assert (where.get("failed_during"), where.get("failed_in")) == (during, place)


def test_an_earlier_traceback_does_not_count():
    earlier = traceback(("a/trainer.py", "evaluate", "x")).replace(MESSAGE, "KeyError: 1")
    assert out_of_memory(earlier + traceback(STEP, MODEL, LOSS)).where == AT_THE_LOSS


@pytest.mark.parametrize(
    "frame",
    [
        "/lib/llama.py in forward(self, x)\n    11  y = self.self_attn(x)\n---> 12  y = self.mlp(y)\n",
        "File ~/modeling_llama.py:12, in LlamaDecoderLayer.forward(self, x)\n--> 12  y = self.mlp(y)\n",
        "│ /lib/llama.py:12 in forward │\n│   11 │ y = self.self_attn(x) │\n│ ❱ 12 │ self.mlp(y) │\n",
    ],
)
def test_a_notebooks_traceback_and_richs(frame):
    assert out_of_memory(frame + MESSAGE).where == {"failed_during": "forward", "failed_in": "mlp"}


def test_a_link_keeps_all_of_a_failure_and_a_released_link_its_sizes():
    measured = read_measured(out_of_memory(traceback(STEP, MODEL, LOSS)).measured)
    assert with_sizes(Measured(out_of_memory=True), sizes_setting(measured)) == measured
    released = with_sizes(Measured(out_of_memory=True), "1,2,3,,5,6")
    assert (released.requested_bytes, released.process_bytes, released.unallocated_bytes) == (1, None, 6)
