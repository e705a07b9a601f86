"""The arguments of Megatron-LM that bear on time or memory, and that no key of a job holds.

Each has the values that the estimate takes for granted. An argument with none must be absent or off.
Names are those of the flags, and those that a log prints where they differ.
"""

import re

Assumed = dict[str, tuple[object, ...]]


def _off(names: str) -> Assumed:
    return dict.fromkeys(names.split(), ())


BEARING: Assumed = {
    # Other work than a training step of the whole model.
    **_off("""
        skip_train freeze_all_layers freeze_base_model_for_mtp logits_save_dir logits_save_directory
        logits_load_dir logits_load_directory vision_pretraining decoder_num_layers decoder_seq_length
        rl_rollout_only perform_rl_step fake_process_group test_mode
    """),
    # Settings that come from elsewhere.
    **_off("""
        yaml_cfg use_checkpoint_args use_mp_args_from_checkpoint_args heterogeneous_layers_config_path
        heterogeneous_layers_config_encoded_json te_precision_config_file fp8_quantizer_factory
        fp4_quantizer_factory deepspeed_config
    """),
    # Other layers.
    **_off("""
        enable_mhc_connections wide_residual wide_residual_num_streams moe_shortcut_connection
        mtp_use_repeated_layer mtp_hsm mtp_standalone mtp_hybrid_override_pattern hybrid_attention_ratio
        hybrid_mlp_ratio use_legacy_models dsa_fwd_use_dense_attn csa_dense_mode
    """),
    "dsa_indexer_mode": ("standard",),
    "dsa_indexer_kpool": (1,),
    "dsa_indexer_topk_freq": (1,),
    # Sequences of other lengths, and batches of other sizes.
    **_off("""
        use_varlen_dataset sequence_packing_scheduler dynamic_context_parallel hybrid_context_parallel
        step_batch_size_schedule decrease_batch_size_if_needed curriculum_learning_legacy
    """),
    # What is kept for the backward pass.
    **_off("""
        fp32_residual_connection distribute_saved_activations distribute_checkpointed_activations
        partition_activations checkpoint_in_cpu defer_embedding_wgrad_compute mtp_loss_early_backward
        microbatch_group_size_per_virtual_pipeline_stage microbatch_group_size_per_vp_stage
        delta_offload_bytes_across_pp_ranks fine_grained_offloading_buffer_size_gib
        residual_stream_recompute_num_layers mhc_recompute_layer_num
    """),
    "mlp_chunks_for_training": (1,),
    "activation_offload_fraction": (1,),
    "output_logit_dtype": ("bf16",),
    "logit_dtype": ("torch.bfloat16",),
    # Slower kernels, and another order of the ranks.
    **_off("deterministic_mode batch_invariant_mode use_tp_pp_dp_mapping use_kitchen_attention"),
    "empty_unused_memory_level": (0, 1),
    "distributed_backend": ("nccl",),
    # The optimizer's state.
    **_off("ddp_param_name_patterns_for_fp32_local_accumulation"),
    "main_params_dtype": ("fp32", "torch.float32"),
}
WITH_EXPERTS: Assumed = {
    **_off("""
        moe_megakernel_backend moe_virtual_expert_load_balance moe_expert_rank_capacity_factor
        moe_paged_stash moe_router_force_biased moe_extended_tp moe_token_dropping
        enable_expert_tensor_parallelism
    """),
    "moe_dispatch_fwd_dtype": ("bf16",),
    "moe_combine_bwd_dtype": ("bf16",),
}
WHEN_QUANTIZED: Assumed = {
    **_off("first_last_layers_bf16 no_fp8_wgrad disable_fp8_wgrad fp8_output_proj fp4_param_gather"),
    "fp8_wgrad": (True,),
    "fp8_recipe": ("delayed", "tensorwise", "blockwise", "mxfp8"),
    "fp4_recipe": ("nvfp4",),
}
WITH_FSDP: Assumed = {
    **_off(
        "enable_full_sharding_in_hsdp keep_fp8_transpose_cache expert_num_distributed_optimizer_instances"
    ),
    "outer_dp_sharding_strategy": ("no_shard",),
    "expert_outer_dp_sharding_strategy": ("no_shard",),
    "megatron_fsdp_main_params_dtype": ("fp32", "torch.float32"),
    "megatron_fsdp_version": (1,),
}
# These must equal the tensor-parallel degree, or the experts'.
WEIGHT_SHARDS = {
    "tensor_parallel_num_weight_shards": "layout.tp",
    "expert_tensor_parallel_num_weight_shards": "layout.expert_tp",
}
# A log also prints the defaults of forks and of later releases. Of their names, these give cause for doubt.
SUSPECT = re.compile(
    r"lora_(r|rank|dim)$|(^|_)(peft|qlora|frozen|freeze|tuner_type|train_type|quantiz\w+|offload|recompute)(_|$)"
    r"|zero_?bubble|dualpipe|(^|_)fsdp2?$"
)
