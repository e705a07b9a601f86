"""The body of the recipe's `attention(layer)`, for each family."""

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.layers import attention_kinds
from shardwise.catalog.model import Model
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V3,
    DEEPSEEK_V4,
    GPT_OSS,
    KIMI_K3,
    QWEN35,
    family,
    local_layers,
    rope_width,
    sliding_layers,
    softmax_layers,
)
from shardwise.frameworks.torchtitan.model.hyperparameters import unrotated_layers
from shardwise.frameworks.torchtitan.python_text import among, arguments_of, call, keywords, suite
from shardwise.frameworks.torchtitan.settings import (
    HEADS,
    KIMI_LINEAR_ATTENTION,
    LATENT_ATTENTION,
    LOW_RANK_ATTENTION,
    QWEN_LINEAR_ATTENTION,
    SPARSE_ATTENTION,
)

_SP = "enable_sp=SP"


def _backend(flex: bool) -> str:
    return f'attn_backend="{"flex" if flex else "varlen"}"'


def _rope(model: Model) -> str:
    if model.position_embedding == "none":
        return "rope=None"
    rope = "ROPE"
    if model.sliding_rope and (local := local_layers(model)):
        rope = f"SLIDING_ROPE if {among(local)} else {rope}"
    if unrotated := unrotated_layers(model):
        rope = f"None if {among(unrotated)} else {rope}"
    return f"rope={rope}"


def _heads(model: Model) -> list[str]:
    return keywords(dim=model.hidden, **arguments_of(model, HEADS))


def _kernel(model: Model, flex: bool) -> str:
    kernel = f"kernel = {'Flex' if flex else 'Varlen'}InnerAttention.Config()"
    if not (sliding := sliding_layers(model)):
        return kernel
    windowed = (
        f"SlidingWindowFlexInnerAttention.Config(window_size={model.sliding_window})"
        if flex
        else f"VarlenInnerAttention.Config(window_size=({model.sliding_window - 1}, 0))"
    )
    return f"{kernel}\n{suite(f'if {among(sliding)}', f'kernel = {windowed}')}"


def _grouped_query(model: Model, flex: bool) -> list[str]:
    qk_norm = f"qk_norm=norm({model.head_dim})" if model.qk_norm else ""
    parts = ["wqkv_param_init=INIT", "wo_param_init=INIT", "inner_attention=kernel", qk_norm]
    return [
        _kernel(model, flex),
        call("config = make_gqa_config", *_heads(model), *parts, _rope(model), _SP),
        "config.qkv_linear.wqkv.bias = True" if model.qkv_bias else "",
        "config.wo.bias = True" if model.out_bias else "",
        "return config",
    ]


def _gpt_oss(model: Model, flex: bool) -> list[str]:
    sliding = sliding_layers(model)
    window = f"sliding_window_size={model.sliding_window} if {among(sliding)} else None" if sliding else ""
    parts = ["layer_id=layer", window, _backend(flex), _rope(model), _SP]
    return [call("return _make_gptoss_attn_config", *_heads(model), *parts)]


def _deepseek_v3(model: Model, flex: bool) -> list[str]:
    assert model.mla and model.rope
    sizes = keywords(dim=model.hidden, n_heads=model.heads, **arguments_of(model.mla, LATENT_ATTENTION))
    mscale = f"mscale={model.rope.mscale_all_dim}" if model.rope.scaling == "yarn" else ""
    inits = ["layer_id=layer", "linear_init=INIT", "norm_init=NORM_INIT", "depth_init=lambda _: INIT"]
    return [
        call("return make_mla_attention_config", *sizes, mscale, *inits, _backend(flex), _rope(model), _SP)
    ]


def _hybrid(model: Model, softmax: str, linear: str) -> list[str]:
    return [suite(f"if {among(softmax_layers(model))}", softmax), linear]


def _qwen35(model: Model, flex: bool) -> list[str]:
    assert model.linear
    rotary = f"rotary_dim={rope_width(model, model.rope)}"
    delta_rule = keywords(dim=model.hidden, **arguments_of(model.linear, QWEN_LINEAR_ATTENTION))
    gated = [*_heads(model), rotary, _rope(model), _backend(flex)]
    return _hybrid(
        model,
        call("return _qwen35_attention_config", *gated, "layer_id=layer", _SP),
        call("return _qwen35_deltanet_config", *delta_rule, "layer_id=layer", _SP),
    )


def _kimi_k3(model: Model, flex: bool) -> list[str]:
    assert model.mla and model.linear
    latent = keywords(dim=model.hidden, num_heads=model.heads, **arguments_of(model.mla, LATENT_ATTENTION))
    delta_rule = keywords(dim=model.hidden, **arguments_of(model.linear, KIMI_LINEAR_ATTENTION))
    return _hybrid(
        model,
        call("return _mla_config", *latent, _backend(flex), _SP),
        call("return _kda_config", *delta_rule, _SP),
    )


def compress_ratios(model: Model) -> list[str]:
    """The body of DeepSeek-V4's `compress_ratio(layer)`."""
    letters, statements = attention_kinds(model), []
    for letter, ratio in POOLED.items():
        if layers := [index for index, one in enumerate(letters) if one == letter]:
            statements.append(suite(f"if {among(layers)}", f"return {ratio}"))
    return [*statements, "return 1"]


def _deepseek_v4(model: Model, flex: bool) -> list[str]:
    assert model.low_rank and model.sparse and model.norm
    arguments = keywords(
        layer_id="layer",
        n_layers=model.layers,
        dim=model.hidden,
        n_heads=model.heads,
        head_dim=model.head_dim,
        rope_head_dim=rope_width(model, model.rope),
        **arguments_of(model.low_rank, LOW_RANK_ATTENTION),
        compress_ratio="compress_ratio(layer)",
        window_size=model.sliding_window,
        norm_eps=model.norm.eps,
        **arguments_of(model.sparse, SPARSE_ATTENTION),
    )
    return [call("return _make_v4_attn_config", *arguments, _rope(model), _SP)]


_WRITERS = {
    GPT_OSS: _gpt_oss,
    DEEPSEEK_V3: _deepseek_v3,
    QWEN35: _qwen35,
    KIMI_K3: _kimi_k3,
    DEEPSEEK_V4: _deepseek_v4,
}


def attention(model: Model, flex: bool) -> list[str]:
    """Statements. `flex` picks FlexAttention over FlashAttention."""
    return _WRITERS.get(family(model), _grouped_query)(model, flex)
