"""The flags that no key of a job holds."""

from collections.abc import Iterator
from functools import partial

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.megatron.features import offloaded_modules
from shardwise.frameworks.megatron.read import arguments
from shardwise.frameworks.megatron.read.arguments import Assumed
from shardwise.frameworks.megatron.read.files import is_listed
from shardwise.frameworks.megatron.read.harmless import is_harmless, is_switch
from shardwise.frameworks.megatron.read.hybrid import is_hybrid
from shardwise.frameworks.megatron.read.model import has_experts
from shardwise.inputs.settings import MORE_ARGUMENTS, UNKNOWN, Setting, is_among, is_on
from shardwise.parallel.layout import Layout

_CONDITIONAL = (arguments.WITH_EXPERTS, arguments.WHEN_QUANTIZED, arguments.WITH_FSDP)


def _assumed(found: Findings) -> Assumed:
    """The bearing arguments that this run gives an effect to."""
    settings, values = found.settings, found.values
    assumed = arguments.BEARING | {
        name: (values.get(key, 1),) for name, key in arguments.WEIGHT_SHARDS.items()
    }
    if has_experts(settings):
        assumed |= arguments.WITH_EXPERTS
    if values.get("layout.precision") in ("fp8", "fp4"):
        assumed |= arguments.WHEN_QUANTIZED
    if found.maybe(lambda: settings.switch("use_megatron_fsdp", "use_custom_fsdp")):
        dense = found.maybe(lambda: settings.word("data_parallel_sharding_strategy")) or "optim_grads_params"
        assumed |= arguments.WITH_FSDP
        if has_experts(settings):
            assumed["expert_data_parallel_sharding_strategy"] = (dense,)
    if not is_hybrid(settings):
        assumed["spec"] = ("local", "['local']")
    return assumed


def _has_no_effect(name: str) -> bool:
    others = ("spec", "expert_data_parallel_sharding_strategy")
    return name in others or any(name in table for table in _CONDITIONAL) or is_harmless(name)


def _is_in_doubt(name: str, setting: Setting, assumed: Assumed) -> bool:
    if name in assumed:
        return not is_among(setting.value, assumed[name]) if assumed[name] else is_on(setting.value)
    if _has_no_effect(name):
        return False
    if not setting.logged:
        return True
    return bool(arguments.SUSPECT.search(name)) and is_on(setting.value) and setting.value != "full"


def _unread(found: Findings) -> Iterator[str]:
    settings, assumed = found.settings, _assumed(found)
    for name, setting in settings.unread_settings().items():
        if setting.is_flag and setting.value == UNKNOWN and is_switch(name):
            yield MORE_ARGUMENTS
        # Where a log lists the arguments, it also tells what a script left to its variables.
        ran = settings.table[name] if name in assumed else setting
        if _is_in_doubt(name, ran, assumed):
            yield setting.spelt


def _check_recomputation(found: Findings) -> None:
    """The estimate keeps the input of every layer, and a hybrid's layer may be two of its blocks."""
    if found.values.get("layout.recompute") == "full" and "layout.recompute_layers" not in found.values:
        for name in ("recompute_num_layers", "activations_checkpoint_num_layers", "checkpoint_num_layers"):
            found.expect(name, *((1, 2) if is_hybrid(found.settings) else (1,)))


def _check_offloading(found: Findings) -> None:
    """The estimate offloads the experts' tensors in a model that has experts, and else whole layers."""
    settings = found.settings
    if has_experts(settings):
        found.expect("cpu_offloading_num_layers", 0)
    if settings.switch("fine_grained_activation_offloading"):
        name = settings.consulted[-1].spelt
        recomputed = tuple(found.values.get("layout.recompute_modules", ()))
        priced = offloaded_modules(Layout(recompute_modules=recomputed))
        if not has_experts(settings) or set(settings.words("offload_modules")) != set(priced):
            found.not_understood(name)


def _check_experts(found: Findings) -> None:
    settings, values = found.settings, found.values
    if not has_experts(settings):
        return
    if values.get("layout.ep", 1) > 1:
        found.expect("moe_token_dispatcher_type", "alltoall", "alltoall_seq", "flex")
    if settings.count("num_experts") > values.get("layout.ep", 1):
        found.expect("moe_grouped_gemm", True)
        found.expect("no_moe_grouped_gemm", False)
        found.expect("disable_moe_grouped_gemm", False)
    if settings.switch("deepspeed"):
        found.expect("num_experts", 1)  # Megatron-DeepSpeed has its own defaults for where experts lie


def report_unmapped(found: Findings) -> None:
    settings = found.settings
    for check in (_check_recomputation, _check_offloading, _check_experts):
        found.maybe(partial(check, found))
    found.ignored += [name for name in _unread(found) if not (name == MORE_ARGUMENTS and is_listed(settings))]
