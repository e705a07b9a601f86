"""Files of software that Shardwise does not read. Each sample was written for these tests."""

import json

import pytest
from planner.importing.run_files import CONFIG, DEEPSPEED, MEGATRON_LOG, SCRIPT, chosen, imported

from shardwise import InputError, import_files
from shardwise_site.cli import main

SIZES = "--num-layers 4 --hidden-size 512 --tensor-model-parallel-size 2 --micro-batch-size 1"
NESTED = "model:\n  tensor_model_parallel_size: 2\n  num_layers: 4\n  micro_batch_size: 1\n"
FILES = [
    ("NeMo", f"{NESTED}  megatron_amp_O2: true\n"),
    ("NeMo", "python megatron_gpt_pretraining.py model.tensor_model_parallel_size=2 trainer.devices=8"),
    ("NeMo", "from nemo.collections import llm\nrecipe = llm.llama3_8b.pretrain_recipe(num_nodes=2)\n"),
    ("NeMo AutoModel", "step_scheduler:\n  global_batch_size: 8\ndistributed:\n  tp_size: 2\n"),
    ("Megatron-Bridge", f"{NESTED}train:\n  train_iters: 10\n"),
    ("Megatron-Bridge", f"{NESTED}  _target_: megatron.bridge.models.GPTModelProvider\n"),
    ("Megatron-Bridge", "torchrun scripts/run_recipe.py --recipe x model.tensor_model_parallel_size=2"),
    ("ms-swift on Megatron", "NPROC_PER_NODE=8 \\\nmegatron sft --load m --tensor_model_parallel_size 2"),
    ("ms-swift on Megatron", "model: m\ntuner_type: lora\nglobal_batch_size: 16\n"),
    ("LLaMA-Factory on Megatron", "USE_MCA=1 llamafactory-cli train --model_name_or_path m"),
    ("Python code on Hugging Face’s stack", "from trl import SFTTrainer\nSFTTrainer(model='m').train()\n"),
    ("verl", "torchrun -m verl.trainer.sft_trainer engine.tensor_model_parallel_size=2"),
    ("slime", f"python3 train_async.py --actor-num-nodes 1 {SIZES}"),
    ("Primus", "modules:\n  pre_trainer:\n    framework: megatron\n    overrides:\n      seq_length: 8\n"),
    ("Pai-Megatron-Patch", f"torchrun pretrain_gpt.py {SIZES} --patch-tokenizer-type Qwen2Tokenizer"),
    ("GPT-NeoX", json.dumps({"pipe-parallel-size": 1, "hidden_size": 8, "zero_optimization": {"stage": 1}})),
    ("nanotron", "parallelism:\n  dp: 2\n  tp_mode: REDUCE_SCATTER\ntokens:\n  micro_batch_size: 2\n"),
    ("LLM Foundry", "max_seq_len: 2048\nglobal_train_batch_size: 256\n"),
    ("torchtune", "model:\n  _component_: torchtune.models.llama3.llama3_8b\nbatch_size: 2\n"),
    ("software that borrows", NESTED),
    ("software that borrows", "python run.py --tensor_model_parallel_size 2 --micro_batch_size 1"),
    ("not decoders", f"torchrun pretrain_t5.py {SIZES}"),
]
ROLLOUTS = [
    f"ray job submit -- python3 train.py {SIZES} --rollout-batch-size 32 --advantage-estimator grpo",
    "python3 -m verl.trainer.main_ppo actor_rollout_ref.actor.megatron.tensor_model_parallel_size=2",
    "accelerate launch train_grpo.py --per_device_train_batch_size 1",
    "swift rlhf --rlhf_type grpo --model m",
    "base_model: a/b\nsequence_len: 2048\nrl: grpo\n",
    f"torchrun pretrain_gpt.py {SIZES} --perform-rl-step",
    f"  perform_rl_step ................ True\n{MEGATRON_LOG}",
    '{"zero_optimization": {"stage": 3}, "hybrid_engine": {"enabled": true}}',
]


@pytest.mark.parametrize(("software", "text"), FILES)
def test_other_software_is_refused_by_name_with_a_way_on(software, text):
    for texts in ([text], [DEEPSPEED, text]):
        with pytest.raises(InputError, match=rf"{software}\b.*escribe the run yourself"):
            imported(*texts)


@pytest.mark.parametrize("text", ROLLOUTS)
def test_rollouts_are_refused(text):
    with pytest.raises(InputError, match="does not price generation"):
        imported(text)


def test_yaml_in_braces_is_named_too():
    with pytest.raises(InputError, match="GPT-NeoX"):
        import_files([("6B.yml", b'{\n  # sizes\n  "pipe_parallel_size": 1,\n  "num_layers": 4,\n}')])


def test_a_refusal_exits_with_an_error(tmp_path):
    (path := tmp_path / "run.sh").write_text(ROLLOUTS[0])
    assert main(["import", str(path)]) == main(["review", str(path)]) == 2


def test_other_software_around_a_launch_does_not_refuse_it():
    before = "conda activate grpo\nswift export --model m --tuner_type lora\npip install trl peft\n"
    script = SCRIPT.replace("TP=${", f"{before}TP=${{").replace("srun ", "srun --container-image nemo:25 ")
    assert imported(script).job == imported(SCRIPT).job


def test_another_softwares_log_gives_what_it_measured_and_no_defaults():
    result = imported(f"+ python3 pretrain_gpt.py {SIZES} --patch-tokenizer-type X\n{MEGATRON_LOG}")
    assert result.measured["step_time_s"] == 2.5
    assert "layout.zero" in result.missing


def test_an_unknown_program_gives_its_chips_and_doubts_its_flags():
    result = imported("torchrun --nproc_per_node 8 train.py --lr 1e-4 --data_path x --use_adapter", CONFIG)
    assert (chosen(result, "chips", "framework"), result.not_understood) == ((8, None), ["--use_adapter"])
    assert {"layout.zero", "layout.recompute"} <= set(result.missing)


def test_common_names_alone_are_no_evidence():
    assert chosen(imported("torchrun train.py --num-layers 4 --hidden-size 512"), "framework") == (None,)


def test_settings_of_no_known_kind_are_doubted_only_where_they_plainly_bear():
    assert imported(SCRIPT, "lora:\n  rank: 8\nnote: x\n").not_understood[1:] == ["lora.rank"]
    assert imported(SCRIPT, '{"eos_token": "x", "padding_side": "left"}').not_understood[1:] == []


def test_a_trainers_traceback_is_a_failure_and_shows_whose_deepspeeds_config_is():
    log = 'File "transformers/trainer.py"\nCUDA out of memory. Tried to allocate 2.00 GiB'
    assert imported(SCRIPT, log).measured["out_of_memory"]
    beside = imported(DEEPSPEED, log)
    assert chosen(beside, "framework", "zero", "global_batch") == ("transformers", 2, 512)
    assert beside.measured["out_of_memory"] and "finetune" in beside.missing


def test_a_dump_of_a_runs_arguments_is_no_config():
    with pytest.raises(InputError, match="is not a launch script"):
        imported('{"hidden_size": 512, "num_layers": 4, "tensor_model_parallel_size": 2}')
