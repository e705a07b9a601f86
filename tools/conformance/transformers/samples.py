"""The files of a model without its weights, and a data set whose every sample has the full length."""

import copy
from typing import Any

import datasets
import numpy as np
import trl
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoProcessor, AutoTokenizer, PreTrainedTokenizerFast
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

WORDS = ("[PAD]", "[EOS]", "[UNK]", "one", "two", "three", "four", "five")
_DOCUMENTS = 4  # in a packed sequence


def save_model_files(folder: str, keys: dict[str, Any]) -> Any:
    keys = {key: value for key, value in keys.items() if key != "quantization_config"}
    config = AutoConfig.for_model(**copy.deepcopy(keys))
    config.architectures = config.architectures or [MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[config.model_type]]
    # The samples are text, and a family's own class of tokenizer would not read these words.
    AutoProcessor.from_pretrained = AutoTokenizer.from_pretrained = PreTrainedTokenizerFast.from_pretrained
    config.save_pretrained(folder)
    words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"pad_token": "[PAD]", "eos_token": "[EOS]", "unk_token": "[UNK]"}
    PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    return config


def _columns(command: str, rows: int, length: int, packed: bool) -> dict[str, Any]:
    def tokens(count: int) -> Any:
        return np.full((rows, count), 3, np.int8)

    if command == "dpo":
        return {"prompt_ids": tokens(1), "chosen_ids": tokens(length - 1), "rejected_ids": tokens(length - 1)}
    columns = {"input_ids": tokens(length), "labels": tokens(length)}
    if packed:
        columns["seq_lengths"] = np.full((rows, _DOCUMENTS), length // _DOCUMENTS)
    return columns


def install(command: str, rows: int, length: int, *, packed: bool) -> None:
    """The samples are as the trainer would have prepared them."""
    prepared = datasets.Dataset.from_dict(_columns(command, rows, length, packed))
    datasets.load_dataset = lambda *_, **__: {"train": prepared}
    trl.SFTTrainer._prepare_dataset = trl.DPOTrainer._prepare_dataset = lambda *_: prepared
