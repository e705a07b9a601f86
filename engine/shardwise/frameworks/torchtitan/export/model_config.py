"""The recipe's `model_config()`: any shape, put together from the parts that torchtitan's own flavors use."""

from shardwise.catalog.model import Model
from shardwise.catalog.usual import assumed
from shardwise.frameworks.common.comments import comment
from shardwise.frameworks.torchtitan.export.added_parts import classes_for
from shardwise.frameworks.torchtitan.export.attention_config import attention, compress_ratios
from shardwise.frameworks.torchtitan.export.feed_forward_config import feed_forward
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V4,
    KIMI_K3,
    QWEN35,
    USUAL,
    as_built,
    family,
    local_layers,
)
from shardwise.frameworks.torchtitan.model.hyperparameters import rope_config
from shardwise.frameworks.torchtitan.python_text import call, keywords, suite

_LAYER_SHARDING = "norm_sharding_config(enable_sp=SP)"


def _constants(model: Model) -> str:
    ropes = {"ROPE": model.rope, "SLIDING_ROPE": model.sliding_rope if local_layers(model) else None}
    rotates = model.position_embedding == "rope"
    return "\n".join(
        [
            'INIT = {"weight": partial(torch.nn.init.normal_, std=0.02), "bias": torch.nn.init.zeros_}',
            f'NORM_INIT = {{"weight": torch.nn.init.{"zeros" if family(model) == QWEN35 else "ones"}_}}',
            "SP = parallelism.enable_sequence_parallel",
            *(f"{name} = {rope_config(model, rope)}" for name, rope in ropes.items() if rope and rotates),
        ]
    )


def _norm(model: Model) -> str:
    assert model.norm
    opening = "OffsetRMSNorm.Config(dim" if family(model) == QWEN35 else "RMSNorm.Config(normalized_shape"
    made = f"{opening}=width, eps={model.norm.eps}, param_init=NORM_INIT, sharding_config=sharding)"
    return suite("def norm(width, sharding=None)", f"return {made}")


def _hyper_connection(model: Model, name: str, kind: str) -> str:
    assert model.norm
    arguments = keywords(
        hc_mult=model.residual_streams,
        dim=model.hidden,
        norm_eps=model.norm.eps,
        param_init="_HC_INIT",
        sharding_config=f"hc_{kind.lower()}_sharding_config(enable_sp=SP)",
    )
    return call(f"{name}=Hc{kind}.Config", *arguments)


def _residual_parts(model: Model) -> list[str]:
    """Kimi K3's layers weigh the outputs of earlier blocks with these."""
    sharding = "tp_unsharded_weight_sharding_config(token_sharded=SP)"
    projection = keywords(
        in_features=model.hidden,
        out_features=1,
        param_init='{"weight": torch.nn.init.zeros_}',
        sharding_config=sharding,
    )
    return [
        suite("def residual_norm()", f"return norm({model.hidden}, {sharding})"),
        suite("def residual_projection()", call("return Linear.Config", *projection)),
    ]


def _helpers(model: Model) -> list[str]:
    if family(model) == DEEPSEEK_V4:
        return [suite("def compress_ratio(layer)", *compress_ratios(model))]
    return _residual_parts(model) if family(model) == KIMI_K3 else []


def _own_parts(model: Model) -> tuple[list[str], list[str]]:
    """The further arguments that its family's block takes, and those that its whole model takes."""
    kind = family(model)
    if kind == QWEN35:
        sharding = "transformer_block_sharding_config(enable_sp=SP, after_vision_scatter=False)"
        return [f"sharding_config={sharding}"], []
    if kind == DEEPSEEK_V4:
        block = [_hyper_connection(model, f"hc_{half}_pre", "Pre") for half in ("attn", "ffn")]
        block.append("hc_post=HcPost.Config(sharding_config=hc_post_sharding_config(enable_sp=SP))")
        ratios = f"[compress_ratio(layer) for layer in range({model.layers})]"
        whole = keywords(n_layers=model.layers, compress_ratios=ratios, hc_mult=model.residual_streams)
        return block, [*whole, _hyper_connection(model, "hc_head", "Head")]
    if kind == KIMI_K3:
        block = keywords(
            layer_id="layer",
            attn_res_block_size=model.attention_residuals,
            attention_residual="AttentionResidual.Config()",
            attention_res_norm="residual_norm() if layer else None",
            attention_res_proj="residual_projection() if layer else None",
            ffn_res_norm="residual_norm()",
            ffn_res_proj="residual_projection()",
        )
        return block, ["output_res_norm=residual_norm()", "output_res_proj=residual_projection()"]
    return [], []


def _embedding(model: Model) -> str:
    assert model.scales
    arguments = keywords(
        num_embeddings=model.vocab,
        embedding_dim=model.hidden,
        param_init="INIT",
        sharding_config="token_embedding_sharding_config(enable_sp=SP)",
    )
    if model.scales.embedding != 1:
        return call("tok_embeddings=ScaledEmbedding.Config", *arguments, f"scale={model.scales.embedding}")
    return call("tok_embeddings=Embedding.Config", *arguments)


def _block_and_model(model: Model) -> list[str]:
    kind, hidden, (of_block, of_model) = family(model), model.hidden, _own_parts(model)
    first_sharding = f"decoder_{_LAYER_SHARDING}" if kind == QWEN35 else _LAYER_SHARDING
    block = call(
        f"return {kind}TransformerBlock.Config",
        f"attention_norm=norm({hidden}, {first_sharding})",
        "attention=attention(layer)",
        f"ffn_norm=norm({hidden}, {_LAYER_SHARDING})",
        "feed_forward=feed_forward(layer)",
        *of_block,
    )
    head = keywords(in_features=hidden, out_features=model.vocab, param_init="INIT")
    whole = call(
        f"return {kind}Model.Config",
        "max_context_length=training.max_context_length",
        *keywords(dim=hidden, vocab_size=model.vocab, enable_weight_tying=model.tied_embeddings),
        _embedding(model),
        f"layers=[block(layer) for layer in range({model.layers})]",
        f"norm=norm({hidden}, pre_lm_head_norm_sharding_config(enable_sp=SP))",
        call("lm_head=Linear.Config", *head, "sharding_config=lm_head_sharding_config()"),
        *of_model,
    )
    return [suite("def block(layer)", block), suite("def model_config()", whole)]


def model_config(given: Model, flex: bool) -> list[str]:
    """Paragraphs of Python. `flex` picks FlexAttention over FlashAttention."""
    model = as_built(given)
    caveat = comment(assumed(given, **USUAL.get(family(given), {})))
    paragraphs = [
        "\n".join([*caveat, _constants(model)]),
        _norm(model),
        *_helpers(model),
        suite("def attention(layer)", *attention(model, flex)),
        suite("def feed_forward(layer)", *feed_forward(model)),
        *_block_and_model(model),
    ]
    return [*classes_for("\n".join(paragraphs)), *paragraphs]
