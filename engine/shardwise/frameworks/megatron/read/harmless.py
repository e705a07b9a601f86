"""The arguments of Megatron-LM that change time and memory by less than the estimate's error.

They concern data, checkpoints, logging, numerics or the choice between like kernels. Some only refine a
switch: these are read while that is on, and mean nothing while it is off. A name stands for its forms with
`no_` and `disable_` too.
"""

import re

_FAMILIES = re.compile(
    r"(inference|rl|grpo|dino|fim|inprocess|fault_injector|flight_recorder|triton_autotune|one_logger|otel"
    r"|app_tag|straggler|logits_(save|load)|moe_routing_trace|(dist_|async_)?ckpt|(non_)?persistent|save"
    r"|lr|eval|log|exit|adam|muon|lion|mup|yarn|rotary|tokenizer|tiktoken|dataloader|profile|pytorch_profiler"
    r"|tp_comm|wide_residual|mhc|adlr|rdzv|master)_|.*(wandb|tensorboard)"
)
_SWITCHES = """
    add_qkv_bias align_grad_reduce align_param_gather allow_ambiguous_pad_tokens apply_layernorm_1p
    apply_query_key_layer_scaling apply_residual_connection_post_layernorm apply_wd_to_qk_layernorm async_save
    attention_softmax_in_fp32 auto_detect_ckpt_format barrier_with_level_1_timing bert_no_binary_head bf16
    bf16_reduced_precision_matmul bias_dropout_fusion bias_gelu_fusion bias_linear bias_swiglu_fusion
    cache_mla_latents calc_ft_timeouts calculate_per_token_loss check_for_large_grads
    check_for_nan_in_loss_and_grad check_for_spiky_loss check_optimizer_step_success
    clone_scatter_output_in_embedding cpu_offloading_retain_pinned_cpu_buffers
    create_attention_mask_in_dataloader create_separate_param_all_gather_groups cross_entropy_loss_fusion
    cross_entropy_mxfp8_grad cuda_graph_pair_hybrid_layers data_parallel_random_init data_sharding
    ddp_average_in_collective ddp_pad_buckets_for_high_nccl_busbw ddp_reduce_scatter_with_fp32_accumulation
    decode_only_cuda_graphs delay_offload_until_cuda_graph delay_wgrad_compute
    distrib_optim_fully_reshardable_mem_efficient dsa_indexer_k_norm_fp32 dsa_indexer_kpool_always_select_tail
    dsa_indexer_kpool_use_quantization dsa_indexer_qk_proj_use_quantization dsa_indexer_rope_interleaved
    dsa_indexer_rotate_activation dsa_indexer_scoring_relu dsa_indexer_use_sparse_loss
    dsa_indexer_weights_proj_use_quantization dsa_reset_indexer_on_load enable_chunked_prefill
    enable_experimental enable_ft_package enable_msc eod_mask_loss ep_overlap_early_attn_memory_release
    external_gpu_device_mapping finetune flash_decode fp16 fp16_lm_cross_entropy fp8_param_gather
    fsdp_db_use_persist_buf_on_alloc_fail fsdp_double_buffer fsdp_manual_registration full_validation
    fused_residual_rmsnorm gdn_gated_output_norm_fusion gdn_pre_gated_delta_rule_fusion gdp_cutedsl_kernel
    gloo_process_groups gradient_accumulation_fusion gradient_reduce_div_fusion group_query_attention
    gtp_remat_reduce_scatter_with_fp32_accumulation hfsdp_param_gather_overlap high_priority_a2a_comm_stream
    init_method_xavier_uniform init_model_with_meta_device initialization is_hybrid_model jit_fuser
    keep_mtp_in_bf16 lazy_mpu_init load_main_params_from_ckpt load_optim load_rng mamba_mem_eff_path
    mamba_replay_ssm manual_gc manual_gc_eval masked_softmax_fusion
    megatron_fsdp_enable_fine_grained_param_gather megatron_fsdp_max_pool_double_buffer
    megatron_fsdp_padded_shards mla_down_proj_fusion mmap_bin_files mock_data moe_apply_probs_on_input
    moe_enable_deepep moe_enable_routing_replay moe_ep_invariant_combine moe_grouped_gemm
    moe_hybridep_pad_uneven_dispatch_inputs moe_ncclep_zero_copy moe_pad_expert_input_to_capacity
    moe_pad_experts_for_cuda_graph_inference moe_per_layer_logging moe_permute_fusion
    moe_permute_fusion_into_hybridep moe_router_aux_loss_fusion moe_router_enable_expert_bias
    moe_router_force_load_balancing moe_router_fusion moe_router_padding_for_fp8
    moe_router_padding_for_quantization moe_router_pre_softmax moe_router_skip_muon moe_shared_expert_gate
    moe_shared_expert_overlap moe_shortcut_disable_mtp moe_shortcut_parallel moe_shortcut_post_norm
    moe_single_grouped_bias moe_single_grouped_weight moe_training_matches_inference moe_use_grouped_tensor
    moe_use_norm_before_up_proj moe_use_upcycling msc mtp_detach_heads mtp_normalize_loss_by_main_tokens
    multiple_validation_sets nccl_all_reduce_for_prefill nvtx_ranges one_logger openai_gelu
    optimizer_cuda_graph output_bert_embeddings overlap_cpu_optimizer_d2h_h2d
    overlap_dispatch_backward_with_experts_wgrad overlap_moe_expert_parallel_comm overlap_outer_communication
    overlap_p2p_communication overlap_p2p_communication_warmup_flush overlap_param_gather
    overlap_param_gather_with_optimizer_step override_opt_param_scheduler pad_vocab_size persist_layer_norm
    persistent_workers pin_cpu_grads pin_cpu_params pin_memory position_embedding profile qk_clip qk_l2_norm
    qk_layernorm quick_geglu record_memory_history record_shapes replication reset_attention_mask
    reset_position_ids reuse_grad_buf_for_mxfp8_param_ag rope_fusion run_workload_inspector_server sft
    skip_sync_grad_norm_across_mp squared_relu stream_ckpt_dequant strict_fsdp_dtensor_load swiglu
    symmetric_registration te_rng_tracker train_full_dataset trust_remote_code
    untie_embeddings_and_output_weights use_checkpoint_opt_param_scheduler use_cpu_initialization
    use_dist_ckpt use_flash_attn use_fused_mhc use_fused_weighted_squared_relu use_gigatoken
    use_grouped_gemm_for_dense_mlp use_grouped_gemm_for_shared_expert use_legacy_static_engine
    use_mcore_models use_mup use_nccl_ub use_persistent_ckpt_worker use_precision_aware_optimizer
    use_pytorch_profiler use_ring_exchange_p2p use_rope_scaling use_rotary_position_embeddings
    use_same_sampling_seed_across_dp_ranks use_sharp use_te_activation_func
    use_tokenizer_model_from_checkpoint_args use_torch_optimizer_for_cpu_offload
    use_transformer_engine_op_fuser varlen_sbhd_validation verify_integrity
"""
_WITH_VALUES = """
    activation_func_clamp_value activation_func_tanh_clamp_scale activation_func_tanh_clamp_scale_linear
    async_strategy async_write_results_mp_mode attention_cp_layout attention_dropout
    attention_latent_norm_epsilon attn_logit_softcapping batch_invariant_backend batch_invariant_collective
    batch_invariant_peer_tp_size bert_embedder_type chat_template
    check_weight_hash_across_dp_replicas_interval classes_fraction clip_grad config_logger_dir
    coordinator_host cp_comm_type cross_entropy_fusion_impl csa_compress_ratios csa_compress_rotary_base
    csa_window_size cuda_graph_modules cuda_graph_scope cuda_graph_thd_max_packed_sequences
    cuda_graph_warmup_steps data_args_path data_cache_path data_parallel_sharding_strategy data_path
    data_per_class_fraction ddp_bucket_size ddp_num_buckets decoupled_lr decoupled_min_lr
    disagg_kv_transport_backend distributed_timeout_minutes distributed_timeout_seconds_after_init
    dsa_indexer_head_dim dsa_indexer_k_norm_epsilon dsa_indexer_loss_coeff dsa_indexer_n_heads
    dsa_indexer_skip_topk_offset dsa_indexer_topk dsa_indexer_weights_proj_output_dtype dsa_kernel_backend
    dump_param_to_param_group_map embedding_init_method_std embedding_min_norm end_weight_decay
    error_injection_rate error_injection_type ffn_hidden_size fine_grained_offloading_max_inflight_offloads
    flash_attention_version fp8_amax_compute_algo fp8_amax_history_len fp8_interval fp8_margin
    ft_num_warmup_iters gdn_conv_pad_alignment gdn_kernel_backend gdp_g_clamp_value
    gdp_num_chunk_states_to_recompute gdp_num_householder glu_linear_offset gpu_sniff_test_interval
    gtp_expert_remat_nccl_ub gtp_remat_nccl_ub gtp_remat_opt_in_modules head_lr_mult hidden_dropout
    hierarchical_context_parallel_sizes high_priority_stream_groups host hysteresis img_h img_w
    init_method_std initial_loss_scale iter_per_epoch iterations_to_skip kitchen_attention_backend kv_channels
    kv_lora_rank langrl_env_config layer_wise_param_layout linear_attention_freq linear_conv_kernel_dim
    linear_cp_layout linear_cp_mode linear_key_head_dim linear_num_key_heads linear_num_value_heads
    linear_value_head_dim load local_rank logging_level loss_scale loss_scale_window lr main_grads_dtype
    make_vocab_size_divisible_by mamba_head_dim mamba_inference_conv_states_dtype
    mamba_inference_ssm_states_dtype mamba_kernel_backend mamba_num_groups mamba_num_heads
    mamba_replay_buffer_len mamba_state_dim mamba_training_ssm_states_dtype manual_gc_interval mask_factor
    mask_prob mask_type max_position_embeddings max_seq_length_per_sample max_seqlen_per_dp_cp_rank max_steps
    max_tokens_to_oom megatron_fsdp_grad_comm_dtype megatron_fsdp_main_grads_dtype memory_snapshot_path
    merge_file mid_level_dataset_surplus min_dynamic_context_parallel_size min_loss_scale min_lr
    min_offloaded_tensor_size mlp_chunks_for_prefill moe_aux_loss_coeff moe_deepep_num_sms
    moe_expert_capacity_factor moe_ffn_hidden_size moe_flex_dispatcher_backend moe_flex_dispatcher_num_sms
    moe_hybridep_num_blocks_permute moe_hybridep_num_blocks_unpermute moe_hybridep_num_sms
    moe_hybridep_num_sms_preprocessing moe_hybridep_routing_map_mode moe_input_jitter_eps moe_layer_freq
    moe_megakernel_backend_config moe_mlp_glu_interleave_size moe_num_hash_layers
    moe_paged_stash_buffer_size_factor_cpu moe_paged_stash_buffer_size_factor_cuda moe_paged_stash_page_size
    moe_router_bias_update_rate moe_router_dtype moe_router_group_topk moe_router_load_balancing_type
    moe_router_num_groups moe_router_qb_num_bins moe_router_quantile_balancing_ema
    moe_router_quantile_balancing_estimation_scope moe_router_score_function moe_router_topk
    moe_router_topk_scaling_factor moe_shared_expert_glu_interleave_size moe_shared_expert_intermediate_size
    moe_token_dispatcher_type moe_token_drop_policy moe_upcycling_granularity moe_z_loss_coeff mrope_section
    mscale mscale_all_dim mtp_ce_loss_weight mtp_kd_logit_temperature mtp_kd_loss_scale mtp_kl_loss_weight
    mtp_loss_scaling_factor nccl_communicator_config_path norm_epsilon normalization null_tokenizer_eod_id
    null_tokenizer_pad_id num_attention_heads num_channels num_classes num_dataset_builder_threads
    num_layers_at_end_in_bf16 num_layers_at_start_in_bf16 num_query_groups num_speculative_tokens num_workers
    object_storage_cache_path offload_modules onnx_safe optimizer_offload_fraction
    original_max_position_embeddings output_projection_groups output_projection_lora_rank
    override_ckpt_iteration pad_packed_seq_alignment padded_vocab_size patch_dim per_dataset_sequences_path
    per_split_data_args_path phase_transition_iterations pipeline_model_parallel_comm_backend
    position_embedding_type pretrained_checkpoint q_lora_rank qk_clip_alpha qk_clip_threshold qk_head_dim
    qk_pos_emb_head_dim rampup_batch_size recompute_method recompute_modules recompute_num_layers
    refit_execution_batch_bytes refit_method relative_attention_max_distance relative_attention_num_buckets
    replication_factor replication_jump rerun_mode result_rejected_tracker_filename rmsnorm_impl
    rmsnorm_weight_decay_mult rope_freq rope_scaling_factor rope_type sample_rate save seed sft_loss_log_mode
    sft_mock_dataset_config_json sft_tokenizer_prompt_format sgd_momentum sharp_enabled_group short_seq_prob
    spiky_loss_factor split start_eval_at_iter start_weight_decay step_lr_rescale_schedule
    step_lr_rescale_warmup_samples suggested_communication_unit_size swin_backbone_type symmetric_ar_type
    tensor_metrics tensor_parallel_num_sequence_shards test_data_path timing_log_level timing_log_option
    train_data_path train_sync_interval transformer_impl v_head_dim valid_data_path validation_set_names
    varlen_mock_dataset_config_json vision_backbone_type vision_pretraining_type vocab_extra_ids vocab_file
    vocab_size warmup weight_decay weight_decay_incr_style wgrad_deferral_limit window_attn_skip_freq
"""
# Of earlier releases, and of Megatron-DeepSpeed.
_OLDER_SWITCHES = """
    abort_on_unmet_fused_kernel_constraints async_tensor_model_parallel_allreduce contigious_checkpointing
    contiguous_buffers_in_local_ddp cpu_offloading deepspeed_activation_checkpointing embed_layernorm
    mmap_warmup override_lr_scheduler pipeline_parallel query_key_layer_scaling
    scatter_gather_tensors_in_pipeline sync_tp_duplicated_parameters synchronize_each_layer
    use_checkpoint_lr_scheduler use_contiguous_buffers_in_ddp use_pin_memory zero_contigious_gradients
    zero_reduce_scatter
"""
_OLDER_WITH_VALUES = """
    activations_checkpoint_num_layers apply_rope_fusion checkpoint_num_layers codecarbon_dir data_impl
    ddp_impl kill_switch_path layernorm_epsilon pp_partition_method rope_theta train_tokens
    train_weighted_split_paths train_weighted_split_paths_path valid_weighted_split_paths
    valid_weighted_split_paths_path zero_allgather_bucket_size zero_reduce_bucket_size
"""
# Where a variable stands for the program, the launcher's own flags cannot be told from the program's.
_LAUNCHER = (
    "nnodes nproc_per_node node_rank max_restarts tee redirects standalone num_gpus num_nodes hostfile"
)

_ALL_SWITCHES = frozenset((_SWITCHES + _OLDER_SWITCHES).split())
_NAMES = _ALL_SWITCHES.union((_WITH_VALUES + _OLDER_WITH_VALUES).split(), _LAUNCHER.split())


def _positive(name: str) -> str:
    return re.sub("^(no|disable)_", "", name.lower())


def is_harmless(name: str) -> bool:
    return _positive(name) in _NAMES or bool(_FAMILIES.match(_positive(name)))


def is_switch(name: str) -> bool:
    """Whether a harmless flag takes no value."""
    return _positive(name) in _ALL_SWITCHES or bool(
        re.match(r"(no|disable)_(?!rope_freq)|log_(?!\w*interval)|tp_comm_overlap$", name)
    )
