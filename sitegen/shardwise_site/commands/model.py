"""`shardwise model`: count a preset or a config.json."""

import argparse
import json
import textwrap
from collections import Counter

from shardwise.catalog.count import count_model
from shardwise.catalog.layers import attention_kinds, layer_stack
from shardwise.catalog.load import load_model
from shardwise.catalog.model import COMPRESSED, HEAVILY_COMPRESSED, INDEXED, LINEAR, REUSED, Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, embedding_params, total_params
from shardwise.notation import count

HELP = "Count the parameters of a preset or a Hugging Face config.json."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    presets = ", ".join(MODELS)
    parser.add_argument(
        "model", metavar="MODEL", help=f"a config.json, its folder, a shape file or: {presets}"
    )
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _layers(number: int) -> str:
    return f"{number:,} layer{'' if number == 1 else 's'}"


def _heads(model: Model) -> str:
    if mla := model.mla:
        widths = f"{mla.qk_nope_head_dim + mla.qk_rope_head_dim} for keys and {mla.v_head_dim} for values"
        return f"{model.heads:,} of {widths}, from a KV latent of {mla.kv_lora_rank:,}"
    sliding = f" ({model.sliding_kv_heads:,} in sliding layers)" if model.sliding_kv_heads else ""
    return f"{model.heads:,} query and {model.kv_heads:,} KV{sliding}, {model.head_dim:,} wide"


def _attention(model: Model) -> str:
    names = {LINEAR: "linear", INDEXED: "sparse", REUSED: "sparse"}
    names |= {COMPRESSED: "compressed and sparse", HEAVILY_COMPRESSED: "heavily compressed"}
    kinds = Counter(
        names.get(letter) or (f"a window of {layer.attention.window:,}" if layer.attention.window else "full")
        for letter, layer in zip(attention_kinds(model), layer_stack(model), strict=True)
    )
    return "; ".join(f"{kind} in {_layers(number)}" for kind, number in kinds.items())


def _rows(model: Model) -> list[tuple[str, str]]:
    total, active = total_params(model), active_params(model)
    published = f"; published: {count(model.published_params)}" if model.published_params else ""
    rows = [("Parameters", f"{count(total)} ({total:,}){published}")]
    if model.is_moe:
        untied = f"; {count(active - embedding_params(model))} without the input table"
        rows.append(("Active", f"{count(active)} a token{'' if model.tied_embeddings else untied}"))
    rows += [("Layers", f"{model.layers:,}, each {model.hidden:,} wide")]
    rows += [("Heads", _heads(model)), ("Attention", _attention(model))]
    gating = "gated" if model.gated else "not gated"
    if dense := model.dense_layers if model.is_moe else model.layers:
        rows.append(("Dense MLP", f"{model.ffn:,} wide, {gating}, in {_layers(dense)}"))
    if model.is_moe:
        shared = f" and {model.shared_experts:,} shared" if model.shared_experts else ""
        used = f"{model.top_k:,} of {model.experts:,} routed{shared}"
        rows.append(
            ("Experts", f"{used}, {model.expert_ffn:,} wide, {gating}, in {_layers(model.layers - dense)}")
        )
    rows.append(("Vocabulary", f"{model.vocab:,}, {'tied' if model.tied_embeddings else 'untied'}"))
    if model.source:
        rows.append(("Source", model.source.text))
    return rows + [("Warning", warning) for warning in model.warnings]


def run(args: argparse.Namespace) -> None:
    model = load_model(args.model)
    if args.json:
        print(json.dumps(count_model(model), indent=2))
        return
    print(model.name)
    for label, text in _rows(model):
        print(textwrap.fill(text, 100, initial_indent=f"  {label:<12}", subsequent_indent=" " * 14))
