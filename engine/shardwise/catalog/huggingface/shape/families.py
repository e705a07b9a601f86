"""Each family's defaults and structure, as in the configuration and modeling classes of transformers 5.27."""

from shardwise.catalog.huggingface.shape import corrections, sliding, translations
from shardwise.catalog.huggingface.shape.family import (
    BIASABLE,
    FULL_NORM,
    HEAD_NORM,
    LLAMA,
    MLP,
    PLAIN,
    QKV,
    QKVO,
    Family,
)

_CLASSIC = PLAIN.having(gated=False, norm_bias=True)
_GPT = _CLASSIC.having(**QKVO, **MLP)
UNKNOWN = (
    LLAMA.switched(qkv_bias=QKV, use_qkv_bias=QKV, use_bias=QKVO | MLP, use_qk_norm=HEAD_NORM)
    .slides(sliding.as_stated)
)  # fmt: skip

# fmt: off
_QWEN_WINDOW = {"use_sliding_window": False, "sliding_window": 4096, "max_window_layers": 28}
_QWEN2 = PLAIN.having(**QKV).slides(sliding.late_layers, **_QWEN_WINDOW)
_NORMED = BIASABLE.having(**HEAD_NORM)
_QWEN_LINEAR = _NORMED.having(attention_gate=True).sized(
    full_attention_interval=4, linear_num_key_heads=16, linear_num_value_heads=32, linear_key_head_dim=128,
    linear_value_head_dim=128)
_QWEN_LINEAR_MOE = _QWEN_LINEAR.having(shared_gate=True).sized(shared_intermediate_size=512)
_GEMMA2 = BIASABLE.tied().having(layer_norms=4).slides(sliding.all_but_each_nth, sliding_window=4096)
_MISTRAL = PLAIN.slides(sliding.every_layer)
_ONE_SHARED = BIASABLE.sized(n_shared_experts=1)
_DEEPSEEK_V3 = (_ONE_SHARED.sized(61, 7168, 18432, 128, 0, 0, 129280).latent(1536, 512, 128, 64, 128)
    .moe(256, 8, 2048, first_k_dense_replace=3))
_GLM = PLAIN.switched(attention_bias=QKV).sized(40, 4096, 13696, 32, 2, 128, 151552, attention_bias=True)
_OLMO = BIASABLE.sized(32, 4096, 11008, 32, 0, 0, 50304)
_GRANITE_MOE = BIASABLE.sized(32, 4096, 11008, 32, 0, 0, 32000).moe(8, 2)
_COHERE = BIASABLE.tied().having(layer_norms=1).sized(40, 8192, 22528, 64, 0, 0, 256000)
_GPT2 = _GPT.tied().sized(12, 768, 0, 12, 0, 0, 50257, max_position_embeddings=1024).but(corrections.gpt2)
_ERNIE = PLAIN.tied().switched(use_bias=QKVO | MLP).translated(translations.ernie)
_HUNYUAN = BIASABLE.having(**HEAD_NORM).sized(32, 4096, 11008, 32, 0, 0, 290943)
_MAMBA = LLAMA.sized(mamba_n_heads=128, mamba_d_state=256, mamba_chunk_size=256)
_LFM2 = PLAIN.having(**HEAD_NORM).tied().hybrid(translations.lfm2)
_BAILING = (PLAIN.switched(use_qkv_bias=QKV, use_bias={"out_bias": True}, use_qk_norm=HEAD_NORM)
    .sized(num_experts=0).but(corrections.unchecked))

