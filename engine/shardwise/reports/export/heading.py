"""The comments at the top of an exported file, which say how far its estimate can be trusted."""

from collections.abc import Sequence

from shardwise.frameworks.common.comments import comment
from shardwise.planner.estimate import Estimate
from shardwise.reports.estimate import warnings
from shardwise.reports.wording import memory_words, step_range_words


def comment_list(title: str, sentences: Sequence[str]) -> list[str]:
    items = [line for sentence in sentences for line in comment(sentence, "- ")]
    return ["#", f"# {title}", *items] if items else []


def caveats(result: Estimate) -> list[str]:
    """A file travels without the answer that it came from, so it repeats what that answer warns of."""
    sentences = [memory_words(result)]
    if result.has_range:
        sentences.append(f"A real step is {step_range_words(result)}.")
    sentences += warnings(result).sentences
    return comment_list("Before you launch:", sentences)
