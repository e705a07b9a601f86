"""The comments at the top of an exported file, which say how far its estimate can be trusted."""

from collections.abc import Sequence

from shardwise.catalog.approximations import doubt
from shardwise.frameworks.common.text import comment
from shardwise.notation import seconds
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import memory_words


def listed(title: str, sentences: Sequence[str]) -> list[str]:
    items = [line for sentence in sentences for line in comment(sentence, "- ")]
    return ["#", f"# {title}", *items] if items else []


def caveats(result: Estimate) -> list[str]:
    """A file travels without the answer that it came from, so it repeats what that answer warns of."""
    sentences = [memory_words(result)]
    if result.has_range:
        low, high = result.step_time_range_s
        sentences.append(f"A real step is likely to take {seconds(low)} to {seconds(high)}.")
    sentences += [warning for warning in result.warnings if warning != doubt(result.job.model)]
    return listed("Before you launch:", sentences)
