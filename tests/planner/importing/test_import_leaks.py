"""A secret is planted at every place of every kind of file, and no output may hold it."""

import json
import random
import re

import pytest
from planner.importing import run_files
from planner.importing.run_files import imported
from planner.importing.stack import samples as stack
from planner_page.page_states import Visit, words

import shardwise
from shardwise import InputError
from shardwise_site.cli import main

SECRET = "hf_Zq7CanaryX91k"
URL = f"https://me:{SECRET}@example.org/{SECRET}?key={SECRET}"
DISGUISES = (SECRET, f" {SECRET} ", f'"{SECRET}"', URL, f"/home/{SECRET}/run.sh", f"{SECRET},1")
LINES = (
    f"export HF_TOKEN={SECRET}", f"source /keys/{SECRET}.sh", f"# {SECRET}", f"--my-key {SECRET} \\",
    f"my_key: {SECRET}", f"my_key: [{SECRET}", f'my_key = "{SECRET}"', f'"my_key": "{URL}",', f"{SECRET}: 1",
    f"my_key={SECRET} \\", f"--{SECRET} \\", f"  my_key ........ {SECRET}", f"Config param my_key: {SECRET}",
    f"base_config: {URL}", f"    config.training.my_key = '{SECRET}'",
)  # fmt: skip
LISTING = "".join(
    f"  {name} {'.' * 20} {value}\n"
    for name, value in {
        "num_layers": 2,
        "optimizer": "adam",
        "tensor_model_parallel_size": 2,
        "save": "x",
    }.items()
)
FOREIGN = "TOKEN=a swift sft --model b --tuner_type lora\n"
UNKNOWN = "torchrun --nproc_per_node 8 train.py --mode fast lora.rank=4\n"
FLAGS_YAML = (
    "MODEL_ARGS:\n  --tensor-model-parallel-size: 2\n  --recompute-granularity: full\n  --bf16: true\n"
)
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total\n"
# An error quotes a job file's or a config.json's own keys where it cannot use them, so those get only lines.
OWN_FORMATS = (run_files.JOB, run_files.CONFIG)
OTHERS = [text for text in run_files.SAMPLES if text not in OWN_FORMATS]
OTHERS += [LISTING + run_files.MEGATRON_LOG, FOREIGN, UNKNOWN, FLAGS_YAML, OUT_OF_MEMORY]
OTHERS += [
    f"{stack.AXOLOTL}adapter: lora\nlora_target_modules: [q_proj]\ndeepspeed: ds/zero.json\nrl: dpo\n",
    "accelerate launch --config_file a.yaml sft.py --model_name_or_path /m --optim adafactor --fsdp",
    f"{stack.SWIFT} --deepspeed zero2 --attn_impl sdpa",
    stack.ACCELERATE,
]
ANSWERS = {"hardware": "h100", "chips": "32"}


def in_words(text, chance):
    """Each word is once replaced and once extended. A recipe's name is used, to choose among recipes."""
    for word in re.finditer(r"(?<!def )(?<![\w.])[\w.]+", text):
        yield text[: word.start()] + chance.choice(DISGUISES) + text[word.end() :]
        yield text[: word.end()] + chance.choice(DISGUISES) + text[word.end() :]


def in_lines(text, planted=LINES):
    lines = text.split("\n")
    for at in range(len(lines)):
        yield from ("\n".join([*lines[:at], line, *lines[at:]]) for line in planted)


def library_says(text):
    try:
        result = imported(text)
        said = [repr(result), json.dumps(result.to_dict())]
        return " ".join([*said, repr(result.filled(ANSWERS))])
    except InputError as error:
        return str(error)


def leaks(output):
    return "canary" in output.lower()


@pytest.mark.parametrize("sample", range(len(OTHERS)))
def test_the_library_shows_no_secret(sample):
    chance, text = random.Random(sample), OTHERS[sample]
    planted = [*in_words(text, chance), *in_lines(text)]
    for one in chance.sample(planted, min(len(planted), 400)):
        assert not leaks(library_says(one)), one


@pytest.mark.parametrize("text", OWN_FORMATS, ids=["job", "config"])
def test_a_job_file_or_a_config_shows_no_value_of_another_key(text):
    keys = (
        f'"_name_or_path": "{URL}",',
        f'"_name_or_path": "/home/{SECRET}/model",',
        f'"token": "{SECRET}",',
    )
    for one in in_lines(text, (*(line for line in LINES if not line.startswith(SECRET)), *keys)):
        assert not leaks(library_says(one)), one


@pytest.mark.parametrize("sample", range(len(OTHERS)))
def test_the_command_and_the_page_show_no_secret(sample, tmp_path, capsys):
    chance, path = random.Random(sample), tmp_path / "file"
    planted = [*in_words(OTHERS[sample], chance), *in_lines(OTHERS[sample])]
    for one in chance.sample(planted, 12):
        path.write_text(one, encoding="utf-8")
        main(["import", str(path)])
        page = Visit()
        shown = words(page.drop(("file", one)))
        assert not leaks(f"{capsys.readouterr()} {shown} {page.link}"), one


def test_a_review_a_link_and_an_export_show_no_secret(tmp_path, capsys):
    script = run_files.SCRIPT.replace("srun", f"export KEY={SECRET}; TOKEN={SECRET} srun").replace(
        "--lr 3e-4", f"--hf-token $KEY --my-key {URL} --save /runs/{SECRET}"
    )
    (path := tmp_path / "run.sh").write_text(script, encoding="utf-8")
    names = "my-key,fp32-residual-connection"
    assert main(["review", str(path)]) != 0
    assert main(["review", str(path), "--ignore", names]) == 0
    assert main(["review", str(path), "--ignore", names, "--json"]) == 0
    page = Visit()
    page.drop(("run.sh", script))
    shown = words(page.answer({"ignore": names}))
    assert page.link["mode"] == "check"
    result = shardwise.estimate(imported(script).ignoring(names).job)
    exports = [shardwise.export(form, [result]) for form in ("job", "megatron")]
    assert not leaks(f"{capsys.readouterr()} {shown} {page.link} {exports}")


def test_a_pattern_of_layers_that_makes_no_model_is_not_quoted():
    settings = "model_name: default\ndecoder_block: glm5\nbase_emb_dim: 1024\nuse_indexer: true\n"
    result = imported(f"{settings}use_index_share: true\nindex_share_pattern: {SECRET}\n")
    assert any("attention_pattern" in note for note in result.notes)
    assert "canary" not in json.dumps(result.to_dict()).lower()


def test_the_search_for_the_secret_can_find_it():
    assert leaks(library_says(run_files.JOB.replace("h100", SECRET)))
