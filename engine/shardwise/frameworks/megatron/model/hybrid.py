"""HybridModel, for Mamba and DeepSeek-V4. Each of its layers is one block, and a letter of a pattern."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from shardwise.catalog.layers import Layer
from shardwise.catalog.model import ABSENT, COMPRESSED, HEAVILY_COMPRESSED, MAMBA, ORDINARY
from shardwise.frameworks.megatron.settings import MAMBA_MIXER, flags
from shardwise.job.job import Job

_MIXERS = {MAMBA: "M", ORDINARY: "*", ABSENT: ""}
V4_MIXERS = {COMPRESSED: "C", HEAVILY_COMPRESSED: "H", ORDINARY: "W"}


def is_hybrid(job: Job) -> bool:
    """GPTModel has V4's attention too, but does not hand a layer the token ids that hash routing needs."""
    model = job.model
    has_hashes = bool(model.router and model.router.hash_layers)
    return (
        bool(model.mamba or model.mlp_pattern or model.low_rank or has_hashes)
        or ABSENT in model.attention_pattern
    )


def _mixers(job: Job) -> dict[str, str]:
    return V4_MIXERS if job.model.low_rank else _MIXERS


def blocks_in_a_layer(job: Job) -> int:
    """How many of Megatron-LM's layers one of ours is."""
    return len(job.layers[0].sublayers) if is_hybrid(job) else 1


def refusal(job: Job) -> str | None:
    model, ssm = job.model, job.model.mamba
    if any(layer.kind.attention not in _mixers(job) for layer in job.layer_kinds):
        return "Its export covers only hybrids whose layers have Mamba or softmax attention."
    if len({len(layer.sublayers) for layer in job.layer_kinds}) > 1:
        return "Its export covers only hybrids whose layers all have one block, or all two."
    if model.mla or (model.sliding_layers and not model.low_rank):
        return "Its export covers only hybrids without latent attention and windows."
    if ssm and (ssm.step_rank or ssm.bias or ssm.conv_kernel != 4 or not (ssm.conv_bias and ssm.norm)):
        return "Its Mamba is Mamba-2 with a norm, a convolution of four taps and a bias, and no other bias."
    if ssm and ssm.heads % ssm.groups:
        return "It needs Mamba's groups to divide its heads."
    return None


def _letters(job: Job, layer: Layer) -> str:
    feed_forward = "E" if layer.kind.moe else "-" if layer.kind.mlp else ""
    return _mixers(job)[layer.kind.attention] + feed_forward


def pattern_flag(job: Job, chunks: Sequence[int]) -> str:
    """A bar ends a pipeline's chunk, and a slash begins a prediction layer."""
    ends = list(accumulate(chunks))
    parts = (job.layers[start:end] for start, end in zip([0, *ends], ends, strict=False))
    pattern = "|".join("".join(_letters(job, layer) for layer in part) for part in parts)
    pattern += f"/{_letters(job, job.layers[-1])}" * job.mtp_layers
    # With "=", a pattern that starts with an MLP is not taken for a flag.
    return f"--hybrid-layer-pattern='{pattern}'"


def model_flags(job: Job) -> Iterator[str]:
    yield pattern_flag(job, [job.model.layers])
    if job.model.mamba:
        yield from flags(MAMBA_MIXER, job.model.mamba)
