"""Files that are refused by name: runs with rollouts, and software whose defaults Shardwise does not know.

Many of these borrow Megatron-LM's or DeepSpeed's names for their settings, and give them other defaults.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardwise.frameworks.common.read.evidence import (
    BY_HAND,
    BY_LOG,
    ROLLOUTS,
    programs_of,
    refusal,
    training_commands,
)
from shardwise.frameworks.common.read.run_file import PYTHON, RunFile
from shardwise.inputs.flags import flags_of
from shardwise.inputs.settings import is_on


class OtherSoftware(NamedTuple):
    """Each pattern must match a whole name. A key is dotted, with underscores, and may be a flag."""

    title: str
    programs: str = ""
    keys: str = ""
    packages: str = ""  # that a Python file imports, or that a setting names as a class
    way_on: str = BY_HAND


_METHODS = "grpo|ppo|rloo|gdpo|xpo|nash_md|dapo|gspo|reinforce|online_dpo"
_ROLLOUTS = OtherSoftware(
    "a run with rollouts",
    programs=rf"(.*[/. _-])?({_METHODS}|train_rl|rl_train)([._-][^/]*)?|(swift rollout|trl vllm-serve)",
    keys=r"(.*\.)?(actor_rollout_ref\..*|(num_)?rollouts?|rollout\..*|adv(antage)?_estimator|num_generations"
    r"|rollout_(batch_size|num_gpus\w*|function_path|max_\w+|temperature)"
    r"|n_samples_per_prompt|perform_rl_step|reward_funcs|use_vllm|vllm_num_engines|sglang_.*|ppo_.*)"
    rf"|({_METHODS})[._].*|hybrid_engine\.enabled|(rlhf_type|rl|stage)=({_METHODS}|gkd|ebft)",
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
        "ms-swift on Megatron",
        r"megatron (sft|pt|rlhf)|(.*/)?swift[/.]cli[/.]_megatron[/.].*",
        r"mcore_model|load_safetensors",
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
        "Unsloth",
        r"(.*/)?unsloth[-_]cli\.py|unsloth train",
        r"use_gradient_checkpointing=unsloth",
        r"unsloth(_zoo)?(\..*)?",
        way_on="Its kernels keep other tensors than Transformers’ do, so no estimate here holds for it",
    ),
    # Its config.yaml has each of a run's settings under a key `value`, among those of the model.
    OtherSoftware(
        "Weights & Biases",
        keys=r"wandb_version|_wandb\..*",
        way_on="Give the run’s own script or YAML, or its output.log",
    ),
    # Shardwise reads the settings of this stack, but cannot follow a program that is built on it.
    OtherSoftware(
        "Python code on Hugging Face’s stack",
        packages=r"(trl|peft|accelerate|axolotl|llamafactory|swift)(\..*)?"
        r"|transformers\.(Seq2Seq)?(Trainer|TrainingArguments)",
        way_on=f"Give its launch script, its YAML or its log instead. Or d{BY_HAND[1:]}",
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
_LOGGED_UNSLOTH = (
    r"==\(\(====\)\)== +Unsloth",
    r"Unsloth: Will ",
    r"-packages[/\\]unsloth(?:_zoo)?[/\\]",
    r"unsloth_compiled_cache[/\\]",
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


def _python_in(file: RunFile) -> str:
    """A notebook holds it in its cells, as lists of lines."""
    cells = file.content.get("cells")
    if not isinstance(cells, list):
        return file.text if file.form == PYTHON else ""
    sources = (cell.get("source") for cell in cells if isinstance(cell, dict))
    return "\n".join("".join(map(str, one)) if isinstance(one, list) else str(one) for one in sources)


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
        packages | set(_imports(_python_in(file))),
    )


def is_of_other_software(file: RunFile) -> bool:
    return any(map(_signs(file).of, _OTHERS))


def is_log_of_unsloth(file: RunFile) -> bool:
    """By its banner, or by its frames in a traceback. It patches Trainer, whose lines the log also has."""
    return any(map(file.last, _LOGGED_UNSLOTH))


def _rollout_method(signs: _Signs) -> str:
    """As its users write it, where a program or a setting names it."""
    names = " ".join(sorted(signs.programs | signs.keys | signs.packages)).lower()
    found = re.search(rf"(?<![a-z])({_METHODS}|gkd|ebft)(?![a-z])", names)
    if not found and signs.keys & {"num_generations", "reward_funcs"}:
        return "GRPO or RLOO"
    return found[1].upper().replace("ONLINE_", "online ") if found else ""


def refuse_other_software(file: RunFile) -> None:
    """A log is refused only for rollouts, since what it prints is so whatever the software's defaults."""
    signs = _signs(file)
    other = next(filter(signs.of, _OTHERS), None)
    # ms-swift saves the defaults of its rollouts with the arguments of every run on preferences.
    is_offline = any(re.fullmatch("rlhf_type=(dpo|orpo|simpo|cpo|kto|rm)", key) for key in signs.keys)
    if (signs.of(_ROLLOUTS) and not is_offline) or any(map(file.last, _LOGGED_ROLLOUTS)):
        what, way_on = ROLLOUTS
        method = _rollout_method(signs)
        raise refusal(
            file, f"{what}{method and f' ({method})'}{f', in {other.title}' if other else ''}", way_on
        )
    if file.last("NeoXArgs"):
        raise refusal(file, "a log of GPT-NeoX, which Shardwise does not read", BY_HAND)
    if other and not file.is_log:
        raise refusal(file, f"a file of {other.title}, which Shardwise does not read", other.way_on)
