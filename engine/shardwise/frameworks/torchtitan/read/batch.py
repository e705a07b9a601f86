"""The batch, which torchtitan once counted in sequences and now counts in tokens."""

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.torchtitan.settings import mesh_names
from shardwise.inputs.settings import UnknownError

_TOKENS = "training.num_tokens_per_microbatch_per_dp_rank"


def _rank_batch(found: Findings) -> int:
    """The sequences of one rank between two accumulations. A pipeline cuts them into microbatches."""
    settings = found.settings
    if settings.get("training.local_batch_size", "training.batch_size") or not settings.whole:
        names = ("training.local_batch_size", "training.batch_size")
        return found.maybe(lambda: settings.count(*names)) or _sequences(found, "tokens_per_rank")
    if _TOKENS not in settings.table and "training.max_context_length" not in settings.table:
        return 8
    microbatches = settings.count("parallelism.num_pp_microbatches", default=1)
    return _sequences(found, _TOKENS, 16384) * (microbatches if found.need("layout.pp") > 1 else 1)


def _sequences(found: Findings, name: str, default: int | None = None) -> int:
    sequences, remainder = divmod(found.settings.count(name, default=default), int(found.need("seq_len")))
    if remainder:
        raise found.settings.unreadable("a whole number of sequences")
    return sequences


def microbatch(found: Findings) -> int:
    settings = found.settings
    if _TOKENS in settings.table:
        settings.get("parallelism.num_pp_microbatches")
        return _sequences(found, _TOKENS)
    counted = (
        "pipeline_microbatches",
        "parallelism.num_pp_microbatches",
        *mesh_names("pipeline_parallel_microbatches"),
    )
    size = found.maybe(lambda: _rank_batch(found))
    each = settings.count(*mesh_names("pipeline_parallel_microbatch_size"), default=1)
    if found.values.get("layout.pp", 1) > 1 and not settings.get(*counted):
        return each
    if not size:
        raise UnknownError
    return int(size // (settings.count(*counted) if found.values.get("layout.pp", 1) > 1 else 1))


def global_batch(found: Findings) -> int:
    settings = found.settings
    passes = found.maybe(lambda: settings.count("training.gradient_accumulation_steps", default=1))
    settings.consulted.clear()
    if settings.number("training.num_tokens_per_train_step", default=-1) > 0:
        return _sequences(found, "training.num_tokens_per_train_step")
    if settings.number("training.global_batch_size", default=-1) > 0:
        return settings.count("training.global_batch_size")
    return int(_rank_batch(found) * found.need("layout.dp") * (passes or 0))
