"""Records the keys and defaults of each tool in schemas.json, from its source. Nothing of a tool is run.

    python tests/planner/importing/stack/record_schemas.py FOLDER...

The folders hold the packages transformers, trl, accelerate, peft, axolotl, llamafactory and swift, and the
unpacked source distributions of Axolotl and LLaMA-Factory, which have their DeepSpeed configs.
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RECORD = Path(__file__).with_name("schemas.json")
_TRAINER = {"transformers/training_args.py": "TrainingArguments"}
_SEQ2SEQ = {**_TRAINER, "transformers/training_args_seq2seq.py": ".*"}
# For each schema, patterns of files and of the classes in them. A later class overrides an earlier one.
SOURCES = {
    "trainer": _TRAINER,
    "trl": {
        **_TRAINER,
        **{f"trl/trainer/{name}_config.py": ".*" for name in ("base", "model", "dpo", "sft")},
        "trl/scripts/utils.py": "ScriptArguments|DatasetMixtureConfig",
    },
    "accelerate": {"accelerate/commands/config/config_args.py": "BaseConfig|ClusterConfig"},
    "adapter": {"peft/config.py": "PeftConfigMixin|PeftConfig", "peft/tuners/lora/config.py": "LoraConfig"},
    "axolotl": {
        "axolotl/utils/schemas/config.py": "AxolotlInputConfig",
        "axolotl/utils/schemas/model.py": "Model(In|Out)putConfig",
        "axolotl/utils/schemas/peft.py": "(Mix|Re)?Lo[rR][aA]Config",
        "axolotl/utils/schemas/training.py": "HyperparametersConfig|JaggedLRConfig",
        "axolotl/utils/schemas/multimodal.py": "MultiModalConfig",
        "axolotl/utils/schemas/integrations.py": ".*",
        "axolotl/utils/schemas/deprecated.py": ".*",
        "axolotl/integrations/*/args.py": ".*Args(?<!CompressionArgs)|SwanLabConfig",
    },
    "axolotl-fsdp": {"axolotl/utils/schemas/fsdp.py": ".*"},
    "llama-factory": {
        **_SEQ2SEQ,
        **{
            f"llamafactory/hparams/{name}_args.py": ".*"
            for name in ("generating", "data", "finetuning", "model", "training")
        },
    },
    "llama-factory-v1": {"llamafactory/v1/config/*_args.py": ".*"},
    "ms-swift": {
        **_SEQ2SEQ,
        "swift/rlhf_trainers/args_mixin.py": ".*",
        "swift/ray_utils/arguments.py": ".*",
        "swift/trainers/arguments.py": "TrainArgumentsMixin",
        "swift/arguments/base_args/*.py": ".*",
        **{f"swift/arguments/{name}_args.py": ".*" for name in ("rlhf", "tuner", "sft")},
    },
}
DEEPSPEED_CONFIGS = ("swift/config/zero*.json", "deepspeed_configs/*.json", "examples/deepspeed/*.json")


def _default(value: ast.expr | None) -> Any:
    """None where it is no plain value."""
    if isinstance(value, ast.Call):
        stated = [*value.args, *(one.value for one in value.keywords if one.arg == "default")]
        value = stated[0] if stated else None
    try:
        default = ast.literal_eval(value) if value else None
    except ValueError:
        return None
    return default if isinstance(default, bool | int | float | str) else None


def _fields(path: Path, classes: str) -> Iterator[tuple[str, Any]]:
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ClassDef) and re.fullmatch(classes, node.name):
            for field in node.body:
                if isinstance(field, ast.AnnAssign) and not ast.unparse(field.target).isupper():
                    yield ast.unparse(field.target), _default(field.value)


def _found(folders: list[Path], pattern: str) -> list[Path]:
    return next(paths for folder in folders if (paths := sorted(folder.glob(pattern))))


def _zero(path: Path) -> dict[str, Any]:
    table = json.loads(path.read_text()).get("zero_optimization", {})
    kept = {key: table.get(key) for key in ("stage", "overlap_comm", "reduce_bucket_size")}
    return kept | {key: table.get(key, {}).get("device") for key in ("offload_optimizer", "offload_param")}


def recorded(folders: list[Path]) -> dict[str, Any]:
    record = {
        schema: {
            name: default
            for pattern, classes in sources.items()
            for path in _found(folders, pattern)
            for name, default in _fields(path, classes)
        }
        for schema, sources in SOURCES.items()
    }
    (launch,) = _found(folders, "accelerate/commands/launch.py")
    record["accelerate"] |= dict.fromkeys(
        re.findall(r'(?m)(?:^ +|add_argument\()"--(\w+)",', launch.read_text())
    )
    record["deepspeed"] = {
        f"{pattern.rpartition('/')[0]}/{path.name}": _zero(path)
        for pattern in DEEPSPEED_CONFIGS
        for path in _found(folders, pattern)
    }
    return record


if __name__ == "__main__":
    lines = (
        f"{json.dumps(key)}: {json.dumps(table)}"
        for key, table in recorded([*map(Path, sys.argv[1:])]).items()
    )
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
