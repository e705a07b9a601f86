"""Write what Shardwise knows of MaxText's configs. Run it in MaxText's own Python, after an upgrade.

    unshare -n python facts.py

It classes every key. A key is harmless only if it is listed here, so a new one counts until it is looked at.
"""

import json
import re
from pathlib import Path
from typing import Any

from maxtext.configs import types
from maxtext.utils.accelerator_to_spec_map import UserFacingNameToSystemCharacteristics
from omegaconf import OmegaConf
from pydantic_core import to_jsonable_python

CONFIGS = Path(types.__file__).parent
TARGET = Path(__file__).parents[3] / "engine/shardwise/frameworks/maxtext"

# Classes of configs/types.py, none of whose keys changes what a training step holds or how long it takes.
_BESIDE_THE_STEP = """
    Checkpointing OrbaxStorage EmergencyCheckpointing ElasticTraining TrainingLoop AdamW Muon DatasetGeneral
    TfdsDataset HfDataset GrainDataset MMapDataset OlmoGrainDataset Tokenizer AOT DevelopmentAndDebugging
    Profiling ProfilingCore HloDump Metrics Goodput GcpMonitoring Tensorboard ManagedMLDiagnostics RunInfo
    InferenceGeneral Decoding InferenceLayout InferenceServer InferenceBenchmark PrefixCaching VLLM
    Rope YarnRope DerivedValues
"""
# Classes that only shape a feature, whose own switch or decoder block does count.
_BEHIND_A_SWITCH = """
    DilocoParams Distillation MultimodalGeneral VisionTower VisionProjector AudioEncoder MoBa Engram
    DeepSeek41 Qwen3_8FlashNext Ming
"""
# The measured runs tune their kernels' tiles and schedules, so the estimate is of tuned kernels.
_KERNEL_TUNING = "SplashAttention MoEKernels"

# The keys of those classes that do count.
_WEIGHTY = """
    training_objective mu_dtype per_device_batch_size sparse_matmul vocab_size max_target_length
    use_m3_model model_call_mode enable_diloco learn_to_init_mode use_multimodal use_audio moba engram_layers
    sa_context_split_device_heads sa_context_offload_fp8 sa_context_device_fp8 max_checkify
"""
# The harmless keys of other classes.
_HARMLESS = re.compile(
    r"""
    # The optimizer's schedule, and what scales or steers a computation without changing its size.
      learning_rate\w* | lr_schedule_type | wsd_\w+ | warmup_\w+ | skip_step_\w+
    | gradient_clipping_threshold | \w+_init_scale | normalization_layer_epsilon | normalize_embedding_logits
    | \w+_soft_cap | z_loss_multiplier | mtp_(loss_scaling_factor|eval_target_module)
    | load_balance_loss_weight | moe_use_megatron_seq_aux_loss
    | routed_(scaling_factor|score_func|bias_update_rate) | n_routing_groups | topk_routing_group
    | norm_topk_prob | mlp_activations_limit | partial_rotary_factor | temperature_tuning
    | \w+_norm_with_scale | use_qk_norm_in_gdn | indexer_(rope_interleave|sparse_training)
    | compressed_rope_max_timescale | kda_gate_lower_bound
    | float32_(gate_logits|weight_sum|logits|qk_product) | cast_logits_to_fp32 | use_qk_clip
    | qk_clip_threshold | use_sft | sft_\w+ | formatting_func_\w+ | moe_exclude_padding_from_routing
    | sinkhorn_iterations | param_update_stochastic_rounding | use_untrainable_positional_embedding
    # What only logs or checks, and what only inference or evaluation reads.
    | (moe_)?log_\w+ | eval_\w+ | \w+_for_vit | \w+_for_eval | sharding_tolerance | check_vma
    | te_ep_overflow_check\w+ | quantize_kvcache | kv_quant_\w+ | mla_naive_kvcache
    | \w*ragged_(attention|block_size) | dtype_mm | save_quantized_params_path | causal_block_size
    | enable_padding_causal_mask | fuse_expert_scales
    # How numbers are scaled for the format that `quantization` names.
    | \w+_calibration_method | use_(qwix|manual)_quantization | quantization_local_shard_count | qwix_\w+
    | quantize_(router_proj|mtp) | replicate_quant_scale | moe_weight_quantization_granularity
    # Other kernels for the same work, and where they run.
    | use_(tokamax|jax)_\w+ | use_custom_sort_vjp | use_ragged_sort | use_gather_mosaic_kernel
    | use_iota_embed | fused_(qkv|mlp) | prefuse_moe_weights
    | (moe_gmm_v2|moe_fused_gmm3d|moe_tc_ragged|moe_pin|ragged_gather)_\w+ | moe_\w+_sparse_core_id
    | ragged_sort_use_single_sparsecore | moe_routing_index_math | router_topk_matmul_vjp | force_q_layout
    | (gdn|kda)_chunk_size | kda_(kernel|tokamax_\w+|max_num_segments) | mhc_pallas_\w+
    | indexer_(use_approx_top_k|approx_top_k_recall|mask_exact_topk) | lineage_\w+ | batch_split_factor
    | \w+_weight_grad_in_kernel_order | prune_shared_indexers | param_scan_axis
    # The same shards along other axes of the weights, and the mesh's place on the chips.
    | shard_exp_on_fsdp | use_2d_fsdp_sharding | \w+_fsdp_use_two_stage_all_gather | moe_wo_fsdp_on_mlp
    | hardware | num_slices | custom_mesh | allow_split_physical_axes | optimize_mesh_for_tpu_v6e | shardy
    | prng_impl | compile_xla_flags | shard_mode | remove_size_one_mesh_axis_from_type
    | context_parallel_reorder_strategy | subslice_shape
    """,
    re.VERBOSE,
)


def loaded(path: Path) -> dict[str, Any]:
    return OmegaConf.to_container(OmegaConf.load(path))


def keys() -> dict[str, Any]:
    fields, base = types.MaxTextConfig.model_fields, loaded(CONFIGS / "base.yml")
    classes = f"{_BESIDE_THE_STEP} {_BEHIND_A_SWITCH} {_KERNEL_TUNING}".split()
    listed = {key for name in classes for key in getattr(types, name).model_fields}
    harmless = (listed | set(filter(_HARMLESS.fullmatch, fields))) - set(_WEIGHTY.split())
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields.items()} | base
    weighty = {key: to_jsonable_python(defaults[key]) for key in sorted(fields.keys() - harmless)}
    return {"harmless": sorted(harmless), "weighty": weighty}


def models() -> dict[str, Any]:
    """Without the towers for images and sound, and the axis rules, which only rename a sharding."""
    towers = (types.MultimodalGeneral, types.VisionTower, types.VisionProjector, types.AudioEncoder)
    left_out = {key for tower in towers for key in tower.model_fields} | {"logical_axis_rules"}
    paths = sorted((CONFIGS / "models").rglob("*.yml"), key=lambda path: path.stem)
    return {
        path.stem: {key: value for key, value in loaded(path).items() if key not in left_out}
        for path in paths
    }


def write(name: str, table: dict[str, Any]) -> None:
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items())
    (TARGET / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    systems = UserFacingNameToSystemCharacteristics
    topologies = [name for name, system in systems.items() if system.platform == "tpu"]
    write("configs.json", keys() | {"topologies": topologies})
    write("models.json", models())
