"""How the run is split: by DeepSpeed, by FSDP or by plain DDP, from whichever file says so."""

from shardwise.frameworks.common.read.deepspeed_config import TP_SIZES, ZERO, offloaded
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    DEEPSPEED,
    FSDP,
    LAUNCHER,
    OWN,
    PROGRAM,
)
from shardwise.frameworks.transformers.read.tools.trainer import Trainer
from shardwise.frameworks.transformers.settings import DEFAULT_BUCKET, FSDP1_STRATEGIES
from shardwise.inputs.settings import UnknownError
from shardwise.job.tools import AXOLOTL
from shardwise.parallel import layout

_DDP, _FSDP, _DEEPSPEED = "ddp", "fsdp", layout.DEEPSPEED
_DISTRIBUTED_TYPES = {"no": _DDP, "false": _DDP, "multi_gpu": _DDP, "fsdp": _FSDP, "deepspeed": _DEEPSPEED}
# ZeRO's stage, and whether each node holds a whole copy. Accelerate also numbers them.
_STRATEGIES = {
    **{name: meaning for meaning, name in FSDP1_STRATEGIES.items()},
    **{"true": (3, False), "false": (2, False), "no_shard": (0, False)},
    **{"1": (3, False), "2": (2, False), "3": (0, False), "4": (3, True), "5": (2, True)},
}
SYNC_EACH_BATCH = "accelerator_config.gradient_accumulation_kwargs.sync_each_batch"


