"""An out-of-memory error, explained. Each size is worked out beside its case."""

import json

import pytest

from shardwise import InputError, estimate, review
from shardwise_site.cli import main

GiB = 2**30
# Hidden 3,584, MLP 18,944, 28 heads and a vocabulary of 152,064; 4 × 8,192 = 32,768 tokens a microbatch.
QWEN = {"model": "Qwen/Qwen2.5-7B", "hardware": "h100", "chips": 8, "seq_len": 8192, "global_batch": 32}
FSDP = {"zero": 3, "microbatch": 4, "recompute": "full", "chunked_loss": False}
RUN = QWEN | {"framework": "transformers", "layout": FSDP}
LLAMA = QWEN | {"model": "llama-3-8b"}
ROOMY = RUN | {"seq_len": 2048, "layout": FSDP | {"microbatch": 1}}


def failed(size, during=None, place=None):
    return {"requested_bytes": size, "failed_during": during, "failed_in": place}


def chip(*, requested, allocated, unused, others=0):
    """In GiB, of an H100 of which PyTorch's process takes one more."""
    sizes = {"requested": requested, "allocated": allocated, "unallocated": unused, "others": others}
    sizes |= {"capacity": 79.2, "free": 78.2 - allocated - unused - others}
    return {f"{name}_bytes": size * GiB for name, size in sizes.items()}


def said(result):
    return " ".join([result.answer, *result.beside]).replace("\xa0", " ")


@pytest.mark.parametrize(
    ("job", "measured", "words"),
    [
        (RUN, failed("18.56 GiB"), "18.56 GiB is 32,768 × 152,064 logits in fp32"),
        (RUN, failed("9.28 GiB"), "is 32,768 × 152,064 logits in bf16"),
        (RUN, failed("1.16 GiB"), "is 32,768 × 18,944 activations of an MLP in bf16"),
        (RUN, failed("448 MiB", "forward", "norm"), "is 32,768 × 3,584 hidden states in fp32"),
        # 129.5 MiB, which the allocator rounds up to a multiple of 2.
        (RUN, failed("130 MiB", "optimizer"), "18,944 × 3,584 values of a matrix of an MLP in bf16"),
        (RUN, failed("28 GiB", "forward", "attention"), "is 4 × 28 × 8,192 × 8,192 attention scores in fp32"),
        # Two sequences a pair.
        (RUN | {"objective": "dpo"}, failed("37.13 GiB"), "is 65,536 × 152,064 logits in fp32"),
        # 7,615,616,512 parameters over 8 chips, at 4 bytes.
        (
            RUN | {"layout": FSDP | {"zero": 2, "sharding": "deepspeed"}},
            failed("3.55 GiB", "optimizer"),
            "951,952,064 values of this chip’s shard of all that trains in fp32",
        ),
        # Megatron-LM pads 128,256 tokens to a multiple of 4 × 128.
        (
            LLAMA | {"framework": "megatron", "layout": {"tp": 4, "microbatch": 4}},
            failed("3.92 GiB", "forward", "loss"),
            "is 32,768 × 32,128 logits in fp32",
        ),
        (
            LLAMA | {"framework": "torchtitan", "layout": FSDP | {"chunked_loss": True}},
            failed("1.96 GiB", "forward", "loss"),
            "4,096 × 128,256 logits of a chunk in fp32",
        ),
        (RUN, failed("11.33 GiB", "forward", "loss"), "probably about 20,001 × 152,064 logits in fp32"),
        # A pasted traceback may show the place alone, and a pasted message not even that.
        (RUN, failed("11.33 GiB", None, "loss"), "probably about 20,001 × 152,064 logits in fp32"),
        (RUN, failed("11.33 GiB"), "In a shorter batch it may be about 20,001 × 152,064 logits in fp32"),
        (RUN, failed("4.64 GiB"), "those of a microbatch of 1, which this job does not have"),
        (RUN, failed("7.77 GiB"), "No tensor that this job is known to make takes 7.77 GiB"),
        (RUN, failed("18.56 GiB", "optimizer"), "No tensor that this job is known to make there"),
        (RUN, failed("20 MiB"), "many small tensors"),
    ],
)
def test_the_failed_allocation_is_named_or_said_to_be_unknown(job, measured, words):
    assert words in said(review(job, measured))


