"""The keys of ms-swift's `sft`, `pt` and `rlhf`, with those that it adds to the args.json that it saves."""

from shardwise.frameworks.transformers.read.keys.classes import KeyClasses
from shardwise.frameworks.transformers.read.keys.trainer import TRAINING_ARGUMENTS

_SAVED = """ckpt_dir global_world_size hub local_world_size model_dir model_info model_meta model_suffix
    rank swift_version training_args"""
_OF_ROLLOUTS = """advantage_* async_generate chord_* cliprange* completion_length_limit_scope cosine_* delta
    dynamic_sample enable_flattened_weight_sync epsilon* fipo_* gamma gkd_logits_topk gym_env
    importance_sampling_level kl_* lam lmbda local_rollout_forward_batch_size max_completion_length
    max_resample_times max_turns min_p missing_eos_penalty move_model_batches multi_turn_scheduler
    num_generations* num_iterations num_mini_batches num_ppo_epochs num_sample_generations
    off_policy_sequence_mask_delta offload_model offload_optimizer offload_teacher_model overlong_filter
    real_tau repetition_* response_length reward_* rlsd_* rollout_* scale_rewards sdar_* seq_kd sft_alpha
    sleep_level soft_* steps_per_generation tau_* teacher_* top_entropy_quantile use_gym_env use_vllm
    vf_coef vllm_* wandb_* whiten_rewards"""

SWIFT = TRAINING_ARGUMENTS | KeyClasses(
    read="""adapters attn_impl bnb_4bit_use_double_quant deepspeed_autotp_size env freeze_aligner freeze_vit
        lora_dropout lora_dtype lora_rank loss_scale loss_type max_length model modules_to_save packing
        packing_length padding_free quant_bits ref_model rlhf_type sequence_parallel_size target_modules
        target_parameters target_regex task_type torch_dtype train_type tuner_type""",
    harmless=f"""{_OF_ROLLOUTS} {_SAVED} acc_strategy adalora_* adapter_act adapter_length
        add_non_thinking_prefix add_version agent_template aligner_lr beta bnb_4bit_compute_dtype
        bnb_4bit_quant_* boft_* cached_* center_rewards_coefficient check_model columns cpo_alpha
        create_checkpoint_symlink custom_* dataset dataset_* decision_* desirable_weight device_groups
        disable_auto_column_mapping disable_ignore_empty_think discopop_tau download_mode
        ds3_gather_for_generation early_stop_interval enable_npu_model_patch enable_thinking
        external_plugins extra_eval_args fourier_* galore_* hqq_axis ignore_args_error init_strategy
        init_weights interleave_prob is_binary_loss_scale label_smoothing lazy_tokenize ld_alpha
        lisa_step_interval llamapro_* load_args load_data_args load_from_cache_file local_repo_path logprobs
        lora_alpha lora_ga_* lorap_lr_ratio loss_weights max_epochs max_model_len max_new_tokens
        max_pixels max_shard_size model_author model_kwargs model_name model_revision model_type mrl_dims
        new_special_tokens norm_bbox num_beams packing_num_proc packing_strategy padding_side
        preserve_thinking problem_type ray_exp_name ref_adapters ref_model_* reft_* response_prefix
        resume_only_model rope_scaling router_aux_loss_coef rpo_alpha safe_serialization shuffle_buffer_size
        simpo_gamma split_dataset_ratio stop_words stopping_strategy stream streaming strict
        structured_outputs_regex swanlab_* sync_ref_model system temperature template template_backend top_k
        top_logprobs top_p train_dataloader_shuffle truncation_strategy undesirable_weight use_chat_template
        use_flash_ckpt use_hf use_logits_to_keep use_ray use_rslora use_swift_lora val_dataset* vera_*
        vit_gradient_checkpointing vit_lr""",
    unmodelled="""callbacks device_map enable_channel_loss enable_dft_loss experts_impl=grouped_mm
        freeze_llm freeze_parameters* lisa_activated_layers lora_bias max_memory num_labels
        optimizer=lorap|multimodal quant_method=bnb trainable_parameters* tuner_backend=peft use_dora
        use_galore zero_hpz_partition_size=0|1""",
)
