"""Small files of Hugging Face's stack, written for these tests, and a way to read them under their names."""

import yaml

from shardwise import import_files

MODEL = "Qwen/Qwen2.5-7B-Instruct"
TRL = f"model_name_or_path: {MODEL}\ndataset_text_field: text\n"
AXOLOTL = f"base_model: {MODEL}\ndatasets:\n  - path: notes\nattn_implementation: flash_attention_2\n"
LLAMA_FACTORY = f"model_name_or_path: {MODEL}\ndo_train: true\ncutoff_len: 2048\nbf16: true\n"
LLAMA_FACTORY_V1 = f"model: {MODEL}\nmodel_class: llm\ntrain_dataset: notes.yaml\n"
SWIFT = f"NPROC_PER_NODE=2 swift sft --model {MODEL} --torch_dtype bfloat16 --max_length 2048"
TRAINER = f"torchrun --nproc_per_node 4 train.py --model_name_or_path {MODEL} --model_max_length 512 --bf16"
ACCELERATE = """\
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: bf16
num_machines: 2
num_processes: 16
fsdp_config:
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_version: 2
"""
ZERO_3 = """\
{"train_batch_size": "auto", "bf16": {"enabled": "auto"},
 "zero_optimization": {"stage": 3, "reduce_bucket_size": "auto", "offload_optimizer": {"device": "cpu"}}}
"""
HEADER = """\
***** Running training *****
  Num examples = 51,200
  Num Epochs = 1
  Instantaneous batch size per device = 4
  Total train batch size (w. parallel, distributed & accumulation) = 64
  Gradient Accumulation steps = 2
  Total optimization steps = 800
"""


def progress(seconds, total=800):
    """As tqdm and Trainer write it, with an evaluation after the second step."""
    lines = [f"\r  0%|          | 0/{total} [00:00<?, ?it/s]"]
    for step, figure in enumerate(seconds, 1):
        rate = f"{figure:5.2f}s/it" if figure > 1 else f"{1 / figure:5.2f}it/s"
        lines.append(f"\r  1%|▏         | {step}/{total} [00:{step:02}<30:00, {rate}]")
        lines.append("\r{'loss': '1.25', 'learning_rate': '1e-05', 'epoch': '0.01'}\n")
        if step == 2:
            lines += [f"\r 10%|█         | {done}/40 [00:01<00:09, 20.00it/s]\x1b[A\n" for done in range(41)]
    return "".join(lines)


def read(*texts, **answers):
    """A text may come with its name, as a pair. An answer's `__` stands for a dot."""
    files = [text if isinstance(text, tuple) else (f"file{at}", text) for at, text in enumerate(texts)]
    given = {key.replace("__", "."): value for key, value in answers.items()}
    return import_files([(name, text.encode()) for name, text in files], given)


def with_keys(text, **keys):
    return yaml.safe_dump(yaml.safe_load(text) | keys)


def values(result):
    """The job's keys, the layout's and those of `finetune`, side by side."""
    return result.job | result.job.get("layout", {}) | result.job.get("finetune", {})


def holds(result, **expected):
    found = {key: values(result).get(key) for key in expected}
    assert found == expected, found
