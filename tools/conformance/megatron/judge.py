"""Put exports to Megatron-LM's own checks, with no GPU. Run it in Megatron-LM's Python, with no network.

    python judge.py megatron_plan.sh ...

Each file gets one line of JSON, in order. The flags, the environment and the number of GPUs are those of
the file's own launch command. They go through `validate_args`, the validation of the run's whole
configuration and `initialize_model_parallel` in a fake world. Then the first and the last rank build their
parts of the model on the meta device, and count their parameters.
"""

import contextlib
import io
import json
import logging
import os
import re
import subprocess
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any, NamedTuple

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)

import megatron.training.arguments as arguments  # noqa: E402
import stand_ins  # noqa: E402
import torch  # noqa: E402
from megatron.core import parallel_state  # noqa: E402
from megatron.core.process_groups_config import ProcessGroupCollection  # noqa: E402
from megatron.training import argument_utils  # noqa: E402
from megatron.training.vocab_utils import calculate_padded_vocab_size  # noqa: E402
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: E402

# A function takes torchrun's place, and prints the environment and the words that it was given.
_LAUNCH = r"""torchrun() { env -0; printf '%s\0' -- "$@"; }; source "$1" && launch_on_mock_data"""


class Launch(NamedTuple):
    environment: dict[str, str]
    nodes: int
    processes: int  # on this node
    flags: list[str]  # of the training script


def read_launch(path: str, node: int) -> Launch:
    cluster = {"PATH": os.defpath, "NODE_RANK": str(node), "MASTER_ADDR": "localhost"}
    printed = subprocess.run(
        ["bash", "-c", _LAUNCH, "bash", path], env=cluster, capture_output=True, check=True
    )
    words = printed.stdout.decode().split("\0")[:-1]
    variables, command = words[: words.index("--")], words[words.index("--") + 1 :]
    script = next(place for place, word in enumerate(command) if word.endswith(".py"))
    launcher = dict(zip(command[:script:2], command[1:script:2], strict=True))
    environment = dict(variable.split("=", 1) for variable in variables)
    return Launch(
        environment, int(launcher["--nnodes"]), int(launcher["--nproc-per-node"]), command[script + 1 :]
    )


def parameters_held(run: Any, world_size: int, rank: int) -> int:
    """Make the process groups and the model chunks of one rank."""
    config = run.model.transformer
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=rank, world_size=world_size)
    parallel_state.initialize_model_parallel(
        config.tensor_model_parallel_size,
        config.pipeline_model_parallel_size,
        config.virtual_pipeline_model_parallel_size,
        context_parallel_size=config.context_parallel_size,
        expert_model_parallel_size=config.expert_model_parallel_size,
        expert_tensor_parallel_size=config.expert_tensor_parallel_size,
        num_distributed_optimizer_instances=run.ddp.num_distributed_optimizer_instances,
        create_gloo_process_groups=False,
    )
    groups = ProcessGroupCollection.use_mpu_process_groups()
    builder = run.model.get_builder_cls()(run.model)
    chunks = config.virtual_pipeline_model_parallel_size
    turns = range(chunks or 1)
    with torch.device("meta"), stand_ins.OnMeta():
        models = [
            builder.build_model(
                groups,
                pre_process=groups.pp.rank() == 0 and turn == turns[0],
                post_process=groups.pp.rank() == groups.pp.size() - 1 and turn == turns[-1],
                vp_stage=turn if chunks else None,
            )
            for turn in turns
        ]
    parallel_state.destroy_model_parallel()
    torch.distributed.destroy_process_group()
    return sum(weight.numel() for model in models for weight in model.parameters())


def judge(path: str) -> dict[str, Any]:
    launch = read_launch(path, 0)
    world_size = (launch.nodes - 1) * launch.processes + read_launch(path, launch.nodes - 1).processes
    os.environ.update(launch.environment, WORLD_SIZE=str(world_size), RANK="0")
    sys.argv = ["pretrain", *launch.flags]
    (capability,) = re.findall(r"^# .*compute capability (\d+)", Path(path).read_text("utf-8"), re.MULTILINE)
    stand_ins.pretend_gpu(int(capability))
    verdict: dict[str, Any] = {"outcome": "refused", "peak_memory_bytes": None, "message": "", "stubbed": []}
    try:
        args = arguments.parse_args()
        verdict["stubbed"] = stand_ins.stubbed(args)
        arguments.validate_args(args)
        data = argument_utils.gpt_data_config_from_args(args)
        run = argument_utils.pretrain_cfg_container_from_args(args, data_cfg=data)
        run.validate()
        run.finalize()
        run.model.vocab_size = calculate_padded_vocab_size(
            args.vocab_size, args.make_vocab_size_divisible_by, args.tensor_model_parallel_size, False
        )
        run.model.transformer.perform_initialization = False
        held = [parameters_held(run, world_size, rank) for rank in (0, world_size - 1)]
    except (Exception, SystemExit) as refusal:
        where = traceback.extract_tb(refusal.__traceback__)[-1]
        return verdict | {"message": f"{where.name}: {str(refusal) or where.line}"}
    return verdict | {"outcome": "accepted", "parameters": held}


def main() -> None:
    stand_ins.pretend_packages()
    for path in sys.argv[1:]:
        # Megatron-LM keeps its settings in globals and takes long to import, so each file gets a fork.
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        with contextlib.redirect_stdout(io.StringIO()):
            verdict = judge(path)
        print(json.dumps(verdict), flush=True)
        os._exit(0)


if __name__ == "__main__":
    main()
