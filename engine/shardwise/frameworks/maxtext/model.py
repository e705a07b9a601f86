"""The decoder block that builds a model, if one does, and the model as MaxText's settings."""

from dataclasses import MISSING, fields, replace
from functools import lru_cache

from shardwise.catalog.model import HYPERPARAMETERS, Model
from shardwise.estimator.job import Job
from shardwise.frameworks.maxtext.decoders import DECODERS, EXPERTS, Decoder, Settings

# Those of ours that configs/types.py lets Muon train.
_MUON_BLOCKS = ("llama2", "qwen3", "qwen3_moe", "qwen3_next", "deepseek", "gpt_oss", "gemma3")


def _features(model: Model) -> set[str]:
    """The optional fields that the model uses. Every block can tie its embeddings."""
    optional = [field for field in fields(model) if field.compare and field.default is not MISSING]
    used = {field.name for field in optional if getattr(model, field.name) != field.default}
    return used - {
        "tied_embeddings",
        *HYPERPARAMETERS,
        *["shared_ffn"] * (model.shared_ffn == model.expert_ffn),
    }


@lru_cache(maxsize=32)
def decoder_of(model: Model, seq_len: int) -> Decoder | None:
    """A window that covers the whole sequence changes nothing, so a block without one will do."""
    unlimited = [replace(model, sliding_window=0, sliding_layers=0)] * (model.sliding_window >= seq_len)
    for shape in (model, *unlimited):
        for decoder in filter(None, (build(shape) for build in DECODERS)):
            if _features(shape) <= set(decoder.features):
                return decoder
    return None


def scanned_together(model: Model, seq_len: int) -> int:
    decoder = decoder_of(model, seq_len)
    return decoder.scanned_together if decoder else 1


def model_refusal(job: Job) -> str | None:
    if job.optimizer == "adamw-8bit":
        return "It has no 8-bit optimizer."
    if decoder := decoder_of(job.model, job.seq_len):
        untested = job.optimizer == "muon" and decoder.block not in _MUON_BLOCKS
        return f"It refuses Muon with its {decoder.block} block." if untested else None
    used = ", ".join(sorted(_features(job.model) - set(EXPERTS)))
    return f"Its export covers no decoder block with this model's mix of {used}."


def model_settings(job: Job) -> Settings:
    """Empty for a model that no block builds."""
    model, decoder = job.model, decoder_of(job.model, job.seq_len)
    if not decoder:
        return {}
    shape: Settings = {
        "decoder_block": decoder.block,
        "base_num_decoder_layers": model.layers,
        "base_emb_dim": model.hidden,
        # Where every layer has experts, configs/types.py wants the two widths equal.
        "base_mlp_dim": model.expert_ffn or model.ffn,
        "base_num_query_heads": model.heads,
        "base_num_kv_heads": model.kv_heads,
        "head_dim": model.head_dim,
        "vocab_size": model.vocab,
        "logits_via_embedding": model.tied_embeddings,
        "mlp_activations": ["silu", "linear"] if model.gated else ["gelu"],
        "enable_dropout": False,
    }
    if model.is_moe:
        shape |= {
            "num_experts": model.experts,
            "num_experts_per_tok": model.top_k,
            "base_moe_mlp_dim": model.expert_ffn,
        }
    if job.mtp_layers:
        shape["mtp_num_layers"] = job.mtp_layers
    return shape | decoder.settings
