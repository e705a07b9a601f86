"""Where a Python traceback says that a run failed. Only fixed words come out of it, never the user's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# What launchers, schedulers and log collectors put before a line.
_PREFIX = re.compile(
    r"(?:\s{0,8}(?:\[[^\]\n]{1,60}\]:?|\([\w.]{0,40} ?pid=[^)\n]{1,60}\)|\d{1,5}:(?= |$)"
    r"|\d{4}-\d\d-\d\d[T ][\d:.,]{5,20}Z?|[\w.-]{1,60}:(?= \[rank)|\d{1,3}(?:\.\d{1,3}){3}:|[>│])){1,8}"
)
_RANK = re.compile(r"\[(?:rank|default)? ?\d{1,6}\]|pid=\d+|^\s*\d{1,5}:(?= |$)|\d{1,3}(?:\.\d{1,3}){3}:")
# Python's own form, and then those of Rich and of IPython, which mark the line that ran among others.
_PLAIN_FRAME = re.compile(r'File\s*"([^"]{1,400})",\s*line\s*\d+,\s*in\s+([\w<>.]+)')
_MARKED_FRAME = re.compile(r"(?<![\w/.~-])([\w/.~-]{1,400}\.py)(?::\d+,?)?\s+in\s+([\w<>.]+)")
_MARKED_LINE = re.compile(r"(?:❱|-{1,4}>) *\d+(.*)")
_START = "Traceback (most recent call last)"

# These hold wherever in the traceback they stand, by a function's name.
_OUTSIDE_A_STEP = {
    "evaluation": r"evaluate|evaluation_loop|prediction_step|generate|validate",
    "saving": r"save_model|_?save_checkpoint|save_pretrained|get_state_dict|merge_and_unload",
    "loading": r"from_pretrained|prepare_model(?:_for_kbit_training)?|_move_model_to_device"
    r"|_prepare_(?:deepspeed|fsdp2)|setup_model_and_optimizer|to_empty|_?load_checkpoint|_load_from_checkpoint",
}
# For the rest, the innermost frame that matches decides, since DeepSpeed's backward() calls its step().
_IN_A_STEP = {
    "optimizer": r"(?:optim|adam|stage_1_and_2|stage3)\S* (?:step|_?init_\w+|_\w+_adamw?|_optimizer_step)\b",
    "backward": r" (?:backward|backward_step|_engine_run_backward)$",
}
# A decoder layer's norms are named after attention, so they are looked for first.
_PLACES = {
    "sharding": r"all_?gather|reduce_scatter|unshard|foreach_reduce|ipg_|fetch_sub_module|_alloc_storage",
    "loss": r"cross_?entropy|loss_utils|loss_f(?:n|ct|unction)|log_?softmax|logsumexp|logprob|lm_head"
    r"|output_layer|logits\b|convert_to_fp32",
    "norm": r"layer_?norm|rms_?norm|\b(?:[qk]_|attention_|ffn_)?norm\(",
    "experts": r"expert|moe\b|moe_|token_dispatcher|grouped_",
    "mlp": r"mlp\b|feed_forward|(?:gate|up|down)_proj|act_fn|swiglu|linear_fc[12]",
    "attention": r"attn|attention(?!_mask=)|causal_mask|masking_utils|rotary|repeat_kv|\b[qkvo]_proj",
    "embedding": r"embed_tokens|embedding",
}


class _Frame(NamedTuple):
    file: str  # without its folders, which are named by the user, but for the last
    function: str
    code: str


def own_lines(lines: list[str], first: str) -> Iterator[str]:
    """The lines of the rank that printed `first`, without their prefixes. A wrapped line has none."""

    def split(line: str) -> tuple[list[str], str]:
        prefix = _PREFIX.match(line)
        return (_RANK.findall(prefix[0]), line[prefix.end() :]) if prefix else ([], line)

    rank, is_own = split(first)[0], True
    for printer, line in map(split, lines):
        if printer:
            is_own = printer == rank
        if is_own:
            yield line


def _frames(text: str) -> list[_Frame]:
    """From the innermost outwards."""
    is_plain = bool(_PLAIN_FRAME.search(text))
    parts = (_PLAIN_FRAME if is_plain else _MARKED_FRAME).split(text)
    frames = []
    for file, function, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        code = "".join(rest.split("\n")[:2] if is_plain else _MARKED_LINE.findall(rest)[:1])
        frames.append(_Frame("/".join(file.split("/")[-2:]), function, code[:300]))
    return frames[::-1]


def _first_match(patterns: dict[str, str], texts: list[str]) -> str | None:
    return next((word for text in texts for word in patterns if re.search(patterns[word], text)), None)


def _phase(frames: list[_Frame]) -> str | None:
    functions = [frame.function.rpartition(".")[2] for frame in frames]
    for phase, pattern in _OUTSIDE_A_STEP.items():
        if any(re.fullmatch(pattern, function) for function in functions):
            return phase
    calls = [f"{frame.file} {function}" for frame, function in zip(frames, functions, strict=True)]
    return _first_match(_IN_A_STEP, calls) or ("forward" if "forward" in functions else None)


def _place(frames: list[_Frame]) -> str | None:
    """Frames outside the backward pass say nothing of what failed inside it."""
    inner = []
    for frame in frames:
        if frame.function in ("_engine_run_backward", "training_step", "train_step"):
            break
        # A model's own file is named after the whole model, as modeling_qwen3_moe.py is.
        file = frame.file.rpartition("/")[2]
        inner.append(f"{'' if file.startswith('modeling_') else file} {frame.function} {frame.code}".lower())
    return _first_match(_PLACES, inner)


def where_it_failed(before: str, error_line: str) -> dict[str, str]:
    """`failed_during` and `failed_in`, as far as the text before an error's line shows them."""
    own = "\n".join(own_lines(before.split("\n"), error_line))
    frames = _frames(own.rpartition(_START)[2])
    phase = _phase(frames)
    place = None if phase in ("optimizer", "loading", "saving") else _place(frames)
    return {key: word for key, word in (("failed_during", phase), ("failed_in", place)) if word}
