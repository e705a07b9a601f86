"""What the chapter says in states far from its first, against figures worked out on paper."""

import html
import json
import re

import pytest
from chapter.reading import Reading, chapter

KIMI = "model=kimi-k3&hardware=gb200"

SAYS = [
    # One chip has no floor.
    ("DP=1&TP=1&B=1000", "A lone chip never does, so add some."),
    # 6 × 70.55B × 15T FLOPs on 4,096 chips at 40% of 459 TFLOP/s, and then 850 / 488 times as long.
    ("", "the run would take 97.7 days."),
    ("", "so the run is communication-bound and takes 170 days."),
    # The opening speaks of one cluster.
    ("hardware=h100", "on 512 × 8 = 4,096 H100 chips"),
    # 1,305,500 / 512 is 2,549.8.
    ("B=1305500", "gives each chip 2,550, and data parallelism is communication-bound by a hair."),
    # At measured rates a node's 8 × 50 GB/s keep 85%.
    ("hardware=mi300x&numbers=measured", "that is Gη_dcnW_dcn = 340 GB/s"),
    ("hardware=rtx-4090&DP=4&TP=1&numbers=measured", "the “fast” link is no faster than the network"),
    ("DP=1&B=1000", "With DP = 1, there is no floor"),
    # Kimi K3's routed experts are half as wide: 2 + 896/2 held, and 2 + 16/2 used.
    (KIMI, "E_eff=shared+E_rD_r/D = 450, k_eff=shared+k_rD_r/D = 10, α=C/W = 2,778"),
    (KIMI, "4DE_effF = 39.6 GB"),
    (KIMI, "So would D, but the latent width does not follow it"),
    # 990 TFLOP/s over a node's 8 × 50 GB/s.
    ("hardware=h100", "α=C/W = 2,475, W=GW_dcn = 400 GB/s"),
    # 15.1 GB / (8 × 50 GB/s).
    ("model=deepseek-v3&hardware=h100", "W_DP=W_dcn = 50 GB/s"),
    ("model=deepseek-v3&hardware=h100", "The weights take 37.7 ms"),
    ("model=deepseek-v3&hardware=h100", "so for the tokens the layer is compute-bound"),
    # 2,550 / (2 axes × TP 8), though the bound with a fractional TP is 113.
    ("B=500000", "the lowest floor is 159 tokens a chip, at TP = 8. You have 122, which is too few."),
    ("DP=1&TP=4&B=400", "they have no floor at all: TP alone can carry them"),
    # √(2M × 8 × 2 / 28,672).
    ("DP=1", "the balance lies at DP = 33.4, which is more chips than there are."),
    # 63,040 tokens a pod of 256.
    ("hardware=tpu-v5e&B=800000", "needs 246 tokens a chip by itself"),
    # The weights take two axes, so the tokens' line of 8 is four times as long as their cube's side.
    ("model=deepseek-v3&axes=3&TP=1&B=4M", "takes 2.21× the compute, where above it took 0.553×"),
    # A Trainium2 node has 16 chips, so no line of chips in it is longer.
    ("model=gpt-oss-120b&hardware=trainium2&EP=32&W_dcn=1e13", "c=k_rs/4 = 16, s = 16"),
    ("DP=1536", "your 12,288 chips take 2 pods, and a full one works on 1.46M tokens"),
    ("p6.DP=512&p6.T=8M&p6.B=1M", "No solution. The batch is smaller than one sequence."),
    # Of the ring counts that divide 512 GPUs, only 1 also divides 7 sequences.
    ("p6.DP=512&p6.T=131072&p6.B=1M", "holds 7 sequences. The narrowest ring that shares them out evenly"),
    ("p6.DP=512&p6.T=131072&p6.B=1M", "and fits is CP = 512"),
    ("", "breadth-first schedule runs every microbatch through a chunk before it moves on, so one gather"),
    ("hardware=h100", "tokens a domain=((BG)/(N))≥"),
    # 1 + 8M/2M steps, and 1 + 2M/8M tokens. At 4M it is 3 times the fewest steps, where it was 5.
    ("", "takes 5× the fewest steps and 1.25× the fewest tokens. Doubling that batch would save 40% of"),
    # Eight-bit matmuls double α, and eight-bit copies leave three quarters of the bytes.
    ("hardware=h100", "FSDP’s floor, on DP chips | 2,475 | 4,950 | 3,712 |"),
    ("hardware=h100", "TP’s limit | 11.6 | 6.52 | 8 |"),
    ("", "The mix’s floor, within a torus | 113 | 454 | 255 |"),
    ("hardware=a100", "has no faster matmuls in eight bits"),
]


@pytest.mark.parametrize(("link", "words"), SAYS)
def test_the_chapter_says(link, words):
    assert words in Reading(link).text


def test_a_real_runs_button_leaves_nothing_of_the_state_before():
    buttons = re.findall(r'data-set="([^"]*)">Load one stage', "".join(chapter().sections))
    deepseek, llama = (Reading([("CP", "16"), *json.loads(html.unescape(button))]).text for button in buttons)
    assert "With CP = 1 each chip" in llama
    assert "With CP = 1 each chip" in deepseek
    assert "Interleaved | 11.8% |" in llama  # 15 / (7 × 16 + 15)
