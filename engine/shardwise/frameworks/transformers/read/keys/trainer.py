"""The keys of Transformers' Trainer, of TRL and of Accelerate, with those that earlier releases had."""

from shardwise.frameworks.transformers.read.keys.classes import KeyClasses

# Inside `fsdp_config`, and without the prefix `fsdp_`, which every tool allows and some need.
FSDP = KeyClasses(
    read="""activation_checkpointing cpu_offload offload_params reshard_after_forward sharding_strategy
        version""",
    harmless="""backward_prefetch* cpu_offload_pin_memory cpu_ram_efficient_loading final_state_dict_type
        forward_prefetch state_dict_type sync_module_states transformer_layer_cls_to_wrap use_orig_params
        xla_fsdp_settings""",
    unmodelled="""activation_checkpointing_offload auto_wrap_policy=transformer_based_wrap
        limit_all_gathers=true min_num_params mixed_precision_policy xla xla_fsdp_grad_ckpt xla_fsdp_v2""",
)

# Axolotl hands these tables to Trainer too.
TRAINER_TABLES = KeyClasses(
    read="""accelerator_config.gradient_accumulation_kwargs.sync_each_batch
        gradient_checkpointing_kwargs.offload""",
    harmless="""accelerator_config.dispatch_batches accelerator_config.even_batches
        accelerator_config.gradient_accumulation_kwargs.adjust_scheduler accelerator_config.non_blocking
        accelerator_config.use_* gradient_checkpointing_kwargs.determinism_check
        gradient_checkpointing_kwargs.preserve_rng_state gradient_checkpointing_kwargs.use_reentrant""",
    unmodelled="""accelerator_config accelerator_config.split_batches gradient_checkpointing_kwargs
        gradient_checkpointing_kwargs.every_n_layers=1""",
)

TRAINING_ARGUMENTS = TRAINER_TABLES | KeyClasses(
    read="""activation_checkpointing activation_checkpointing_kwargs bf16 deepspeed fp16 fsdp fsdp_config
        gradient_accumulation_steps gradient_checkpointing group_by_length max_steps num_train_epochs optim
        parallelism_config.cp_size parallelism_config.dp_replicate_size parallelism_config.dp_shard_size
        parallelism_config.sp_size parallelism_config.tp_size per_device_train_batch_size
        resume_from_checkpoint tf32 train_sampling_strategy use_liger_kernel""",
    harmless="""_n_gpu adam_* average_tokens_across_devices batch_eval_metrics bf16_full_eval data_seed
        dataloader_* ddp_* debug disable_tqdm dispatch_batches do_eval do_predict do_train
        enable_jit_checkpoint eval_* evaluation_strategy fp16_backend fp16_full_eval fp16_opt_level
        fsdp_transformer_layer_cls_to_wrap generation_* greater_is_better half_precision_backend hub_*
        ignore_data_skip include_* jit_mode_eval label_names learning_rate length_column_name
        liger_kernel_config.rope load_best_model_at_end local_rank log_* logging_* lr_scheduler_*
        max_grad_norm metric_for_best_model neftune_noise_alpha optim_args optim_target_modules output_dir
        overwrite_output_dir parallelism_config.cp_backend parallelism_config.sp_backend past_index
        per_device_eval_batch_size per_gpu_eval_batch_size predict_with_generate prediction_loss_only
        project push_to_hub* ray_scope remove_unused_columns report_to
        restore_callback_states_from_checkpoint run_name save_* seed skip_memory_metrics sortish_sampler
        torch_empty_cache_steps tpu_metrics_debug trackio_* use_cache use_legacy_prediction_loop warmup_*
        weight_decay""",
    unmodelled="""adafactor auto_find_batch_size fsdp_min_num_params full_determinism label_smoothing_factor
        liger_kernel_config liger_kernel_config.fused_linear_cross_entropy=true
        liger_kernel_config.geglu=true liger_kernel_config.rms_norm=true liger_kernel_config.swiglu=true
        mp_parameters no_cuda parallelism_config per_gpu_train_batch_size split_batches torch_compile*
        torchdynamo tpu_num_cores use_cpu use_ipex use_mps_device""",
)

