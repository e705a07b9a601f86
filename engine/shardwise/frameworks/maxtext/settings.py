"""MaxText's settings that each hold one of our keys, with the defaults of its configs/base.yml."""

from shardwise.frameworks.common.number_formats import DTYPES
from shardwise.frameworks.common.settings_table import (
    MappedSetting,
    SettingsTable,
    choice,
    count,
    number,
    optional_count,
    switch,
)
from shardwise.frameworks.maxtext.configs import weighty_defaults


def size(name: str, least: int = 1) -> MappedSetting:
    """A count whose default is listed in configs.json."""
    return count(name, default=weighty_defaults()[name], least=least)


JOB = SettingsTable(
    seq_len=size("max_target_length"),
    mtp_layers=optional_count("mtp_num_layers"),
)
LAYOUT = SettingsTable(grad_dtype=choice("grad_dtype", DTYPES, default="float32"))

# `global_parameter_scale` multiplies these.
BASE_SIZES = SettingsTable(
    layers=size("base_num_decoder_layers"),
    hidden=size("base_emb_dim"),
    ffn=size("base_mlp_dim"),
    heads=size("base_num_query_heads"),
    kv_heads=size("base_num_kv_heads"),
)
MODEL = SettingsTable(
    head_dim=size("head_dim"),
    vocab=size("vocab_size"),
    tied_embeddings=switch("logits_via_embedding"),
    experts=size("num_experts"),
    top_k=size("num_experts_per_tok"),
    expert_ffn=size("base_moe_mlp_dim", least=-1),
    shared_experts=size("shared_experts", least=0),
    dense_layers=size("first_num_dense_layers", least=0),
    expert_latent=size("routed_expert_hidden_size"),
    sliding_window=count("sliding_window_size"),
    attention_sinks=switch("attention_sink"),
    qkv_bias=switch("attention_bias"),
    mlp_bias=switch("mlp_bias"),
    router_bias=switch("routed_bias"),
    residual_streams=size("mhc_expansion_rate"),
    attention_residuals=size("attn_res_block_size"),
)
LATENT_ATTENTION = SettingsTable(
    q_lora_rank=size("q_lora_rank", least=0),
    kv_lora_rank=size("kv_lora_rank", least=0),
    qk_nope_head_dim=size("qk_nope_head_dim", least=0),
    qk_rope_head_dim=size("qk_rope_head_dim", least=0),
    v_head_dim=size("v_head_dim", least=0),
)
LOW_RANK_ATTENTION = SettingsTable(
    q_rank=size("q_lora_rank"),
    out_rank=size("o_lora_rank"),
    out_groups=size("o_groups"),
)
LINEAR_ATTENTION = SettingsTable(
    key_heads=size("gdn_num_key_heads"),
    value_heads=size("gdn_num_value_heads"),
    key_dim=size("gdn_key_head_dim"),
    value_dim=size("gdn_value_head_dim"),
    conv_kernel=size("gdn_conv_kernel_dim"),
)
KIMI_LINEAR_ATTENTION = SettingsTable(conv_kernel=size("short_conv_kernel_size"))
SPARSE_ATTENTION = SettingsTable(
    selected=size("indexer_topk"),
    index_heads=size("indexer_n_heads"),
    index_head_dim=size("indexer_head_dim"),
)

NORM = SettingsTable(eps=number("normalization_layer_epsilon", default=1e-5))
ACTIVATION = SettingsTable(limit=number("mlp_activations_limit", default=0, optional=True))
ROPE = SettingsTable(
    base=number("rope_max_timescale", default=10_000)._replace(spell=round),
    share=number("partial_rotary_factor", default=1),
    factor=number("rope_linear_scaling_factor", default=1),
)
YARN = SettingsTable(
    factor=number("rope_factor", default=40),
    original_length=count("original_max_position_embeddings", default=4096),
    beta_fast=number("beta_fast", default=32),
    beta_slow=number("beta_slow", default=1),
    truncate=switch("rope_truncate", default=True),
    interleaved=switch("rope_interleave", default=True),
)
SCALES = SettingsTable(
    attention_cap=number("attn_logits_soft_cap", default=0, optional=True),
    logit_cap=number("final_logits_soft_cap", default=0, optional=True),
)
_SCORES = {"softmax": "softmax", "": "softmax", "sigmoid": "sigmoid", "sqrtsoftplus": "sqrtsoftplus"}
ROUTER = SettingsTable(
    aux_loss=number("load_balance_loss_weight", default=0),
    score=choice("routed_score_func", _SCORES, default=""),
    scale=number("routed_scaling_factor", default=1),
    groups=count("n_routing_groups", default=-1, least=-1),
    top_groups=count("topk_routing_group", default=-1, least=-1),
    expert_bias=switch("routed_bias"),
    sequence_aux_loss=switch("moe_use_megatron_seq_aux_loss"),
    hash_layers=count("first_num_hash_layers", default=0, least=0),
)
