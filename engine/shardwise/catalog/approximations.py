"""What an estimate leaves out or stands in for, given a model's kinds of layer."""

from shardwise.catalog.model import Model
from shardwise.notation import count


def doubt(model: Model) -> str:
    """The sentence that every output leads with, if the model's config was not wholly understood."""
    if not model.not_understood:
        return ""
    keys = ", ".join(model.not_understood)
    return (
        f"This may be the wrong model: its config has keys that were not understood ({keys}). "
        "To go on, write a shape: take the one from “shardwise model CONFIG --json”, correct it, "
        "and remove its not_understood."
    )


def approximations(model: Model) -> tuple[str, ...]:
    notes = []
    if model.linear or model.gated_linear or model.mamba:
        notes.append(
            "Linear-attention and Mamba layers are priced by the FLOPs of their scans, "
            "at a rate that is assumed and not measured."
        )
    if model.sparse:
        notes.append(
            "The indexer of its sparse attention is priced as scanning the whole context, forward and "
            "backward; a run that freezes the indexer spends a third of that."
        )
    if model.tower_params:
        notes.append(
            f"Its vision or audio towers have {count(model.tower_params)} parameters. Their weights are "
            "counted under Transformers, which loads them. Their activations are not, so the estimate is for "
            "text alone."
        )
    if model.loops > 1:
        notes.append(
            f"Its layers run {model.loops} times for each token. The output head is priced once, "
            "as for a loss on the last pass alone."
        )
    if model.shared_kv_layers or model.layer_embedding:
        notes.append(
            "Keys, values and embeddings that one layer hands to another are not priced as traffic "
            "between context-parallel ranks."
        )
    if model.zero_experts:
        notes.append(
            f"A token is taken to visit {model.top_k} real experts, the mean if the router also picks "
            f"evenly among its {model.zero_experts:,} that do no work."
        )
    return tuple(notes)
