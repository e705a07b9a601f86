"""How each part of a chip's memory is drawn, in the chapter and in the planner."""

from shardwise.explorable.drawing.bars import Segment

# They are in the order of `Memory`.
WEIGHTS, GRADIENTS, OPTIMIZER, ACTIVATIONS, LOGITS, BUFFERS = MEMORY_PARTS = (
    Segment("weights", "residual"),
    Segment("gradients", "residual", "hatched"),
    Segment("optimizer", "residual faint"),
    Segment("activations", "batch"),
    Segment("logits", "batch", "hatched"),
    Segment("buffers", "muted", "tint"),
)
