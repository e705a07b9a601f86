"""How many ranks a command starts, by the options of torchrun, DeepSpeed, Accelerate, MPI and Slurm."""

import re
from itertools import pairwise

from shardwise.frameworks.common.read.launch_command import after_program
from shardwise.inputs.flags import flags_of
from shardwise.inputs.settings import Setting, Settings, Table, UnknownError, as_number
from shardwise.inputs.shell.words import Word
from shardwise.inputs.slurm import options_in

_LAUNCHERS = {
    "sbatch": "sbatch", "salloc": "sbatch", "srun": "srun", "mpirun": "mpirun", "mpiexec": "mpirun",
    "torchrun": "torchrun", "torch.distributed.run": "torchrun", "torch.distributed.launch": "torchrun",
    "ft_launcher": "torchrun", "deepspeed": "deepspeed", "accelerate": "accelerate",
}  # fmt: skip
# These end a launcher's options, and have options of their own.
_OTHER_PROGRAMS = re.compile(
    r"python[\d.]*|bash|sh|docker|singularity|apptainer|enroot|nsys|numactl|conda|uv|env"
)
_CHOOSES_HOSTS = re.compile(r"(?:--hostfile|--include|--exclude|-H|-i|-e)\b")
# These variables stand in for torchrun's options.
_TORCHRUN_VARIABLES = {"PET_NNODES": "nnodes", "PET_NPROC_PER_NODE": "nproc_per_node"}


def _options_by_launcher(commands: list[list[Word]]) -> dict[str, list[Word]]:
    """Each command starts the next. What follows a program is that program's, whatever it looks like."""
    options: dict[str, list[Word]] = {}
    for words in commands:
        launcher = ""
        for word in words[: len(words) - len(after_program(words))] or words:
            name = word.text.rpartition("/")[2]
            if not word.text.startswith("-") and (name in _LAUNCHERS or _OTHER_PROGRAMS.fullmatch(name)):
                launcher = _LAUNCHERS.get(name, "")
            elif re.match(r"--n(?:nodes|proc[-_]per[-_]node)\b", word.text):
                launcher = "torchrun"  # by whatever name it was started
            options.setdefault(launcher, []).append(word)
    return options


