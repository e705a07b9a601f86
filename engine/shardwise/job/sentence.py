"""Text that knows which of its words are a job's keys, so that each renderer can spell them its own way."""

from collections.abc import Iterable, Iterator
from typing import Self

from shardwise.parallel.layout import spelt


class JobKey(str):
    """A key of a job or the name of a schedule, as a job file spells it."""

    __slots__ = ()


def _flattened(parts: Iterable[str]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Sentence):
            yield from part.parts
        else:
            yield part


class Sentence(str):
    """As a string it has a job file's spelling. Formatting it into another string forgets its keys."""

    parts: tuple[str, ...]  # each is a `JobKey` or plain text

    def __new__(cls, *parts: str) -> Self:
        sentence = super().__new__(cls, "".join(parts))
        sentence.parts = tuple(_flattened(parts))
        return sentence


def with_keys(marked: str) -> Sentence:
    """From text whose keys stand in backticks. It must hold none of a user's text."""
    return Sentence(*(JobKey(part) if at % 2 else part for at, part in enumerate(marked.split("`"))))


def separated(separator: str, phrases: Iterable[str]) -> Sentence:
    """As `separator.join(phrases)`, but it keeps their keys."""
    parts = [part for phrase in phrases for part in (separator, phrase)]
    return Sentence(*parts[1:])


def value_words(key: str, value: object) -> str:
    return JobKey(spelt(value)) if key == "schedule" else spelt(value)


def choice_words(key: str, value: object) -> Sentence:
    """tp 8"""
    return Sentence(JobKey(key), " ", value_words(key, value))
