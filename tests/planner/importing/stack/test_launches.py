"""Runs whose settings lie in several files, and the ways in which they are started."""

import pytest
from planner.importing.stack.samples import (
    ACCELERATE,
    AXOLOTL,
    HEADER,
    LLAMA_FACTORY,
    MODEL,
    SWIFT,
    TRAINER,
    TRL,
    ZERO_3,
    holds,
    read,
    with_keys,
)

from shardwise import InputError

LAUNCH = "accelerate launch --config_file configs/fsdp.yaml sft.py --config run.yaml --max_length 4096"
BY_DEEPSPEED = "compute_environment: LOCAL_MACHINE\ndistributed_type: DEEPSPEED\nnum_processes: 8\n"


def test_a_file_that_is_named_is_asked_for_and_gives_no_defaults():
    result = read(LAUNCH)
    assert result.needs == ["run.yaml", "fsdp.yaml"]
    assert {"finetune", "layout.zero", "layout.microbatch", "layout.recompute"} <= set(result.missing)
    whole = read(LAUNCH, ("run.yaml", with_keys(TRL, max_length=512)), ("fsdp.yaml", ACCELERATE))
    assert (whole.needs, whole.missing, whole.not_understood) == ([], ["hardware"], [])
    holds(whole, chips=16, zero=3, sharding="fsdp2", seq_len=4096, global_batch=128, accelerate_config=True)


def test_a_file_of_another_name_does_not_stand_in():
    run = f"{TRAINER} --deepspeed ds/zero3.json"
    assert read(run, ("zero2.json", ZERO_3)).needs == ["zero3.json"]
    for name in ("zero3.json", "zero3 (1).json", "pasted text"):
        holds(read(run, (name, ZERO_3)), zero=3, offload=["optimizer"], bucket_size=0, weight_dtype="bf16")
    holds(read(run, ("zero2.json", ZERO_3.replace(": 3", ": 2")), ("zero3.json", ZERO_3)), zero=3)


def test_two_runs_are_refused():
    with pytest.raises(InputError, match="one run at a time"):
        read(AXOLOTL, LLAMA_FACTORY)


def test_built_in_names_need_no_file():
    holds(read(f"{SWIFT} --deepspeed zero2_offload"), zero=2, offload=["optimizer"], bucket_size=200_000_000)
    holds(read(f"{SWIFT} --fsdp fsdp2 --gradient_checkpointing false"), sharding="fsdp2", recompute="full")
    holds(
        read(f"trl sft --model_name_or_path {MODEL} --accelerate_config zero3 --num_processes 4"),
        zero=3,
        chips=4,
    )


def test_a_shipped_config_is_read_by_its_content_and_gives_way_to_the_users_copy():
    text = with_keys(AXOLOTL, deepspeed="deepspeed_configs/zero2.json")
    holds(read(text), zero=2, offload=["optimizer"], overlap=True)
    holds(read(text, ("zero2.json", ZERO_3)), zero=3)


def test_an_adapter_that_is_trained_further_gives_its_own_rank():
    text = with_keys(LLAMA_FACTORY, adapter_name_or_path="saves/first")
    assert read(text).needs == ["adapter_config.json"] and "finetune.rank" in read(text).missing
    saved = '{"peft_type": "LORA", "r": 64, "target_modules": ["v_proj"], "bias": "none", "use_dora": false}'
    holds(read(text, saved), rank=64, targets=["v_proj"], not_understood=None)


def test_settings_that_a_script_writes_itself():
    script = f"R=32\ncat > run.yaml <<EOF\n{LLAMA_FACTORY}lora_rank: $R\nEOF\n"
    script += "llamafactory-cli train run.yaml cutoff_len=64\n"
    result = read(script)
    holds(result, rank=32, seq_len=64)
    assert result.sources["finetune.rank"].line == 7


def test_deepspeeds_auto_is_trainers():
    result = read(ZERO_3)
    holds(result, framework="transformers", sharding="deepspeed", zero=3, overlap=True)
    assert {"finetune", "layout.microbatch", "layout.recompute"} <= set(result.missing)


