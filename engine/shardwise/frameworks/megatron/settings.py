"""Megatron-LM's flags that each hold one of our keys, with the names and defaults of its arguments.py."""

from collections.abc import Iterator

from shardwise.frameworks.common.settings_table import (
    SettingsTable,
    choice,
    count,
    negated_switch,
    number,
    optional_count,
    switch,
)

# Each of these keys of a job stands for the flag of its name, and only Megatron-LM reads it.
MEGATRON_KEYS = (
    "cross_entropy_fusion", "attention_dropout", "hidden_dropout", "tp_comm_overlap", "overlap_param_gather",
    "fp8_param_gather", "exp_avg_dtype", "exp_avg_sq_dtype",
)  # fmt: skip

_DISPATCHERS = {"flex": "deepep", **dict.fromkeys(("alltoall", "alltoall_seq", "allgather"), "alltoall")}
_STRATEGIES = {"no_shard": 0, "optim": 1, "optim_grads": 2, "optim_grads_params": 3}
_SCORES = {word: word for word in ("softmax", "sigmoid", "sqrtsoftplus")}

JOB = SettingsTable(
    seq_len=count("seq_length", "encoder_seq_length"),
    global_batch=count("global_batch_size"),
    mtp_layers=optional_count("mtp_num_layers"),
)
DROPOUT = SettingsTable(
    attention_dropout=number("attention_dropout", default=0.1),
    hidden_dropout=number("hidden_dropout", default=0.1),
)
LAYOUT = SettingsTable(
    tp=count("tensor_model_parallel_size", "model_parallel_size", default=1),
    pp=count("pipeline_model_parallel_size", "pipe_parallel_size", default=1),
    cp=count("context_parallel_size", "ds_sequence_parallel_size", default=1),
    ep=count("expert_model_parallel_size", "moe_expert_parallel_size", default=1),
    expert_tp=count("expert_tensor_parallel_size"),  # by default it follows tp
    replicas=count("num_distributed_optimizer_instances", default=1),
    microbatch=count("micro_batch_size", "batch_size"),
    sequence_parallel=switch("sequence_parallel"),
    dispatcher=choice("moe_token_dispatcher_type", _DISPATCHERS, default="alltoall"),
    expert_overlap=switch("overlap_moe_expert_parallel_comm"),
    overlap=switch("overlap_grad_reduce"),
    offload_layers=optional_count("cpu_offloading_num_layers"),
)
FSDP = SettingsTable(
    zero=choice("data_parallel_sharding_strategy", _STRATEGIES, default="optim_grads_params")
)

MODEL = SettingsTable(
    layers=count("num_layers", "encoder_num_layers"),
    hidden=count("hidden_size"),
    ffn=count("ffn_hidden_size"),  # by default it follows the hidden width
    heads=count("num_attention_heads"),
    head_dim=optional_count("kv_channels"),
    vocab=count("vocab_size", "padded_vocab_size", "pad_vocab_size_to"),
    tied_embeddings=negated_switch("untie_embeddings_and_output_weights"),
    attention_gate=switch("attention_output_gate", optional=True),
    residual_streams=count("mhc_num_residual_streams", default=4),
    experts=count("num_experts"),
    top_k=count("moe_router_topk", "topk", default=2),
    expert_ffn=count("moe_ffn_hidden_size"),  # by default it follows ffn
    expert_latent=optional_count("moe_latent_size"),
    shared_gate=switch("moe_shared_expert_gate", optional=True),
)
V4_MODEL = SettingsTable(
    head_dim=count("v_head_dim", default=128),
    sliding_window=count("csa_window_size", default=128),
)
LATENT_ATTENTION = SettingsTable(
    q_lora_rank=optional_count("q_lora_rank"),
    kv_lora_rank=count("kv_lora_rank", default=32, least=0),
    qk_nope_head_dim=count("qk_head_dim", default=128, least=0),
    qk_rope_head_dim=count("qk_pos_emb_head_dim", default=64, least=0),
    v_head_dim=count("v_head_dim", default=128, least=0),
)
LOW_RANK_ATTENTION = SettingsTable(
    q_rank=count("q_lora_rank"),
    out_rank=count("output_projection_lora_rank", default=1024),
    out_groups=count("output_projection_groups", default=8),
)
LINEAR_ATTENTION = SettingsTable(
    key_heads=count("linear_num_key_heads", default=16, least=0),
    value_heads=count("linear_num_value_heads", default=32, least=0),
    key_dim=count("linear_key_head_dim", default=128, least=0),
    value_dim=count("linear_value_head_dim", default=128, least=0),
    conv_kernel=count("linear_conv_kernel_dim", default=4, least=0),
)
SPARSE_ATTENTION = SettingsTable(
    selected=count("dsa_indexer_topk"),
    index_heads=count("dsa_indexer_n_heads"),
    index_head_dim=count("dsa_indexer_head_dim"),
)
MAMBA_MIXER = SettingsTable(
    heads=count("mamba_num_heads"),  # by default they fill twice the hidden width
    head_dim=count("mamba_head_dim", default=64),
    state=count("mamba_state_dim", default=128),
    groups=count("mamba_num_groups", default=8),
)

NORM = SettingsTable(
    eps=number("norm_epsilon", "layernorm_epsilon", default=1e-5),
    zero_centered=switch("apply_layernorm_1p", "layernorm_zero_centered_gamma"),
)
ACTIVATION = SettingsTable(limit=number("activation_func_clamp_value", default=0, optional=True))
SITU = SettingsTable(
    limit=number("activation_func_tanh_clamp_scale", default=0),
    linear_limit=number("activation_func_tanh_clamp_scale_linear", default=0, optional=True),
)
ROPE = SettingsTable(
    base=number("rotary_base", default=10_000),
    share=number("rotary_percent", default=1, optional=True),
    interleaved=switch("rotary_interleaved"),
)
COMPRESSED_ROPE = SettingsTable(base=number("csa_compress_rotary_base", default=40_000))
LINEAR_SCALING = SettingsTable(factor=number("rotary_seq_len_interpolation_factor", default=1))
LLAMA3_SCALING = SettingsTable(factor=number("rope_scaling_factor", default=8))
_ANY_YARN = {
    "factor": number("rotary_scaling_factor", default=1),
    "mscale": number("mscale", default=1),
    "mscale_all_dim": number("mscale_all_dim", default=0),
}
YARN = SettingsTable(_ANY_YARN, original_length=count("yarn_original_max_position_embeddings", default=4096))
LATENT_YARN = SettingsTable(
    _ANY_YARN, original_length=count("original_max_position_embeddings", default=4096)
)
YARN_RAMP = SettingsTable(
    beta_fast=number("yarn_beta_fast", default=32),
    beta_slow=number("yarn_beta_slow", default=1),
)
ROUTER = SettingsTable(
    score=choice("moe_router_score_function", _SCORES, default="softmax"),
    scale=number("moe_router_topk_scaling_factor", default=1, optional=True),
    expert_bias=switch("moe_router_enable_expert_bias"),
    hash_layers=optional_count("moe_num_hash_layers"),
    groups=optional_count("moe_router_num_groups"),
    top_groups=optional_count("moe_router_group_topk"),
)


def flags(table: SettingsTable, owner: object, *keys: str) -> Iterator[str]:
    """What `SettingsTable.written` gives, as flags. A switch that is off has none."""
    for name, value in table.written(owner, *keys).items():
        flag = f"--{name.replace('_', '-')}"
        if value is not False:
            yield flag if value is True else f"{flag} {str(value).removesuffix('.0')}"