def test_a_traceback_decides_between_tensors_of_one_size():
    """8,192 tokens in bf16 take what 4,096 columns take in fp32."""
    job = LLAMA | {"framework": "transformers", "layout": FSDP | {"microbatch": 1}}

    def has_logits(*where):
        tensors = review(job, failed("1.96 GiB", *where)).failure.allocation.tensors
        return {tensor.name == "logits" for tensor in tensors}

    assert (has_logits(), has_logits("forward", "loss"), has_logits("optimizer")) == (
        {True, False},
        {True},
        {False},
    )
    assert "Several tensors take 1.96 GiB" in said(review(job, failed("1.96 GiB")))


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_whole_logits_correct_the_loss_that_was_assumed(is_calibrated):
    assumed, sizes = (
        RUN | {"layout": FSDP | {"chunked_loss": True}},
        chip(requested=18.56, allocated=58, unused=1),
    )
    entries = [{"job": assumed, "measured": sizes}] if is_calibrated else []
    result = review(assumed | {"calibration": entries}, sizes)
    assert result.estimate.peak_memory_bytes == pytest.approx(estimate(RUN).peak_memory_bytes, rel=0.05)
    assert result.estimate.peak_memory_bytes > 2 * estimate(assumed).peak_memory_bytes
    assert "the run had no chunked loss" in said(result)
    assert result.changes[0].plan.fits


@pytest.mark.parametrize(
    ("sizes", "blame"),
    [
        (chip(requested=18.56, allocated=63, unused=1), "tensors"),
        (chip(requested=18.56, allocated=63, unused=12), "tensors"),  # 15.2 in all would not have done
        (chip(requested=0.2, allocated=77.7, unused=0.4), "tensors"),
        (chip(requested=5, allocated=60, unused=16), "fragmentation"),
        (chip(requested=5, allocated=30, unused=1, others=45), "another process"),
        (chip(requested=5, allocated=30, unused=1) | {"allowed_bytes": 32 * GiB}, "limit"),
        ({"requested_bytes": 5 * GiB}, None),
    ],
)
def test_what_is_to_blame(sizes, blame):
    assert review(RUN, sizes).to_dict()["failure"]["blame"] == blame


@pytest.mark.parametrize(
    ("hardware", "variable"), [("h100", "CUDA"), ({"base": "mi300x", "HBM": 85e9}, "HIP")]
)
def test_the_cheapest_cure_for_fragmentation_is_the_allocators_setting(hardware, variable):
    job = ROOMY | {"hardware": hardware}
    held = estimate(job).peak_memory_bytes / GiB - 2
    result = review(job, chip(requested=2, allocated=held, unused=77 - held))
    assert "because of fragmentation" in result.answer
    (change,) = result.changes
    assert (change.keys, change.add) == (
        {},
        (f"export PYTORCH_{variable}_ALLOC_CONF=expandable_segments:True",),
    )


def test_a_run_that_another_process_crowds_out_needs_no_other_layout():
    sizes = chip(requested=2, allocated=10, unused=1, others=66)
    result = review(ROOMY, sizes)
    assert ("because of another process" in result.answer, result.changes) == (True, ())
    assert review(RUN | {"layout": FSDP | {"recompute": "none"}}, sizes).changes


def test_a_failure_in_evaluation_gets_no_change_to_training():
    result = review(RUN, failed("18.56 GiB", "evaluation", "loss"))
    assert ("in evaluation" in result.answer, result.changes) == (True, ())
    assert "per_device_eval_batch_size" in said(result)


def test_the_library_takes_the_error_as_text_and_answers_in_a_line():
    result = review(RUN, "CUDA out of memory. Tried to allocate 18.56 GiB.")
    assert repr(result).startswith("<Review: It runs out of memory. The request for 18.56 GiB is")
    assert len(repr(result)) < 250
    assert "logits in fp32" in result._repr_html_()
    with pytest.raises(InputError, match="no message"):
        review(RUN, "KeyError")


def test_the_command_leads_with_the_verdict_and_can_exit_by_it(capsys, tmp_path):
    job, log = tmp_path / "job.json", tmp_path / "oom.log"
    job.write_text(json.dumps(RUN))
    log.write_text(
        "[rank0]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 18.56 GiB. GPU 0\n"
    )
    for evidence in ([str(log)], ["--requested-bytes", "18.56GiB"]):
        assert main(["review", str(job), *evidence, "--exit-code"]) == 1
        assert capsys.readouterr().out.startswith(
            "It runs out of memory. The request for 18.56 GiB is 32,768"
        )
    job.write_text(json.dumps(ROOMY))
    assert main(["review", str(job), "--exit-code"]) == 0
    assert capsys.readouterr().out.startswith("It fits")


@pytest.mark.parametrize(("during", "is_raised"), [("forward", True), ("evaluation", False)])
def test_only_a_failure_in_training_calibrates_the_memory(during, is_raised):
    job = ROOMY | {"hardware": {"base": "h100", "HBM": 1.5 * estimate(ROOMY).peak_memory_bytes}}
    entry = {"job": job, "measured": failed("1 GiB", during)}
    after = estimate(job | {"calibration": [entry]}).peak_memory_bytes
    assert (after > estimate(job).peak_memory_bytes) == is_raised


def test_a_failure_that_the_estimate_cannot_explain_still_has_its_tensor_named():
    result = review(ROOMY, failed("1.16 GiB", "forward", "loss"))
    assert (result.explained, result.changes) == (False, ())
    assert "is 2,048 × 152,064 logits in fp32" in result.answer
    assert "a chunked loss never makes it" in said(result)
