"""The Python that a site on training ships: the chapter at the start, and the planner when it is needed."""

from pathlib import Path

from shardwise_site.runtime.engine import (
    CORE_PATHS,
    ENGINE,
    Code,
    engine_files,
    files_under,
    without_own,
    yaml_files,
)

_START_PATHS = (*CORE_PATHS, "inputs/keys.py", "catalog/", "parallel/", "chapter/")
_LATE_PATHS = (
    "catalog/hub/",
    "catalog/hardware/cards/",
    "catalog/chip_names.py",
    "catalog/huggingface/",
    "catalog/load.py",
    "catalog/count.py",
    "catalog/hardware_spec.py",
    "chapter/bounds.py",
    "chapter/bridge/",
    "chapter/estimated/",
    "chapter/figures/parts/memory_strip.py",
    "chapter/figures/parts/timeline.py",
)


def training_code(engine: Path = ENGINE) -> Code:
    files = without_own(engine_files(engine))
    early = files_under(files, _START_PATHS).keys() - files_under(files, _LATE_PATHS).keys()
    return Code(
        start={path: content for path, content in files.items() if path in early},
        late={path: content for path, content in files.items() if path not in early} | yaml_files(),
    )
