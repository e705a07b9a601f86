"""Imports an author's module and runs its functions, in the page and in the build's child process.

It imports nothing of ours, since that process sees only the standard library and the author's files.

What to work out is a recipe: a number, text, or one of
["name", NAME], ["call", RECIPE, [RECIPE, ...], {NAME: RECIPE}], ["item", RECIPE, RECIPE] and
["attribute", RECIPE, NAME]. So a list or an array never has to leave the module's side.
"""

import inspect
import numbers
import os
import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

Recipe = Any
# A `value`, or the `kind` of what is neither a number nor text, or an `error` with its `file` and `line`.
Outcome = dict[str, Any]

CALL_SECONDS, IMPORT_SECONDS = 5, 30
_MOST_CHARACTERS = 2_000_000
_MOST_ERROR_CHARACTERS = 300


def _plain(result: object) -> Outcome:
    """NumPy's scalars, fractions and decimals become Python's own numbers."""
    if getattr(result, "ndim", None) == 0:
        result = result.item()  # type: ignore[attr-defined]
    if isinstance(result, bool):
        return {"value": result}
    if isinstance(result, str):
        if len(result) > _MOST_CHARACTERS:
            raise ValueError(f"the text that it gave is longer than {_MOST_CHARACTERS:,} characters")
        return {"value": str(result)}
    if isinstance(result, numbers.Integral) and abs(int(result)) < 2**53:
        return {"value": int(result)}
    if isinstance(result, numbers.Real) or type(result).__name__ == "Decimal":
        return {"value": float(result)}  # type: ignore[arg-type]
    return {"kind": "None" if result is None else f"a value of type {type(result).__name__}"}


def _summary(function: object) -> str:
    """The docstring's first paragraph."""
    text = getattr(function, "__doc__", None)
    return " ".join(inspect.cleandoc(text).partition("\n\n")[0].split()) if isinstance(text, str) else ""


def _parameters(function: Callable[..., object]) -> list[tuple[str, str]]:
    """Each parameter's name, and its annotation if that is `int` or `float`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError, NameError):  # Some functions written in C have no signature.
        return []
    return [(one.name, str(getattr(one.annotation, "__name__", one.annotation))) for one in parameters]


class _InOrder:
    """What `os.scandir` gives, but by name. A disk and the page would each have their own order."""

    def __init__(self, path: Any = ".", scandir: Callable[[Any], Any] = os.scandir) -> None:
        self._entries = iter(sorted(scandir(path), key=lambda entry: entry.name))

    def __next__(self) -> Any:
        return next(self._entries)

    def __iter__(self) -> "_InOrder":
        return self

    def close(self, *_: object) -> None:
        pass

    __enter__, __exit__ = __iter__, close


class Runner:
    """`root` holds all that the module may read, and `path` leads from there to the module."""

    def __init__(self, root: str, path: str) -> None:
        self._root, self._file = Path(root), Path(root, path)
        self._names: dict[str, Any] = {}

    def load(self) -> Outcome:
        """Gives the module's public `functions` and `constants`."""
        return self._guarded(self._import)

    def evaluate(self, recipe: Recipe) -> Outcome:
        return self._guarded(lambda: _plain(self._follow(recipe)))

    def _import(self) -> Outcome:
        os.chdir(self._file.parent)
        vars(os).update(scandir=_InOrder, listdir=lambda path=".": [one.name for one in _InOrder(path)])
        # Last, and under another name if need be, so that a file such as signal.py displaces nothing.
        sys.path.append(str(self._file.parent))
        stem = self._file.stem
        name = f"own_{stem}" if stem in sys.stdlib_module_names or stem in sys.modules else stem
        spec = spec_from_file_location(name, self._file)
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        public = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
        self._names = {name: getattr(module, name) for name in public}
        functions, constants = {}, {}
        for name, value in self._names.items():
            if callable(value):
                functions[name] = self._described(value)
            elif not inspect.ismodule(value):
                constants[name] = self._guarded(lambda: _plain(value))  # noqa: B023 (it is called at once)
        return {"functions": functions, "constants": constants}

    def _described(self, function: Callable[..., object]) -> dict[str, Any]:
        home = sys.modules.get(getattr(function, "__module__", None) or "")
        code = getattr(inspect.unwrap(function), "__code__", None)
        place = self._place(code.co_filename, code.co_firstlineno) if code else {}
        return {
            "meaning": _summary(function),
            "parameters": _parameters(function),
            "is_own": bool(self._place(getattr(home, "__file__", None) or "", 1)),
            "place": place,
        }

    def _follow(self, recipe: Recipe) -> Any:
        match recipe:
            case ["name", name]:
                return self._names[name]
            case ["call", function, arguments, keywords]:
                named = {name: self._follow(argument) for name, argument in keywords.items()}
                return self._follow(function)(*map(self._follow, arguments), **named)
            case ["item", whole, key]:
                return self._follow(whole)[self._follow(key)]
            case ["attribute", whole, name]:
                return getattr(self._follow(whole), name)
        return recipe

    def _place(self, file: str, line: int | None) -> Outcome:
        """Nothing, unless the file is one of the author's."""
        if not Path(file).is_relative_to(self._root) or "site-packages" in Path(file).parts:
            return {}
        return {"file": Path(file).relative_to(self._root).as_posix(), "line": line or 1}

    def _guarded(self, work: Callable[[], Outcome]) -> Outcome:
        try:
            return work()
        except BaseException as error:  # Even `sys.exit()` ends only the one call.
            frames = [
                (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
            ]
            text = str(error)
            if isinstance(error, SyntaxError) and error.filename:
                frames.append((error.filename, error.lineno or 1))
                text = error.msg
            places = [place for frame in frames if (place := self._place(*frame))]
            # The message may be published, and the folder's place on the author's disk should not be.
            text = " ".join(text.replace(f"{self._root}{os.sep}", "").split())[:_MOST_ERROR_CHARACTERS]
            return {
                "error": f"{type(error).__name__}: {text}".removesuffix(": "),
                "stopped": isinstance(error, KeyboardInterrupt),
                # These are how a function says that it has no value for its arguments.
                "out_of_range": isinstance(error, ArithmeticError | ValueError),
                **(places[-1] if places else {}),
            }
