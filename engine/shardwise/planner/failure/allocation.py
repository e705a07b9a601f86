"""Which of a job's tensors a failed request was for, by its size and by where the traceback ends."""

from collections.abc import Iterable, Mapping
from math import ceil
from types import MappingProxyType
from typing import Any, NamedTuple

from shardwise.job.job import Job
from shardwise.job.measurements import Measured
from shardwise.parallel.layout import GENERIC, TRANSFORMERS, Layout
from shardwise.planner.failure.tensors import LOGITS, SCORES, SizedTensor, logits, tensors_of

_MiB, _GiB = 2**20, 2**30
_MOST_NAMED = 3
_MOST_SEQUENCES = 128
_LEAST_TELLING = 512 * _MiB  # so many tensors are smaller that a match proves nothing of the job


class Identified(NamedTuple):
    sentence: str
    tensors: tuple[SizedTensor, ...] = ()  # that it may have been
    shows: Mapping[str, Any] = MappingProxyType({})  # keys of the layout that the run must have had
    is_single: bool = False  # one tensor is named, and by its exact size

    @property
    def lever(self) -> str:
        """What makes a large tensor smaller. It rests on no estimate."""
        tensor = self.tensors[0] if self.is_single else None
        if not tensor or not tensor.power or tensor.bytes < _LEAST_TELLING:
            return ""
        avoided = {
            LOGITS: ", and a chunked loss never makes it",
            SCORES: ", and fused attention never makes it",
        }
        return f"That tensor shrinks with the microbatch and the length{avoided.get(tensor.name, '')}."


def _as_printed(size: float) -> str:
    """As PyTorch's message has it."""
    return f"{size / _GiB:.2f} GiB" if size > _GiB else f"{size / _MiB:.2f} MiB"


def _segment(size: int) -> int:
    """What the caching allocator asks the driver for, and names in its message."""
    if size <= _MiB:
        return 2 * _MiB
    return 20 * _MiB if size < 10 * _MiB else ceil(size / (2 * _MiB)) * 2 * _MiB


def _has_size(tensor: SizedTensor, requested: float) -> bool:
    """The message has two decimals. cudaMallocAsync names the tensor's own size."""
    reach = 0.005001 * (_GiB if requested > _GiB else _MiB) + tensor.slack * requested
    return any(abs(size - requested) <= reach for size in (_segment(tensor.bytes), tensor.bytes))


def _can_be_there(tensor: SizedTensor, measured: Measured) -> bool:
    if measured.failed_during in ("optimizer", "loading", "saving"):
        return "sharding" in tensor.places  # as every weight, gradient and moment can be
    return measured.failed_in is None or measured.failed_in in tensor.places


def _as_likely(tensor: SizedTensor, job: Job, measured: Measured) -> SizedTensor:
    """No pass makes an fp32 copy of a frozen matrix, nor does a forward pass make one of any."""
    is_in_a_pass = measured.failed_during in ("forward", "backward") and measured.failed_in != "sharding"
    makes_none = is_in_a_pass and (job.finetune or measured.failed_during == "forward")
    is_wide_state = "sharding" in tensor.places and tensor.dtype == "fp32"
    return tensor._replace(is_usual=False) if makes_none and is_wide_state else tensor


def _likeliest(tensors: Iterable[SizedTensor]) -> tuple[SizedTensor, ...]:
    """The usual ones, if there are any."""
    listed = tuple(dict.fromkeys(tensors))
    return tuple(tensor for tensor in listed if tensor.is_usual) or listed


def _by_name(tensors: Iterable[SizedTensor]) -> list[str]:
    """A phrase for each name, since a fused pair in 16 bits is as large as one of them in fp32."""
    forms: dict[str, dict[str, str]] = {}
    for tensor in tensors:
        forms.setdefault(tensor.name, {}).setdefault(tensor.dtype, tensor.words)
    return [" or ".join(words.values()) for words in forms.values()]


