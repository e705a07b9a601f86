"""What joins a model's blocks, where that is more than a sum: hyper-connections and attention residuals."""

from shardwise.catalog.model import Model
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution.tensors import NORM_SAVED, Split, Tensors, norm


def residual_blocks(model: Model) -> int:
    """The outputs of earlier blocks of layers that Kimi K3's last layer attends over."""
    return -(-model.layers // model.attention_residuals) if model.attention_residuals else 0


def leading_norm(model: Model, split: Split) -> Tensors:
    """A block's norm or the last one, with the fp32 mix of streams or of earlier outputs that it reads."""
    width = model.hidden * split.residual
    plain = Tensors(BF16 * width, 0, 2 * BF16 * width, FP32 * width) if split.compiled else norm(width)
    if model.residual_streams > 1:
        mixed = FP32 * model.residual_streams * width
        return plain._replace(saved=plain.saved + mixed, scratch=4 * mixed)
    if blocks := residual_blocks(model):
        entries = (blocks + 1) * width
        return plain._replace(saved=plain.saved + NORM_SAVED * entries, scratch=3 * FP32 * entries)
    return plain


def residual_tensors(model: Model, split: Split) -> dict[str, Tensors]:
    width, streams = model.hidden * split.residual, model.residual_streams
    tensors = dict.fromkeys(("attn_norm", "mlp_norm"), leading_norm(model, split))
    if streams > 1:
        # Every stream feeds every other, through a product in fp32 (models/deepseek_v4/mhc.py).
        mixing = Tensors(BF16 * (streams + 1) * width, 0, FP32 * streams * (2 * streams + 1) * width)
        tensors |= {"attn_residual": mixing, "mlp_residual": mixing._replace(kept=BF16 * width)}
    if blocks := residual_blocks(model):  # the first layer of each block makes a longer stack of them
        stack = BF16 * blocks * width / model.attention_residuals
        tensors["mlp_residual"] = Tensors(kept=stack, scratch=BF16 * blocks * width)
    return tensors
