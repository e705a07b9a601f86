"""Trainer's logs, its state and its results. The figures are invented."""

import json

import pytest
from planner.importing.stack.samples import (
    AXOLOTL,
    HEADER,
    LLAMA_FACTORY,
    TRAINER,
    TRL,
    holds,
    progress,
    read,
    with_keys,
)

FAILURE = "\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
LOADING = "Loading checkpoint shards: 100%|██████████| 800/800 [00:09<00:00,  9.00s/it]\n"
RESULTS = {
    "epoch": 2.0,
    "train_runtime": 4000.0,
    "train_samples_per_second": 25.6,
    "train_steps_per_second": 0.4,
}


def state(train_loss=1.0, steps=20):
    history = [{"loss": 1.0, "step": step, "epoch": 0.1} for step in range(steps)]
    last = RESULTS | {"train_loss": train_loss}
    return json.dumps({"global_step": 1601, "log_history": [*history, last], "train_batch_size": 4}, indent=2)


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("steady", [2.5, 0.25])
def test_the_step_is_the_training_bars(header, steady):
    log = LOADING + header + progress([9, 5, steady, steady, 7, steady])
    assert read(log).measured == {"step_time_s": steady}


def test_a_log_says_what_ran():
    result = read(LLAMA_FACTORY, HEADER + progress([3] * 6))
    holds(result, microbatch=4, global_batch=64, chips=8, samples=51_200)
    assert read(LLAMA_FACTORY, HEADER, chips=4).not_understood == ["total_train_batch_size"]


@pytest.mark.parametrize("header", [HEADER, ""])
def test_only_the_last_run_counts(header):
    failed, ran = (
        header + progress([9] * 3) + FAILURE,
        header.replace("800", "1,600") + progress([2] * 6, 1600),
    )
    assert read(failed + ran).measured == {"step_time_s": 2}
    assert read(ran + failed).measured["out_of_memory"]


def test_printed_arguments():
    block = "TrainingArguments(\n_n_gpu=1,\nbf16=True,\nfsdp=[],\ngradient_checkpointing=True,\n"
    block += "hub_token=<HUB_TOKEN>,\n"
    block += "optim=OptimizerNames.ADAMW_TORCH,\nper_device_train_batch_size=2,\ntorch_compile=False,\n)\n"
    result = read(block)
    holds(result, microbatch=2, recompute="full", optimizer="adamw-foreach", not_understood=None)
    assert {"finetune", "model", "layout.weight_dtype"} <= set(result.missing)


def test_results_give_the_mean_step_and_the_batch():
    result = read(json.dumps(RESULTS))
    assert (result.measured, result.job["global_batch"]) == ({"step_time_s": 2.5}, 64)
    assert read(json.dumps(RESULTS, separators=",:")).measured == result.measured
    table = "***** train metrics *****\n" + "".join(
        f"  {name:<25} = {figure:>8}\n" for name, figure in RESULTS.items()
    )
    assert read(table).measured == {"step_time_s": 2.5}


def test_a_rate_that_is_rounded_too_far_gives_nothing_by_itself():
    slow = json.dumps(RESULTS | {"train_steps_per_second": 0.004, "train_samples_per_second": 0.25})
    assert read(slow).measured == {} and "global_batch" in read(slow).missing
    assert read(slow, global_batch=64).measured == {"step_time_s": 256}


@pytest.mark.parametrize("steps", [20, 20_000])
def test_the_state_counts_its_steps_even_where_it_is_too_long_to_parse(steps):
    result = read(state(steps=steps))
    assert result.measured["step_time_s"] == pytest.approx(4000 / 1601, abs=1e-4)
    holds(result, microbatch=4)


def test_a_resumed_runs_total_is_no_step_time():
    assert read(state(train_loss=0.3)).measured == {}
    assert (
        read(json.dumps(RESULTS), with_keys(AXOLOTL, resume_from_checkpoint="out/checkpoint-9")).measured
        == {}
    )


def test_the_tools_own_figures():
    swift = "{'loss': 1.0, 'epoch': 0.1, 'memory(GiB)': 20.5, 'train_speed(s/it)': 1.5}\n"
    assert read(swift).measured == {"step_time_s": 1.5, "peak_memory_bytes": 20.5 * 2**30}
    axolotl = "".join(
        f"{{'loss': '1', 'memory/max_allocated (GiB)': '{gib}', 'epoch': '1'}}\n" for gib in (30, 12)
    )
    assert read(axolotl).measured == {"peak_memory_bytes": 30 * 2**30}
    lines = [{"current_steps": 10 * at, "loss": 1, "elapsed_time": f"0:{at:02}:00"} for at in range(1, 9)]
    assert read("\n".join(map(json.dumps, lines))).measured == {"step_time_s": 6}


def test_the_command_that_swift_echoes():
    command = (
        "python -m torch.distributed.run --nproc_per_node 4 /lib/swift/cli/sft.py --model m --lora_rank 32"
    )
    holds(read(f"run sh: `{command}`\n{progress([2] * 6)}"), tool="ms-swift", chips=4, rank=32)


def counting_log(counts):
    return HEADER + "".join(
        f"\r  1%|▏         | {step}/800 [00:10<30:00,  2.00s/it]"
        f"\r{{'loss': '1.2', 'num_tokens': '{tokens:.4g}'}}\n"
        f"{{'eval_loss': '1.3', 'eval_num_tokens': '{tokens:.4g}'}}\n"
        for step, tokens in counts
    )


def counting_state(counts):
    history = [{"loss": 1.2, "num_tokens": float(tokens), "step": step} for step, tokens in counts]
    return json.dumps({"global_step": counts[-1][0], "log_history": history}, indent=2)


@pytest.mark.parametrize("written", [counting_log, counting_state])
def test_trl_s_count_of_tokens_gives_the_mean_length(written):
    # Ten steps of 64 samples of 300 tokens are 192,000. A resumed run counts from nothing again.
    counts = [(10, 192_000), (20, 384_000), (30, 576_000)]
    resumed = [(10, 500_000), (20, 900_000), *((step + 20, tokens) for step, tokens in counts)]

    def mean(counts, settings=TRL, **answers):
        return read(settings, written(counts), chips=8, global_batch=64, **answers).job.get("mean_seq_len")

    assert (mean(counts), mean(resumed), mean(counts, objective="dpo")) == (300, 300, 150)
    assert mean(counts, mean_seq_len=280) == 280
    assert mean(counts, with_keys(TRL, packing=True)) is mean(counts[:1]) is mean(counts, seq_len=256) is None


@pytest.mark.parametrize(
    ("trained", "is_asked"),
    # Adapters of rank 16; all the weights; an eighth of them, as FSDP1 counts; and none, as ZeRO-3 once did.
    [(40_370_176, True), (7_615_616_512, False), (951_952_064, False), (0, False)],
)
def test_a_script_whose_log_counts_few_trained_weights_is_not_taken_for_a_full_fine_tune(trained, is_asked):
    result = read(TRAINER, f"{HEADER}  Number of trainable parameters = {trained:,}\n", chips=8)
    assert ("finetune" in result.missing) == is_asked