class Sharding:
    """Each public method gives one key of the layout, or None where it does not apply."""

    def __init__(self, tool: Trainer) -> None:
        self._tool, self._found, self._settings = tool, tool.found, tool.settings
        # Without one, Accelerate writes DeepSpeed's config from a few keys of its own.
        self._has_deepspeed_config = tool.settings.has(DEEPSPEED) or DEEPSPEED in tool.settings.unseen

    def _by_accelerate(self) -> str:
        """Empty where neither its flags nor a config say."""
        for flag, engine in (("use_deepspeed", _DEEPSPEED), ("use_fsdp", _FSDP), ("multi_gpu", _DDP)):
            if self._settings.is_stated_on(ACCELERATE + flag):
                return engine
        name = f"{ACCELERATE}distributed_type"
        return (
            str(self._tool.meaning(_DISTRIBUTED_TYPES, name, default="no"))
            if self._settings.stated(name)
            else ""
        )

    @property
    def is_by_accelerate(self) -> bool:
        """Whether a change of sharding is one of Accelerate's keys."""
        return (
            self._found.maybe(self._by_accelerate) in (_FSDP, _DEEPSPEED) and not self._has_deepspeed_config
        )

    def _launch_is_known(self) -> bool:
        """`accelerate launch` falls back on a config in the user's home. An unseen launch may name one."""
        settings, tool = self._settings, self._tool
        if settings.unseen & {OWN, ACCELERATE}:
            return False
        launcher = settings.table.get(LAUNCHER)
        if launcher and launcher.value == "accelerate":
            return bool(self._by_accelerate()) or tool.key == AXOLOTL
        return bool(
            tool.has_own_launcher or PROGRAM in settings.table or self._by_accelerate() or tool.processes()
        )

    def _stated_engine(self) -> str:
        settings, launched = self._settings, self._by_accelerate()
        has_deepspeed = self._has_deepspeed_config or launched == _DEEPSPEED
        has_fsdp = bool(self._tool.fsdp_options()) or launched == _FSDP or self._tool.shards_on_loading()
        if has_deepspeed and has_fsdp:
            raise UnknownError("The files switch on both DeepSpeed and FSDP.")
        if has_deepspeed:
            settings.stated("deepspeed")
        return _DEEPSPEED if has_deepspeed else _FSDP if has_fsdp else _DDP if self._launch_is_known() else ""

    def engine(self) -> str:
        if engine := self._stated_engine():
            return engine
        if self._found.values.get("layout.zero") == 0:
            return _DDP
        is_named = ACCELERATE in self._settings.unseen
        if not is_named and self._tool.known("chips") == 1:
            return _DDP
        raise UnknownError(
            ""
            if is_named
            else "The launch decides how it is sharded. Give its script or Accelerate’s config."
        )

    def _fsdp_names(self, key: str) -> tuple[str, ...]:
        """The tool's own settings for FSDP win over Accelerate's."""
        return (FSDP + key,) if self._tool.fsdp_options() else (f"{ACCELERATE}fsdp_{key}",)

    def sharding(self) -> str | None:
        if not self._stated_engine() and self._found.values.get("layout.zero", 0) < 2:
            return None
        engine = self.engine()
        if engine != _FSDP:
            return _DEEPSPEED if engine == _DEEPSPEED else None
        if self._tool.shards_on_loading():
            return layout.FSDP2
        default = self._tool.fsdp_version() if self._tool.fsdp_options() else 1
        version = self._settings.count(*self._fsdp_names("version"), default=default)
        self._doubt_one_unit(version)
        return layout.FSDP1 if version == 1 else layout.FSDP2

    def _doubt_one_unit(self, version: int) -> None:
        """Unless it is told to wrap each layer, FSDP gathers the whole model at once."""
        options = self._tool.fsdp_options()
        if not options and not self._settings.stated(f"{ACCELERATE}fsdp_auto_wrap_policy"):
            self._found.not_understood("fsdp_auto_wrap_policy")
        is_wrapped = {"auto_wrap", "true"}.intersection(options) or self._settings.stated(
            f"{FSDP}auto_wrap_policy"
        )
        if options and version == 1 and not is_wrapped:
            self._tool.doubt("fsdp")

    def _strategy(self) -> tuple[int, bool]:
        settings, options = self._settings, self._tool.fsdp_options()
        if self._tool.shards_on_loading():
            return 3, False
        reshard = (self._tool.FSDP_RESHARD,) if options else self._fsdp_names("reshard_after_forward")
        is_fsdp1 = self._found.values.get("layout.sharding") == layout.FSDP1
        names = (*self._fsdp_names("sharding_strategy"), *reshard) if is_fsdp1 else reshard
        listed = next((option for option in options if option in _STRATEGIES), "true")
        strategy: tuple[int, bool] = settings.choice(_STRATEGIES, *names, default=listed)
        return strategy

    def zero(self) -> int:
        engine, stage = self.engine(), f"{DEEPSPEED}{ZERO}stage"
        if engine != _DEEPSPEED:
            return self._strategy()[0] if engine == _FSDP else 0
        if self._has_deepspeed_config and self._settings.word(stage) != "auto":
            return self._settings.count(stage, default=0, least=0)
        return self._settings.count(f"{ACCELERATE}zero_stage", default=2, least=0)

    def _offloaded_states(self) -> list[str]:
        settings = self._settings
        if not self._stated_engine() and not self._tool.known("layout.zero"):
            return []
        engine = self.engine()
        if engine == _FSDP:
            is_launched = self._by_accelerate() == _FSDP and settings.switch(
                f"{ACCELERATE}fsdp_offload_params"
            )
            is_away = is_launched or "offload" in self._tool.fsdp_options() or self._tool.offloads_fsdp()
            return ["optimizer", "weights"] if is_away else []
        for what in ("optimizer", "param") if engine == _DEEPSPEED else ():
            name = f"{DEEPSPEED}{ZERO}offload_{what}.device"
            if not self._has_deepspeed_config or self._tool.is_stated_as(name, "auto"):
                settings.table.pop(name, None)
                if launched := settings.get(f"{ACCELERATE}offload_{what}_device"):
                    settings.table[name] = launched
        return offloaded(self._found, DEEPSPEED) if engine == _DEEPSPEED else []

    def offload(self) -> list[str]:
        return [*self._offloaded_states(), *(["activations"] if self._tool.offloads_activations() else [])]

    def checkpoints(self) -> bool:
        """Whether FSDP does so, whatever Trainer is told."""
        if self._found.maybe(self._stated_engine) != _FSDP:
            return False
        if self._by_accelerate() == _FSDP and self._settings.is_stated_on(
            f"{ACCELERATE}fsdp_activation_checkpointing"
        ):
            return True
        return bool(self._tool.fsdp_options()) and self._settings.switch(f"{FSDP}activation_checkpointing")

    def degree(self, axis: str) -> int | None:
        return self._tool.degree(axis) or self._tool.stated_count(
            f"{ACCELERATE}parallelism_config_{axis}_size"
        )

    def tp(self) -> int:
        names = [DEEPSPEED + name for name in TP_SIZES]
        by_deepspeed = self._settings.stated(*names) and self._settings.count(*names, least=0)
        return self.degree("tp") or by_deepspeed or 1

    def cp(self) -> int:
        ulysses = self.degree("sp") or self._tool.stated_count(f"{DEEPSPEED}sequence_parallel_size") or 1
        return (self.degree("cp") or 1) * ulysses

    def replicas(self) -> int | None:
        if self._found.maybe(self._stated_engine) != _FSDP or not self._tool.known("layout.zero"):
            return None
        if self._strategy()[1]:
            if nodes := self._tool.stated_count(f"{ACCELERATE}num_machines", "nnodes", "env.NNODES"):
                return nodes
            raise UnknownError("Each node holds a whole copy, so layout.replicas is the number of nodes.")
        shards = self.degree("dp_shard")
        if shards and not self.degree("dp_replicate"):
            return max(1, int(self._tool.known("layout.dp")) // shards)
        return self.degree("dp_replicate")

    def _is_by(self, sharding: str) -> bool:
        return bool(
            self._found.values.get("layout.sharding") == sharding and self._found.maybe(self._stated_engine)
        )

    def overlap(self) -> bool | None:
        if self._is_by(layout.FSDP1):
            names = (*self._fsdp_names("backward_prefetch"), *self._fsdp_names("backward_prefetch_policy"))
            return self._settings.word(*names, default="no_prefetch") != "no_prefetch"
        if not self._is_by(_DEEPSPEED):
            return None
        is_third = self._tool.known("layout.zero") == 3
        name = f"{DEEPSPEED}{ZERO}overlap_comm"
        return (
            is_third
            if self._tool.is_stated_as(name, "auto")
            else self._settings.switch(name, default=is_third)
        )

    def grad_dtype(self) -> str | None:
        return self._settings.word(f"{DEEPSPEED}data_types.grad_accum_dtype") or None

    def sync_each_batch(self) -> bool | None:
        """Unless it is told to, Trainer reduces no gradient before a step's last microbatch."""
        if not (self._is_by(layout.FSDP1) or self._is_by(layout.FSDP2)):
            return None
        return not self._tool.uses_trainer or self._settings.is_stated_on(SYNC_EACH_BATCH)

    def bucket_size(self) -> int | None:
        if not self._is_by(_DEEPSPEED):
            return None
        name = f"{DEEPSPEED}{ZERO}reduce_bucket_size"
        return (
            0
            if self._settings.word(name) == "auto"
            else int(self._settings.number(name, default=DEFAULT_BUCKET))
        )
