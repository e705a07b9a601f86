"""`shardwise model`: count a preset or a config.json."""

import argparse
import json
import textwrap
from collections import Counter
from collections.abc import Iterable

from shardwise.catalog import model as letters
from shardwise.catalog.approximations import doubt
from shardwise.catalog.count import count_model
from shardwise.catalog.hub import HUB_IDS, hub_id_of
from shardwise.catalog.hyperparameters import Rope, Router, Scales
from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.load import load_model
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, embedding_params, further_table_params, total_params
from shardwise.notation import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    presets = ", ".join(MODELS)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help=f"a Hub id, a config.json, its folder, a shape file or: {presets}",
    )
    which.add_argument("--list", action="store_true", help="print the Hub ids whose shapes are known")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _layers(number: int) -> str:
    return f"{number:,} layer{'' if number == 1 else 's'}"


def _counted(kinds: Iterable[str]) -> str:
    return "; ".join(f"{kind} in {_layers(number)}" for kind, number in Counter(kinds).items())


def _heads(model: Model) -> str:
    if mla := model.mla:
        widths = f"{mla.qk_nope_head_dim + mla.qk_rope_head_dim} for keys and {mla.v_head_dim} for values"
        return f"{model.heads:,} of {widths}, from a KV latent of {mla.kv_lora_rank:,}"

    def sized(usual: int, sliding: int, what: str) -> str:
        return f"{usual:,} {what}" + (
            f" ({sliding:,} in sliding layers)" if sliding not in (0, usual) else ""
        )

    values = f", with values {model.value_dim:,} wide" if model.value_dim else ""
    return (
        f"{sized(model.heads, model.sliding_heads, 'query')} and "
        f"{sized(model.kv_heads, model.sliding_kv_heads, 'KV')}, "
        f"{sized(model.head_dim, model.sliding_head_dim, 'wide')}{values}"
    )


def _mixer(layer: Layer) -> str:
    if layer.kind.attention != letters.ORDINARY:
        return letters.MIXER_KINDS[layer.kind.attention].title
    shape = layer.attention
    return f"{'chunks' if shape.chunked else 'a window'} of {shape.window:,}" if shape.window else "full"


def _rope(rope: Rope) -> str:
    share = f", over {rope.share:.0%} of a head" if rope.share < 1 else ""
    factor = f" by {rope.factor:g}" if rope.factor != 1 else ""
    scaling = f", with {rope.scaling} scaling{factor}" if rope.scaling else ""
    return f"base {rope.base:,.0f}{share}{scaling}"


def _positions(model: Model) -> str:
    if not model.rope:
        return model.position_embedding or ("learned" if model.positions else "")
    sliding = f"; in sliding layers, {_rope(model.sliding_rope)}" if model.sliding_rope else ""
    return f"rotary{' in some layers' if model.rope_pattern else ''}, {_rope(model.rope)}{sliding}"


def _router(router: Router) -> str:
    words = {
        router.score: True,
        "normalized": router.normalized,
        f"times {router.scale:g}": router.scale != 1,
        f"in {router.top_groups} of {router.groups} groups": router.top_groups < router.groups,
        "with an expert bias": router.expert_bias,
        f"with a balancing loss of {router.aux_loss:g}": router.aux_loss,
    }
    return ", ".join(word for word, holds in words.items() if holds)


def _hyperparameters(model: Model) -> list[tuple[str, str]]:
    norm, function = model.norm, model.activation
    parts: dict[str, object] = {
        "Positions": _positions(model),
        "Norm": norm and f"{'RMSNorm' if norm.kind == 'rms' else 'LayerNorm'}, epsilon {norm.eps:g}",
        "Activation": function
        and function.kind + (f", limited to {function.limit:g}" if function.limit else ""),
    }
    if model.is_moe:
        parts["Router"] = model.router and _router(model.router)
    rows = [(label, str(text)) for label, text in parts.items() if text]
    scales = vars(model.scales or Scales())
    if used := [f"{key} {value:g}" for key, value in scales.items() if value != getattr(Scales, key)]:
        rows.append(("Scales", ", ".join(used)))
    if model.extras:
        rows.append(("Also has", "; ".join(model.extras)))
    if unknown := [label.lower() for label, text in parts.items() if not text]:
        rows.append(("Not known", f"{', '.join(unknown)}; an export writes usual values, and says so"))
    return rows


def _rows(model: Model) -> list[tuple[str, str]]:
    total, active, stack = total_params(model), active_params(model), layer_stack(model)
    published = f"; published: {count(model.published_params)}" if model.published_params else ""
    rows = [("Parameters", f"{count(total)} ({total:,}){published}")]
    if model.tower_params:
        whole = count(total + model.tower_params)
        rows.append(("Towers", f"{count(model.tower_params)} more ({model.tower_params:,}), making {whole}"))
    if active != total or model.is_moe:
        table = embedding_params(model) - further_table_params(model)
        untied = f"; {count(active - table)} without the input table"
        rows.append(("Active", f"{count(active)} a token{'' if model.tied_embeddings else untied}"))
    loops = f", run {model.loops} times" if model.loops > 1 else ""
    rows += [("Layers", f"{model.layers:,}, each {model.hidden:,} wide{loops}")]
    rows += [("Heads", _heads(model)), ("Attention", _counted(map(_mixer, stack)))]
    if model.shared_kv_layers:
        rows.append(("Shared KV", f"in the last {_layers(model.shared_kv_layers)}"))
    if ssm := model.mamba:
        sizes = f"{ssm.heads:,} heads, {ssm.head_dim:,} wide, with a state of {ssm.state:,}"
        rows.append(("Mamba", f"{sizes}, in {ssm.groups:,} {'group' if ssm.groups == 1 else 'groups'}"))
    gating = "gated" if model.gated else "not gated"
    widths = [layer.operators["mlp_act"].width for layer in stack if "mlp_act" in layer.operators]
    if widths:
        rows.append(("Dense MLP", _counted(f"{width:,} wide, {gating}," for width in widths)))
    if model.is_moe:
        shared = f" and {model.shared_experts:,} shared" if model.shared_experts else ""
        used = f"{model.top_k:,} of {model.experts:,} routed{shared}"
        routed = _layers(sum(layer.kind.moe for layer in stack))
        rows.append(("Experts", f"{used}, {model.expert_ffn:,} wide, {gating}, in {routed}"))
    rows.append(("Vocabulary", f"{model.vocab:,}, {'tied' if model.tied_embeddings else 'untied'}"))
    if tables := further_table_params(model):
        rows.append(("Tables", f"{count(tables)} in further token tables, which are only looked up"))
    rows += _hyperparameters(model)
    if hub_id := hub_id_of(model):
        rows.append(("Hub id", hub_id))
    if model.source:
        rows.append(("Source", model.source.text))
    return rows + [("Warning", warning) for warning in model.warnings if warning != doubt(model)]


def run(args: argparse.Namespace) -> None:
    if args.list:
        print(json.dumps(HUB_IDS, indent=2) if args.json else "\n".join(HUB_IDS))
        return
    model = load_model(args.model)
    if args.json:
        print(json.dumps(count_model(model), indent=2))
        return
    if unsure := doubt(model):
        print(textwrap.fill(f"Warning: {unsure}", 100, break_on_hyphens=False), end="\n\n")
    print(model.name)
    for label, text in _rows(model):
        print(textwrap.fill(text, 100, initial_indent=f"  {label:<12}", subsequent_indent=" " * 14))
