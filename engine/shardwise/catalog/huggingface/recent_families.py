"""Hybrids and the other families of 2025 and later, described as in `families`."""

from shardwise.catalog.huggingface import hybrids, quirks, recent_quirks
from shardwise.catalog.huggingface.family import (
    BIASABLE,
    FULL_NORM,
    HEAD_NORM,
    LLAMA,
    MLP,
    PLAIN,
    QKV,
    Family,
)

# fmt: off
_MAMBA = LLAMA.sized(mamba_n_heads=128, mamba_d_state=256, mamba_chunk_size=256)
_NORMED = BIASABLE.having(**HEAD_NORM)
_LFM2 = PLAIN.having(**HEAD_NORM).tied().hybrid(hybrids.lfm2)
_BAILING = (PLAIN.switched(use_qkv_bias=QKV, use_bias={"out_bias": True}, use_qk_norm=HEAD_NORM)
    .sized(num_experts=0).but(quirks.unchecked))

# Sizes are: layers, hidden, MLP width, heads, KV heads, head width, vocabulary.
RECENT_FAMILIES: dict[str, Family] = {
    "nemotron_h": PLAIN.having(gated=False).switched(mlp_bias=MLP).hybrid(hybrids.nemotron_h)
        .sized(0, 4096, 21504, 32, 8, 128, 131072, mamba_n_heads=128, mamba_d_head=64, mamba_d_state=128)
        .sized(mamba_n_groups=8).moe(8, 2, 7688, shared_intermediate_size=7688),
    "bamba": _MAMBA.sized(32, 4096, 14336, 32, 8, 0, 128000).hybrid(hybrids.bamba),
    "falcon_h1": _MAMBA.sized(32, 4096, 14336, 32, 8, 0, 128000, mamba_d_ssm=1024, mamba_rms_norm=False)
        .hybrid(hybrids.falcon_h1),
    "granitemoehybrid": BIASABLE.sized(32, 4096, 11008, 32, 0, 0, 32000, **_MAMBA.defaults)
        .moe(8, 2, shared_intermediate_size=1024).hybrid(hybrids.granite).but(quirks.granite_hybrid),
    "jamba": PLAIN.sized(32, 4096, 14336, 32, 8, 0, 65536, mamba_d_state=16).moe(16, 2).hybrid(hybrids.jamba),
    "lfm2": _LFM2.sized(32, 2560, 12288, 32, 8, 0, 65536, block_auto_adjust_ff_dim=True),
    "lfm2_moe": _LFM2.sized(32, 2048, 7168, 32, 8, 0, 65536).moe(32, 4, 1792, first_k_dense_replace=2),
    "minimax": PLAIN.sized(32, 4096, 14336, 32, 8, 0, 32000).moe(8, 2).translated(hybrids.minimax),
    "olmo_hybrid": BIASABLE.having(**FULL_NORM).sized(32, 3840, 11008, 30, 0, 0, 100352)
        .sized(full_attention_interval=4).translated(hybrids.olmo),
    "bailing_moe": _BAILING,
    "bailing_moe_v2_5": _BAILING.sized(kv_lora_rank=0).translated(hybrids.ling_lightning),
    "bailing_hybrid": BIASABLE.having(head_gate=True).sized(42, 2560, 6144, 32, 0, 128, 157184)
        .latent(0, 512, 128, 64, 128).moe(512, 8, 768, n_shared_experts=1, first_k_dense_replace=2)
        .translated(hybrids.ling_delta_rule).but(recent_quirks.ling_delta_rule),
    "gemma4": _NORMED.tied().having(layer_norms=4).sized(30, 2304, 9216, 8, 4, 256, 262144, num_experts=0)
        .sized(sliding_window=512).translated(recent_quirks.gemma4_layers).but(recent_quirks.gemma4),
    "mimo_v2_flash": PLAIN.switched(attention_bias=QKV).sized(48, 4096, 16384, 64, 4, 192, 152576)
        .moe(256, 8, 2048, first_k_dense_replace=1).sized(v_head_dim=128, sliding_window=129)
        .translated(recent_quirks.mimo_layers).but(recent_quirks.mimo),
    "longcat_flash": BIASABLE.sized(28, 6144, 12288, 64, 0, 0, 131072).latent(1536, 512, 128, 64, 128)
        .moe(512, 12, 2048, zero_expert_num=256)
        .translated(recent_quirks.longcat_layers).but(recent_quirks.longcat),
    # Its gate for leaving the loop early is as large as a norm.
    "ouro": PLAIN.having(layer_norms=4, outer_norms=2).but(recent_quirks.ouro),
    "step3p5": _NORMED.having(head_gate=True).sized(45, 4096, 11264, 64, 8, 128, 128815)
        .moe(288, 8, 1280, shared_intermediate_size=1280, first_k_dense_replace=3)
        .translated(recent_quirks.step_layers).but(recent_quirks.step),
    "laguna": _NORMED.having(head_gate=True, router_bias=True).sized(40, 2048, 8192, 48, 8, 128, 100352)
        .moe(256, 8, 512, shared_intermediate_size=512, first_k_dense_replace=1).sized(sliding_window=512)
        .but(recent_quirks.laguna),
    "afmoe": _NORMED.having(attention_gate=True, layer_norms=4, router_bias=True)
        .sized(32, 2048, 6144, 16, 0, 128, 200192)
        .moe(64, 6, 1408, n_shared_experts=2, first_k_dense_replace=1)
        .slides(quirks.all_but_each_nth, sliding_window=1024, sliding_window_pattern=4),
    "exaone_moe": PLAIN.having(**HEAD_NORM).sized(32, 4096, 16384, 32, 32, 0, 102400)
        .moe(64, 8, 1024, n_shared_experts=1, first_k_dense_replace=1)
        .slides(quirks.all_but_each_nth, sliding_window=4096, sliding_window_pattern=4),
    "hy_v3": LLAMA.having(**HEAD_NORM).sized(80, 4096, 13312, 64, 8, 128, 120832)
        .moe(192, 8, 1536, n_shared_experts=1, first_k_dense_replace=1),
    "minicpm5_moe": BIASABLE.having(attention_gate=True).sized(28, 2048, 8192, 32, 2, 128, 130560)
        .moe(160, 16, 512, n_shared_experts=1, first_k_dense_replace=1),
    "flex_olmo": BIASABLE.having(**FULL_NORM).sized(32, 4096, 11008, 32, 0, 0, 100352).moe(7, 5),
    "jais2": LLAMA.having(gated=False, norm_bias=True)
        .sized(32, 3328, 26624, 26, 0, 0, 150272, attention_bias=True, mlp_bias=True),
}
# fmt: on
