"""Files that are refused by name: runs with rollouts, and software whose defaults Shardwise does not know.

Many of these borrow Megatron-LM's or DeepSpeed's names for their settings, and give them other defaults.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardwise.frameworks.common.read.evidence import BY_HAND, BY_LOG, programs_of, refusal, training_commands
from shardwise.frameworks.common.read.run_file import PYTHON, RunFile
from shardwise.inputs.flags import flags_of
from shardwise.inputs.settings import is_on

_NO_GENERATION = (
    "Shardwise does not price generation, which often takes most of such a run. It can price the policy’s "
    f"update alone. {BY_HAND}"
)


class OtherSoftware(NamedTuple):
    """Each pattern must match a whole name. A key is dotted, with underscores, and may be a flag."""

    title: str
    programs: str = ""
    keys: str = ""
    packages: str = ""  # that a Python file imports, or that a setting names as a class
    way_on: str = BY_HAND


_METHODS = "grpo|ppo|rloo|dapo|gspo|reinforce|online_dpo"
_ROLLOUTS = OtherSoftware(
    "a run with rollouts",
    programs=rf"(.*[/. _-])?({_METHODS}|train_rl|rl_train)([._-][^/]*)?|(swift rollout|trl vllm-serve)",
    keys=r"(.*\.)?(actor_rollout_ref\..*|(num_)?rollouts?|rollout\..*|adv(antage)?_estimator|num_generations"
    r"|rollout_(batch_size|num_gpus\w*|function_path|max_\w+|temperature)"
    r"|n_samples_per_prompt|perform_rl_step|reward_funcs|use_vllm|vllm_num_engines|sglang_.*|ppo_.*)"
    rf"|({_METHODS})[._].*|hybrid_engine\.enabled|(rlhf_type|rl|stage)=({_METHODS}|gkd)",
    packages=r"(nemo_rl|slime|trl\.\w*(GRPO|PPO|RLOO)\w*)(\..*)?",
)
# The first that matches names the file, so those that build on others come before them.
_OTHERS = (
    OtherSoftware("Primus", r"primus(-cli)?( .*|[./].*)?", r"modules\.\w+\.framework", way_on=BY_LOG),
    OtherSoftware(
        "verl", r"verl\..*", r"data\.(micro_batch_size_per_gpu|max_token_len_per_gpu)", r"verl(\..*)?"
    ),
    OtherSoftware("slime", r"(.*/)?slime/.*\.py", r"actor_num_(nodes|gpus_per_node)|hf_checkpoint"),
    OtherSoftware("OpenRLHF", r"openrlhf\..*", r"micro_train_batch_size"),
    OtherSoftware(
        "ms-swift",
        r"(swift|megatron) (sft|pt|rlhf)|(.*/)?swift[/.]cli[/.].*",
        r"tuner_type|train_type|sft_type|rlhf_type|mcore_model|(load|save)_safetensors",
        r"swift(\..*)?",
    ),
    OtherSoftware(
        "Megatron-Bridge",
        r"(?i:.*megatron[-_.]bridge[/.].*)|(.*/)?(run_recipe|setup_experiment)\.py",
        r"train\.(train_iters|global_batch_size|micro_batch_size)",
        r"megatron\.bridge(\..*)?",
    ),
    OtherSoftware(
        "NeMo AutoModel", r"automodel .*|nemo_automodel\..*", r"step_scheduler\..*", r"nemo_automodel(\..*)?"
    ),
    OtherSoftware(
        "NeMo",
        r"nemo llm|(.*/)?megatron_\w+_(pretraining|finetuning|sft)\.py",
        r"(.*\.)?(exp_manager\..*|megatron_amp_o2|mcore_gpt|trainer\.strategy\.\w+_parallel_size)",
        r"nemo(_run)?(\..*)?",
    ),
    OtherSoftware(
        "Pai-Megatron-Patch",
        r"(?i:.*pai-megatron-patch.*)|(.*/)?run_mcore_\w+\.sh|(.*/)?pretrain_(mcore_\w+|qwen\w*)\.py",
        r"patch_tokenizer_type|extra_vocab_size|max_padding_length",
        way_on=BY_LOG,
    ),
    OtherSoftware(
        "MindSpeed", "", r"use_fused_rotary_pos_emb|use_mc2|use_ascend_\w+", r"mindspeed\w*(\..*)?"
    ),
    OtherSoftware("FlagScale", r"flagscale .*", r"experiment\.task\.backend|system\.\w+_parallel_size"),
    OtherSoftware("GPT-NeoX", r"(.*/)?deepy\.py", r"pipe_parallel_size|pos_emb|no_weight_tying"),
    OtherSoftware(
        "nanotron", "", r"parallelism\.(tp_mode|pp_engine)|tokens\.sequence_length", r"nanotron(\..*)?"
    ),
    OtherSoftware(
        "LLM Foundry",
        r"composer .*|llmfoundry .*",
        r"(.*\.)?(device_train_microbatch_size|global_train_batch_size)",
        r"(llmfoundry|composer)(\..*)?",
    ),
    OtherSoftware("torchtune", r"tune run", r"(.*\.)?_component_", r"torchtune(\..*)?"),
    OtherSoftware("LitGPT", r"litgpt .*", r"train\.(lr_warmup_steps|max_seq_length)", r"litgpt(\..*)?"),
    OtherSoftware("Colossal-AI", r"colossalai run", "", r"colossalai(\..*)?"),
    OtherSoftware(
        "Axolotl",
        r"axolotl .*|axolotl\..*",
        r"sequence_len|sample_packing|val_set_size|dataset_prepared_path",
        r"axolotl(\..*)?",
    ),
    OtherSoftware(
        "LLaMA-Factory",
        r"(llamafactory-cli|lmf) .*|llamafactory\..*",
        r"finetuning_type|cutoff_len|lora_target",
        r"llamafactory(\..*)?",
    ),
    OtherSoftware("TRL", r"trl .*|(.*/)?trl[/.]scripts[/.].*", r"use_peft|dataset_num_proc", r"trl(\..*)?"),
    OtherSoftware("PEFT", "", r"peft_type|base_model_name_or_path", r"peft(\..*)?"),
    OtherSoftware(
        "Hugging Face’s Trainer",
        "",
        r"(.*\.)?(per_device_train_batch_size|model_name_or_path|num_train_epochs)"
        r"|log_history|total_flos|train_samples_per_second",
        r"transformers\.(Seq2Seq)?(Trainer|TrainingArguments)",
    ),
    OtherSoftware(
        "Accelerate",
        r"accelerate launch|accelerate\.commands\..*",
        r"compute_environment|distributed_type",
        r"accelerate(\..*)?",
    ),
)
_OVERRIDE = re.compile(r"[+~]{0,2}([A-Za-z_][\w.]*)=(.*)")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:import ([\w.]+)|from ([\w.]+) import (\([^)]{0,2000}|.*))")
# Each starts with plain text, which is far quicker to find in a long log.
_LOGGED_ROLLOUTS = (
    r"perform_rl_step \.+ True",
    r"advantage_estimator \.+ (?!None)\w",
    r"actor_rollout_ref['\".]",
    rf"rlhf_type(?: \.+ |=')(?:{_METHODS})",
)
_TRAINER_OUTPUT = (
    r"transformers/trainer\.py",
    r"\* Running training \*",
    "trainable params: ",
    "'train_samples_per_second'",
    r"'epoch': '?\d",
)


class _Signs(NamedTuple):
    programs: set[str]
    keys: set[str]
    packages: set[str]

    def of(self, software: OtherSoftware) -> bool:
        patterns = (software.programs, software.keys, software.packages)
        return any(
            pattern and any(map(re.compile(pattern).fullmatch, names))
            for pattern, names in zip(patterns, self, strict=True)
        )


def _imports(text: str) -> Iterator[str]:
    for whole, package, names in _IMPORT.findall(text):
        yield whole or package
        yield from (f"{package}.{name}" for name in re.findall(r"\w+", names))


def _signs(file: RunFile) -> _Signs:
    commands = training_commands(file)
    stated = [(name, one.value) for name, one in file.table.items()]
    for words in commands if any(commands) else file.script.variables.values():
        stated += [(name, one.value) for name, one in flags_of(words).items()]
        stated += [(pair[1], pair[2]) for word in words if (pair := _OVERRIDE.fullmatch(word.text))]
    keys = {
        re.sub(r"(^|\.)-+", r"\1", name).replace("-", "_").lower()[:200]: str(value)[:200]
        for name, value in stated
        if is_on(value)
    }
    packages = {value for name, value in keys.items() if name.endswith(("_target_", "_component_"))}
    return _Signs(
        {program[-200:] for words in commands for program in programs_of(words)},
        {*keys, *(f"{name}={value}" for name, value in keys.items() if "." not in name and value.isalpha())},
        packages | set(_imports(file.text) if file.form == PYTHON else ()),
    )


def is_of_other_software(file: RunFile) -> bool:
    return any(map(_signs(file).of, _OTHERS))


def refuse_other_software(file: RunFile) -> None:
    """A log is refused only for rollouts, since what it prints is so whatever the software's defaults."""
    signs = _signs(file)
    other = next(filter(signs.of, _OTHERS), None)
    if signs.of(_ROLLOUTS) or any(map(file.last, _LOGGED_ROLLOUTS)):
        raise refusal(file, f"of {_ROLLOUTS.title}{f', in {other.title}' if other else ''}", _NO_GENERATION)
    if file.last("NeoXArgs"):
        raise refusal(file, "a log of GPT-NeoX, which Shardwise does not read", BY_HAND)
    if other and not file.is_log:
        raise refusal(file, f"a file of {other.title}, which Shardwise does not read", other.way_on)


def refuse_trainer_output(file: RunFile) -> None:
    if any(re.search(pattern, file.text) for pattern in _TRAINER_OUTPUT):
        raise refusal(file, "a log of Hugging Face’s Trainer, which Shardwise does not read", BY_HAND)