# A user's own script declares these itself, most often with the names that Transformers' examples use.
SCRIPT_ARGUMENTS = KeyClasses(
    read="""attn_implementation bits block_size double_quant dtype load_in_4bit load_in_8bit lora_dropout
        lora_enable lora_modules_to_save lora_r lora_rank lora_target_modules max_length max_seq_len
        max_seq_length model_id model_max_length model_name_or_path packing q_lora torch_dtype
        use_4bit_quantization use_8bit_quantization use_bnb_nested_quant use_flash_attention_2
        use_flash_attn use_lora use_nested_quant use_peft use_peft_lora""",
    harmless="""add_special_tokens append_concat_token bnb_4bit_compute_dtype bnb_4bit_quant_* config_name
        keep_linebreaks lora_alpha low_cpu_mem_usage max_eval_samples max_train_samples model_revision
        streaming trust_remote_code use_fast_tokenizer use_reentrant validation_split_percentage""",
    unmodelled="config_overrides lora_bias",
)
TRAINER = TRAINING_ARGUMENTS | SCRIPT_ARGUMENTS

ONLY_SFT = """assistant_only_loss chars_per_token chat_template_path completion_only_loss dataset_batch_size
    dataset_kwargs dataset_text_field eos_token eval_packing num_of_sequences packing_strategy
    shuffle_dataset"""
ONLY_DPO = """base_model_attribute_name beta discopop_tau f_alpha_divergence_coef f_divergence_type
    generate_during_eval label_pad_token_id label_smoothing ld_alpha loss_weights max_completion_length
    max_prompt_length model_adapter_name padding_value precompute_ref_batch_size ref_adapter_name
    ref_model_mixup_alpha ref_model_sync_steps sync_ref_model tools"""
TRL = TRAINER | KeyClasses(
    read="""accelerate_config activation_offloading disable_dropout env
        gradient_checkpointing_kwargs.selective lora_target_parameters loss_type
        model_init_kwargs.attn_implementation model_init_kwargs.distributed_config.dp_replicate_size
        model_init_kwargs.distributed_config.fsdp_* model_init_kwargs.distributed_config.tp_size
        model_init_kwargs.dtype model_init_kwargs.torch_dtype nnodes nproc_per_node padding_free
        precompute_ref_log_probs use_liger use_liger_loss""",
    harmless=f"""{ONLY_DPO} {ONLY_SFT} chat_template dataset_* datasets ignore_bias_buffers master_addr
        master_port model_init_kwargs.revision model_init_kwargs.trust_remote_code
        model_init_kwargs.use_cache node_rank pad_to_multiple_of pad_token rdzv_* router_aux_loss_coef
        standalone test_split_size truncation_mode use_rslora""",
    unmodelled="""force_use_ref_model lora_task_type=causal_lm model_init_kwargs ref_model_init_kwargs
        reference_free rpo_alpha use_dora use_logits_to_keep use_num_logits_to_keep use_weighting""",
)

# As the flags of `accelerate launch`, to which its config's tables come down.
ACCELERATE = KeyClasses(
    read="""config_file deepspeed_config_file distributed_type gpu_ids gradient_accumulation_steps
        mixed_precision multi_gpu num_machines num_processes offload_optimizer_device offload_param_device
        parallelism_config_cp_size parallelism_config_dp_replicate_size parallelism_config_dp_shard_size
        parallelism_config_sp_size parallelism_config_tp_size use_deepspeed use_fsdp zero_stage""",
    harmless="""aws_* command_file commands compute_environment debug deepspeed_exclusion_filter
        deepspeed_hostfile deepspeed_inclusion_filter deepspeed_moe_layer_cls_names
        deepspeed_multinode_launcher downcast_bf16 dynamo_* enable_cpu_affinity env fp8_* gradient_clipping
        ipex_config log_dir machine_rank main_* max_restarts megatron_lm_* module monitor_interval mpirun_*
        no_python no_tpu_cluster num_cpu_threads_per_process offload_optimizer_nvme_path
        offload_param_nvme_path parallelism_config_cp_* parallelism_config_sp_* quiet rdzv_* role
        same_network seq_parallel_communication_data_type tee tpu_* use_parallelism_config vm zero3_*""",
    unmodelled="cpu dynamo_backend tpu use_cpu use_megatron_lm",
)

# Of PEFT's adapter_config.json, which holds every key of a `LoraConfig`.
ADAPTER = KeyClasses(
    read="base_model_name_or_path lora_dropout modules_to_save r target_modules target_parameters",
    harmless="""alpha_pattern auto_mapping corda_config ensure_weight_tying eva_config fan_in_fan_out
        inference_mode init_lora_weights layers_pattern loftq_config lora_alpha lora_dtype lora_ga_config
        lorap_* megatron_core peft_version qalora_group_size revision runtime_config use_rslora""",
    unmodelled="""alora_invocation_tokens arrow_config astra_config bias exclude_modules kasa_config
        layer_replication layers_to_transform lora_bias megatron_config monteclora_config peft_type=lora
        rank_pattern task_type=causal_lm trainable_token_indices use_* velora_config""",
)