# Sizes are: layers, hidden, MLP width, heads, KV heads, head width, vocabulary.
FAMILIES: dict[str, Family] = {
    "llama": LLAMA.sized(32, 4096, 11008, 32, 0, 0, 32000),
    "mllama": PLAIN.sized(40, 4096, 14336, 32, 8, 0, 128256).but(corrections.mllama),
    "llama4": _ONE_SHARED.sized(48, 5120, 8192, 40, 8, 128, 202048).moe(16, 1, intermediate_size_mlp=16384)
        .slides(sliding.rotary_layers, attention_chunk_size=8192),
    "mistral": _MISTRAL.sized(32, 4096, 14336, 32, 8, 0, 32000, sliding_window=4096),
    "ministral3": _MISTRAL.sized(34, 4096, 14336, 32, 8, 128, 131072),
    "mixtral": _MISTRAL.sized(32, 4096, 14336, 32, 8, 0, 32000).moe(8, 2),
    "mistral4": _ONE_SHARED.sized(36, 4096, 12288, 32, 0, 0, 131072).latent(1024, 256, 64, 64, 128)
        .moe(128, 4, 2048),
    "qwen": PLAIN.having(**QKV).but(corrections.first_qwen),
    "qwen2": _QWEN2.sized(32, 4096, 22016, 32, 32, 0, 151936),
    "qwen2_vl": _QWEN2.sized(80, 8192, 29568, 64, 8, 0, 152064, max_window_layers=80),
    "qwen2_moe": PLAIN.having(shared_gate=True).switched(qkv_bias=QKV)
        .sized(24, 2048, 5632, 16, 16, 0, 151936, qkv_bias=True)
        .moe(60, 4, 1408, shared_intermediate_size=5632).slides(sliding.early_even_layers, **_QWEN_WINDOW),
    "qwen3": _NORMED.sized(32, 4096, 22016, 32, 32, 128, 151936).slides(sliding.late_layers, **_QWEN_WINDOW),
    "qwen3_moe": _NORMED.sized(24, 2048, 6144, 32, 4, 0, 151936).moe(128, 8, 768)
        .slides(sliding.every_layer, **_QWEN_WINDOW),
    "qwen3_vl_moe": _NORMED.tied().sized(24, 2048, 5632, 16, 16, 0, 151936).moe(60, 4, 1408),
    "qwen3_next": _QWEN_LINEAR_MOE.sized(48, 2048, 5632, 16, 2, 256, 151936).moe(512, 10, 512),
    "qwen3_5": _QWEN_LINEAR.sized(32, 4096, 12288, 16, 4, 256, 248320),
    "qwen3_5_moe": _QWEN_LINEAR_MOE.sized(40, 2048, 0, 16, 2, 256, 248320).moe(256, 8, 512),
    "gemma": BIASABLE.tied().sized(28, 3072, 24576, 16, 16, 256, 256000),
    "gemma2": _GEMMA2.sized(26, 2304, 9216, 8, 4, 256, 256000, sliding_window_pattern=2),
    "gemma3": _GEMMA2.having(**HEAD_NORM).sized(26, 2304, 9216, 8, 4, 256, 262208, sliding_window_pattern=6),
    "phi": _GPT.having(layer_norms=1, head_bias=True).switched(qk_layernorm=HEAD_NORM)
        .sized(24, 2048, 8192, 32, 0, 0, 51200),
    "phi3": _MISTRAL.sized(32, 3072, 8192, 32, 0, 0, 32064),
    "phimoe": _MISTRAL.having(norm_bias=True).switched(attention_bias=QKVO, lm_head_bias={"head_bias": True})
        .sized(32, 4096, 6400, 32, 8, 0, 32064).moe(16, 2),
    "deepseek_v2": BIASABLE.sized(32, 4096, 11008, 32, 0, 0, 102400).latent(1536, 512, 128, 64, 128)
        .moe(64, 0, 1407, n_shared_experts=2),
    "deepseek_v3": _DEEPSEEK_V3,
    "deepseek_v32": _DEEPSEEK_V3.sized(index_topk=2048, index_n_heads=64, index_head_dim=128),
    "deepseek_v4": PLAIN.having(attention_sinks=True).moe(256, 6, 2048, n_shared_experts=1)
        .sized(43, 4096, 0, 64, 1, 512, 129280, q_lora_rank=1024, o_lora_rank=1024, o_groups=8, hc_mult=4)
        .sized(index_topk=512, index_n_heads=64, index_head_dim=128)
        .slides(sliding.every_layer, sliding_window=128).but(corrections.deepseek_v4),
    "kimi_linear": _ONE_SHARED.sized(27, 2304, 9216, 32, 0, 0, 163840).latent(0, 512, 128, 64, 128)
        .moe(256, 8, 1024, first_k_dense_replace=1)
        .sized(linear_num_heads=32, linear_head_dim=128, full_attention_interval=4),
    "chatglm": PLAIN.switched(add_qkv_bias=QKV, add_bias_linear=QKVO | MLP).but(corrections.chatglm),
    "glm": _GLM,
    "glm4": _GLM.having(layer_norms=4),
    "glm4_moe": PLAIN.switched(attention_bias=QKV, use_qk_norm=HEAD_NORM)
        .sized(46, 4096, 10944, 96, 8, 0, 151552)
        .moe(128, 8, 1408, n_shared_experts=1, first_k_dense_replace=1),
    "glm4v": PLAIN.having(**QKV, layer_norms=4).sized(40, 4096, 13696, 32, 2, 0, 151552),
    "glm4v_moe": PLAIN.switched(attention_bias=QKV).sized(46, 4096, 10944, 96, 8, 0, 151424)
        .moe(128, 8, 1408, n_shared_experts=1, first_k_dense_replace=1, attention_bias=True),
    "glm4_moe_lite": _ONE_SHARED.sized(47, 2048, 10240, 20, 0, 0, 154880).latent(768, 512, 192, 64, 256)
        .moe(64, 4, 1536, first_k_dense_replace=1),
    "glm_moe_dsa": _DEEPSEEK_V3.sized(78, 6144, 12288, 64, 0, 0, 154880).latent(2048, 512, 192, 64, 256)
        .sized(index_topk=2048, index_n_heads=32, index_head_dim=128),
    "gpt_oss": BIASABLE.having(**MLP, router_bias=True, attention_sinks=True).moe(128, 4)
        .sized(36, 2880, 2880, 64, 8, 64, 201088, attention_bias=True)
        .slides(sliding.all_but_each_nth, sliding_window=128, sliding_window_pattern=2),
    "minimax_m2": PLAIN.having(**FULL_NORM).sized(62, 3072, 1536, 48, 8, 128, 200064).moe(256, 8),
    "minimax_m3": PLAIN.having(**HEAD_NORM).sized(60, 6144, 3072, 64, 4, 128, 200064)
        .moe(128, 4, dense_intermediate_size=12288, shared_intermediate_size=3072)
        .sized(index_n_heads=4, index_head_dim=128, index_block_size=128, index_topk_blocks=16),
    "inkling": PLAIN.having(**HEAD_NORM, outer_norms=2).moe(256, 6, 3072, n_shared_experts=2)
        .sized(66, 6144, 24576, 64, 8, 128, 201024, swa_num_key_value_heads=16, d_rel=16)
        .slides(sliding.all_but_each_nth, sliding_window=512, sliding_window_pattern=6)
        .but(corrections.inkling),
    "gpt2": _GPT2,
    "gpt_bigcode": _GPT2.sized(multi_query=True),
    "gpt_neo": _CLASSIC.tied().having(**MLP, out_bias=True).but(corrections.gpt_neo)
        .sized(24, 2048, 0, 16, 0, 0, 50257, max_position_embeddings=2048, window_size=256),
    "gpt_neox": _CLASSIC.having(**MLP).switched(attention_bias=QKVO)
        .sized(44, 6144, 24576, 64, 0, 0, 50432, attention_bias=True),
    "gptj": _CLASSIC.having(**MLP, layer_norms=1, head_bias=True).sized(28, 4096, 0, 16, 0, 0, 50400),
    "opt": _CLASSIC.tied().switched(enable_bias=QKVO | MLP).but(corrections.opt)
        .sized(12, 768, 3072, 12, 0, 0, 50272, max_position_embeddings=2048, enable_bias=True),
    "bloom": _GPT.tied().having(outer_norms=2).sized(2, 64, 0, 8, 0, 0, 250880),
    "falcon": _CLASSIC.tied().switched(bias=QKVO | MLP).sized(32, 4544, 0, 71, 0, 0, 65024)
        .but(corrections.falcon),
    "mpt": PLAIN.tied().sized(24, 2048, 0, 16, 0, 0, 50368).but(corrections.mpt),
    "dbrx": PLAIN.sized(24, 2048, 3584, 16, 1, 0, 32000).moe(4, 1),
    "olmo": _OLMO.having(layer_norms=0, outer_norms=0),
    "olmo2": _OLMO.having(**FULL_NORM),
    "olmo3": _OLMO.having(**FULL_NORM)
        .slides(sliding.all_but_each_nth, sliding_window=4096, sliding_window_pattern=4),
    "olmoe": BIASABLE.having(**FULL_NORM).sized(16, 2048, 2048, 16, 0, 0, 50304).moe(64, 8),
    "granitemoe": _GRANITE_MOE,
    "cohere": _COHERE.switched(use_qk_norm=FULL_NORM),
    "cohere2": _COHERE.slides(sliding.all_but_each_nth, sliding_window=4096, sliding_window_pattern=4),
    "starcoder2": _CLASSIC.tied().switched(use_bias=QKVO | MLP).slides(sliding.every_layer)
        .sized(30, 3072, 12288, 24, 2, 0, 49152, use_bias=True),
    "stablelm": PLAIN.having(norm_bias=True).switched(use_qkv_bias=QKV, qk_layernorm=FULL_NORM)
        .sized(32, 2560, 6912, 32, 32, 0, 50304).but(corrections.stablelm),
    "smollm3": LLAMA.tied().sized(36, 2048, 11008, 16, 4, 0, 128256)
        .slides(sliding.layers_without_rotary, use_sliding_window=False),
    "nemotron": LLAMA.having(gated=False, norm_bias=True).sized(32, 6144, 24576, 48, 0, 0, 256000),
    "arcee": LLAMA.having(gated=False).sized(32, 2560, 18432, 32, 0, 0, 32000),
    "apertus": BIASABLE.having(**HEAD_NORM, gated=False).sized(32, 4096, 14336, 32, 0, 0, 131072),
    "exaone4": PLAIN.having(**HEAD_NORM).sized(32, 4096, 16384, 32, 32, 0, 102400)
        .slides(sliding.all_but_each_nth, sliding_window=4096, sliding_window_pattern=4),
    "seed_oss": PLAIN.switched(attention_bias=QKV, attention_out_bias={"out_bias": True}, mlp_bias=MLP)
        .sized(64, 4096, 27648, 80, 8, 128, 155136, attention_bias=True),
    "ernie4_5": _ERNIE.sized(18, 1024, 3072, 16, 2, 128, 103424),
    "ernie4_5_moe": _ERNIE.having(router_bias=True).sized(28, 2560, 12288, 20, 4, 0, 103424)
        .moe(64, 6, 1536, n_shared_experts=2, first_k_dense_replace=1),
    "hunyuan_v1_dense": _HUNYUAN,
    "hunyuan_v1_moe": _HUNYUAN.moe(1, 1, n_shared_experts=1),
    "internlm3": LLAMA.switched(qkv_bias=QKVO, bias=MLP).sized(48, 4096, 10240, 32, 2, 128, 128512),
    "bitnet": BIASABLE.sized(30, 2560, 6912, 20, 5, 0, 128256),
    "minicpm3": LLAMA.tied().sized(62, 2560, 6400, 40, 0, 0, 73448).latent(768, 256, 64, 32, None),
    "nemotron_h": PLAIN.having(gated=False).switched(mlp_bias=MLP).hybrid(translations.nemotron_h)
        .sized(0, 4096, 21504, 32, 8, 128, 131072, mamba_n_heads=128, mamba_d_head=64, mamba_d_state=128)
        .sized(mamba_n_groups=8).moe(8, 2, 7688, shared_intermediate_size=7688),
    "bamba": _MAMBA.sized(32, 4096, 14336, 32, 8, 0, 128000).hybrid(translations.bamba),
    "falcon_h1": _MAMBA.sized(32, 4096, 14336, 32, 8, 0, 128000, mamba_d_ssm=1024, mamba_rms_norm=False)
        .hybrid(translations.falcon_h1),
    "granitemoehybrid": BIASABLE.sized(32, 4096, 11008, 32, 0, 0, 32000, **_MAMBA.defaults)
        .moe(8, 2, shared_intermediate_size=1024).hybrid(translations.granite)
        .but(corrections.granite_hybrid),
    "jamba": PLAIN.sized(32, 4096, 14336, 32, 8, 0, 65536, mamba_d_state=16).moe(16, 2)
        .hybrid(translations.jamba),
    "lfm2": _LFM2.sized(32, 2560, 12288, 32, 8, 0, 65536, block_auto_adjust_ff_dim=True),
    "lfm2_moe": _LFM2.sized(32, 2048, 7168, 32, 8, 0, 65536).moe(32, 4, 1792, first_k_dense_replace=2),
    "minimax": PLAIN.sized(32, 4096, 14336, 32, 8, 0, 32000).moe(8, 2).translated(translations.minimax),
    "olmo_hybrid": BIASABLE.having(**FULL_NORM).sized(32, 3840, 11008, 30, 0, 0, 100352)
        .sized(full_attention_interval=4).translated(translations.olmo),
    "bailing_moe": _BAILING,
    "bailing_moe_v2_5": _BAILING.sized(kv_lora_rank=0).translated(translations.ling_lightning),
    "bailing_hybrid": BIASABLE.having(head_gate=True).sized(42, 2560, 6144, 32, 0, 128, 157184)
        .latent(0, 512, 128, 64, 128).moe(512, 8, 768, n_shared_experts=1, first_k_dense_replace=2)
        .translated(translations.ling_delta_rule).but(corrections.ling_delta_rule),
    "gemma4": _NORMED.tied().having(layer_norms=4).sized(30, 2304, 9216, 8, 4, 256, 262144, num_experts=0)
        .sized(sliding_window=512).translated(translations.gemma4_layers).but(corrections.gemma4),
    "mimo_v2_flash": PLAIN.switched(attention_bias=QKV).sized(48, 4096, 16384, 64, 4, 192, 152576)
        .moe(256, 8, 2048, first_k_dense_replace=1).sized(v_head_dim=128, sliding_window=129)
        .translated(translations.mimo_layers).but(corrections.mimo),
    "longcat_flash": BIASABLE.sized(28, 6144, 12288, 64, 0, 0, 131072).latent(1536, 512, 128, 64, 128)
        .moe(512, 12, 2048, zero_expert_num=256)
        .translated(translations.longcat_layers).but(corrections.longcat),
    # Its gate for leaving the loop early is as large as a norm.
    "ouro": PLAIN.having(layer_norms=4, outer_norms=2).but(corrections.ouro),
    "step3p5": _NORMED.having(head_gate=True).sized(45, 4096, 11264, 64, 8, 128, 128815)
        .moe(288, 8, 1280, shared_intermediate_size=1280, first_k_dense_replace=3)
        .translated(translations.step_layers).but(corrections.step),
    "laguna": _NORMED.having(head_gate=True, router_bias=True).sized(40, 2048, 8192, 48, 8, 128, 100352)
        .moe(256, 8, 512, shared_intermediate_size=512, first_k_dense_replace=1).sized(sliding_window=512)
        .but(corrections.laguna),
    "afmoe": _NORMED.having(attention_gate=True, layer_norms=4, router_bias=True)
        .sized(32, 2048, 6144, 16, 0, 128, 200192)
        .moe(64, 6, 1408, n_shared_experts=2, first_k_dense_replace=1)
        .slides(sliding.all_but_each_nth, sliding_window=1024, sliding_window_pattern=4),
    "exaone_moe": PLAIN.having(**HEAD_NORM).sized(32, 4096, 16384, 32, 32, 0, 102400)
        .moe(64, 8, 1024, n_shared_experts=1, first_k_dense_replace=1)
        .slides(sliding.all_but_each_nth, sliding_window=4096, sliding_window_pattern=4),
    "hy_v3": LLAMA.having(**HEAD_NORM).sized(80, 4096, 13312, 64, 8, 128, 120832)
        .moe(192, 8, 1536, n_shared_experts=1, first_k_dense_replace=1),
    "minicpm5_moe": BIASABLE.having(attention_gate=True).sized(28, 2048, 8192, 32, 2, 128, 130560)
        .moe(160, 16, 512, n_shared_experts=1, first_k_dense_replace=1),
    "flex_olmo": BIASABLE.having(**FULL_NORM).sized(32, 4096, 11008, 32, 0, 0, 100352).moe(7, 5),
    "jais2": LLAMA.having(gated=False, norm_bias=True)
        .sized(32, 3328, 26624, 26, 0, 0, 150272, attention_bias=True, mlp_bias=True),
}
# These types have the other's structure and all its defaults.
FAMILIES |= {alias: FAMILIES[name] for alias, name in {
    "granite": "llama", "ministral": "mistral", "qwen2_5_vl": "qwen2_vl", "qwen3_vl": "qwen3",
    "kimi_k2": "deepseek_v3", "minimax_m3_vl": "minimax_m3", "codegen": "gptj",
    "granitemoeshared": "granitemoe",
}.items()}
FAMILIES |= {alias: FAMILIES[name].unsized() for alias, name in {
    "refinedweb": "falcon", "refinedwebmodel": "falcon", "bailing_moe_linear": "bailing_moe_v2_5",
    "minimax_text_01": "minimax", "minimax_m1": "minimax", "longcat_flash_ngram": "longcat_flash",
}.items()}
FAMILIES |= {
    "phi4_multimodal": _MISTRAL.sized(32, 3072, 8192, 32, 8, 0, 200064),
    "apertus1p5": FAMILIES["apertus"].sized(vocab_size=266752).but(corrections.pruned_head),
    "gemma4_unified": FAMILIES["gemma4"].sized(sliding_window=1024),
}
# fmt: on
