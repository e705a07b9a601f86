"""Write transformers_hub_counts.json, by building each listed model on PyTorch's meta device.

Run it by hand, with Shardwise on the path, in an environment that has `torch` and `transformers`.
"""

import copy
import json
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from shardwise.catalog.hub.table import ENTRY_OF, config_of, entry_named

RECORDS = Path(__file__).with_name("transformers_hub_counts.json")
TEXT = {"vocab_size": 32000, "hidden_size": 2048, "num_hidden_layers": 12, "num_attention_heads": 16}
TEXT |= {"pad_token_id": 0}
# Towers that no listed model has: at their defaults, and with other sizes.
TOWERS = [
    *((family, {}) for family in ("gemma3", "gemma4_unified", "llama4", "mllama", "qwen2_vl", "qwen3_vl")),
    *((family, {}) for family in ("llava", "paligemma", "idefics3", "internvl", "kimi_k25", "glm4v")),
    ("qwen2_5_vl", {"hidden_size": 1280, "out_hidden_size": 2048}),
    ("qwen3_vl_moe", {"depth": 24, "hidden_size": 1024, "deepstack_visual_indexes": [5, 11]}),
    ("llama4", {"hidden_size": 1408, "image_size": 336, "vision_output_dim": 4096}),
    ("mllama", {"image_size": 560}),
    ("mistral3", {"model_type": "pixtral"}),
]
EXACT_DEFAULTS = ("gemma3", "gemma4_unified", "llama4", "mllama", "qwen2_vl", "qwen3_vl")


def counts(config):
    config = copy.deepcopy(config)
    if config.get("sliding_window") == 0:  # TOML has no null
        config["sliding_window"] = None
    if config.get("rope_scaling", {}).get("type") == "longrope":  # its factors are not parameters
        config["rope_scaling"] |= dict.fromkeys(("short_factor", "long_factor"), [1.0] * 48)
    built = AutoModelForImageTextToText if "text_config" in config else AutoModelForCausalLM
    with torch.device("meta"):
        model = built.from_config(AutoConfig.for_model(**config))
    sizes = {name: weight.numel() for name, weight in model.named_parameters()}
    text = sum(sizes[name] for name in sizes if any(part in name for part in ("language_", "lm_", "text_")))
    towers = sum(sizes.values()) - text if "text_config" in config else 0
    return {"params": sum(sizes.values()) - towers, "tower_params": towers}


def tower_case(family, vision):
    if not vision and family not in EXACT_DEFAULTS:  # an unknown kind of tower must state its sizes
        stated = AutoConfig.for_model(family).vision_config.to_diff_dict()
        vision = {
            key: value for key, value in stated.items() if isinstance(value, int) or key == "model_type"
        }
    config = {"model_type": family, "text_config": TEXT, "vision_config": vision}
    return {"config": config, "tower_params": counts(config)["tower_params"]}


if __name__ == "__main__":
    names = [name for name in dict.fromkeys(ENTRY_OF.values()) if "preset" not in entry_named(name)]
    records = {"models": {name: counts(config_of(name)) for name in names}}
    records["towers"] = [tower_case(*case) for case in TOWERS]
    RECORDS.write_text(json.dumps(records, indent=1) + "\n")
