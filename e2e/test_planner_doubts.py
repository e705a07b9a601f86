"""Files that the planner page refuses, or takes only once the reader has dismissed a setting."""

from urllib.parse import unquote

import pytest
from accessibility import serious_findings
from planner_parts import finished
from playwright.sync_api import expect

SECRET = "hf_Zq7CanaryX91k"
SCRIPT = f"""\
#SBATCH --gres=gpu:h100:8
HF_TOKEN={SECRET} torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py --num-layers 24 --hidden-size 2048 \\
  --num-attention-heads 16 --vocab-size 32000 --position-embedding-type rope --seq-length 4096 --bf16 \\
  --micro-batch-size 1 --global-batch-size 64 --fp32-residual-connection --my-kernel {SECRET}
"""
RECIPES = """\
def llama3_8b():
    return Trainer.Config(training=TrainingConfig(max_context_length=4096))


def llama3_70b():
    return Trainer.Config(training=TrainingConfig(max_context_length=8192))
"""


@pytest.fixture
def reader(planner_at):
    return planner_at("model=llama-3-8b&hardware=h100&chips=8&B=65536")


def given(reader, name, text):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    reader.page.locator("#sw-file").set_input_files(file)
    return reader.page.locator("#sw-imported")


def test_a_doubt_withholds_the_verdict_and_stays_in_the_link(reader):
    report = given(reader, "run.sh", SCRIPT)
    expect(report.locator("p").first).to_contain_text("does not understand --fp32-residual-connection")
    expect(reader.page.locator("[data-step-time]")).to_be_hidden()
    assert "mode=check" not in reader.fragment()
    assert serious_findings(reader.page) == []
    report.get_by_role("button", name="Ignore them and go on").click()
    expect(report).to_contain_text("As you asked")
    expect(reader.page.locator("[data-step-time]")).to_be_visible()
    finished(reader)
    assert "my-kernel" in unquote(reader.fragment())
    assert SECRET not in reader.page.content() + reader.page.url


def test_a_refusal_names_the_software(reader):
    report = given(reader, "run.sh", f"swift rlhf --rlhf_type grpo --model {SECRET}")
    expect(report).to_contain_text("GRPO")
    assert SECRET not in reader.page.content()


def test_a_menu_takes_another_recipe(reader):
    report = given(reader, "recipes.py", f"from torchtitan.trainer import Trainer\n\n\n{RECIPES}")
    report.get_by_role("combobox", name="recipe").select_option("llama3_70b")
    expect(report.locator("table.origins")).to_contain_text("8,192")
