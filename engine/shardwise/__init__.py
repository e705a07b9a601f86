"""Rooflines, estimates and plans for parallel Transformer training. `__all__` lists the public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shardwise.errors import InputError

if TYPE_CHECKING:
    from shardwise.catalog.count import count_model
    from shardwise.chapter.bounds import bounds
    from shardwise.planner.comparison import compare
    from shardwise.planner.estimate import estimate
    from shardwise.planner.fit import fit
    from shardwise.planner.importing import import_files
    from shardwise.planner.review import review
    from shardwise.planner.search.plan import plan
    from shardwise.reports.export import export

__all__ = [
    "InputError",
    "bounds",
    "compare",
    "count_model",
    "estimate",
    "export",
    "fit",
    "import_files",
    "plan",
    "review",
]

# Loaded on first use: every page's start imports this package, and most need no planner.
_HOMES = {
    "bounds": "chapter.bounds",
    "compare": "planner.comparison",
    "count_model": "catalog.count",
    "estimate": "planner.estimate",
    "export": "reports.export",
    "fit": "planner.fit",
    "import_files": "planner.importing",
    "plan": "planner.search.plan",
    "review": "planner.review",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'shardwise' has no attribute {name!r}")
        return getattr(import_module(f"shardwise.{_HOMES[name]}"), name)
