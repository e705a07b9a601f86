"""The keys of `finetune`. An adapter's own config, where one is given, wins over the tool's settings."""

from shardwise.frameworks.common.read.findings import Readers
from shardwise.frameworks.transformers.read import lora_targets
from shardwise.frameworks.transformers.read.files.sections import ADAPTER
from shardwise.frameworks.transformers.read.tools.trainer import Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.adapters import has_only_fused_experts, targets_in
from shardwise.job.finetune import ALL_LINEAR, QLORA

_USUAL_LAYERS = 32


def _is_saved(tool: Trainer) -> bool:
    return tool.settings.has(ADAPTER) or ADAPTER in tool.settings.unseen


def _listed(tool: Trainer, name: str) -> list[str]:
    stated = tool.settings.get(name)
    return lora_targets.names_in(stated) if stated else []


def _targets(tool: Trainer) -> list[str]:
    modules, parameters = (
        ((f"{ADAPTER}target_modules",), f"{ADAPTER}target_parameters")
        if _is_saved(tool)
        else (tool.TARGETS, tool.TARGET_PARAMETERS)
    )
    names = _listed(tool, modules[0]) if _is_saved(tool) else tool.target_names()
    if tool.model and has_only_fused_experts(tool.model):
        names = lora_targets.as_plain_mlp(names)
    targets, is_whole = lora_targets.adapted(names, tool.model.layers if tool.model else _USUAL_LAYERS)
    if not is_whole:
        tool.doubt(*modules)
    if tool.settings.stated(parameters) and (named := _listed(tool, parameters)):
        targets.add(lora_targets.EXPERTS)
        if not lora_targets.adapts_all_experts(named):
            tool.doubt(parameters)
    if tool.model and (len(names) == 1 or names == list(lora_targets.ATTENTION)):
        targets &= {*targets_in(tool.model), ALL_LINEAR}
    if not targets:
        raise UnknownError
    return lora_targets.in_order(targets)


def _modules_to_save(tool: Trainer) -> list[str] | None:
    name = f"{ADAPTER}modules_to_save" if _is_saved(tool) else tool.SAVED
    modules, is_whole = lora_targets.trained_whole(
        _listed(tool, name) if _is_saved(tool) else tool.saved_names()
    )
    if not is_whole:
        tool.doubt(name)
    return modules or None


def _bits(tool: Trainer) -> int | None:
    if (bits := tool.frozen_bits()) not in (4, 8, 16):
        raise tool.settings.unreadable("4 or 8 bits")
    return 8 if bits == 8 else None


def adapter_readers(tool: Trainer) -> Readers:
    """For a job that has adapters."""
    settings, is_saved = tool.settings, _is_saved(tool)
    readers: Readers = {
        "rank": lambda: settings.count(f"{ADAPTER}r") if is_saved else tool.rank(),
        "targets": lambda: _targets(tool),
        "dropout": lambda: (
            (settings.number(f"{ADAPTER}lora_dropout", default=0) if is_saved else tool.dropout()) or None
        ),
        "modules_to_save": lambda: _modules_to_save(tool),
        "adapter_dtype": tool.adapter_dtype,
    }
    if tool.found.values["finetune.method"] == QLORA:
        readers |= {
            "bits": lambda: _bits(tool),
            "double_quant": lambda: None if _bits(tool) or tool.double_quant() else False,
            "upcast": tool.upcast,
            "quantize_experts": tool.quantizes_experts,
        }
    return readers
