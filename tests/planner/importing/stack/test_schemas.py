"""The readers' keys and defaults, against a record of each tool's source."""

import json
import re
from pathlib import Path

import pytest
from planner.importing.stack.record_schemas import RECORD

from shardwise.frameworks.transformers import read, shipped
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.frameworks.transformers.read.keys.classes import READ
from shardwise.frameworks.transformers.read.tools import TOOLS

SCHEMAS = json.loads(RECORD.read_text())
CLASSES = {
    **{key: tool.keys for key, tool in TOOLS.items()},
    "accelerate": trainer.ACCELERATE,
    "adapter": trainer.ADAPTER,
    "axolotl-fsdp": trainer.FSDP,
}


def is_classed(schema, name):
    """Accelerate's tables are read by their own keys, and FSDP's keys are the same in every tool."""
    if schema == "accelerate" and name.endswith("_config"):
        return True
    is_fsdps = name.startswith("fsdp_") and schema in ("accelerate", "axolotl-fsdp")
    return trainer.FSDP.class_of(name.removeprefix("fsdp_")) if is_fsdps else CLASSES[schema].class_of(name)


@pytest.mark.parametrize("schema", CLASSES)
def test_every_key_is_classed(schema):
    assert len(SCHEMAS[schema]) > 10
    assert [name for name in SCHEMAS[schema] if not is_classed(schema, name)] == []


@pytest.mark.parametrize("schema", CLASSES)
def test_no_default_raises_a_doubt(schema):
    defaults = {name: value for name, value in SCHEMAS[schema].items() if value is not None}
    assert [name for name, value in defaults.items() if CLASSES[schema].is_in_doubt(name, value)] == []


@pytest.mark.parametrize("schema", CLASSES)
def test_a_key_that_is_classed_as_read_is_named_by_a_reader(schema):
    folder = Path(read.__file__).parent
    files = [*folder.glob("*.py"), *folder.glob("[ft]*/*.py"), folder.parent / "settings.py"]
    words = set(re.findall(r"\w+", " ".join(path.read_text() for path in files)))
    # The readers build these names from their parts.
    built = re.compile(r"parallelism_config_\w+_size|offload_\w+_device|activation_checkpointing_kwargs")
    names = [name for name in SCHEMAS[schema] if CLASSES[schema].class_of(name) == READ]
    assert [name for name in names if name not in words and not built.fullmatch(name)] == []


@pytest.mark.parametrize("key", TOOLS)
def test_the_defaults_are_the_tools_own(key):
    stated = {name: SCHEMAS[key][name] for name in TOOLS[key].DEFAULTS if SCHEMAS[key].get(name) is not None}
    assert len(stated) >= 2
    assert stated == {name: TOOLS[key].DEFAULTS[name] for name in stated}


@pytest.mark.parametrize("tool", shipped.DEEPSPEED_CONFIGS)
def test_the_shipped_configs_are_the_tools_own(tool):
    for name, ours in shipped.DEEPSPEED_CONFIGS[tool].items():
        theirs = SCHEMAS["deepspeed"][name if "/" in name else f"swift/config/{name}.json"]
        parts = (("optimizer", "offload_optimizer"), ("weights", "offload_param"))
        assert ours == (
            theirs["stage"],
            {None: 5e8, "auto": 0}.get(theirs["reduce_bucket_size"], theirs["reduce_bucket_size"]),
            tuple(part for part, key in parts if theirs[key] == "cpu"),
            theirs["overlap_comm"],
        )
