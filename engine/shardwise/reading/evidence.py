"""What shows whose file it is: the programs that it starts, and the names of its settings."""

import re
from collections.abc import Iterator
from itertools import pairwise

from shardwise.errors import InputError, quoted
from shardwise.reading.document import Document


def programs(document: Document) -> Iterator[str]:
    """Each command's first two words, and every Python file, shell file or module that it names."""
    for words in document.script.commands:
        texts = [word.text.strip("\"'") for word in words]
        yield " ".join(text.rpartition("/")[2] for text in texts[:2])
        for before, text in pairwise(["", *texts]):
            if before in ("-m", "--module") or (text.endswith((".py", ".sh")) and not text.startswith("-")):
                yield text


def launches(document: Document, pattern: str) -> bool:
    """Whether it starts a program in whose path or module the pattern is found."""
    return any(re.search(pattern, program) for program in programs(document))


def refusal(document: Document, what: str, way_on: str) -> InputError:
    """`what` completes “The file is …”, and `way_on` is a sentence. Neither holds any of the file's text."""
    return InputError(f"{quoted(document.name, 80)} is {what}. {way_on}")
