"""Compares the models that exports build with torchtitan's own flavors of them, setting by setting.

    unshare -n TORCHTITAN_PYTHON tools/conformance/torchtitan/flavors.py deepseek_v3/671B=torchtitan_plan.py

For each pair it prints the settings that differ, ours first. Initialization is left out.

The Llamas and Qwen3.8 build the same model. Elsewhere the export follows the model's config, so these
differences are expected: Qwen3-235B's rotary base, the balancing losses of gpt-oss and DeepSeek-V3,
DeepSeek-V4's limit on SwiGLU, and Kimi K3's vision encoder.
"""

import importlib
import runpy
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import stubs  # noqa: F401 (it must come before the models)


def differences(ours: Any, theirs: Any, path: str = "") -> Iterator[tuple[str, str, str]]:
    """The layers share one path, so a difference that they all have comes out alike."""
    if is_dataclass(ours) and is_dataclass(theirs):
        if type(ours).__qualname__ != type(theirs).__qualname__:
            yield path, type(ours).__qualname__, type(theirs).__qualname__
        for name in {field.name for field in fields(ours)} & {field.name for field in fields(theirs)}:
            if name != "param_init":
                yield from differences(getattr(ours, name), getattr(theirs, name), f"{path}.{name}")
    elif isinstance(ours, list | tuple) and isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        for one, other in zip(ours, theirs, strict=True):
            yield from differences(one, other, path)
    elif ours != theirs and repr(ours) != repr(theirs):
        yield path, repr(ours)[:80], repr(theirs)[:80]


def compare(flavor: str, recipe: str) -> list[tuple[str, str, str]]:
    module, _, name = flavor.partition("/")
    plan, flavors = runpy.run_path(recipe), importlib.import_module(f"torchtitan.models.{module}.flavors")
    sizes = {"parallelism": plan["parallelism"], "seq_len": plan["training"].max_context_length}
    backend = {} if module == "deepseek_v4" else {"attn_backend": "varlen"}
    return sorted(
        set(differences(plan["model_config"](), flavors.build_model_config(name, **sizes, **backend)))
    )


if __name__ == "__main__":
    for pair in sys.argv[1:]:
        flavor, _, recipe = pair.partition("=")
        print(flavor)
        for path, ours, theirs in compare(flavor, recipe):
            print(f"  {path[1:]}: {ours}, against {theirs}")
