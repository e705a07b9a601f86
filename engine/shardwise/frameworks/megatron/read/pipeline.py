"""The layers in each chunk of a pipeline, from any of the ways in which Megatron-LM is told them."""

import re

from shardwise.catalog.shape_checks import MAX_LAYERS
from shardwise.errors import InputError
from shardwise.frameworks.common.read.findings import ANSWER, Findings
from shardwise.frameworks.megatron.read.files import is_listed
from shardwise.frameworks.megatron.read.hybrid import hybrid_chunks, is_hybrid

_REPEAT = re.compile(r"(?:\(([^()]*)\)|([a-zA-Z]))\*(\d{1,4})")
_UNEVEN = ("decoder_first_pipeline_num_layers", "decoder_last_pipeline_num_layers")
_ENDS = ("account_for_embedding_in_pipeline_split", "account_for_loss_in_pipeline_split")


def _laid_out(found: Findings) -> list[int] | None:
    """As `parse_str_to_list` in transformer/pipeline_parallel_layer_layout.py reads it."""
    if is_hybrid(found.settings) and len(chunks := hybrid_chunks(found.settings)) > 1:
        return list(map(len, chunks))
    text = found.settings.value("pipeline_model_parallel_layout")
    if text is None:
        return None
    text = re.sub(r"[,\\\s]", "", str(text))
    while (repeat := _REPEAT.search(text)) and len(text) < 4 * MAX_LAYERS:
        text = text[: repeat.start()] + (repeat[1] or repeat[2] or "") * int(repeat[3]) + text[repeat.end() :]
    if not re.fullmatch(r"[EtmL|]+", text):
        raise found.settings.unreadable("a pipeline's layout")
    return [chunk.count("t") for chunk in text.split("|")]


def virtual_stages(found: Findings) -> int:
    settings, chunks = found.settings, _laid_out(found)
    each = settings.count("num_layers_per_virtual_pipeline_stage", default=0, least=0)
    names = ("num_virtual_stages_per_pipeline_rank", "virtual_pipeline_model_parallel_size")
    stated = settings.count(*names, default=0, least=0)
    pp = int(found.need("layout.pp"))
    if chunks:
        return max(1, len(chunks) // pp)
    if pp == 1 or stated or not each:
        return stated if stated and pp > 1 else 1
    return max(1, (found.layers() + sum(map(settings.switch, _ENDS))) // (pp * each))


def stage_layers(found: Findings) -> list[int] | None:
    """None for the even split."""
    if chunks := _laid_out(found):
        return chunks
    settings = found.settings
    first, last = (settings.count(name, default=0, least=0) for name in _UNEVEN)
    embedding, loss = map(settings.switch, _ENDS)
    if not (first or last or embedding or loss) or (pp := found.need("layout.pp")) == 1:
        return None
    chunks_each, layers = found.need("layout.virtual_stages"), found.layers()
    middle = (layers + embedding + loss - first - last) // max(1, pp - bool(first) - bool(last))
    ranks = [first or middle, *[middle] * min(pp - 2, MAX_LAYERS), last or middle]
    chunks = [held // chunks_each for held in ranks] * min(chunks_each, MAX_LAYERS // len(ranks) + 1)
    chunks[0] -= embedding
    chunks[-1] -= loss
    if sum(chunks) != layers:
        raise settings.unreadable("an equal share of the layers to each of the other stages")
    return chunks


def refuse_unequal_stages(found: Findings) -> None:
    """Unless it is told where the layers lie, `validate_args` insists on equal chunks."""
    settings, pp, layers = found.settings, found.need("layout.pp"), found.layers()
    if is_hybrid(settings) or "layout.stage_layers" in (*found.values, *found.unknown):
        return
    each = settings.count("num_layers_per_virtual_pipeline_stage", default=0, least=0)
    chunks = pp * max(1, found.need("layout.virtual_stages"))
    is_interleaved = (
        each not in (0, layers) or settings.count("num_virtual_stages_per_pipeline_rank", default=1) > 1
    )
    if pp == 1 and is_interleaved and found.sources["layout.pp"] is not ANSWER and not is_listed(settings):
        raise InputError("Megatron-LM refuses these settings, since it has virtual stages only in a pipeline")
    if layers % chunks or (pp > 1 and each and layers % (pp * each)):
        parts = f"chunks of {each:,} on {pp:,} stages" if each else f"{chunks:,} equal chunks"
        raise InputError(
            f"Megatron-LM refuses these settings, since {layers:,} layers do not divide into {parts}. "
            "Change the pipeline, or say where the layers lie with --pipeline-model-parallel-layout"
        )