def test_accelerates_own_deepspeed_config():
    text = f"{BY_DEEPSPEED}deepspeed_config:\n  offload_optimizer_device: cpu\n"
    text += "  gradient_accumulation_steps: 4\n"
    holds(read(text, layout__microbatch=2), zero=2, offload=["optimizer"], global_batch=64)
    assert "global_batch" in read(text, TRL).missing
    named = f"{BY_DEEPSPEED}deepspeed_config:\n  deepspeed_config_file: z3.json\n"
    assert read(named, TRL).needs == ["z3.json"]
    holds(read(named, TRL, ZERO_3), zero=3, accelerate_config=None)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--fsdp 'full_shard auto_wrap'", {"sharding": "fsdp2", "zero": 3, "sync_each_batch": False}),
        ("--fsdp 'shard_grad_op auto_wrap offload'", {"zero": 2, "offload": ["optimizer", "weights"]}),
        ("--fsdp 'full_shard auto_wrap' --evaluation_strategy no", {"sharding": "fsdp1", "overlap": False}),
        ("--fsdp --fsdp_config '{\"activation_checkpointing\": true}'", {"recompute": "full"}),
        ("--fsdp full_shard --fsdp_config '{\"version\": 1}'", {"not_understood": ["--fsdp"]}),
        ("--fsdp ''", {"zero": 0}),
    ],
)
def test_trainers_fsdp(flags, expected):
    holds(read(f"{TRAINER} {flags}"), **expected)


def test_hybrid_sharding_keeps_a_copy_on_each_node():
    text = ACCELERATE.replace("fsdp_version: 2", "fsdp_sharding_strategy: HYBRID_SHARD")
    holds(read(text), sharding="fsdp1", zero=3, replicas=2)


def test_trls_settings_alone_do_not_say_how_several_gpus_share_the_run():
    assert read(TRL, chips=1).missing == ["hardware"]
    assert "layout.zero" in read(TRL, chips=8).missing
    assert read(TRL, chips=8, layout__zero=0).missing == ["hardware"]
    assert "layout.sharding" in read(TRL, chips=8, layout__zero=3).missing
    assert "layout.zero" in read("accelerate launch --num_processes 8 sft.py --config a.yaml", TRL).missing


@pytest.mark.parametrize(
    ("script", "settings", "chips"),
    [
        ("CUDA_VISIBLE_DEVICES=0,1,2 llamafactory-cli train a.yaml", LLAMA_FACTORY, 3),
        ("export NNODES=2 NPROC_PER_NODE=8\nlmf train a.yaml\nNNODES=1 ls -l a b c d e", LLAMA_FACTORY, 16),
        ("llamafactory-cli train a.yaml", LLAMA_FACTORY, None),
        ("NNODES=$N NPROC_PER_NODE=8 llamafactory-cli train a.yaml", LLAMA_FACTORY, None),
        ("axolotl train a.yml --launcher torchrun -- --nproc_per_node=4 --nnodes=2", AXOLOTL, 8),
        ("axolotl train a.yml --num-processes 2", AXOLOTL, 2),
        ("accelerate launch --num_processes 4 -m axolotl.cli.train a.yml", AXOLOTL, 4),
        ("#SBATCH --gres=gpu:4\naxolotl preprocess a.yml\naxolotl train a.yml", AXOLOTL, 4),
        ("trl sft --config a.yaml --nproc_per_node 2", TRL, 2),
        ("deepspeed --include localhost:0,1,5 src/train.py a.yaml", LLAMA_FACTORY, 3),
        ("CUDA_VISIBLE_DEVICES=0,1 deepspeed src/train.py a.yaml", LLAMA_FACTORY, 2),
        ("CUDA_VISIBLE_DEVICES=3 python sft.py --config a.yaml", TRL, 1),
    ],
)
def test_the_chips(script, settings, chips):
    holds(read(script, settings), chips=chips, not_understood=None)


def test_one_process_over_several_gpus_withholds_the_verdict():
    result = read(SWIFT.replace("NPROC_PER_NODE=2", "CUDA_VISIBLE_DEVICES=0,1"))
    assert result.not_understood == ["CUDA_VISIBLE_DEVICES"]


def test_what_the_script_leaves_open_is_not_taken_for_a_default():
    assert "layout.recompute" in read(f"{SWIFT} --gradient_checkpointing $(cat choice)").missing
    assert read(f"{SWIFT} $EXTRA").not_understood == ["unseen-arguments"]
    assert "finetune.rank" in read(f"for r in 8 16; do {SWIFT} --lora_rank $r; done").missing


def test_other_files_do_not_change_whose_the_settings_are():
    plain = f"model_name_or_path: {MODEL}\noutput_dir: sft\n"
    holds(read(plain, ACCELERATE, HEADER), tool=None, recompute="full")
