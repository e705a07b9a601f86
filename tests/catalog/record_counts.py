"""Fill in transformers_counts.jsonl by building each config's model on PyTorch's meta device.

Run it by hand, in an environment that has `torch` and `transformers`, after adding a line with a `config`.
"""

import copy
import json
from pathlib import Path

import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

CASES = Path(__file__).with_name("transformers_counts.jsonl")
LOCAL = ("sliding_attention", "chunked_attention", "hybrid_sliding")


def parameters(config):
    with torch.device("meta"):
        try:
            model, head = AutoModelForCausalLM.from_config(config), 0
        except ValueError:  # the text half of a multimodal model has no class with a head
            tied = getattr(config, "tie_word_embeddings", False)
            named = getattr(transformers, type(config).__name__.replace("Config", "Model"), None)
            model = named(config) if named else AutoModel.from_config(config)
            head = 0 if tied else config.vocab_size * config.hidden_size
    # Phi-4-multimodal keeps its towers in the extended embedding.
    weights = (weight for name, weight in model.named_parameters() if "embed_tokens_extend" not in name)
    return head + sum(weight.numel() for weight in weights)


def record(case):
    config = AutoConfig.for_model(**copy.deepcopy(case["config"]))
    case |= {"params": parameters(config), "transformers": transformers.__version__}
    if len(case["config"]) == 1:
        case["window"] = getattr(config, "sliding_window", None)
    if types := getattr(config, "layer_types", None):
        case["local_layers"] = sum(kind in LOCAL for kind in types)
        case["linear_layers"] = types.count("linear_attention")
    return case


if __name__ == "__main__":
    cases = [record(json.loads(line)) for line in CASES.read_text().splitlines()]
    CASES.write_text("".join(json.dumps(case) + "\n" for case in cases))
