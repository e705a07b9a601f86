"""A job as the values of the page's variables: the reverse of question.py."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from math import prod

from shardwise.catalog.hardware_spec import hardware_spec
from shardwise.chapter.variables import SUPPLIED_BY
from shardwise.errors import InputError
from shardwise.estimator.workload import Workload
from shardwise.explorable.state import State
from shardwise.explorable.units import exact
from shardwise.job.job import ASSUMED_KEYS, DATA_KEYS, Job
from shardwise.job.measurements import Measured, sizes_setting
from shardwise.job.not_understood import plain_name
from shardwise.parallel.layout import TRANSFORMERS_KEYS, Layout, spelt
from shardwise.planner.defaults import complete_layout
from shardwise.planner_page.menus import model_setting
from shardwise.planner_page.question import Question, question_of
from shardwise.planner_page.variables import FINETUNE_VARIABLES, MEASURED_VARIABLES, STATED_KEYS, settings_of

_PLAIN_KEYS = (*ASSUMED_KEYS, *DATA_KEYS, "objective")


def measured_settings(measured: Measured) -> dict[str, str]:
    values = measured._asdict() | {
        "out_of_memory": "oom" if measured.out_of_memory else "",
        "failure_sizes": sizes_setting(measured),
    }
    return {name: str(values[key] or "") for key, name in MEASURED_VARIABLES.items()}


def _stated_at_default(job: Job) -> Iterator[str]:
    """The keys that it states at their controls' defaults, where its framework would choose otherwise."""
    for key in STATED_KEYS:
        if key not in TRANSFORMERS_KEYS and job.layout.get(key) == Layout._field_defaults[key]:
            without = replace(job, layout={other: job.layout[other] for other in job.layout if other != key})
            with suppress(InputError):
                if getattr(complete_layout(Workload(without)).layout, key) != job.layout[key]:
                    yield key


def job_settings(job: Job) -> dict[str, str]:
    spec = hardware_spec(job.hardware)
    figures = {"base": spec} if isinstance(spec, str) else spec
    layout = dict(job.layout)
    if prod(layout.get(axis, 0) for axis in ("dp", "tp", "cp", "pp")) == job.chips:
        del layout["dp"]  # it follows from the rest, also after the reader changes one of them
    tuning = job.finetune._asdict() if job.finetune else {}
    keys = {
        "hardware": figures["base"],
        **{name: figures[name] for name in SUPPLIED_BY["hardware"] if name in figures},
        "chips": job.chips,
        "T": job.seq_len,
        "B": job.batch_tokens,
        "global_batch": job.global_batch,
        **{key: getattr(job, key) for key in (*_PLAIN_KEYS, "tokens", "price_per_chip_hour")},
        **{FINETUNE_VARIABLES[key]: value for key, value in tuning.items()},
        "ignore": ",".join(map(plain_name, job.ignore)) or None,
        "stated": ",".join(_stated_at_default(job)) or None,
        **layout,
    }
    stated = {key: value for key, value in keys.items() if value is not None}
    return {"model": model_setting(job.model), **settings_of(stated)}


def lost_keys(job: Job, question: Question) -> list[str]:
    """What the page could not take over from this job."""
    taken = question.yours or question.job
    hardware = (field.name for field in fields(job.hardware) if field.compare and field.name != "name")
    stated, held = Layout(**job.layout), Layout(**taken.layout)
    return [
        *(name for name in hardware if getattr(job.hardware, name) != getattr(taken.hardware, name)),
        *(key for key in (*_PLAIN_KEYS, "finetune") if getattr(job, key) != getattr(taken, key)),
        *(key for key in job.layout if key != "dp" and getattr(stated, key) != getattr(held, key)),
    ]


def page_values(state: State) -> dict[str, str]:
    """What the reader has already said, by an import's dotted keys: all of a run, or else the cluster."""
    values = {name: exact(state.given[name]) for name in ("hardware", "chips") if name in state.given}
    with suppress(InputError):
        if run := question_of(state).run:
            values |= {key: str(getattr(run, key)) for key in ("chips", "seq_len", "global_batch")}
            values |= {"hardware": str(state["hardware"]), "model": str(state["model"])}
            values |= {"framework": run.framework} if run.framework else {}
            values |= {f"layout.{key}": spelt(value) for key, value in ({"tp": 1} | dict(run.layout)).items()}
    return values
