"""Fill in transformers_hyperparameters.jsonl with what each config's model computes in transformers.

Run it by hand, in an environment that has `torch` and `transformers`, after adding a line with a `config`.
The model is built on the meta device, and then single modules are made real and given known inputs.
"""

import copy
import inspect
import json
import re
from pathlib import Path

import torch
import transformers
from transformers import AutoConfig, AutoModel

CASES = Path(__file__).with_name("transformers_hyperparameters.jsonl")
POINTS = (-1.5, 0.7)


def rounded(values):
    return [float(f"{value:.6g}") for value in torch.as_tensor(values).flatten().tolist()]


def first(model, class_name):
    return next((one for one in model.modules() if re.search(class_name, type(one).__name__)), None)


def frequencies(model):
    """For each kind of layer: how many frequencies turn, three of them, and the factor on the table."""
    if not (built := first(model, "RotaryEmbedding$")):
        return None
    rotary, found = type(built)(model.config), {}
    for name, values in rotary.named_buffers():
        if name.endswith("inv_freq") and "original" not in name:
            kind, turning = name.removesuffix("inv_freq"), values[values > 0]
            picked = turning[[1, len(turning) // 2, -1]]
            found[kind.strip("_")] = [
                len(turning),
                *rounded(picked),
                getattr(rotary, f"{kind}attention_scaling"),
            ]
    return found


def norm(model):
    """The last norm's first output for a small input, with weights of one half."""
    outer = [
        one
        for name, one in model.named_children()
        if "Norm" in type(one).__name__ and "per_layer" not in name
    ]
    if not outer:
        return None
    last = outer[-1].to_empty(device="cpu")
    for name, weight in last.named_parameters():
        weight.data.fill_(0 if name == "bias" else 0.5)
    return rounded(last(torch.tensor([0.003, 0.001]).repeat(1, 1, model.config.hidden_size // 2)))[0]


def activation(model):
    for name, module in model.named_modules():
        function = next(
            (getattr(module, key) for key in ("act_fn", "activation_fn", "act") if hasattr(module, key)), None
        )
        if callable(function) and re.search("mlp|expert|forward|ffn", name) and "XIELU" not in repr(function):
            return rounded(function(torch.tensor(POINTS)))
    return None


def router(model):
    """The chosen experts' weights for one token, whose logits are the sines of the experts' numbers."""
    for block in model.modules():
        for module in block.children():
            if re.search("(?<!Hash)Router$|Gate$", type(module).__name__) and hasattr(module, "weight"):
                return routing(block, module.to_empty(device="cpu"))
    return None


def routing(block, module):
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.data.zero_()
    experts, hidden = module.weight.shape
    module.weight.data[:, 0] = torch.arange(experts).sin()
    takes_bias = any("bias" in name for name in inspect.signature(module.forward).parameters)
    outputs = module(torch.eye(1, hidden), *([torch.zeros(experts)] if takes_bias else []))
    chosen = next((one for one in outputs if one.dtype == torch.int64), None)
    if chosen is None or re.search("Phimoe|Inkling", type(module).__name__):  # these are no top-k of scores
        return None
    weights = next(one for one in outputs if one.is_floating_point() and one.shape == chosen.shape)
    # Some blocks scale the experts' output, and not the weights.
    is_scaled = any("scal" in name for name in vars(module))
    weights *= 1 if is_scaled else getattr(block, "routed_scaling_factor", 1)
    has_bias = takes_bias or any("bias" in name for name, _ in module.named_buffers())
    return {"weights": sorted(zip(chosen[0].tolist(), rounded(weights), strict=True)), "bias": has_bias}


def record(case):
    config = AutoConfig.for_model(**copy.deepcopy(case["config"]))
    with torch.device("meta"):
        named = getattr(transformers, type(config).__name__.replace("Config", "Model"), None)
        model = named(config) if named else AutoModel.from_config(config)
    attention = next(
        (one for one in model.modules() if isinstance(getattr(one, "scaling", None), float)), None
    )
    embedding = model.get_input_embeddings()
    found = {
        "frequencies": frequencies(model),
        "norm": norm(model),
        "activation": activation(model),
        "router": router(model),
        "attention_scale": attention and attention.scaling,
        "embedding_scale": getattr(embedding, "scalar_embed_scale", None),
    }
    known = {key: value for key, value in found.items() if value is not None}
    return {"name": case["name"], "config": case["config"], **known, "transformers": transformers.__version__}


if __name__ == "__main__":
    with torch.no_grad():
        cases = [record(json.loads(line)) for line in CASES.read_text().splitlines()]
    CASES.write_text("".join(json.dumps(case) + "\n" for case in cases))
