"""DeepSpeed's keys that no key of a job holds. Each is harmless, or else is not understood."""

import re

from shardwise.frameworks.common.read.deepspeed_config import ZERO
from shardwise.inputs.settings import Setting, Table, as_number, is_among, is_on

_HARMLESS = re.compile(
    r"(_.*|fp16\.(?!fp16_master).*|(optimizer\.params|scheduler|flops_profiler|comms_logger|csv_monitor|aio"
    r"|checkpoint|nebula|datastates|timers|comms_config|monitor_config)\..*|"
    r"bf16\.(immediate_grad_update|check_\w*overflow|auto_cast"
    r"|loss_scale\w*|initial_scale_power|hysteresis|min_loss_scale)|optimizer\.legacy_fusion"
    r"|gradient_(clipping|predivide_factor|allreduce_op|accumulation_steps)|managed_gradient_accumulation"
    r"|steps_per_print|wall_clock_breakdown|memory_breakdown|prescale_gradients|dump_state|disable_python_gc"
    r"|disable_allgather|log_level|dataloader_drop_last|vocabulary_size|use_node_local_storage|sparse_gradients"
    r"|zero_(allow_untested|force_ds_cpu)_optimizer|seq_parallel_communication_data_type"
    r"|use_data_before_expert_parallelism|data_types\.(param_dtype|buffer_dtype|keep_in_fp32_modules)"
    r"|torch_autocast\.(dtype|lower_precision_safe_modules)"
    r"|activation_checkpointing\.(number_checkpoints|contiguous_memory_optimization|profile|synchronize_\w+)"
    r"|tensor_parallel\.(dtype|tp_overlap_comm|preset_model|keep_module_on_host|tp\.tp_grain_size)"
    r"|zero_optimization\.(stage3_)?(contiguous_gradients|reduce_scatter|use_multi_rank_bucket_allreduce"
    r"|allgather_partitions|allgather_sequential|compute_grad_norm|load_from_fp32_weights|elastic_checkpoint"
    r"|gather_(16bit|fp16)_weights_on_model_save|ignore_unused_parameters|round_robin_gradients"
    r"|parameter_alignment|memory_efficient_linear|pipeline_loading_checkpoint|override_module_apply"
    r"|log_trace_cache_warnings|enable_sanity_checks|module_granularity_threshold|leaf_module\..*"
    r"|cpu_offload_use_pin_memory|mics_hierarchical_params_gather|model_persistence_threshold"
    r"|offload_(param|optimizer)\.(pin_memory|nvme_path|buffer_count|buffer_size|max_in_cpu|fast_init"
    r"|pipeline_(read|write)|cpuadam_cores_perc)))"
)
# Elements that are held whole. Up to these, which are twice the defaults or more, they take a few GB.
_LIMITS = {
    "reduce_bucket_size": 1e9,
    "allgather_bucket_size": 1e9,
    "sub_group_size": 2e9,
    "prefetch_bucket_size": 1e9,
    "param_persistence_threshold": 1e6,
    "max_live_parameters": 2e9,
    "max_reuse_distance": 2e9,
}
# Every other key must be off.
_ASSUMED = {
    f"{ZERO}zero_hpz_partition_size": (0, 1),
    f"{ZERO}offload_optimizer.ratio": (1,),
    "communication_data_type": ("bf16", "bfp16", "fp16"),
}


def _is_in_doubt(name: str, setting: Setting, config: Table) -> bool:
    head = name.partition(".")[0]
    section = config.get("compile.deepcompile" if head == "compile" else f"{head}.enabled")
    if _HARMLESS.fullmatch(name) or setting.logged or (section and not is_on(section.value)):
        return False
    if limit := _LIMITS.get(name.removeprefix(ZERO).removeprefix("stage3_")):
        return (as_number(setting.value) or 0) > limit
    return not is_among(setting.value, _ASSUMED[name]) if name in _ASSUMED else is_on(setting.value)


def in_doubt(unread: Table, config: Table) -> list[str]:
    return [one.spelt for name, one in unread.items() if _is_in_doubt(name, one, config)]
