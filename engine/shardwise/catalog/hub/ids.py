"""The ids that people write: in any letter case, or of a copy that someone else uploaded or quantized.

A name alone proves nothing, since a fine-tuned model may add tokens and a pruned one may keep its name. So
a copy is taken only from an owner that is known to upload models unchanged, and only with a known suffix.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.hub.table import ENTRY_OF, HUB_IDS, PRESET_IDS, entry_named, listed_model
from shardwise.catalog.model import HUB_ID, Model
from shardwise.catalog.model_presets import MODELS
from shardwise.errors import InputError, likely_typos, quoted

_MIRRORS = {
    "ai-modelscope", "axolotl-ai-co", "axolotl-mirrors", "axolotl-quants", "casperhansen", "hugging-quants",
    "llm-research", "mistral-community", "modelscope", "neuralmagic", "nousresearch", "nvidia", "redhatai",
    "techxgenus", "thebloke", "unsloth",
}  # fmt: skip
# Each kind of copy, and the bits in which training loads its matrices. 0 is a format only for inference.
_COPIES = {
    r"bf16|fp16|dequantized": 16,
    r"bnb-(?:4bit|nf4)(?:-bf16)?|awq(?:-int4)?|gptq(?:-int4)?": 4,
    r"bnb-8bit|gptq-int8": 8,
    r"fp8(?:-dynamic|-block)?|nvfp4|fp4|gguf|quantized\.w\da\d+": 0,
}


class _Copy(NamedTuple):
    original: str  # its publisher's id
    suffix: str
    bits: int


def _stem(name: str) -> str:
    """Meta's names come with and without these two affixes."""
    return name.lower().removeprefix("meta-").removesuffix("-hf")


_BY_STEM = {_stem(hub_id.partition("/")[2]): hub_id for hub_id in HUB_IDS}
_BY_NAME = {hub_id.partition("/")[2].lower(): hub_id for hub_id in HUB_IDS}


def _copy_named(name: str) -> _Copy | None:
    if original := _BY_STEM.get(_stem(name)):
        return _Copy(original, "", 16)
    for pattern, bits in _COPIES.items():
        found = re.search(rf"-(?:{pattern})$", name, re.IGNORECASE)
        if found and (original := _BY_STEM.get(_stem(name[: found.start()]))):
            padding = entry_named(ENTRY_OF[original]).get("padded_by", ())
            is_padded = any(method in found[0].lower() for method in padding)
            return None if is_padded else _Copy(original, found[0], bits)
    return None


def _copy_of(hub_id: str) -> _Copy | None:
    owner, _, name = hub_id.partition("/")
    copy = _copy_named(name)
    return copy if copy and owner.lower() in (copy.original.partition("/")[0].lower(), *_MIRRORS) else None


def _id_of(text: str) -> str:
    """People also paste a model's address, or write its name without the owner."""
    text = re.sub(r"^(?:https?://)?(?:huggingface\.co|hf\.co)/", "", text.strip()).removesuffix("/")
    return _BY_NAME.get(text.lower(), text)


@lru_cache(maxsize=64)
def hub_model(text: str) -> Model | None:
    """The model of this id, if its shape is certain."""
    hub_id = _id_of(text)
    copy = _copy_of(hub_id) if re.fullmatch(HUB_ID, hub_id) else None
    if not copy:
        return None
    model, notes = listed_model(ENTRY_OF[copy.original]), []
    if not copy.bits:
        notes.append(f"{hub_id} is stored in a format for inference, so {copy.original} stands in for it.")
        hub_id = copy.original
    elif copy.original.lower().startswith(hub_id.lower().partition("/")[0] + "/"):
        hub_id = copy.original + copy.suffix
    return replace(model, name=hub_id.partition("/")[2], hub_id=hub_id, warnings=(*notes, *model.warnings))


def hub_id_of(model: Model) -> str:
    """The id from which to load this very model, or "". A shape may have been edited since it got its id."""
    if not model.hub_id:
        return next((hub_id for key, hub_id in PRESET_IDS.items() if MODELS[key] == model), "")
    known = hub_model(model.hub_id)
    if known and replace(known, name=model.name, hub_id=model.hub_id) != model:
        return ""
    return model.hub_id


def stored_bits(model: Model) -> int:
    """The width of the matrices in the checkpoint that its id names: 4 or 8 if it is quantized, else 16."""
    copy = _copy_of(model.hub_id)
    return copy.bits if copy and copy.bits else 16


def hub_id_in(path: str) -> str:
    """The id that a local folder, or a folder in the Hub's cache, is named after, or ""."""
    if cached := re.search(r"(?:^|/)models--([\w.-]{1,96}?)--([\w.-]{1,96})(?:/|$)", path):
        model = hub_model(f"{cached[1]}/{cached[2]}")
        return model.hub_id if model else ""
    # ModelScope writes a dot in a folder's name as three underscores.
    copy = _copy_named(path.rstrip("/").rpartition("/")[2].replace("___", "."))
    return copy.original if copy and copy.bits == 16 else ""


def unknown_id(text: str) -> InputError | None:
    """The error for what looks like an id and is not known, or None if it does not look like one."""
    hub_id = _id_of(text)
    if not re.fullmatch(HUB_ID, hub_id) or hub_id.endswith((".json", ".toml")):
        return None
    plain = re.sub(r"-unsloth-bnb-4bit$", "", hub_id, flags=re.IGNORECASE)
    if plain != hub_id and hub_model(plain):
        return InputError(
            f"{hub_id} keeps some of its matrices in 16 bits, and Shardwise does not know which. "
            f"Name {plain}, and set finetune to qlora"
        )
    namesake = _copy_named(hub_id.partition("/")[2])
    likely = [namesake.original] if namesake else likely_typos(hub_id, HUB_IDS)
    return InputError(
        f"{quoted(hub_id, 200)} is neither a file nor a model whose shape Shardwise has. Download "
        f"https://huggingface.co/{hub_id}/resolve/main/config.json and give that file as the model"
        + (f", or write {likely[0]} if you mean that one" if likely else "")
    )
