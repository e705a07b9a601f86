#!/bin/bash
# A launch script in the usual style, which leaves its cluster and its tokenizer to the environment.
TP=4
MBS=${MBS:-1}

MODEL=(
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336
  --num-attention-heads 32 --group-query-attention --num-query-groups 8
  --num-experts 8 --moe-router-topk 2
  --swiglu --normalization RMSNorm --position-embedding-type rope
  --disable-bias-linear --untie-embeddings-and-output-weights
  --tokenizer-type Llama2Tokenizer --tokenizer-model "$TOKENIZER"
)
LAYOUT=(
  --tensor-model-parallel-size $TP --sequence-parallel
  --pipeline-model-parallel-size 2
  --expert-model-parallel-size 4
  --recompute-granularity full --recompute-method uniform --recompute-num-layers 1
  --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather
  --moe-grouped-gemm --moe-token-dispatcher-type alltoall
)

torchrun --nproc_per_node 8 --nnodes "$(wc -l < hosts)" pretrain_gpt.py "${MODEL[@]}" "${LAYOUT[@]}" \
  --seq-length 4096 --micro-batch-size $MBS --global-batch-size 256 --bf16
