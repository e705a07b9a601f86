"""A job from torchtitan's settings, old sections and names included."""

from math import prod

from shardwise.frameworks.common.read.cluster import CHIPS
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.common.read.logs import STEP_TIME
from shardwise.frameworks.torchtitan.read.batch import global_batch, microbatch
from shardwise.frameworks.torchtitan.read.log import QUANTIZED, RATE, SHARDING
from shardwise.frameworks.torchtitan.read.model import read_model
from shardwise.frameworks.torchtitan.read.pipeline import pipeline_readers
from shardwise.frameworks.torchtitan.read.recipes import MADE_BY, RECIPES, TRANSFORMS, stated_calls
from shardwise.frameworks.torchtitan.read.release import compiled_parts, software_date
from shardwise.frameworks.torchtitan.read.remat import remat_readers
from shardwise.frameworks.torchtitan.read.unmapped import report_unmapped
from shardwise.frameworks.torchtitan.settings import GRAPHS, JOB, LAYOUT, mesh_names
from shardwise.inputs.python import Call, calls_in
from shardwise.inputs.settings import Setting, Settings, UnknownError, name_only

_EVEN_ROUTING = ("debug.moe_force_load_balance", "training.debug_moe_force_load_balance")


def _take_recipe(found: Findings) -> None:
    """The command line overrides the recipe."""
    settings = found.settings
    if not (stated := settings.get(RECIPES)):
        return
    recipes = stated.value
    asked = found.values.get("recipe") or found.maybe(lambda: settings.value("config"))
    name = str(asked) if str(asked) in recipes else min(recipes, key=lambda name: "debug" in name)
    if len(recipes) > 1:
        found.choices["recipe"] = [name_only(one) for one in sorted(recipes, key=lambda one: one != name)]
    if asked and name != asked:
        found.notes.append("The file has no recipe of the name that was asked for.")
        found.not_understood("config")
    settings.table = recipes[name] | settings.table | {"config": Setting(name, stated.source, "config")}
    # A recipe that starts from another file's has that one's settings, and not the defaults.
    settings.whole = settings.word(MADE_BY).endswith("config")
    if not settings.whole:
        found.not_understood("base_config")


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


def _zero(found: Findings) -> int:
    """In a pipeline the weights stay gathered and the gradients whole, whatever the policy."""
    settings = found.settings
    policy = settings.word(*mesh_names("fsdp_reshard_after_forward"), default="default")
    deferred, sharding = settings.switch("parallelism.fsdp_defer_gradient_reduction"), settings.word(SHARDING)
    if found.need("layout.pp") > 1 or deferred or sharding == "ddp":
        return 1
    return 2 if policy == "never" else 3


def _model_calls(settings: Settings) -> list[Call]:
    """A recipe passes converters and dispatchers to its model's builder, or applies transforms."""
    return stated_calls(settings, "model_spec", "model", TRANSFORMS)


def _converters(settings: Settings) -> str:
    names = [settings.word(QUANTIZED), *settings.words("model.converters")]
    if settings.switch("float8.enable_float8_linear", "training.enable_float8_linear"):
        names.append("float8")
    return " ".join(names + [call.name for call in _model_calls(settings)]).lower()


def _dispatcher(settings: Settings) -> str | None:
    named = settings.word("parallelism.expert_parallel_comm_backend")
    for call in _model_calls(settings):
        named += "".join(str(call.fields.get(key, "")) for key in ("dispatcher", "moe_comm_backend")).lower()
    return "deepep" if "deepep" in named or "hybridep" in named or settings.switch("hybrid_ep") else None


def _precision(settings: Settings) -> str:
    converters = _converters(settings)
    formats = {"bfloat16": "bf16", "float16": "fp16"}
    plain = settings.choice(formats, "training.mixed_precision_param", default="bfloat16")
    if "fp4" in converters:
        return "fp4"
    return "fp8" if "float8" in converters or "mx" in converters else str(plain)


def _optimizer(settings: Settings) -> str | None:
    narrow = settings.word("training.dtype") == "bfloat16"
    settings.choice(dict.fromkeys(("adam", "adamw")), "optimizer.name", default="adamw")
    stated = settings.table.get("optim") or settings.table.get("optimizer")
    for call in calls_in(stated.value) if stated else ():
        if "muon" in f"{call.name} {call.fields.get('optimizer_name')}".lower():
            return "muon"
    return "adamw-bf16" if narrow else None


def _cuda_graphs(found: Findings) -> bool | None:
    """They are on unless a recipe says otherwise. Recipes came some months before them."""
    settings = found.settings
    if settings.switch("recorded_cuda_graph"):
        return True
    is_known = GRAPHS["cuda_graphs"].name in settings.table or "software_date" not in found.values
    return GRAPHS["cuda_graphs"].read(settings) if is_known else None


def _chunked_loss(settings: Settings) -> bool:
    """A recipe may have assigned to the fields of a loss that another file made."""
    loss = settings.value("loss")
    return isinstance(loss, Call) and ("chunked" in loss.name.lower() or "num_chunks" in loss.fields)


def _expert_tp(found: Findings) -> int | None:
    stated = found.settings.count("parallelism.expert_tensor_parallel_degree", default=1)
    if found.need("layout.ep") > 1:
        return stated
    return int(found.need("layout.tp")) if found.has_experts() else None


def _mesh(found: Findings) -> Readers:
    settings = found.settings
    return {
        **LAYOUT.readers(settings, prefix="layout."),
        "layout.expert_tp": lambda: (
            _expert_tp(found) if settings.whole or "layout.ep" in found.values else None
        ),
        "chips": lambda: _chips(found),
        "layout.dp": found.data_parallel,
    }


def _execution(found: Findings) -> Readers:
    settings = found.settings
    return {
        **JOB.readers(settings),
        "layout.microbatch": lambda: microbatch(found),
        "global_batch": lambda: global_batch(found),
        "tokens": lambda: found.maybe(
            lambda: found.budget(settings.count("training.steps") * found.need("global_batch"))
        ),
        **pipeline_readers(found),
        "layout.zero": lambda: _zero(found),
        "layout.offload": lambda: (
            ["optimizer", "weights"] if settings.switch("training.enable_cpu_offload") else []
        ),
        "layout.precision": lambda: _precision(settings),
        "layout.dispatcher": lambda: _dispatcher(settings),
        "layout.block_scaling": lambda: "mx" in _converters(settings) or None,
        "layout.chunked_loss": lambda: _chunked_loss(settings),
        "layout.cuda_graphs": lambda: _cuda_graphs(found) or None,
        "optimizer": lambda: _optimizer(settings),
        "routing_imbalance": lambda: 1 if settings.switch(*_EVEN_ROUTING) and found.has_experts() else None,
    }


def read(found: Findings) -> None:
    settings = found.settings
    # A command or a log leaves most settings to a file that may not be here.
    in_sections = [one for name, one in settings.table.items() if "." in name]
    settings.whole = any(not (one.logged or one.is_flag) for one in in_sections)
    _take_recipe(found)
    read_model(found)
    found.derive("software_date", lambda: software_date(settings))
    found.derive(
        "torch_compile", lambda: compiled_parts(settings, found.values.get("software_date", "")) or None
    )
    found.derive_all(_mesh(found) | _execution(found) | remat_readers(found))
    if RATE in settings.table:
        tokens = ("global_batch", "seq_len")
        found.derive(
            STEP_TIME,
            lambda: round(1 / settings.number(RATE) * prod(map(found.need, tokens)) / found.need("chips"), 6),
        )
    report_unmapped(found)
