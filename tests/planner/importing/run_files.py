"""Small files of each kind, written for these tests."""

from shardwise import import_files

SCRIPT = """\
#!/bin/bash
#SBATCH --nodes=4
#SBATCH --gres=gpu:h100:8
TP=${TP:-2}
LAYERS=$((4 * 6))
MODEL=(--num-layers $LAYERS --hidden-size 2048 --num-attention-heads 16  # 128 wide
       --swiglu --ffn-hidden-size 5504 --vocab-size 32000 --normalization RMSNorm --disable-bias-linear
       --position-embedding-type rope --untie-embeddings-and-output-weights)
srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 pretrain_gpt.py "${MODEL[@]}" \\
    --tensor-model-parallel-size $TP --pipeline-model-parallel-size=4 \\
    --num-layers-per-virtual-pipeline-stage 2 --sequence-parallel --use-distributed-optimizer \\
    --seq-length 4096 --micro-batch-size 2 --global-batch-size 256 --train-iters 1000 --bf16 --lr 3e-4 \\
    --recompute-activations --fp32-residual-connection
"""
MEGATRON_LOG = "".join(
    f" iteration {step:8}/    1000 | consumed samples: {256 * step} | elapsed time per iteration (ms): {ms}"
    " | global batch size:   256 | lm loss: 9.1 |\n"
    for step, ms in enumerate((31000.0, 2900.0, 2504.0, 2500.0, 9000.0, 2498.0), 1)
) + "".join(
    f"[Rank {rank}] (after 1 iterations) memory (MB) | allocated: 9.0 | max allocated: {peak} | reserved: 1\n"
    for rank, peak in ((0, 20480.0), (8, 30720.0))
)
TOML = """\
[model]
name = "llama3"
flavor = "70B"

[training]
local_batch_size = 4
seq_len = 8192

[parallelism]
data_parallel_shard_degree = 16
data_parallel_replicate_degree = 2
tensor_parallel_degree = 4

[activation_checkpoint]
mode = "full"
"""
TITAN_LOG = "[rank0]:[titan] - root - INFO - CUDA capacity: NVIDIA H200 with 139.72GiB memory\n" + "".join(
    f"[rank0]:[titan] - root - INFO - \x1b[31mstep: {step:2}  \x1b[32mloss:  8.1  memory: 60.00GiB(42.9%)  "
    f"tps: {rate:,}  mfu: 40%\n"
    for step, rate in ((1, 90), (10, 700), (20, 1024), (30, 1024))
)
RECIPE = """\
from torchtitan.trainer import Trainer

LENGTH = 2 * 2048


def qwen3_debugmodel():
    return Trainer.Config(training=TrainingConfig(max_context_length=128))


def qwen3_32b(sequences=2):
    config = qwen3_debugmodel()
    config.model = build_model_config("32B")
    config.training.max_context_length = LENGTH
    config.training.num_tokens_per_microbatch_per_dp_rank = sequences * LENGTH
    config.parallelism.tensor_parallel_degree = 2
    config.parallelism.context_parallel_degree = int(os.environ["CP"])
    config.activation_remat = None
    return config
"""
YML = """\
base_config: "base.yml"
model_name: 'mixtral-8x7b'  # as published
per_device_batch_size: 0.5
max_target_length: 8192
gradient_accumulation_steps: 3
ici_tensor_parallelism: 4
ici_expert_parallelism: 2
remat_policy: save_qkv_proj
scan_layers: false
"""
XPK = """\
xpk workload create --tpu-type=v5p-128 --num-slices=2 \\
  --command "cd /app && python3 -m MaxText.train my.yml max_target_length=4096 steps=50 remat_policy=full"
"""
DEEPSPEED = """\
{
  "train_batch_size": 512,
  "train_micro_batch_size_per_gpu": 4,
  "gradient_accumulation_steps": 8,
  "bf16": {"enabled": true},
  "zero_optimization": {"stage": 2, "offload_optimizer": {"device": "cpu"}, "zero_hpz_partition_size": 8}
}
"""
NCCL = "".join(
    f"#  Rank {rank} Group 0 Pid 7 on node{rank // 2} device {rank % 2} [0x1b] NVIDIA H100 80GB HBM3\n"
    for rank in range(4)
) + (
    "#     size      count   type  redop  root    time  algbw  busbw #wrong    time  algbw  busbw #wrong\n"
    "      1024        256  float    sum    -1   20.48   0.05   0.08      0   20.48   0.05   0.08      0\n"
    "1000000000  250000000  float    sum    -1   10000 100.00 150.00      0   12500  80.00 120.00      0\n"
)
CONFIG = """\
{"model_type": "llama", "num_hidden_layers": 24, "hidden_size": 2048, "intermediate_size": 5504,
 "num_attention_heads": 16, "vocab_size": 50000, "tie_word_embeddings": false}
"""
JOB = 'model = "llama-3-8b"\nhardware = "h100"\nchips = 8\nseq_len = 4096\n\n[layout]\ntp = 2\n'
SAMPLES = (SCRIPT, MEGATRON_LOG, TOML, TITAN_LOG, RECIPE, YML, XPK, DEEPSPEED, NCCL, CONFIG, JOB)


def imported(*texts):
    """The names say nothing of the kind."""
    return import_files((f"file{at}", text.encode()) for at, text in enumerate(texts))


def chosen(result, *keys):
    values = result.job | result.job.get("layout", {})
    return tuple(values.get(key) for key in keys)
