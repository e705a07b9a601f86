"""A job from torchtitan's settings, old sections and names included. It is the reverse of settings.py."""

from collections.abc import Callable
from math import prod
from typing import Any

from shardwise.frameworks.torchtitan.pipeline import SCHEDULE_NAMES
from shardwise.frameworks.torchtitan.read_batch import global_batch, mesh_names, microbatch
from shardwise.frameworks.torchtitan.read_files import RATE, RECIPES
from shardwise.frameworks.torchtitan.read_model import read_model
from shardwise.frameworks.torchtitan.read_remat import remat_readers
from shardwise.reading.findings import Findings
from shardwise.reading.launcher import CHIPS
from shardwise.reading.logs import STEP_TIME
from shardwise.reading.python import Call, calls_in
from shardwise.reading.settings import Setting, Settings, UnknownError, shown

Readers = dict[str, Callable[[], Any]]

_SCHEDULES = {name.lower(): key for key, name in SCHEDULE_NAMES.items()} | {"loopedbfs": "gpipe"}
_SINGLE_CHUNK = ("1f1b", "gpipe")
_TYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_HARMLESS = (
    r"^(job|profil\w*|metrics|lr_scheduler|checkpoint\w*|validat\w*|debug|comm|dataloader|tokenizer|optim\w*|loss"
    r"|model|model_spec|module|config|framework|workspace|work_group|CHIPS|float8|quantize|compile)(\.|$)"
    r"|^(training|parallelism|activation_checkpoint|activation_remat)$|(path|folder|name|level)$"
    r"|^training\.(max_norm|dataset|seed|gc_|mock_data|warmup|num_workers|pin_mem|persistent|prefetch|skip_nan)"
    r"|max_outstanding_sends|load_balancer|spmd_backend"
)


def _take_recipe(found: Findings) -> None:
    """The command line overrides the recipe."""
    settings = found.settings
    if not (stated := settings.get(RECIPES)):
        return
    recipes = stated.value
    asked = found.values.get("recipe") or found.maybe(lambda: settings.value("config"))
    name = str(asked) if str(asked) in recipes else min(recipes, key=lambda name: "debug" in name)
    if name != asked and (asked or len(recipes) > 1):
        others = shown(", ".join(other for other in recipes if other != name) or "no other", 400)
        found.notes.append(
            f"The recipe {name} was taken. Set “recipe” to take another. The file has {others}."
        )
    chosen = Setting(name, stated.source, name)
    settings.table = recipes[name] | settings.table | {"config": chosen}


def _shard_degree(settings: Settings) -> int:
    return settings.count(
        *mesh_names("data_parallel_shard_degree"), *mesh_names("data_parallel_degree"), default=-1, least=-1
    )


def _chips(found: Findings) -> int:
    """Degrees that are all stated leave it no other world size."""
    settings, others = found.settings, ("tp", "pp", "cp")
    if (shards := _shard_degree(settings)) > 0:
        return int(shards * prod(found.need(f"layout.{key}") for key in (*others, "replicas")))
    if settings.get("CHIPS", CHIPS) or "training.gradient_accumulation_steps" in settings.table:
        return settings.count("CHIPS", CHIPS)
    whole, local = (settings.get(f"training.{size}_batch_size") for size in ("global", "local"))
    if not (whole and whole.logged and local):
        raise UnknownError
    # A log that prints no accumulation steps is from before torchtitan had them.
    ranks = settings.count("training.global_batch_size") // settings.count("training.local_batch_size")
    return int(ranks * prod(found.need(f"layout.{key}") for key in others))


def _stage_layers(settings: Settings) -> list[int] | None:
    stages = settings.value(
        "parallelism.pipeline_parallel_module_fqns_per_model_part", "parallelism.module_fqns_per_model_part"
    )
    if stages is None:
        return None
    if not isinstance(stages, list) or not all(isinstance(stage, list) for stage in stages):
        raise settings.unreadable("the modules of each stage")
    return [
        sum(isinstance(name, Call) or str(name).startswith("layers.") for name in stage) for stage in stages
    ]


def _virtual_stages(found: Findings) -> int:
    settings, pp = found.settings, int(found.need("layout.pp"))
    schedule = settings.word(*mesh_names("pipeline_parallel_schedule"), default="1f1b")
    each = settings.count("parallelism.pipeline_parallel_layers_per_stage", default=0, least=0)
    splits = settings.words(*mesh_names("pipeline_parallel_split_points"))
    stages = len(_stage_layers(settings) or ()) or (len(splits) + 1 if splits else 0)
    if pp == 1 or schedule in _SINGLE_CHUNK:
        return 1
    # The embedding and the head count as a layer each.
    return stages // pp if stages else -(-(found.layers() + 2) // each) // pp if each else 2


def _zero(found: Findings) -> int:
    """In a pipeline the weights stay gathered and the gradients whole, unless it is told otherwise."""
    policy = found.settings.word(*mesh_names("fsdp_reshard_after_forward"), default="default")
    deferred = found.settings.switch("parallelism.fsdp_defer_gradient_reduction")
    in_pipeline = found.need("layout.pp") > 1
    if policy == "always" or (policy == "default" and not in_pipeline):
        return 3
    return 1 if deferred or in_pipeline else 2


