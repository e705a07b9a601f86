"""A model whose Python modules run one operator at a time, as those of Transformers and PEFT do."""

from typing import NamedTuple


class Modules(NamedTuple):
    """What such a model spends time on, beyond its arithmetic. Bytes are read and written."""

    fused_kernels: bool = False  # norms, rotations and gates are one kernel each
    fp32_stream: bool = False  # the residual stream is in fp32, and each matmul casts its input
    fp32_matmuls: bool = False  # they run without the tensor cores
    casts_weights: bool = False  # autocast makes a 16-bit copy of each fp32 matrix, in each forward pass
    int8: bool = False  # the packed matrices are LLM.int8's, and not 4 bits wide
    # For each element of an adapter's input, and of its output. They cover casts, dropout and the sum.
    adapter_input_bytes: float = 0.0
    adapter_output_bytes: float = 0.0
    loops_over_experts: bool = False
    packs_experts: bool = True  # where the other matrices are packed
    merges_experts: bool = False  # their adapters are added to the weights, which then need whole gradients
    untuned_attention: bool = False  # the kernel was written for Ampere
    masks_windows: bool = False  # a window is a mask, so every score is computed
    masks_documents: bool = False  # so are the borders of packed samples
    loss_bytes: float = 0.0  # for each logit, over both directions
    recomputes_head: bool = False  # the loss makes the logits again going backward
