"""The modules that PEFT adapts or trains whole, by the names that a job has for them."""

import re

from shardwise.inputs.settings import Setting, UnknownError, is_unknown
from shardwise.job.finetune import ALL_LINEAR, SAVED_MODULES, TARGETS

ATTENTION = (
    "q_proj",
    "k_proj",
    "v_proj",
    "o_proj",
    "q_a_proj",
    "q_b_proj",
    "kv_a_proj_with_mqa",
    "kv_b_proj",
)
EXPERTS = "experts"
_MLP = ("gate_proj", "up_proj", "down_proj")
_FUSED = {
    **dict.fromkeys(("qkv_proj", "query_key_value", "c_attn", "Wqkv", "W_pack"), ATTENTION[:3]),
    "gate_up_proj": ("gate_proj", "up_proj"),
}
# The matrices of linear attention and of Mamba, which a job reaches only by `all-linear`.
_MIXER = re.compile(r"((linear_attn|mamba|mixer)\.)?(in_proj(_[a-z]+)?|out_proj|x_proj|dt_proj)")
_SHARED_EXPERT = re.compile(r"^(mlp\.)?shared_experts?\.")
_PATHS = {**{name: f"self_attn.{name}" for name in ATTENTION}, **{name: f"mlp.{name}" for name in _MLP}}
_STACKS = (
    "model.layers",
    "model.language_model.layers",
    "model.text_model.layers",
    "language_model.model.layers",
)
_LONGEST_PATTERN, _MOST_REPEATS, _MOST_OPTIONS = 300, 3, 6


def names_in(setting: Setting) -> list[str]:
    """From a list, or from names with commas or spaces between them."""
    items = setting.value if isinstance(setting.value, list) else [setting.value]
    if any(map(is_unknown, items)):
        raise UnknownError
    return [name for item in items for name in re.split(r"[\s,]+", str(item)) if name]


def _is_quick(pattern: str) -> bool:
    """Whether it cannot backtrack for long over a module's name."""
    repeats, options = len(re.findall(r"[*+{]", pattern)), pattern.count("?") + pattern.count("(") // 2
    is_nested = re.search(r"\)[*+{]", pattern)
    return (
        len(pattern) <= _LONGEST_PATTERN
        and repeats <= _MOST_REPEATS
        and options <= _MOST_OPTIONS
        and not is_nested
    )


def _matched(pattern: str, layers: int) -> set[str] | None:
    """PEFT matches a pattern against each module's whole name. None unless it takes every layer alike."""
    try:
        compiled = re.compile(pattern) if _is_quick(pattern) else None
    except re.error:
        return None
    for stack in _STACKS if compiled else ():
        assert compiled
        by_layer = {
            frozenset(name for name, path in _PATHS.items() if compiled.fullmatch(f"{stack}.{layer}.{path}"))
            for layer in (0, 1, layers // 2, layers - 1)
        }
        if any(by_layer):
            return set(by_layer.pop()) if len(by_layer) == 1 else None
    return None


def as_plain_mlp(names: list[str]) -> list[str]:
    """For a model whose routed experts no name reaches, so that the shared one is its only MLP."""
    return [_SHARED_EXPERT.sub("", name) for name in names]


def _lists_every_matrix(names: list[str], layers: int) -> bool:
    """Whether it spells out `all-linear` for a model that mixes attention with other layers."""
    mixers = [name for name in names if _MIXER.fullmatch(name)]
    if not any("in_proj" in name for name in mixers):
        return False
    targets, is_whole = adapted([name for name in names if name not in mixers], layers)
    return is_whole and targets >= {*ATTENTION[:4], *_MLP}


def adapted(names: list[str], layers: int) -> tuple[set[str], bool]:
    """The job's targets, and whether they are all that the names reach."""
    if _lists_every_matrix(names, layers):
        return {ALL_LINEAR}, True
    if len(names) == 1 and not re.fullmatch(r"[\w.-]+", names[0]):
        matched = _matched(names[0], layers)
        return matched or set(), bool(matched)
    targets, is_whole = set[str](), True
    for name in names:
        last = re.sub(r"^(self_attn|mlp)\.", "", name)
        known = _FUSED.get(last) or ((last,) if last in (*_PATHS, ALL_LINEAR) else ())
        # A list that serves several families names the parts too, and a model has only one or the other.
        targets.update(() if last in _FUSED and set(known).intersection(names) else known)
        is_whole &= bool(known)
    return targets, is_whole


def adapts_all_experts(parameters: list[str]) -> bool:
    return {name.rpartition(".")[2] for name in parameters} == {"gate_up_proj", "down_proj"}


def in_order(targets: set[str]) -> list[str]:
    return [name for name in (ALL_LINEAR, *TARGETS) if name in targets]


def trained_whole(names: list[str]) -> tuple[list[str], bool]:
    """As `adapted`. Norms are too small to count."""
    last = {name.rpartition(".")[2].replace("all-embedding", "embed_tokens") for name in names}
    others = {name for name in last if name not in SAVED_MODULES and not name.endswith("norm")}
    return [name for name in SAVED_MODULES if name in last], not others
