"""YAML as PyYAML's nodes, which keep their lines. No object is ever constructed from a file."""

from typing import Any

import yaml

from shardwise.errors import InputError, quoted

_DEEPEST = 40
_MOST_VALUES = 50_000
_CHARACTERS_A_VALUE = 100  # a long text counts as several values
# What to change, by the character at which a fault starts.
_REMEDIES = {
    "\t": "indent with spaces, not tabs",
    **dict.fromkeys("'\"", "close the quote, end the value there, and put any backslash in single quotes"),
    **dict.fromkeys("{[", "a { or [ is not closed, or a value inside it holds a sign and needs quotes"),
    **dict.fromkeys("*&!", "*, & or ! starts an alias, an anchor or a tag, so put the value in quotes"),
}
_USUAL_REMEDY = "write “key: value” in line with its neighbours, and put a value that holds signs in quotes"


class _PastLimitError(Exception):
    """Its arguments are the line and the cause."""


def yaml_fault(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    """The line and the remedy. PyYAML's own message would quote the file, which may hold a secret."""
    if isinstance(error, yaml.reader.ReaderError):
        return text.count("\n", 0, error.position) + 1, "it has a control character; remove it"
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    at, opening = error.problem_mark.index, (error.context_mark or error.problem_mark).index
    # A word, a quote or a bracket that never ends is noticed lines after its start.
    if isinstance(error, yaml.scanner.ScannerError) or text.startswith(("{", "["), opening):
        at = opening
    return text.count("\n", 0, at) + 1, _REMEDIES.get(text[at : at + 1], _USUAL_REMEDY)


class _BoundedLoader(yaml.SafeLoader):
    """Counts an alias as all that it stands for, so whoever walks the nodes has a bounded task."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.values = self.depth = self.deepest = 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # the values and the levels in each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        line = event.start_mark.line + 1
        values_before, deepest_before = self.values, self.deepest
        self.depth = self.deepest = self.depth + 1
        self._check(line)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            if node not in self.extents:
                raise _PastLimitError(line, "an alias is inside itself")
            values, levels = self.extents[node]
            self.values, self.deepest = self.values + values, self.depth + levels
        else:
            self.values += 1 + len(getattr(event, "value", "")) // _CHARACTERS_A_VALUE
            self.extents[node] = (self.values - values_before, self.deepest - self.depth)
        self._check(line)
        self.depth, self.deepest = self.depth - 1, max(self.deepest, deepest_before)
        return node

    def _check(self, line: int) -> None:
        if self.deepest > _DEEPEST:
            raise _PastLimitError(line, f"it is nested more than {_DEEPEST} deep")
        if self.values > _MOST_VALUES:
            raise _PastLimitError(line, f"it holds more than {_MOST_VALUES:,} values, with its aliases")


def _refusal(file: str, line: int, cause: str) -> InputError:
    return InputError(f"{quoted(file, 80)} cannot be read as YAML at line {line}: {cause}")


def yaml_documents(file: str, text: str) -> list[yaml.Node]:
    """The root of each document in the file."""
    text = text.expandtabs(4)
    roots: list[Any] = []
    try:
        loader = _BoundedLoader(text)
        while loader.check_node():
            roots.append(loader.get_node())
    except yaml.YAMLError as error:
        raise _refusal(file, *yaml_fault(error, text)) from None
    except _PastLimitError as error:
        raise _refusal(file, *error.args) from None
    except (ValueError, OverflowError):
        raise _refusal(file, loader.line + 1, "an escape or a version is out of range") from None
    return roots