def _converters(settings: Settings) -> str:
    switches = ("float8.enable_float8_linear", "training.enable_float8_linear")
    names = settings.words("model.converters") + ["float8"] * settings.switch(*switches)
    model = None if names else settings.get("model_spec", "model")
    return " ".join(names + [call.name for call in calls_in(model.value if model else None)]).lower()


def _dispatcher(settings: Settings) -> str | None:
    """A recipe passes it to a transform or to its model's builder. A TOML file named it."""
    named = settings.word("parallelism.expert_parallel_comm_backend")
    model = None if named else settings.get("model_spec", "model")
    for call in calls_in(model.value if model else None):
        named += "".join(str(call.fields.get(key, "")) for key in ("dispatcher", "moe_comm_backend")).lower()
    return "deepep" if "deepep" in named or "hybridep" in named else None


def _precision(settings: Settings) -> str:
    converters = _converters(settings)
    plain = settings.choice(
        {"bfloat16": "bf16", "float16": "fp16"}, "training.mixed_precision_param", default="bfloat16"
    )
    return (
        "fp4"
        if "fp4" in converters
        else "fp8"
        if "float8" in converters or "mx" in converters
        else str(plain)
    )


def _optimizer(settings: Settings) -> str | None:
    narrow = settings.word("training.dtype") == "bfloat16"
    settings.choice(dict.fromkeys(("adam", "adamw")), "optimizer.name", default="adamw")
    stated = settings.table.get("optim") or settings.table.get("optimizer")
    if stated and any("muon" in call.name.lower() for call in calls_in(stated.value)):
        return "muon"
    return "adamw-bf16" if narrow else None


def _mesh(found: Findings) -> Readers:
    settings = found.settings

    def degree(name: str) -> Callable[[], int]:
        return lambda: settings.count(*mesh_names(f"{name}_degree"), default=1)

    def expert_tp() -> int | None:
        stated = settings.count("parallelism.expert_tensor_parallel_degree", default=1)
        return (
            stated
            if found.need("layout.ep") > 1
            else found.need("layout.tp")
            if found.has_experts()
            else None
        )

    return {
        "layout.tp": degree("tensor_parallel"),
        "layout.pp": degree("pipeline_parallel"),
        "layout.cp": degree("context_parallel"),
        "layout.ep": degree("expert_parallel"),
        "layout.replicas": degree("data_parallel_replicate"),
        "layout.expert_tp": lambda: expert_tp() if settings.whole or "layout.ep" in found.values else None,
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
    }


def _execution(found: Findings) -> Readers:
    settings = found.settings

    def schedule() -> str:
        named = settings.choice(_SCHEDULES, *mesh_names("pipeline_parallel_schedule"), default="1f1b")
        return str(named) if found.need("layout.pp") > 1 else "1f1b"

    return {
        "seq_len": lambda: settings.count(
            "training.max_context_length", "training.seq_len", default=2048 if settings.whole else None
        ),
        "layout.microbatch": lambda: microbatch(found),
        "global_batch": lambda: global_batch(found),
        "tokens": lambda: found.maybe(
            lambda: found.budget(settings.count("training.steps") * found.need("global_batch"))
        ),
        "layout.schedule": schedule,
        "layout.virtual_stages": lambda: _virtual_stages(found),
        "layout.stage_layers": lambda: _stage_layers(settings),
        "layout.zero": lambda: _zero(found),
        "layout.sequence_parallel": lambda: settings.switch(
            "parallelism.enable_sequence_parallel", default=True
        ),
        "layout.offload": lambda: ["optimizer", "weights"] * settings.switch("training.enable_cpu_offload"),
        "layout.precision": lambda: _precision(settings),
        "layout.dispatcher": lambda: _dispatcher(settings),
        "layout.block_scaling": lambda: "mx" in _converters(settings) or None,
        "layout.grad_dtype": lambda: settings.choice(
            _TYPES, "training.mixed_precision_reduce", default="float32"
        ),
        "layout.chunked_loss": lambda: "chunked" in settings.word("loss"),
        "layout.cuda_graphs": lambda: (
            not settings.switch("training.disable_cuda_graphs", default=True) or None
        ),
        "optimizer": lambda: _optimizer(settings),
    }


def read(found: Findings) -> None:
    settings = found.settings
    # A command or a log leaves most settings to a file that may not be here.
    in_sections = [one for name, one in settings.table.items() if "." in name]
    settings.whole = RECIPES in settings.table or any(not (one.logged or one.is_flag) for one in in_sections)
    _take_recipe(found)
    read_model(found)
    for key, reader in (_mesh(found) | _execution(found) | remat_readers(found)).items():
        found.derive(key, reader)
    if RATE in settings.table:
        tokens = ("global_batch", "seq_len")
        found.derive(
            STEP_TIME,
            lambda: round(1 / settings.number(RATE) * prod(map(found.need, tokens)) / found.need("chips"), 6),
        )
    if found.maybe(lambda: settings.switch("compile.enable", "training.compile")):
        found.ignored.append(settings.consulted[-1].spelt)
    if "lora" in (found.maybe(lambda: _converters(settings)) or ""):
        found.ignored.append("the LoRA converter")
    found.ignored += settings.unread(_HARMLESS, ())
