"""Counts the tensors of a small Llama under Hugging Face's PEFT, on a CPU. See docs/fine-tuning.md.

It needs torch, transformers and peft, which Shardwise does not. It builds its own model and needs no network.
"""

import weakref

import peft
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

HIDDEN, TOKENS = 256, 128  # the other widths are in the proportions of Llama 3 8B


def storages(tree):
    tensors = (leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor))
    return {id(storage): storage for storage in map(torch.Tensor.untyped_storage, tensors)}


class LiveBytes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.sizes, self.peak = {}, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result, given = operation(*args, **(kwargs or {})), storages((args, kwargs))
        for key, storage in storages(result).items():
            if key not in self.sizes and key not in given:
                self.sizes[key] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, key)
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def peak_bytes(layers=2, vocab=8, targets="all-linear", fp32=False, dropout=0.0):
    """For each token, without the weights."""
    shape = transformers.LlamaConfig(
        hidden_size=HIDDEN,
        intermediate_size=HIDDEN * 7 // 2,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=1,
        vocab_size=vocab,
        use_cache=False,
    )
    adapters = peft.LoraConfig(r=2, target_modules=targets, lora_dropout=dropout)
    frozen = transformers.LlamaForCausalLM(shape).to(torch.bfloat16)
    model = peft.get_peft_model(frozen, adapters, autocast_adapter_dtype=fp32).train()
    tokens = torch.zeros(1, TOKENS, dtype=torch.long)
    with LiveBytes() as live:
        with torch.autocast("cpu", torch.bfloat16, enabled=fp32):
            output = model(input_ids=tokens, labels=tokens)
        output.loss.backward()
    return live.peak / TOKENS


if __name__ == "__main__":
    print("Bytes for each logit:", (peak_bytes(vocab=8192) - peak_bytes(vocab=4096)) / 4096)
    for settings in ({}, {"targets": ["q_proj", "v_proj"]}, {"fp32": True}, {"fp32": True, "dropout": 0.05}):
        added = peak_bytes(layers=3, **settings) - peak_bytes(layers=2, **settings)
        print("Bytes in a layer, for each token and unit of width:", round(added / HIDDEN), settings)
