"""A change to a run on Hugging Face's stack, in the words of those who train with it."""

from shardwise.parallel.layout import DEEPSPEED, FSDP1
from shardwise.planner.estimate import Estimate
from shardwise.planner.trainer_wording import mesh_words, setting_phrases


def _phrases(result: Estimate) -> dict[str, str]:
    """What the run uses, and for each the words for doing without it, where nothing takes its place."""
    layout = result.layout
    is_deepspeed = layout.sharding == DEEPSPEED
    is_fsdp = layout.zero > 0 and not is_deepspeed
    attention = {"flash": "FlashAttention", "sdpa": "SDPA"}[layout.attention_kernel]
    switches = {
        attention: (layout.flash_attention, ""),
        "overlapped communication": (
            layout.overlap and (is_deepspeed or (is_fsdp and layout.sharding == FSDP1)),
            "no overlap",
        ),
        "gradients reduced after each microbatch": (
            is_fsdp and layout.sync_each_batch,
            "gradients reduced once a step",
        ),
    }
    return {
        **dict.fromkeys((mesh_words(layout), *setting_phrases(layout, result.microbatches)), ""),
        **{words: without for words, (holds, without) in switches.items() if holds},
    }


def new_phrases(before: Estimate, after: Estimate) -> list[str]:
    """Each completes “Use …”."""
    old, new = _phrases(before), _phrases(after)
    was, now = before.layout, after.layout
    is_same_library = (was.sharding, was.zero > 0) == (now.sharding, now.zero > 0)
    ended = {
        "no accumulation": before.microbatches > after.microbatches == 1,
        "no offloading": was.offload and not now.offload,
        "resharding after forward": is_same_library and now.sharding != DEEPSPEED and was.zero < now.zero,
        "sharding over all the GPUs": now.zero and was.replicas > now.replicas == 1,
        **{old[words]: is_same_library for words in old if old[words] and words not in new},
    }
    return [*(words for words in new if words not in old), *filter(ended.get, ended)]
