"""The body of the recipe's `feed_forward(layer)`: an MLP, or experts with a balanced router."""

from shardwise.catalog.hyperparameters import Router
from shardwise.catalog.model import Model
from shardwise.catalog.usual import EXPERT_BIAS_RATE
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V4,
    GPT_OSS,
    KIMI_K3,
    expert_layers,
    family,
)
from shardwise.frameworks.torchtitan.model.hyperparameters import SCORES, activation_config
from shardwise.frameworks.torchtitan.python_text import among, arguments_of, call, keywords, suite
from shardwise.frameworks.torchtitan.settings import ROUTER, ROUTER_GROUPS

_SP, _EP = "enable_sp=SP", "enable_ep=parallelism.expert_parallel_degree > 1"


def _mlp(builder: str, hidden: int, ffn: int) -> str:
    inits = ["w13_param_init=INIT", "w2_param_init=INIT"]
    return call(builder, f"dim={hidden}", f"hidden_dim={ffn}", *inits, _SP)


def _shared(model: Model) -> str:
    if not (width := model.shared_width):
        return ""
    if model.shared_gate:
        sizes = keywords(dim=model.hidden, hidden_dim=width, layer_id="layer")
        return call("shared_experts=_shared_experts_config", *sizes, _SP)
    return _mlp("shared_experts=make_shared_expert_ffn_config", model.hidden, width)


def _bias_rate(router: Router) -> str:
    return f"load_balance_coeff={EXPERT_BIAS_RATE if router.expert_bias else None}"


def _common_experts(model: Model, router: Router) -> list[str]:
    routing = keywords(dim=model.hidden, num_experts=model.experts, top_k=model.top_k)
    sizes = [*routing, f"hidden_dim={model.expert_ffn}", _EP]
    if family(model) == GPT_OSS:
        routed = call("routed_experts=_make_gptoss_experts_config", *sizes, "layer_id=layer")
    else:
        inits = 'param_init=dict.fromkeys(("w1_EFD", "w2_EDF", "w3_EFD"), INIT["weight"])'
        routed = call("routed_experts=make_routed_experts_config", *sizes, inits)
    routing += keywords(
        gate_param_init="INIT",
        score_func=f"{SCORES[router.score]}.Config()",
        **arguments_of(router, ROUTER),
        bias=model.router_bias,
    )
    builder = "make_router_config"
    if router.groups > 1:
        builder = "make_deepseek_v3_router_config"
        routing += keywords(**arguments_of(router, ROUTER_GROUPS))
    balancing = [_bias_rate(router)]
    if router.aux_loss:
        scope = "microbatch_wise" if router.sequence_aux_loss else "batch_wise"
        balancing += [f"aux_loss_coeff={router.aux_loss}", f'aux_loss_type="{scope}"']
    parts = [call(f"router={builder}", *routing), routed, _shared(model)]
    return [call("config = make_moe_config", f"num_experts={model.experts}", *parts, *balancing, _SP)]


def _deepseek_v4_experts(model: Model, router: Router) -> list[str]:
    arguments = keywords(
        layer_id="layer",
        dim=model.hidden,
        moe_inter_dim=model.expert_ffn,
        num_experts=model.experts,
        num_shared_experts=model.shared_width // model.expert_ffn,
        top_k=model.top_k,
        vocab_size=model.vocab,
        n_hash_layers=router.hash_layers and model.dense_layers + router.hash_layers,
        **arguments_of(router, ROUTER),
    )
    aux_loss = f"config.router.aux_loss = MicrobatchWiseLoadBalanceLoss.Config(coeff={router.aux_loss})"
    return [
        call("config = _make_v4_moe_config", *arguments, _bias_rate(router), _SP, _EP),
        f"config.router.score_func = {SCORES[router.score]}.Config()",
        aux_loss if router.aux_loss else "",
    ]


def _kimi_k3_experts(model: Model, router: Router) -> list[str]:
    """Its router sets each expert's bias from a quantile of the scores, and takes no balancing loss."""
    arguments = keywords(
        dim=model.hidden,
        latent_dim=model.expert_latent,
        expert_hidden_dim=model.expert_ffn,
        num_experts=model.experts,
        top_k=model.top_k,
        num_shared_experts=model.shared_width // model.expert_ffn,
    )
    return [
        call("config = _latent_moe_config", *arguments, _SP, _EP),
        *(f"config.router.{name} = {value}" for name, value in arguments_of(router, ROUTER).items()),
    ]


_EXPERTS = {DEEPSEEK_V4: _deepseek_v4_experts, KIMI_K3: _kimi_k3_experts}


def feed_forward(model: Model) -> list[str]:
    """Statements."""
    assert model.activation
    activation = f"activation_fn = {activation_config(model.activation)}"
    dense = [
        _mlp("config = make_ffn_config", model.hidden, model.ffn),
        f"config.{activation}",
        "return config",
    ]
    if not model.router or not (layers := expert_layers(model)):
        return dense
    sparse = [
        *_EXPERTS.get(family(model), _common_experts)(model, model.router),
        f"config.routed_experts.{activation}",
        f"config.shared_experts.{activation}" if model.shared_experts else "",
        "return config",
    ]
    return sparse if len(layers) == model.layers else [suite(f"if {among(layers)}", *sparse), *dense]
