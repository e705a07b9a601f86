"""Builds a model of its full size where `from_pretrained` would read one, and quantizes it as that does."""

from contextlib import nullcontext
from typing import Any

import bitsandbytes as bnb
import torch
from transformers import AutoConfig, PreTrainedModel
from transformers.initialization import no_tie_weights
from transformers.modeling_utils import set_quantized_state
from transformers.quantizers.auto import AutoHfQuantizer


def _quantized(model: PreTrainedModel, settings: Any) -> PreTrainedModel:
    weights = dict(model.cuda().named_parameters())
    quantizer = AutoHfQuantizer.from_config(settings, pre_quantized=False)
    quantizer.preprocess_model(model=model, dtype=model.dtype, device_map={"": 0})
    for name, module in model.named_modules():
        if isinstance(module, bnb.nn.Linear4bit | bnb.nn.Linear8bitLt):
            weight, empty = weights.pop(f"{name}.weight").data, module.weight
            options = {key: value for key, value in vars(empty).items() if key not in ("CB", "SCB")}
            # bitsandbytes quantizes a weight as it leaves the host.
            module.weight = type(empty)(weight.cpu(), requires_grad=False, **options).to("cuda")
            module.bias = weights.get(f"{name}.bias")
    model.hf_quantizer = quantizer
    quantizer.postprocess_model(model)
    return model


def _from_pretrained(kind: type[PreTrainedModel], path: str, **options: Any) -> PreTrainedModel:
    config, quantization = AutoConfig.from_pretrained(path), options.get("quantization_config")
    passed = {key: options[key] for key in ("dtype", "attn_implementation") if options.get(key)}
    split, _, meshes = kind.prepare_distribute_model(options.get("distributed_config"), options["device_map"])
    with no_tie_weights(), set_quantized_state() if quantization else nullcontext():
        model = kind._from_config(config, **passed)
    if quantization:
        model = _quantized(model, quantization)
    if meshes:
        model = kind.maybe_distribute_model(model.cuda(), split, meshes)
    model.tie_weights()
    return model.eval()


def install() -> None:
    PreTrainedModel.from_pretrained = classmethod(_from_pretrained)
    PreTrainedModel.initialize_weights = lambda _: None
    torch.nn.Linear.reset_parameters = lambda _: None
