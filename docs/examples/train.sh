#!/bin/bash
# A made-up launch script for the docs: LLaMA-3 8B in Megatron-LM, on four nodes of eight GPUs.
#SBATCH --nodes=4
#SBATCH --gpus-per-node=8

export CUDA_DEVICE_MAX_CONNECTIONS=1
TP=${TP:-8}

MODEL=(
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336
  --num-attention-heads 32 --group-query-attention --num-query-groups 8
  --swiglu --normalization RMSNorm --disable-bias-linear --position-embedding-type rope
  --vocab-size 128256 --untie-embeddings-and-output-weights --attention-dropout 0 --hidden-dropout 0
)

LAYOUT=(
  --tensor-model-parallel-size "$TP" --sequence-parallel --tp-comm-overlap
  --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather
  --recompute-granularity full --recompute-method uniform --recompute-num-layers 1
  --seq-length 8192 --micro-batch-size 1 --global-batch-size 128 --bf16
  --cross-entropy-loss-fusion --cross-entropy-fusion-impl te
)

srun torchrun --nnodes "$SLURM_NNODES" --nproc_per_node 8 pretrain_gpt.py \
  "${MODEL[@]}" "${LAYOUT[@]}" --train-iters 50000 --lr 3e-4
