"""The files of Hugging Face's stack, read by the page's own Python."""

from planner_parts import finished, send, text
from playwright.sync_api import expect

SETTINGS = """\
base_model: Qwen/Qwen2.5-7B-Instruct
adapter: lora
lora_r: 16
lora_target_modules: 'model.layers.[\\d]+.self_attn.(q|v)_proj'
sequence_len: 2048
micro_batch_size: 1
gradient_accumulation_steps: 8
gradient_checkpointing: true
deepspeed: mine/stage2.json
"""
DEEPSPEED = '{"train_batch_size": "auto", "zero_optimization": {"stage": 2}}'


def test_a_config_asks_for_the_file_that_it_names_and_is_reviewed_in_its_own_keys(open_reader, site):
    reader = open_reader(f"{site}planner.html")
    report = reader.page.locator("#sw-imported")
    send(reader, "drop", SETTINGS, "lora.yml")
    expect(report).to_contain_text("Drop stage2.json too")
    send(reader, "drop", DEEPSPEED, "stage2.json")
    expect(report).to_contain_text("DeepSpeed settings")
    report.locator('[name="hardware"]').select_option("h100")
    report.locator('[name="chips"]').fill("4")
    report.get_by_role("button", name="Use these values").click()
    expect(report.get_by_role("button", name="Use these values")).to_have_count(0)
    finished(reader)
    assert text(reader, "answer").startswith("It fits")
    assert "tool=axolotl" in reader.fragment()
    expect(reader.page.locator("main")).to_contain_text("micro_batch_size: 1")
