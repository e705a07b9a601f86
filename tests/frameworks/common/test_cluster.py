"""The chips that a launch asks for. None stands for a number that the script leaves to the cluster."""

import pytest

from shardwise.frameworks.common.read.cluster import CHIPS, HARDWARE, launch_of
from shardwise.frameworks.common.read.run_file import run_file_of

PROGRAM = "train.py --layers 2 --hidden 64 --batch 8 --length 128"
FOUR_NODES = "#!/bin/bash\n#SBATCH --nodes=4\n#SBATCH --gres=gpu:h100:8\n"


def launch(script, **others):
    text = script.replace("PROGRAM", PROGRAM)
    files = {f"{name}.sh": one.replace("PROGRAM", PROGRAM) for name, one in others.items()}
    return {name: one.value for name, one in launch_of(run_file_of("run.sh", text, files)).items()}


@pytest.mark.parametrize(
    ("script", "chips"),
    [
        ("torchrun --nproc_per_node 8 PROGRAM", 8),
        ("$LAUNCH --nnodes=2:2 --nproc-per-node=4 PROGRAM", 8),
        ("torchrun --nnodes 1:4 --nproc_per_node 8 PROGRAM", None),
        ("torchrun --nnodes $NODES --nproc_per_node 8 PROGRAM", None),
        ("export PET_NNODES=2; torchrun --nproc_per_node 8 PROGRAM", 16),
        ("torchrun --nproc_per_node 8 PROGRAM --nodes 4 --nnodes 4 --gpus 2", 8),
        ("docker run --gpus 2 image python PROGRAM", None),
        ("torchrun --nproc_per_node 8 PROGRAM\ntorchrun --nproc_per_node 1 tools/convert.py", 8),
        ("for n in 4 8; do torchrun --nproc_per_node $n PROGRAM; done", None),
        ("srun -N 4 torchrun --nproc_per_node 8 PROGRAM", 32),
        ("srun -N4 bash -c 'torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 PROGRAM'", 32),
        ("srun torchrun --nproc_per_node 8 PROGRAM", None),
        ("srun -N 2-4 torchrun --nproc_per_node 8 PROGRAM", None),
        ("srun -N 4 torchrun --nnodes 2 --nproc_per_node 8 PROGRAM", None),
        ("srun -N 2 --ntasks-per-node=4 python PROGRAM", 8),
        ("srun -n 24 python -u PROGRAM", 24),
        (f"{FOUR_NODES}srun python PROGRAM", 32),
        (f"{FOUR_NODES}#SBATCH --ntasks-per-node=4\nsrun python PROGRAM", 16),
        (f"{FOUR_NODES}srun -N 2 torchrun --nproc_per_node gpu PROGRAM", 16),
        (f"{FOUR_NODES}IP=$(srun -N 1 -n 1 hostname)\nsrun torchrun --nproc_per_node 8 PROGRAM", 32),
        (f"{FOUR_NODES}srun torchrun --nnodes ${{SLURM_NNODES:-1}} --nproc_per_node 8 PROGRAM", 32),
        (f"{FOUR_NODES}torchrun --nproc_per_node 8 PROGRAM", None),
        (f"{FOUR_NODES}echo start\n#SBATCH --nodes=9\nsrun python PROGRAM", 32),
        ("#SBATCH --gpus=32\nsrun torchrun --nnodes ${SLURM_NNODES:-1} --nproc_per_node 8 PROGRAM", None),
        ("N=3\nsbatch <<END\n#!/bin/bash\n#SBATCH -N $N\nsrun torchrun --nproc_per_node 8 PROGRAM\nEND", 24),
        ("deepspeed --num_gpus 8 PROGRAM", 8),
        ("deepspeed --hostfile hosts --num_gpus 8 PROGRAM", None),
        ("deepspeed -H hosts --num_nodes 2 --num_gpus 8 PROGRAM", 16),
        ("deepspeed --exclude=node1 --num_nodes 2 --num_gpus 8 PROGRAM", None),
        ("mpirun -np 16 --hostfile hosts python PROGRAM", 16),
        ("mpirun --hostfile hosts torchrun --nproc_per_node 8 PROGRAM", None),
        ("NGPU=4 ./run_train.sh --training.steps 5", 4),
        ("export NGPU=8; NGPU=1 python download.py --all --fast --now; ./run_train.sh", 8),
    ],
)
def test_the_chips(script, chips):
    assert launch(script).get(CHIPS) == chips


def test_the_options_of_sbatch_win_over_the_lines_of_its_script():
    job = f"{FOUR_NODES}srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 PROGRAM"
    assert launch("sbatch -N 16 jobs/job.sh", job=job) == {CHIPS: 128, HARDWARE: "h100"}
