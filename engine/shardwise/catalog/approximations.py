"""What an estimate leaves out or stands in for, given a model's kinds of layer."""

from shardwise.catalog.blocks.compressor import POOLED, PRICED_SEQUENCE
from shardwise.catalog.blocks.linear_attention import equivalent_window
from shardwise.catalog.model import HEAVILY_COMPRESSED, Model

INFERRED_GATES = (
    "Its attention gates are sized from the config's keys alone, "
    "and its attention over earlier layers' outputs is left out."
)


def hyper_connections(streams: int) -> str:
    return f"Activations are sized for one residual stream, although its hyper-connections keep {streams}."


def approximations(model: Model) -> tuple[str, ...]:
    notes = []
    if model.linear:
        notes.append(
            f"Linear-attention layers are priced as attention over {equivalent_window(model.linear):,} "
            "tokens, which has the FLOPs of the chunked delta rule; its kernels may run further below peak."
        )
    if model.sparse:
        notes.append(
            f"Sparse-attention layers are priced by the {model.sparse.selected:,} entries that a token "
            "selects; the indexer's scan of the whole context is left out, so very long sequences are "
            "underpriced."
        )
    if HEAVILY_COMPRESSED in model.attention_pattern:
        notes.append(
            f"Layers that read one pooled entry for every {POOLED[HEAVILY_COMPRESSED]} tokens "
            f"are priced as in a sequence of {PRICED_SEQUENCE:,}."
        )
    if model.is_moe and model.expert_latent and model.shared_experts:
        notes.append(
            f"Routed experts work on a latent {model.expert_latent:,} wide; "
            "shared experts are assumed to work on the full hidden width."
        )
    return tuple(notes)
