"""The keys of Axolotl and of the plugins that it ships, with those that its examples keep from earlier."""

from shardwise.frameworks.transformers.read.keys.classes import KeyClasses
from shardwise.frameworks.transformers.read.keys.trainer import TRAINER_TABLES

AXOLOTL = TRAINER_TABLES | KeyClasses(
    read="""activation_offloading adapter attn_implementation auto_resume_from_checkpoints base_model
        batch_flattening batch_size bf16 bfloat16 bnb_config_kwargs.bnb_4bit_use_double_quant
        context_parallel.size context_parallel_size cut_cross_entropy deepspeed dp_replicate_size
        dp_shard_size dpo_padding_free dpo_use_liger_kernel eager_attention embeddings_skip_upcast
        flash_attention flex_attention float16 float32 fp16 fsdp fsdp_config fsdp_version
        gradient_accumulation_steps gradient_checkpointing group_by_length liger_fused_linear_cross_entropy
        liger_glu_activation liger_rms_norm liger_swiglu load_in_4bit load_in_8bit lora_dropout
        lora_embedding_kernel lora_mlp_kernel lora_model_dir lora_modules_to_save lora_o_kernel
        lora_qkv_kernel lora_r lora_target_linear lora_target_modules lora_target_parameters max_steps
        micro_batch_size model_quantization_config model_quantization_config_kwargs.dequantize nnodes
        nproc_per_node num_epochs optimizer pad_to_sequence_len peft_autocast_adapter_dtype plugins
        precompute_ref_log_probs process_reward_model quantize_moe_experts ray_num_workers
        resume_from_checkpoint reward_model rl sample_packing sdp_attention sequence_len
        sequence_parallel_degree tensor_parallel_size tf32 unfrozen_parameters use_ray xformers_attention""",
    harmless="""adam_* added_tokens_overrides autotune_* axolotl_config_path balance_labels
        base_model_config base_model_ignore_patterns bench_* bnb_config_kwargs.bnb_4bit_quant_*
        bnb_config_kwargs.llm_int8_* center_rewards_coefficient chat_template*
        chunked_cross_entropy_num_chunks cls_model_config comet_* context_parallel coreweave cosine_*
        cpo_alpha curriculum_sampling cut_cross_entropy_c_grad_chunk_size dataloader_* dataset_* datasets
        ddp ddp_* debug default_system_message dense_mixer device diffusion dion_* do_bench_eval
        do_causal_lm_eval dpo_beta dpo_generate_during_eval dpo_label_smoothing dpo_ld_alpha dpo_loss_*
        dpo_norm_loss dsv4_* dynamic_checkpoint eaft_* early_stopping_patience ebft embedding_lr* eot_tokens
        eta_min eval_* evals_per_epoch evaluation_strategy excess_length_strategy
        experimental_skip_move_to_device expert_parallel_* export fa_varlen_kwargs_in_collator
        fix_untrained_tokens flex_attn_compile_kwargs fp32_norm_classes fp8_* freeze_mm_modules
        fsdp_final_state_dict_type gc_* gemma4_hybrid_attn_impl generate_samples generation_* gptq_*
        gradio_* greater_is_better grokfast_* hatchery heads_k_stride hf_* hub_* image_resize_algorithm
        include_* is_* jagged_* kd_* kto_* label_balance_window_optim_steps launcher learning_rate
        liger_kernel_impl liger_layer_norm liger_rms_norm_gated liger_rope liger_use_token_scaling lisa_*
        llmcompressor lm_eval_* load_best_model_at_end local_rank logging_* lora_alpha* lora_fan_in_fan_out
        lora_on_cpu loraplus_* loss_watchdog_* low_cpu_mem_usage lr_* master_* max_grad_norm
        max_packed_sequence_len max_prompt_len mean_resizing_embeddings merge_* metric_for_best_model
        min_sample_len mixlora_* mlflow_* model_config.output_router_logits model_config.use_cache
        model_type moe_* mora multipack_real_batches neftune_noise_alpha nemo_gym_* node_rank
        noisy_embedding_alpha num_dataset_shards_to_save num_generation_samples nvfp4_merge_aware_start_step
        optim_args optim_target_modules orpo_alpha otel_* output_dir
        overrides_of_model_config.output_router_logits pad_to_multiple_of peft_ensure_weight_tying
        peft_init_lora_weights peft_layers_pattern peft_use_rslora
        peft.loftq_config pose_* preprocess_iterable
        pretrain_multipack_* pretraining_* processor_* profiler_* push_dataset_to_hub qgalore_*
        qlora_sharded_model_loading quantization ray_run_name rdzv_* reinit_weights relora*
        remove_unused_columns resize_token_embeddings_to_32x resources_per_worker revision_of_model
        ring_attn_func rl_beta role_boundaries rope_scaling sample_packing_* save_* saves_per_epoch
        scaling_softmax_* sdpa_varlen seed shrink_embeddings shuffle_* simpo_gamma skip_prepare_dataset
        special_tokens spectrum_* streaming* strict swanlab_* sync_profiler_* test_datasets tiled_mlp_*
        tokenizer_* tokens torch_compile_* torch_dtype torch_empty_cache_steps torchdistx_path total_*
        trackio_* train_on_inputs trl trust_remote_code type_of_model use_comet use_mlflow use_otel_metrics
        use_pose use_swanlab use_tensorboard use_trackio use_wandb val_set_size vllm wandb_* warmup_*
        weight_decay world_size""",
    unmodelled="""auto_find_batch_size bnb_config_kwargs chunked_cross_entropy
        cut_cross_entropy_accum_c_fp32 deepcompile device_map diffusion_decision diffusion_lm
        dpo_use_logits_to_keep dpo_use_weighting expert_backend expert_parallel_size=1
        experts_implementation=grouped_mm flash_attn_* flash_optimum fp32_norms fp8 full_determinism
        fused_attn_kernel gemma4_fp8_nonexpert gemma4_nf4_nonexpert gptq gpu_memory_limit image_size
        kd_trainer large_head_attention layer_offloading liger_cross_entropy lisa_n_layers
        llama4_linearized_experts lora_exclude_modules lora_fp32_gradients lora_rank_pattern max_memory
        model_config model_kwargs model_quantization_config_kwargs nf4_backend=bitsandbytes
        nonexpert_quantization num_labels nvfp4_merge_aware overrides_of_model_* peft peft_layer_replication
        peft_layers_to_transform peft_trainable_token_indices peft_use_dora ple_cpu_offload qat
        rl_adapter_ref_model rpo_alpha s2_attention sage_attention scaling_softmax selective_checkpointing
        tiled_mlp torch_compile trainer_cls unsloth_* use_dft use_dsv4_kernels use_eaft
        use_glm_dsa_kernels use_kernels use_onebitllms use_scattermoe use_sonicmoe""",
)
