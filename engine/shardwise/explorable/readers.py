"""Which of a page's values rest on which variables and fields, so that a change stales only those."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from shardwise.explorable.formula import in_order
from shardwise.explorable.memo import changed_fields
from shardwise.explorable.scope import Scope


class Readers:
    """A slot stays on every list that it was ever on, which costs at most a needless evaluation."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._of_variable: dict[str, set[int]] = defaultdict(set)
        self._of_field: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._inputs: dict[str, list[str]] = {}

    def _inputs_of(self, name: str) -> list[str]:
        if name not in self._inputs:
            is_formula = self._scope.names[name][1] in self._scope.formulas
            self._inputs[name] = in_order([name], self._scope.reads) if is_formula else [name]
        return self._inputs[name]

    def note(self, slot: int, names: Iterable[str]) -> None:
        """The slot has just been worked out from these names."""
        for name in names:
            for each in self._inputs_of(name):
                case, key = self._scope.names[each]
                self._of_variable[each].add(slot)
                for field in self._scope.memos[case].reads(key):
                    self._of_field[case, field].add(slot)

    def reached_by(self, moved: Collection[str], fields_before: dict[str, dict[str, object]]) -> set[int]:
        """The slots that may differ now that these variables have moved."""
        scope, slots = self._scope, set()
        for name in moved:
            case, key = scope.names[name]
            for each in (key, *scope.subject.supplied_by.get(key, ())):
                slots |= self._of_variable[scope.name_of(each, case)]
        for case in {scope.names[name][0] for name in moved}:
            for field in changed_fields(fields_before[case], scope.memos[case].fields):
                slots |= self._of_field[case, field]
        return slots
