"""The quantities that need the estimator. Each is the function of its own name in `chapter/estimated/`."""

from shardwise.chapter.late import late
from shardwise.chapter.rooflines.quantities import quantity

_QUANTITIES = {
    "activations": (
        ("layer", "bytes", "What a layer keeps of one sequence on one of TP chips, recomputing nothing."),
        ("model", "bytes", "What all the layers keep of that sequence."),
        ("inputs", "bytes", "What all the layers keep of it if each keeps only its input."),
        ("unsplit", "bytes", "What a layer keeps of it without sequence parallelism."),
        ("scores", "bytes", "What a layer's attention scores would add, without flash attention."),
        ("logits", "bytes", "That sequence's logits and their softmax, on one of TP chips."),
    ),
    "fit": (
        ("limit", "bytes", "What tensors can use of a chip's memory."),
        ("fsdp", "bytes", "The estimated peak under FSDP on all N chips, with the batch in one piece."),
        ("recomputed", "bytes", "The same, with full recomputation and a chunked loss."),
        ("one_sequence", "bytes", "The same again, with at most one sequence to a microbatch."),
    ),
    "layout": (
        (
            "words",
            "text",
            "A layout of the N chips that fits, from a quick search by the planner's estimate.",
        ),
        ("dp", "number", "That layout's data-parallel degree."),
        ("tp", "number", "Its tensor-parallel degree."),
        ("pp", "number", "Its pipeline stages."),
        ("cp", "number", "Its context-parallel degree."),
        ("ep", "number", "Its expert-parallel degree."),
        ("sequences", "count", "Its batch, rounded to whole sequences that its ranks share evenly."),
        ("memory", "bytes", "Its estimated peak on the fullest chip."),
        ("margin", "percent", "The share of memory that it must leave for that estimate's error."),
        ("mfu", "percent", "Its estimated MFU."),
        ("link", "text", "The part after # of the address at which the planner searches the same job."),
    ),
    "attempt": (
        ("tp_ratio", "times", "The slowest transfer over the compute, for N chips with a TP of `guess`."),
        ("tp_memory", "bytes", "That split's estimated peak, with full recomputation."),
        ("best_tp", "number", "The TP with the least such ratio, of those that are compute-bound and fit."),
        ("best_tp_ratio", "times", "That least ratio."),
        ("least_width", "number", "The narrowest whole expert that hides its tokens' trip, if EP is even."),
        ("cp_ratio", "times", "The ring's traffic over attention, for N chips with a CP of `guess`."),
        ("cp_memory", "bytes", "That split's estimated peak, with full recomputation."),
        ("least_cp", "number", "The narrowest such CP that gives every ring whole sequences, and fits."),
        ("least_cp_ratio", "times", "The traffic of that ring, over attention."),
        ("hidden_cp", "number", "That CP, if its traffic hides."),
        ("least_batch", "tokens", "The smallest batch at which FSDP on N chips is compute-bound and fits."),
        ("stage_memory", "bytes", "A full pipeline's peak under ZeRO-1 and recomputation, if it fits."),
        ("ratio", "times", "For DP × TP × PP as set, the slowest transfer over the compute."),
        ("memory", "bytes", "Its estimated peak, a sequence at a time and recomputing nothing."),
        ("step", "seconds", "Its step at the chips' full rate, with its waits and its bubble."),
        (
            "best_step",
            "seconds",
            "The shortest such step, compute-bound and fitting, on up to `guess` chips.",
        ),
        ("best_words", "text", "The layout that takes that step."),
    ),
}

for _module, _listed in _QUANTITIES.items():
    for _name, _unit, _meaning in _listed:
        quantity(f"{_module}.{_name}", _unit, _meaning)(late(f"estimated.{_module}:{_name}"))
