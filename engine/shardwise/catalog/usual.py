"""The one rule for hyperparameters that are not known: an export writes the usual value, and says so.

A framework that cannot express a hyperparameter refuses the model, and names it.
"""

from dataclasses import replace
from typing import Any

from shardwise.catalog.hyperparameters import Activation, Norm, Rope, Router, Scales
from shardwise.catalog.model import HYPERPARAMETERS, Model

USUAL_AUX_LOSS = 0.01
EXPERT_BIAS_RATE = 0.001  # how far a step moves an expert's bias


def _usual(model: Model) -> dict[str, tuple[Any, str]]:
    """For each key that a model of this shape needs, the usual value and its description."""
    norm = Norm(eps=1e-5, kind="layer" if model.norm_bias else "rms")
    usual: dict[str, tuple[Any, str]] = {}
    if model.positions:
        usual["position_embedding"] = "learned", ""
    elif model.position_embedding in ("", "rope"):
        usual["position_embedding"] = "rope", ""
        # DeepSeek-V4's attention leaves most of a head unturned, since its keys are also its values.
        rope = Rope(base=10_000.0, share=0.125 if model.low_rank else 1.0)
        usual["rope"] = rope, "unscaled rotary embeddings of base 10,000"
    usual["norm"] = norm, "an epsilon of 1e-5"
    if model.gated:
        usual["activation"] = Activation(kind="silu"), "SwiGLU"
    elif model.is_moe or model.mamba or model.mlp_pattern:
        usual["activation"] = Activation(kind="relu2"), "squared ReLU"
    else:
        usual["activation"] = Activation(kind="gelu_tanh" if model.mlp_bias else "gelu"), "GELU"
    usual["scales"] = Scales(), "no multipliers or soft caps"
    if model.is_moe:
        # Normalizing a single weight would leave the router without a gradient.
        router = Router(normalized=model.top_k > 1, aux_loss=USUAL_AUX_LOSS)
        usual["router"] = router, f"a softmax router with a balancing loss of {USUAL_AUX_LOSS}"
    return usual


def _is_unbalanced(model: Model) -> bool:
    return bool(model.is_moe and model.router and not (model.router.aux_loss or model.router.expert_bias))


def completed(model: Model, **usual: Any) -> Model:
    """The model as an export writes it: nothing is unknown, and its router is balanced.

    A framework whose only block for this shape fixes a value gives that as `usual`, here and to `assumed`.
    """
    values = {key: value for key, (value, _) in _usual(model).items()} | usual
    model = replace(model, **{key: value for key, value in values.items() if not getattr(model, key)})
    if model.router and _is_unbalanced(model):
        return replace(model, router=replace(model.router, aux_loss=USUAL_AUX_LOSS))
    return model


def assumed(model: Model, **usual: Any) -> str:
    """What `completed` filled in, for a comment beside the model's settings. It is empty if nothing was."""
    unknown = {
        key: "the block's own" if key in usual and usual[key] != value else words
        for key, (value, words) in _usual(model).items()
        if words and not getattr(model, key)
    }
    if _is_unbalanced(model):
        unknown["router.aux_loss"] = f"a balancing loss of {USUAL_AUX_LOSS}"
    if not unknown:
        return ""
    listed = "; ".join(f"{words} (model.{key})" for key, words in unknown.items())
    where = "Give the real ones under those keys of the job's shape"
    if not any(getattr(model, key) for key in HYPERPARAMETERS):
        where += ", or plan from the model's config.json"
    return f"Not known for this model, so usual values are written: {listed}. {where}."


def without_hyperparameters(model: Model) -> Model:
    return replace(model, **{key: getattr(Model, key) for key in HYPERPARAMETERS})