class Ranks:
    """Each count raises `UnknownError` where the script leaves it to the cluster."""

    def __init__(
        self, commands: list[list[Word]], asked: Table, variables: dict[str, list[Word]], *, in_manifest: bool
    ) -> None:
        """`asked` holds the #SBATCH lines. A manifest's platform may run its command on many nodes."""
        self._in_manifest = in_manifest
        self._options = _options_by_launcher(commands)
        self.slurm = asked | options_in(self._options.get("sbatch", []))
        self._is_batch = bool(self.slurm)
        step = options_in(self._options.get("srun", []))
        if "nodes" in step and "ntasks" not in step:
            self.slurm.pop("ntasks", None)
        if "ntasks" in step:
            self.slurm.pop("ntasks_per_node", None)
        self.slurm |= step
        stated = {
            name: Setting(variables[name][0].text, variables[name][0].source, name)
            for name in (*_TORCHRUN_VARIABLES, "NGPU")  # torchtitan's run_train.sh reads the last
            if variables.get(name)
        }
        table = {_TORCHRUN_VARIABLES.get(name, name): setting for name, setting in stated.items()}
        for launcher in ("accelerate", "deepspeed", "torchrun"):
            table |= flags_of(self._options.get(launcher, []))
        self.settings = Settings(table | {f"slurm.{name}": one for name, one in self.slurm.items()})

    @property
    def has_launcher(self) -> bool:
        return bool(self._options.keys() - {"", "sbatch"})

    def _stated(self, name: str) -> int | None:
        return self.settings.count(name) if name in self.settings.table else None

    def _slurm_nodes(self) -> int:
        if nodes := self._stated("slurm.nodes"):
            return nodes
        tasks, each = self._stated("slurm.ntasks"), self._stated("slurm.ntasks_per_node")
        if tasks and each and tasks % each == 0:
            return tasks // each
        # Without #SBATCH lines, srun takes the nodes of an allocation that was made elsewhere.
        if not self._is_batch or (tasks or 1) > 1 or self.slurm.keys() & {"gpus", "nodelist"}:
            raise UnknownError
        return 1

    def _nodes(self, name: str) -> int:
        """The nodes of a launcher that is started on each. torchrun takes a range for an elastic run."""
        is_spread = "srun" in self._options
        if name in self.settings.table:
            least, _, most = self.settings.word(name).partition(":")
            if not re.fullmatch("[1-9][0-9]{0,8}", least) or most not in ("", least):
                raise UnknownError
            allotted = as_number(self.slurm["nodes"].value) if is_spread and "nodes" in self.slurm else None
            if allotted not in (None, int(least)):
                raise UnknownError
            return int(least)
        if self._in_manifest and "standalone" not in self.settings.table:
            raise UnknownError  # Kubeflow, for one, gives torchrun its nodes through the environment.
        is_ranked = "node_rank" in self.settings.table and not (is_spread or self._is_batch)
        if is_ranked and self.settings.word("node_rank") != "0":
            raise UnknownError  # It is one node of several, and the platform says how many.
        nodes = self._slurm_nodes() if is_spread or self._is_batch else 1
        is_alone = not is_spread or "standalone" in self.settings.table
        if (nodes > 1 and is_alone) or "mpirun" in self._options:
            raise UnknownError
        return nodes

    def _of_torchrun(self) -> int:
        each = self.settings.table.get("nproc_per_node")
        if each is None:
            raise UnknownError  # Platforms set it through the environment.
        # Words such as gpu and auto, and counts from nvidia-smi, mean every GPU that Slurm gives.
        is_counted = as_number(each.value[0] if isinstance(each.value, list) else each.value)
        return self._nodes("nnodes") * self.settings.count(
            "nproc_per_node" if is_counted else "slurm.gpus_per_node"
        )

    def _included(self) -> int | None:
        """The GPUs that DeepSpeed's `--include` lists, if it lists them for every host."""
        hosts = self.settings.word("include").split("@")
        is_listed = all(re.fullmatch(r"[\w.-]+:\d+(,\d+)*", host) for host in hosts)
        return sum(host.count(",") + 1 for host in hosts) if is_listed else None

    def _of_deepspeed(self) -> int:
        chosen = {
            word.text.partition("=")[0]
            for word in self._options["deepspeed"]
            if _CHOOSES_HOSTS.match(word.text)
        }
        if chosen - {"--hostfile", "-H"} == {"--include"} and (slots := self._included()):
            return slots
        # A hostfile is not read, but --num_nodes says how many of its hosts are taken.
        if chosen - {"--hostfile", "-H"} or (chosen and "num_nodes" not in self.settings.table):
            raise UnknownError
        return self._nodes("num_nodes") * self.settings.count("num_gpus", "num_accelerators")

    def _of_mpi(self) -> int:
        for option, value in pairwise(self._options["mpirun"]):
            if option.text in ("-np", "--np", "-n", "--n"):
                self.settings.table["np"] = Setting(value.text, value.source, option.text, is_flag=True)
        return self.settings.count("np")

    def _of_slurm(self) -> int | None:
        """A rank for each task. A task that is alone on its node takes all of the node's GPUs."""
        tasks, each = self._stated("slurm.ntasks"), self._stated("slurm.ntasks_per_node")
        if not tasks and each and each > 1:
            tasks = self._slurm_nodes() * each
        if gpus := self._stated("slurm.gpus_per_task"):
            return gpus * (tasks or self._slurm_nodes())
        if tasks and tasks > 1 and each != 1 and tasks != self._stated("slurm.nodes"):
            if self._stated("slurm.gpus") not in (None, tasks):
                raise UnknownError
            if "nodes" in self.slurm or each or "gpus_per_node" not in self.slurm:
                return tasks
        if gpus := self._stated("slurm.gpus_per_node"):
            return self._slurm_nodes() * gpus
        return self._stated("slurm.gpus")

    def count(self) -> int | None:
        """None if nothing in the command bears on it."""
        if "torchrun" in self._options:
            return self._of_torchrun()
        if "deepspeed" in self._options:
            return self._of_deepspeed()
        if "accelerate" in self._options:
            return self.settings.count("num_processes")
        if "mpirun" in self._options:
            return self._of_mpi()
        if "NGPU" in self.settings.table:
            return self._nodes("nnodes") * self.settings.count("NGPU")
        return self._of_slurm()
