"""The keys of LLaMA-Factory, and of the trainer that it calls v1."""

from shardwise.frameworks.transformers.read.keys.classes import KeyClasses
from shardwise.frameworks.transformers.read.keys.trainer import TRAINING_ARGUMENTS

LLAMA_FACTORY = TRAINING_ARGUMENTS | KeyClasses(
    read="""adapter_name_or_path add_special_tokens add_tokens additional_target create_new_adapter cutoff_len
        disable_gradient_checkpointing double_quantization enable_liger_kernel finetuning_type flash_attn
        freeze_multi_modal_projector freeze_vision_tower lora_dropout lora_rank lora_target
        model_name_or_path neat_packing packing pref_loss pure_bf16 quantization_bit ray_num_workers
        ref_model resize_vocab stage use_dft_loss use_unsloth_gc""",
    harmless="""adapter_folder apollo_* asft_alpha audio_sampling_rate badam_*
        block_diag_attn buffer_size cache_dir compute_accuracy compute_dtype crop_to_patches
        data_shared_file_system dataset dataset_dir default_system device_map disable_shuffling do_sample
        dpo_label_smoothing eaft_alpha early_stopping_steps enable_thinking enable_torch_profiler export_*
        fp8_* freeze_extra_modules freeze_trainable_* galore_* hf_hub_token hyper_parallel_args
        ignore_pad_token_for_loss image_* infer_* init_special_tokens interleave_probs kt_* kto_* ld_alpha
        length_penalty lora_alpha loraplus_* low_cpu_mem_usage mask_history master_* max_length
        max_new_tokens max_samples media_dir mix_strategy model_max_length model_revision module_dropout
        moe_aux_loss_coef ms_hub_token new_special_tokens_config num_beams offload_folder oft_* om_hub_token
        overwrite_cache pissa_* placement_strategy plot_loss ppo_* pref_* preprocessing_* preserve_thinking
        print_param_status profile_modules profiler_* quantization_type ray_* ref_model_adapters
        repetition_penalty resources_per_worker reward_model* rope_scaling sglang_* simpo_gamma
        skip_special_tokens split_special_tokens streaming swanlab_* temperature template tokenized_path
        tool_format top_k top_p train_from_scratch train_on_prompt trust_remote_code use_audio_in_video
        use_fast_tokenizer use_kv_cache use_reentrant_gc use_rslora use_swanlab val_size video_* vllm_*""",
    unmodelled="""fp8 freeze_language_model mixture_of_depths quantization_device_map
        quantization_method=bnb|bitsandbytes ref_model_quantization_bit shift_attn upcast_layernorm
        upcast_lmhead_output use_adam_mini use_apollo use_asft_loss use_badam use_dora
        use_eaft_loss use_galore use_hyper_parallel use_kt use_llama_pro use_mca use_muon use_unsloth
        use_v1_kernels""",
)

LLAMA_FACTORY_V1 = KeyClasses(
    read="""batching_strategy bf16 cp_size cutoff_len dist_config.config_file dist_config.cp_size
        dist_config.mp_replicate_size dist_config.name dist_config.offload_params
        dist_config.reshard_after_forward enable_activation_checkpointing flash_attn global_batch_size
        kernel_config.name max_steps micro_batch_size model num_train_epochs
        peft_config.adapter_name_or_path peft_config.lora_dropout peft_config.modules_to_save
        peft_config.name peft_config.r peft_config.target_modules quant_config.double_quantization
        quant_config.quantization_bit resume_from_checkpoint""",
    harmless="""batching_workers dist_config.dcp_path dist_config.dp_size dist_config.mp_shard_size
        dist_config.pin_memory dist_config.timeout eval_dataset init_config kernel_config.include_kernels
        learning_rate logging_steps lr_scheduler_config max_grad_norm max_new_tokens output_dir
        peft_config.freeze_* peft_config.lora_alpha peft_config.use_rslora quant_config.quantization_type
        sample_backend save_* seed template train_dataset trust_remote_code""",
    unmodelled="""cp_mode=ulysses dist_config dist_config.cp_mode=ulysses full_determinism kernel_config
        model_class=llm optim_config peft_config quant_config quant_config.name=bnb|auto""",
)
