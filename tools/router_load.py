"""Measures how unevenly a trained router loads its experts, on a CPU. See docs/estimator.md.

    python tools/router_load.py MODEL_FOLDER TEXT_FILE...

It needs torch and transformers, which Shardwise does not. The model is a Granite mixture of experts.

On IBM's Granite 3.1 1B-A400M Instruct, which has 32 experts and an auxiliary loss, and 16 files of prose,
manuals and code, an expert's tokens have a deviation of 0.71 of their mean over all the files, and 0.80
within one. A bias cancels the lasting part, which leaves sqrt(0.80² - 0.71²) = 0.37. The busiest chip has:

    EP                          2     4     8    16    32
    in one layer             1.10  1.26  1.53  2.00  2.83
      by the formula         1.10  1.26  1.50  1.88  2.45
    over 24 layers           1.02  1.05  1.11  1.19  1.32
      by the formula         1.02  1.05  1.10  1.18  1.30
"""

import sys
from pathlib import Path

import torch
import transformers

TOKENS = 1024  # from the middle of each file
SHUFFLES = 200  # of the experts among the chips


def expert_loads(folder: str, files: list[str]) -> torch.Tensor:
    """The tokens that each expert gets, by file and by layer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, use_kernels=False)
    experts, counts = model.config.num_local_experts, []
    for layer in model.layers:
        layer.block_sparse_moe.experts.register_forward_pre_hook(
            lambda _, inputs: counts.append(torch.bincount(inputs[1].flatten(), minlength=experts))
        )
    for file in files:
        text = Path(file).read_text(encoding="utf-8")
        with torch.no_grad():
            model(tokenizer(text[len(text) // 2 :], return_tensors="pt").input_ids[:, :TOKENS])
    return torch.stack(counts).reshape(len(files), -1, experts).float()


def busiest_chip(loads: torch.Tensor, ep: int, layers: int) -> float:
    """Its tokens over an even share, summed over so many layers. `loads` is by layer and by expert."""
    found = []
    for _ in range(SHUFFLES):
        shuffled = loads.gather(1, torch.rand_like(loads).argsort())
        chips = shuffled.reshape(-1, layers, ep, loads.shape[1] // ep).sum((1, 3))
        found.append((chips.max(1).values / chips.mean(1)).mean())
    return float(torch.stack(found).mean())


def main() -> None:
    torch.manual_seed(0)
    loads = expert_loads(sys.argv[1], sys.argv[2:])
    for name, part in (("one file", loads.flatten(0, 1)), ("all files", loads.sum(0))):
        print(
            f"{name}: an expert's load varies by {(part.var(1).mean().sqrt() / part.mean()):.2f} of the mean"
        )
        for layers in (1, 4, loads.shape[1]):
            chips = (f"EP {ep}: {busiest_chip(part, ep, layers):.2f}" for ep in (2, 4, 8, 16, 32))
            print(f"  the busiest chip over {layers} layers:", ", ".join(chips))


if __name__ == "__main__":
    main()