def _shown_by(tensor: SizedTensor, job: Job, layout: Layout) -> dict[str, Any]:
    if tensor.bytes < _LEAST_TELLING:
        return {}
    if tensor.name == LOGITS and layout.chunked_loss:
        return {"chunked_loss": False}
    # On a card without flash attention, SDPA itself may fall back on whole scores.
    if tensor.name == SCORES and layout.flash_attention and job.hardware.flash_attention:
        return {"flash_attention": False}
    return {}


def _of_another_microbatch(job: Job, layout: Layout, requested: float) -> Identified | None:
    """Logits are so large that their size shows how many sequences there were."""
    for microbatch in range(1, _MOST_SEQUENCES + 1):
        tensor = next(logits(job, layout._replace(microbatch=microbatch)))
        if _has_size(tensor, requested):
            said = f"{_as_printed(requested)} is {tensor.words}, those of a microbatch of {microbatch:,}"
            if "microbatch" in job.layout or job.global_batch % (microbatch * layout.dp):
                return Identified(f"{said}, which this job does not have.", (tensor,))
            shows = {"microbatch": microbatch} | _shown_by(tensor, job, layout)
            return Identified(f"{said}.", (tensor,), shows, is_single=True)
    return None


def _shrunk(whole: SizedTensor, requested: float) -> SizedTensor:
    share = (requested / whole.bytes) ** (1 / whole.power)
    sides = [round(side * share) for side in whole.shape]
    shape = (sides[0], *whole.shape[1:]) if whole.power == 1 else (*whole.shape[:-2], *sides[-2:])
    return whole._replace(shape=shape)


def _of_a_shorter_batch(
    job: Job, layout: Layout, there: list[SizedTensor], requested: float
) -> Identified | None:
    """A padded batch is as long as its longest sample, so any size is possible below a tensor's largest."""
    large = _likeliest(one for one in there if one.power and one.bytes > requested)
    if len({one.name for one in large}) != 1:
        return None
    widest = max(one.shape[-1] for one in large)
    shrunk = tuple(_shrunk(one, requested) for one in large if one.shape[-1] == widest)
    said = f"{_as_printed(requested)} is probably about {_by_name(shrunk)[0]}"
    return Identified(
        f"{said}, for a batch shorter than the longest.", shrunk, _shown_by(shrunk[0], job, layout)
    )


def identify(job: Job, layout: Layout, measured: Measured, requested: float) -> Identified:
    printed = _as_printed(requested)
    if requested <= 2 * _MiB or requested == 20 * _MiB:
        return Identified(f"PyTorch asks for {printed} for any of many small tensors, so this names none.")
    there = [
        _as_likely(one, job, measured) for one in tensors_of(job, layout) if _can_be_there(one, measured)
    ]
    sized = [tensor for tensor in there if _has_size(tensor, requested)]
    matches = _likeliest(sized)
    named = _by_name(matches)
    if len(named) == 1:
        shows = _shown_by(matches[0], job, layout)
        verb = "is" if len(_by_name(sized)) == 1 else "is most likely"
        return Identified(f"{printed} {verb} {named[0]}.", matches, shows, is_single=True)
    if named:
        listed = "; ".join(named[:_MOST_NAMED]) + ("; and others" if named[_MOST_NAMED:] else "")
        return Identified(f"Several tensors take {printed}, so it may be any of them: {listed}.", matches)
    may_be_logits = requested >= _LEAST_TELLING and any(tensor.name == LOGITS for tensor in there)
    if may_be_logits and (found := _of_another_microbatch(job, layout, requested)):
        return found
    is_padded = job.framework in (GENERIC, TRANSFORMERS)
    shorter = _of_a_shorter_batch(job, layout, there, requested) if is_padded else None
    where = " there" if measured.failed_in or measured.failed_during else ""
    if shorter and where:
        return shorter
    unless = ", at its longest batch" if is_padded else ""
    unknown = f"No tensor that this job is known to make{where} takes {printed}{unless}."
    # Without a traceback, too much else could have any such size for a match to prove anything.
    if shorter and requested >= _LEAST_TELLING:
        return Identified(f"{unknown} In a shorter batch it may be about {_by_name(shorter.tensors)[0]}.")
    return Identified(unknown)
