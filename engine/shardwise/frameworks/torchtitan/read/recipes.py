"""The recipes in a Python file, each as a table of settings by dotted name."""

import ast
import re
from collections.abc import Iterator
from textwrap import dedent

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.python import Call, Module, calls_in, tree_of
from shardwise.inputs.settings import Setting, Settings, Table

# Beside a recipe's own fields: the call that made it, the transforms applied to it, and its model's package.
RECIPES, MADE_BY, TRANSFORMS, PACKAGE = "recipes", "made_by", "transforms", "package"
_SECTIONS = ("training", "parallelism", "activation_checkpoint", "activation_remat")
_PACKAGES = re.compile(
    r"from torchtitan\.models\.(\w+) import[\s(\w,]{0,400}?(?:build_model_config|model_registry)"
)
_MOST_RECIPES = 100
# What torchtitan's function of this name does, as far as a reader cares. It is followed, and never run.
_APPLY_TRANSFORMS = f"""
def apply_transforms(config, transforms=(), **_):
    config.{TRANSFORMS} = [config.{TRANSFORMS}, transforms]
    return config
"""


def stated_calls(settings: Settings, *names: str) -> list[Call]:
    """The calls that a recipe makes in the values of these settings."""
    stated = [settings.get(name) for name in names]
    return list(calls_in([one.value for one in stated if one]))


def _fields(file: RunFile, call: Call, path: str = "") -> Iterator[tuple[str, Setting]]:
    for key, value in call.fields.items():
        yield path + key, Setting(value, file.line(call.lines.get(key, call.line)), path + key)
        if isinstance(value, Call) and not path:
            yield from _fields(file, value, f"{key}.")


def _table(file: RunFile, config: Call, packages: set[str]) -> Table:
    facts = {MADE_BY: config.name} | ({PACKAGE: min(packages)} if len(packages) == 1 else {})
    source = file.line(config.line)
    noted = {name: Setting(value, source, name, logged=True) for name, value in facts.items()}
    return dict(_fields(file, config)) | noted


def _recipes(file: RunFile, module: Module) -> dict[str, Table]:
    """A recipe is a function that needs no arguments and returns a Trainer's config."""
    if "apply_transforms" in file.text and (tree := tree_of(dedent(file.text) + _APPLY_TRANSFORMS)):
        module = Module(tree)
    made = dict(module.names)
    for name, function in list(made.items())[-_MOST_RECIPES:]:
        if isinstance(function, ast.FunctionDef) and len(function.args.args) == len(function.args.defaults):
            made[name] = module.result(function, [], {})
    configs = {
        name: one for name, one in made.items() if isinstance(one, Call) and one.fields.keys() & _SECTIONS
    }
    if not configs and (parts := {name: module.names[name] for name in _SECTIONS if name in module.names}):
        configs = {"": Call("Trainer.Config", 1, [], parts, module.lines)}
    packages = set(_PACKAGES.findall(file.text))
    return {name: _table(file, config, packages) for name, config in configs.items()}


def recipe_settings(file: RunFile, module: Module) -> Table:
    if not re.search(r"\btorchtitan\b|\bParallelismConfig\(|\bTrainer\.Config\(", file.text):
        return {}
    try:
        recipes = _recipes(file, module)
    except RecursionError:
        raise InputError(f"{quoted(file.name, 80)} is too long to follow as Python") from None
    table = {RECIPES: Setting(recipes, file.line(1), RECIPES, logged=True)} if recipes else {}
    if recipes and "CHIPS" in module.lines:
        table["CHIPS"] = Setting(module.names.get("CHIPS"), file.line(module.lines["CHIPS"]), "CHIPS")
    return table
