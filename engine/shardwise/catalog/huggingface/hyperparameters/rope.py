"""The rotary keys of a config, in the old spelling (`rope_scaling`) and the new (`rope_parameters`)."""

from collections.abc import Mapping
from math import log
from typing import Any

from shardwise.catalog.extras import OTHER_SCALING, QUERY_TEMPERATURE
from shardwise.catalog.huggingface.hyperparameters.stated import Stated
from shardwise.catalog.hyperparameters import ROPE_SCALINGS

Part = dict[str, Any]

_BASES = ("rope_theta", "rotary_emb_base", "attn_config.rope_theta")
_SLIDING_BASES = ("rope_local_base_freq", "swa_rope_theta")
_SHARES = ("partial_rotary_factor", "rotary_pct", "rope_pct")
# On text alone, multimodal positions are the usual ones.
_KINDS = {"default": "", "mrope": "", "su": "longrope"}


def _yarn(table: Stated, factor: float) -> Part:
    """A stated `attention_factor` is written as the `mscale` that gives it."""
    yarn = {key: value for key in ("beta_fast", "beta_slow") if (value := table.number(key))}
    if table.number("mscale") and table.number("mscale_all_dim"):
        yarn |= {key: table.number(key) for key in ("mscale", "mscale_all_dim")}
    if (wanted := table.number("attention_factor")) and factor > 1:
        below = 1 + 0.1 * yarn.get("mscale_all_dim", 0) * log(factor)
        yarn["mscale"] = max(0.0, (wanted * below - 1) / (0.1 * log(factor)))
    return yarn | {"truncate": table.flag("truncate", otherwise=True)}


def _scaling(stated: Stated, table: Stated, extras: list[str]) -> Part:
    word = table.word("rope_type", "type")
    kind = _KINDS.get(word, word)
    if table.number("llama_4_scaling_beta"):
        extras.append(QUERY_TEMPERATURE)
    if kind and kind not in ROPE_SCALINGS:
        extras.append(OTHER_SCALING)
    if kind not in ROPE_SCALINGS:
        return {}
    longest = stated.keys.count("max_position_embeddings")
    original = stated.keys.count("original_max_position_embeddings")
    original = original or table.keys.count("original_max_position_embeddings", longest)
    factor = table.number("factor", otherwise=longest / original if kind == "yarn" and original else 1) or 1
    scaling: Part = {"scaling": kind, "factor": factor}
    if kind in ("llama3", "yarn") and not original:
        extras.append(OTHER_SCALING)
        return {}
    if kind not in ("linear", "proportional"):
        scaling["original_length"] = longest if kind == "dynamic" else original
    if kind == "llama3":
        scaling |= {key: table.number(key) or None for key in ("low_freq_factor", "high_freq_factor")}
    return scaling | (_yarn(table, factor) if kind == "yarn" else {})


def rope_table(stated: Stated) -> Mapping[str, Any]:
    """A config that has neither key takes the family's table, and one that has a null takes it too."""
    for name in ("rope_scaling", "rope_parameters"):
        if isinstance(table := stated.keys.config.get(name), Mapping) and table:
            return table
    return dict((stated.defaults or {}).get("rope_parameters", {}))


def _share(stated: Stated, table: Stated, shape: Part) -> float:
    """Most families' code turns the whole head, whatever the config says."""
    is_read = stated.defaults is None or any(name in stated.defaults for name in (*_SHARES, "rotary_dim"))
    if shape.get("mla") or not is_read:
        return 1.0
    by_width = min(1.0, stated.number("rotary_dim") / shape["head_dim"])
    share = stated.number(*_SHARES, otherwise=1)
    return table.number(_SHARES[0]) or (share if stated.keys.states(_SHARES[0]) else by_width or share)


def rope_of(stated: Stated, entries: object, shape: Part, base: float = 0.0) -> Part | None:
    """`base` stands where the table has none, in place of the config's."""
    table = Stated(entries if isinstance(entries, Mapping) else {}, None)
    base = table.number("rope_theta") or base or stated.number(*_BASES)
    if not base and stated.defaults is None:
        return None
    rope = {"base": base, "share": _share(stated, table, shape)}
    rope["interleaved"] = stated.flag("rope_interleave")
    return rope | _scaling(stated, table, shape["extras"])


def ropes(stated: Stated, shape: Part) -> Part:
    """The keys `rope` and `sliding_rope`. Sliding layers that have a base of their own are unscaled."""
    table = rope_table(stated)
    sliding_base = stated.number(*_SLIDING_BASES)
    if "full_attention" in table or "sliding_attention" in table:
        full, sliding = table.get("full_attention"), table.get("sliding_attention")
    else:
        full, sliding = table, {} if sliding_base else table
    return {
        "rope": rope_of(stated, full, shape),
        "sliding_rope": rope_of(stated, sliding, shape, sliding_base),
    }
