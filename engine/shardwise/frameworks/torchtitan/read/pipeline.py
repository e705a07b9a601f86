"""A pipeline's schedule, and how the layers are cut into chunks (distributed/pipeline_parallel.py)."""

from itertools import pairwise

from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.torchtitan.execution.pipeline import SCHEDULE_NAMES
from shardwise.frameworks.torchtitan.settings import mesh_names
from shardwise.inputs.python import Call
from shardwise.inputs.settings import Settings, UnknownError, is_unknown

_SCHEDULES = {name.lower(): key for key, name in SCHEDULE_NAMES.items()} | {"loopedbfs": "gpipe"}
_SINGLE_CHUNK = ("1f1b", "gpipe")


def _schedule(found: Findings) -> str:
    named = found.settings.choice(_SCHEDULES, *mesh_names("pipeline_parallel_schedule"), default="1f1b")
    return str(named) if found.need("layout.pp") > 1 else "1f1b"


def _listed_layers(settings: Settings) -> list[int] | None:
    stages = settings.value(
        "parallelism.pipeline_parallel_module_fqns_per_model_part", "parallelism.module_fqns_per_model_part"
    )
    if stages is None:
        return None
    if not isinstance(stages, list) or not all(isinstance(stage, list) for stage in stages):
        raise settings.unreadable("the modules of each stage")
    if any(is_unknown(name) for stage in stages for name in stage):
        raise UnknownError
    return [
        sum(isinstance(name, Call) or str(name).startswith("layers.") for name in stage) for stage in stages
    ]


def _split_points(settings: Settings) -> list[int]:
    """The first layer of each chunk after the first."""
    points = [
        word.removeprefix("layers.") for word in settings.words(*mesh_names("pipeline_parallel_split_points"))
    ]
    if not all(point.isdecimal() and len(point) < 6 for point in points):
        raise settings.unreadable("the first layer of each stage")
    return [int(point) for point in points]


def _end_weights(settings: Settings) -> tuple[int, int]:
    """The layers that the embedding and the head count as."""
    first, last = (f"parallelism.pipeline_parallel_{end}_stage_less_layers" for end in ("first", "last"))
    return settings.count(first, default=1, least=0), settings.count(last, default=1, least=0)


def _virtual_stages(found: Findings) -> int:
    settings, pp = found.settings, int(found.need("layout.pp"))
    schedule = settings.word(*mesh_names("pipeline_parallel_schedule"), default="1f1b")
    each = settings.count("parallelism.pipeline_parallel_layers_per_stage", default=0, least=0)
    points, logged = _split_points(settings), settings.count("pipeline_stages", default=0, least=0)
    stages = logged or len(_listed_layers(settings) or ()) or (len(points) + 1 if points else 0)
    if pp == 1 or schedule in _SINGLE_CHUNK:
        return 1
    if each and not stages:
        stages = -(-(found.layers() + sum(_end_weights(settings))) // each)
    return stages // pp if stages else 2


def _default_layers(layers: int, stages: int, first: int, last: int) -> list[int]:
    """The earlier stages take the layers that are left over."""
    each, remainder = divmod(layers + first + last, stages)
    counts = [each + (stage < remainder) for stage in range(stages)]
    return [counts[0] - first, *counts[1:-1], counts[-1] - last]


def _stage_layers(found: Findings) -> list[int] | None:
    settings = found.settings
    listed, points, ends = _listed_layers(settings), _split_points(settings), _end_weights(settings)
    pp, layers = found.values.get("layout.pp", 1), found.maybe(found.layers)
    if pp == 1 or listed or not layers or "layout.virtual_stages" not in found.values:
        return listed if pp > 1 else None
    if points:
        return [end - start for start, end in pairwise([0, *points, layers])]
    stages = pp * found.values["layout.virtual_stages"]
    return _default_layers(layers, stages, *ends) if stages <= layers + sum(ends) else None


def pipeline_readers(found: Findings) -> Readers:
    return {
        "layout.schedule": lambda: _schedule(found),
        "layout.virtual_stages": lambda: _virtual_stages(found),
        "layout.stage_layers": lambda: _stage_layers(found),
    }
