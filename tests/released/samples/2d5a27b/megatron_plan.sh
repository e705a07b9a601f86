# Settings for Megatron-LM, from Shardwise. They follow megatron-core 0.21.0.
# The estimate of these settings: 3.68 s a step, 50.5% MFU, and 77.8 GB a chip, which fits with 298
# MB to spare; the run costs 998,382 at 2 a chip-hour.
#
# For shardwise import, what these settings cannot say:
#   hardware = "h100"
#   tokens = 2000000000000.0
#   price_per_chip_hour = 2.0

# For GPUs of compute capability 9.0.
SHARDWISE_PLAN='LLaMA-3 70B on 1,024 × H100'
export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
export CUDA_DEVICE_MAX_CONNECTIONS=1

# The model's sizes. Its rotary base, its norms' epsilon, its kind of activation function and its
# router's scoring are left to you.
MODEL_ARGS=(
  --num-layers 80
  --hidden-size 8192
  --ffn-hidden-size 28672
  --num-attention-heads 64
  --group-query-attention
  --num-query-groups 8
  --kv-channels 128
  --swiglu
  --normalization RMSNorm
  --disable-bias-linear
  --position-embedding-type rope
  --max-position-embeddings 8192
  --vocab-size 128256
  --untie-embeddings-and-output-weights
  --attention-dropout 0
  --hidden-dropout 0
)

PARALLELISM_ARGS=(
  --tensor-model-parallel-size 4
  --pipeline-model-parallel-size 4
  --context-parallel-size 1
  --sequence-parallel
  --seq-length 8192
  --micro-batch-size 1
  --global-batch-size 512
  --pipeline-model-parallel-layout 'Et|(t|)*77,t*2|L'
  --use-distributed-optimizer
  --bf16
  --accumulate-allreduce-grads-in-fp32
  --cross-entropy-loss-fusion
  --cross-entropy-fusion-impl te
  --no-create-attention-mask-in-dataloader
  --overlap-grad-reduce
  --overlap-param-gather
  --tp-comm-overlap
)

# Source this file in a checkout of Megatron-LM, and call launch_on_mock_data on each of the 128
# nodes, with NODE_RANK and MASTER_ADDR set. It needs Apex and Transformer Engine 2.19 or later.
# Data parallelism has no flag: a world size of 1,024 leaves 64 ranks for it.
launch_on_mock_data() {
  torchrun --nnodes 128 --nproc-per-node 8 \
    --node-rank "${NODE_RANK:?}" --master-addr "${MASTER_ADDR:?}" --master-port "${MASTER_PORT:-29500}" \
    pretrain_gpt.py "${MODEL_ARGS[@]}" "${PARALLELISM_ARGS[@]}" \
    --tokenizer-type NullTokenizer --mock-data \
    --train-iters 10 --lr 1e-4 --eval-iters 0 --log-interval 1 "$@"
}
