"""The recipe's `model_config()`: any shape, put together from the parts that torchtitan's own flavors use."""

from collections.abc import Sequence
from textwrap import fill, indent

from shardwise.catalog.model import Model
from shardwise.frameworks.torchtitan.imports import call
from shardwise.frameworks.torchtitan.models import (
    expert_layers,
    family,
    has_complex_rope,
    rope_width,
    shared_ffn,
    sliding_layers,
)

_SHARED = """\
# The shape is the model's. Initialization, RoPE's base and the routing rule are only placeholders.
INIT = {"weight": partial(torch.nn.init.normal_, std=0.02), "bias": torch.nn.init.zeros_}
NORM_INIT = {"weight": torch.nn.init.ones_}
SP = parallelism.enable_sequence_parallel


def norm(width, sharding=None):
    return RMSNorm.Config(normalized_shape=width, param_init=NORM_INIT, sharding_config=sharding)"""


def _function(signature: str, *statements: str) -> str:
    body = "\n".join(statement for statement in statements if statement)
    return f"def {signature}:\n{indent(body, '    ')}"


def _among(layers: Sequence[int]) -> str:
    step = layers[1] - layers[0] if len(layers) > 1 else 1
    evenly = range(layers[0], layers[-1] + 1, step)
    if list(evenly) == list(layers):
        return f"layer in {evenly!r}"
    return fill(f"layer in {tuple(layers)}", 90, subsequent_indent="    ")


def _rope(model: Model) -> str:
    kind, width = "ComplexRoPE" if has_complex_rope(model) else "CosSinRoPE", rope_width(model)
    return f"rope={kind}.Config(dim={width}, max_context_length=training.max_context_length, theta=500000)"


def _kernel(model: Model, flex: bool) -> str:
    kernel = f"kernel = {'Flex' if flex else 'Varlen'}InnerAttention.Config()"
    if not (sliding := sliding_layers(model)):
        return kernel
    windowed = (
        f"SlidingWindowFlexInnerAttention.Config(window_size={model.sliding_window})"
        if flex
        else f"VarlenInnerAttention.Config(window_size=({model.sliding_window - 1}, 0))"
    )
    return f"{kernel}\nif {_among(sliding)}:\n    kernel = {windowed}"


def _attention(model: Model, flex: bool) -> list[str]:
    sizes = [f"dim={model.hidden}", f"n_heads={model.heads}"]
    backend = f'attn_backend="{"flex" if flex else "varlen"}"'
    ending = [_rope(model), "enable_sp=SP"]
    if mla := model.mla:
        sizes += [f"{name}={width}" for name, width in vars(mla).items()]
        inits = ["layer_id=layer", "linear_init=INIT", "norm_init=NORM_INIT", "depth_init=lambda _: INIT"]
        return [call("return make_mla_attention_config", *sizes, *inits, backend, *ending)]
    sizes += [f"n_kv_heads={model.kv_heads}", f"head_dim={model.head_dim}"]
    if family(model) == "GptOss":
        sliding = sliding_layers(model)
        window = (
            f"sliding_window_size={model.sliding_window} if {_among(sliding)} else None" if sliding else ""
        )
        return [call("return _make_gptoss_attn_config", *sizes, "layer_id=layer", window, backend, *ending)]
    qk_norm = f"qk_norm=norm({model.head_dim})" if model.qk_norm else ""
    parts = ["wqkv_param_init=INIT", "wo_param_init=INIT", "inner_attention=kernel", qk_norm]
    return [
        _kernel(model, flex),
        call("config = make_gqa_config", *sizes, *parts, *ending),
        "config.qkv_linear.wqkv.bias = True" if model.qkv_bias else "",
        "config.wo.bias = True" if model.out_bias else "",
        "return config",
    ]


def _mlp(builder: str, hidden: int, ffn: int) -> str:
    inits = ["w13_param_init=INIT", "w2_param_init=INIT"]
    return call(builder, f"dim={hidden}", f"hidden_dim={ffn}", *inits, "enable_sp=SP")


def _experts(model: Model) -> str:
    routing = [f"dim={model.hidden}", f"num_experts={model.experts}", f"top_k={model.top_k}"]
    sizes = [*routing, f"hidden_dim={model.expert_ffn}", "enable_ep=parallelism.expert_parallel_degree > 1"]
    if family(model) == "GptOss":
        routed = call("routed_experts=_make_gptoss_experts_config", *sizes, "layer_id=layer")
    else:
        inits = 'param_init=dict.fromkeys(("w1_EFD", "w2_EDF", "w3_EFD"), INIT["weight"])'
        routed = call("routed_experts=make_routed_experts_config", *sizes, inits)
    scoring = [f"score_func={'Sigmoid' if model.mla else 'Softmax'}.Config()", "route_norm=True"]
    bias = "bias=True" if model.router_bias else ""
    shared = shared_ffn(model)
    return call(
        "return make_moe_config",
        f"num_experts={model.experts}",
        call("router=make_router_config", *routing, "gate_param_init=INIT", *scoring, bias),
        routed,
        _mlp("shared_experts=make_shared_expert_ffn_config", model.hidden, shared) if shared else "",
        "aux_loss_coeff=0.001",
        "enable_sp=SP",
    )


def _feed_forward(model: Model) -> list[str]:
    dense, sparse = _mlp("return make_ffn_config", model.hidden, model.ffn), expert_layers(model)
    if not sparse:
        return [dense]
    if len(sparse) == model.layers:
        return [_experts(model)]
    return [f"if {_among(sparse)}:\n{indent(_experts(model), '    ')}", dense]


def model_config(model: Model, flex: bool) -> list[str]:
    """Paragraphs of Python. `flex` picks FlexAttention over FlashAttention."""
    hidden, vocab = model.hidden, model.vocab
    block = call(
        f"return {family(model)}TransformerBlock.Config",
        f"attention_norm=norm({hidden}, norm_sharding_config(enable_sp=SP))",
        "attention=attention(layer)",
        f"ffn_norm=norm({hidden}, norm_sharding_config(enable_sp=SP))",
        "feed_forward=feed_forward(layer)",
    )
    embedding = [f"num_embeddings={vocab}", f"embedding_dim={hidden}", "param_init=INIT"]
    head = [f"in_features={hidden}", f"out_features={vocab}", "param_init=INIT"]
    whole = call(
        f"return {family(model)}Model.Config",
        "max_context_length=training.max_context_length",
        f"dim={hidden}",
        f"vocab_size={vocab}",
        f"enable_weight_tying={model.tied_embeddings}",
        call(
            "tok_embeddings=Embedding.Config",
            *embedding,
            "sharding_config=token_embedding_sharding_config(enable_sp=SP)",
        ),
        f"layers=[block(layer) for layer in range({model.layers})]",
        f"norm=norm({hidden}, pre_lm_head_norm_sharding_config(enable_sp=SP))",
        call("lm_head=Linear.Config", *head, "sharding_config=lm_head_sharding_config()"),
    )
    return [
        _SHARED,
        _function("attention(layer)", *_attention(model, flex)),
        _function("feed_forward(layer)", *_feed_forward(model)),
        _function("block(layer)", block),
        _function("model_config()", whole),
    ]
