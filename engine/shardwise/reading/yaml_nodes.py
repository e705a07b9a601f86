"""YAML as PyYAML's nodes, which keep their lines. No object is ever constructed from a file."""

import re
from typing import Any

import yaml

from shardwise.errors import InputError, quoted

_DEEPEST = 40
_MOST_VALUES = 50_000
_CHARACTERS_A_VALUE = 100  # a long text counts as several values
# PyYAML quotes the name of an alias or a tag, and a password that starts with * or ! reads as one.
_QUOTED_NAME = re.compile(r" '[\w!-]+'")


def _error_at(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _BoundedLoader(yaml.SafeLoader):
    """Counts an alias as all that it stands for, so whoever walks the nodes has a bounded task."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.values = self.depth = self.deepest = 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # the values and the levels in each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        values_before, deepest_before = self.values, self.deepest
        self.depth = self.deepest = self.depth + 1
        self._check(event)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            if node not in self.extents:
                raise _error_at(event, "an alias is inside itself")
            values, levels = self.extents[node]
            self.values, self.deepest = self.values + values, self.depth + levels
        else:
            self.values += 1 + len(getattr(event, "value", "")) // _CHARACTERS_A_VALUE
            self.extents[node] = (self.values - values_before, self.deepest - self.depth)
        self._check(event)
        self.depth, self.deepest = self.depth - 1, max(self.deepest, deepest_before)
        return node

    def _check(self, event: Any) -> None:
        if self.deepest > _DEEPEST:
            raise _error_at(event, f"it is nested more than {_DEEPEST} deep")
        if self.values > _MOST_VALUES:
            raise _error_at(event, f"it holds more than {_MOST_VALUES:,} values, counting each alias in full")


def _refusal(file: str, line: int, cause: str) -> InputError:
    """It never quotes the line, which may hold a secret."""
    return InputError(f"{quoted(file, 80)} cannot be read as YAML at line {line}: {cause}")


def yaml_documents(file: str, text: str) -> list[yaml.Node]:
    """The root of each document in the file."""
    text = text.expandtabs(4)
    try:
        loader = _BoundedLoader(text)
    except yaml.reader.ReaderError as error:
        raise _refusal(file, text.count("\n", 0, error.position) + 1, "it has a control character") from None
    roots: list[Any] = []
    try:
        while loader.check_node():
            roots.append(loader.get_node())
    except yaml.MarkedYAMLError as error:
        cause = error.problem
        if error.context and error.context_mark:
            cause = f"{cause} ({error.context}, from line {error.context_mark.line + 1})"
        line = error.problem_mark.line if error.problem_mark else loader.line
        raise _refusal(file, line + 1, _QUOTED_NAME.sub("", str(cause))) from None
    except (ValueError, OverflowError):
        raise _refusal(file, loader.line + 1, "an escape or a version is out of range") from None
    return roots
