"""What makes a model itself beyond its sizes. An export writes it, and little of it changes an estimate."""

from dataclasses import dataclass

POSITION_EMBEDDINGS = ("rope", "learned", "none", "alibi", "relative")
ROPE_SCALINGS = ("linear", "llama3", "yarn", "dynamic", "longrope", "proportional")
ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "quick_gelu", "relu", "relu2", "swiglu_oai", "situ", "xielu")
ROUTER_SCORES = ("softmax", "sigmoid", "sqrtsoftplus", "sparsemixer")


@dataclass(frozen=True, kw_only=True)
class Rope:
    """Rotary position embeddings. The keys of a scaling mean what they mean in transformers."""

    base: float
    share: float = 1.0  # of a head's channels; latent attention has `qk_rope_head_dim` instead
    interleaved: bool = False  # neighbouring channels turn together, and not the two halves
    scaling: str = ""
    factor: float = 1.0
    original_length: int = 0
    low_freq_factor: float = 1.0  # of llama3
    high_freq_factor: float = 4.0
    beta_fast: float = 32.0  # of yarn
    beta_slow: float = 1.0
    mscale: float = 1.0
    mscale_all_dim: float = 0.0
    truncate: bool = True


@dataclass(frozen=True, kw_only=True)
class Norm:
    eps: float
    kind: str = "rms"  # or "layer", which also subtracts the mean
    zero_centered: bool = False  # it multiplies by one plus its weights, as Gemma's does
    after: bool = False  # it follows each block, and does not lead it


@dataclass(frozen=True, kw_only=True)
class Activation:
    """The MLP's function. "swiglu_oai" is gpt-oss's: x·sigmoid(1.702x) times one plus the other branch."""

    kind: str
    limit: float = 0.0  # at which both branches are clamped; of "situ", the gate's soft cap
    linear_limit: float = 0.0  # of "situ", the other branch's soft cap


@dataclass(frozen=True, kw_only=True)
class Scales:
    """Fixed multipliers and soft caps. The defaults are a model that has none."""

    embedding: float = 1.0
    attention: float = 0.0  # of the scores, where it is not one over the root of a head's width
    residual: float = 1.0  # of each block's output
    logits: float = 1.0
    attention_cap: float = 0.0
    logit_cap: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Router:
    score: str = "softmax"
    normalized: bool = True  # the chosen experts' weights sum to one, before `scale`
    scale: float = 1.0
    groups: int = 1  # of experts, among which a token is first limited to `top_groups`
    top_groups: int = 1
    expert_bias: bool = False  # balanced by a bias on the choice, which follows the load
    aux_loss: float = 0.0  # the balancing loss's coefficient, where one is published
    sequence_aux_loss: bool = False  # that loss balances each sequence, and not the batch
    hash_layers: int = 0  # the first layers with experts, which route by the token's id
