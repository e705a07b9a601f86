"""An out-of-memory message on the page."""

import json

from planner_page.page_states import Visit


def test_a_failed_tensor_corrects_the_pictures_and_the_calibration_too():
    run = {"model": "Qwen/Qwen2.5-7B", "hardware": "h100", "chips": 8, "seq_len": 8192, "global_batch": 32}
    run |= {"framework": "transformers", "layout": {"zero": 3, "microbatch": 4, "recompute": "full"}}
    page = Visit()
    page.drop(("job.json", json.dumps(run)), ("run.err", "CUDA out of memory. Tried to allocate 18.56 GiB."))
    assert "32,768 × 152,064 logits in fp32" in page.text("answer")
    assert "Nothing explains" not in page.text("answer")
    assert "not fit" in page.text("detail")
