# For axolotl train.
base_model: Qwen/Qwen3-8B
datasets:
  - path: notes.jsonl
    type: chat_template

adapter: qlora
load_in_4bit: true
lora_r: 16
lora_alpha: 32
lora_target_linear: true

sequence_len: 8192
sample_packing: true
micro_batch_size: 1
gradient_accumulation_steps: 8
gradient_checkpointing: true
attn_implementation: flash_attention_2
learning_rate: 0.0002
