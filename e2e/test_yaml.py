"""PyYAML comes with the planner's code, by each way in which that reaches a browser."""

import pytest
from playwright.sync_api import expect

HAS_SNAPSHOT = "Object.keys(localStorage).some((key) => key.startsWith('shardwise snapshot'))"
SETTINGS = """\
<<: &small
  per_device_batch_size: 1
  max_target_length: 2048
model_name: llama3-8b
compile_topology: v5p-32
ici_tensor_parallelism:
  4
"""


def drop(reader, text):
    file = {"name": "run.yml", "mimeType": "text/yaml", "buffer": text.encode()}
    reader.page.locator("#sw-file").set_input_files(file)
    return reader.page.locator("#sw-imported")


@pytest.mark.parametrize("way", ["hosted", "from its snapshot", "offline"])
def test_a_yaml_file_is_read_and_a_broken_one_is_refused_unquoted(open_reader, site, site_folder, way):
    if way == "offline":
        reader = open_reader(
            f"{(site_folder / 'shardwise-offline.html').as_uri()}?page=planner", offline=True
        )
    else:
        reader = open_reader(f"{site}planner.html")
    if way == "from its snapshot":
        reader.page.wait_for_function(HAS_SNAPSHOT)
        reader.page.reload()
        reader.ready()
    report = drop(reader, SETTINGS.replace("llama3-8b", "a: HUNTER2"))
    expect(report).to_contain_text("cannot be read as YAML at line 4")
    expect(report).not_to_contain_text("HUNTER2")
    drop(reader, SETTINGS)
    expect(reader.page.locator('div[data-part="detail"]')).to_contain_text("Your layout is TP 4")
    expect(reader.control("T")).to_have_attribute("data-value", "2048")
