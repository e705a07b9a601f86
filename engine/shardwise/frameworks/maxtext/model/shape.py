"""The decoder block that builds a model, if one does, and the model as MaxText's settings."""

from dataclasses import replace
from functools import lru_cache

from shardwise.catalog.model import Model
from shardwise.catalog.usual import assumed, completed
from shardwise.frameworks.common.model_keys import used_keys
from shardwise.frameworks.maxtext.configs import Config, model_files, name_of
from shardwise.frameworks.maxtext.model.decoders import DECODERS, EXPERTS, Decoder
from shardwise.frameworks.maxtext.model.hyperparameters import LacksError, hyperparameter_settings
from shardwise.frameworks.maxtext.settings import BASE_SIZES, JOB, MODEL
from shardwise.job.job import Job

# Those of ours that configs/types.py lets Muon train.
_MUON_BLOCKS = ("llama2", "qwen3", "qwen3_moe", "qwen3_next", "deepseek", "deepseek4", "gpt_oss", "gemma3")
# For others, layers/multi_token_prediction.py fails, or builds a whole turn of the scan.
_MTP_BLOCKS = ("llama2", "mixtral", "deepseek", "glm5", "deepseek4")
# Blocks that compute the same, and differ in the names of their weights.
_TWINS = {"llama2": ("gemma", "mistral"), "qwen3_next": ("qwen3_5",)}
# The code of these asks for `model_name`: for the query's scale, or to route as DeepSeek-V3 does.
_BY_NAME = ("gemma3", "deepseek4", "kimi_linear")


def _features(model: Model) -> set[str]:
    """A shared expert as wide as the routed ones needs no setting."""
    return set(used_keys(model, besides=("shared_ffn",) if model.shared_ffn == model.expert_ffn else ()))


@lru_cache(maxsize=32)
def decoder_of(model: Model, seq_len: int) -> Decoder | None:
    """A window that covers the whole sequence changes nothing, so a block without one will do."""
    shapes = [model]
    if model.sliding_window >= seq_len:
        shapes.append(replace(model, sliding_window=0, sliding_layers=0))
    for shape in shapes:
        for decoder in filter(None, (build(shape) for build in DECODERS)):
            if _features(shape) <= set(decoder.features):
                return decoder
    return None


def scanned_together(model: Model, seq_len: int) -> int:
    decoder = decoder_of(model, seq_len)
    return decoder.scanned_together if decoder else 1


def _shape(model: Model, decoder: Decoder) -> Config:
    shape: Config = {
        "decoder_block": decoder.block,
        # Where every layer has experts, configs/types.py wants the two widths equal.
        **BASE_SIZES.written(replace(model, ffn=model.expert_ffn or model.ffn)),
        **MODEL.written(model, "head_dim", "vocab", "tied_embeddings"),
        "enable_dropout": False,
    }
    if model.is_moe:
        shape |= MODEL.written(model, "experts", "top_k", "expert_ffn")
    return shape | decoder.settings


def _identity(model: Model, shape: Config, optimizer: str) -> Config:
    """Its own block for a model that it has a file for, and that file's name where its code asks for one."""
    block = shape["decoder_block"]
    if block in _TWINS and optimizer != "muon" and (twin := name_of(shape, _TWINS[block])):
        return {"decoder_block": model_files()[twin]["decoder_block"]}
    routes_by_name = block == "deepseek" and model.router and model.router.score != "softmax"
    if block not in _BY_NAME and not routes_by_name:
        return {}
    if name := name_of(shape, (block,)):
        return {"model_name": name}
    if routes_by_name:
        # GLM-5's block is DeepSeek's, with that routing under any name.
        return {"decoder_block": "glm5"}
    raise LacksError("sizes that no model_name has")


def _written(job: Job, decoder: Decoder) -> Config:
    model = completed(job.model, **decoder.usual)
    shape = _shape(model, decoder)
    settings = shape | hyperparameter_settings(model, decoder.block, job.seq_len)
    identity = _identity(model, shape, job.optimizer)
    return identity | settings | JOB.written(job, "mtp_layers") | identity


def model_refusal(job: Job) -> str | None:
    if job.optimizer == "adamw-8bit":
        return "It has no 8-bit optimizer."
    if not (decoder := decoder_of(job.model, job.seq_len)):
        used = ", ".join(sorted(_features(job.model) - set(EXPERTS)))
        return f"Its export covers no decoder block with this model's mix of {used}."
    try:
        block = _written(job, decoder)["decoder_block"]
    except LacksError as lacked:
        return f"Its {decoder.block} block cannot have {lacked}."
    if job.mtp_layers and decoder.block not in _MTP_BLOCKS:
        return f"Its {decoder.block} block gives no prediction layer like the model's last."
    if job.optimizer == "muon" and block not in _MUON_BLOCKS:
        return f"It refuses Muon with its {block} block."
    return None


def model_settings(job: Job) -> Config:
    """Empty for a model that it cannot build."""
    decoder = decoder_of(job.model, job.seq_len)
    plain = replace(job, optimizer="adamw", mtp_layers=0)
    return _written(job, decoder) if decoder and not model_refusal(plain) else {}


def model_assumptions(job: Job) -> str:
    decoder = decoder_of(job.model, job.seq_len)
    return assumed(job.model, **decoder.usual) if decoder else ""
