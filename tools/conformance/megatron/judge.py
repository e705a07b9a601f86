"""Put exports to Megatron-LM itself, with no GPU. Run it in Megatron-LM's Python, with no network.

    python judge.py megatron_plan.sh ...

Each file gets one line of JSON, in order. The flags, the environment and the number of GPUs are those of
the file's own launch command. A rank of each different pipeline stage then trains for two steps in a fake
world, at the model's full size, on tensors that hold nothing.

Transformer Engine's Python runs as it is, with stand-ins for the kernels, which each record names. So what a
kernel refuses was only read: for attention, in cuDNN's frontend 1.35. The forward step and the data are the
judge's own, since the wheel has no pretrain_gpt.py.
"""

import gc
import json
import logging
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

sys.path.append(str(Path(__file__).parents[1] / "simulated"))

import gpu
import stand_ins
from forks import in_a_fork

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
stand_ins.install()

import training_script  # noqa: E402

gpu.rename_types()
gc.freeze()  # or each fork would copy all that was imported

# A function takes torchrun's place, and prints the environment and the words that it was given.
_LAUNCH = r"""torchrun() { env -0; printf '%s\0' -- "$@"; }; source "$1" && launch_on_mock_data"""


class TorchrunCommand(NamedTuple):
    environment: dict[str, str]
    nodes: int
    processes: int  # on this node
    flags: list[str]  # of the training script


def read_launch(path: str, node: int) -> TorchrunCommand:
    cluster = {"PATH": os.defpath, "NODE_RANK": str(node), "MASTER_ADDR": "localhost"}
    printed = subprocess.run(
        ["bash", "-c", _LAUNCH, "bash", path], env=cluster, capture_output=True, check=True
    )
    words = printed.stdout.decode().split("\0")[:-1]
    variables, command = words[: words.index("--")], words[words.index("--") + 1 :]
    script = next(place for place, word in enumerate(command) if word.endswith(".py"))
    launcher = dict(zip(command[:script:2], command[1:script:2], strict=True))
    environment = dict(variable.split("=", 1) for variable in variables)
    return TorchrunCommand(
        environment, int(launcher["--nnodes"]), int(launcher["--nproc-per-node"]), command[script + 1 :]
    )


def _configured(path: str, rank: int) -> tuple[Any, Any]:
    launch, text = read_launch(path, 0), Path(path).read_text("utf-8")
    world_size = (launch.nodes - 1) * launch.processes + read_launch(path, launch.nodes - 1).processes
    os.environ.update(launch.environment, WORLD_SIZE=str(world_size), RANK=str(rank))
    sys.argv = ["pretrain", *launch.flags, "--train-iters", str(training_script.STEPS)]
    ((major, minor, rest),) = re.findall(r"^# .*compute capability (\d+)\.(\d)(.*)", text, re.MULTILINE)
    vars(gpu.PROPERTIES).update(
        major=int(major), minor=int(minor), multicast="NVSwitch" in rest and major != "8"
    )
    return training_script.configuration()


def _survey(path: str) -> dict[str, Any]:
    args, run = _configured(path, 0)
    ranks = training_script.distinct_ranks(args, run)
    return {"stubbed": stand_ins.stubbed(args), "ranks": ranks, "graphs": args.cuda_graph_impl != "none"}


def judge(path: str) -> dict[str, Any]:
    survey, trained = in_a_fork(lambda: _survey(path)), []
    verdict = {"outcome": "refused", "peak_memory_bytes": None, "stubbed": survey.get("stubbed", [])}
    if "message" in survey:
        return verdict | {"message": survey["message"]}
    for rank in survey["ranks"]:
        trained.append(in_a_fork(lambda rank=rank: training_script.train(*_configured(path, rank))._asdict()))
        if "message" in trained[-1]:
            return verdict | {"message": f"Rank {rank}, in {trained[-1]['message']}"}
    return verdict | {
        "outcome": "accepted",
        "message": "",
        # A graph is captured only after these steps, and takes more.
        "peak_memory_bytes": None if survey["graphs"] else max(one["peak_memory_bytes"] for one in trained),
        "parameters": [trained[0]["parameters"], trained[-1]["parameters"]],
    }


if __name__ == "__main__":
    for exported in sys.argv[1:]:
        print(json.dumps(judge(exported)), flush=True)
    os._exit(0)  # Triton's bindings would list all that the frozen objects hold.
