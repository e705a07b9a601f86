"""Says which tensors made the peak, by the line that made each and by its shape."""

import sys
from collections import Counter
from typing import Any

import torch
from hollow import HOLLOW, LEDGER, Block, Shape

_changes: list[tuple[Block, int]] = []
_at_peak = {"changes": 0, "place": ""}
_LIBRARIES = ("transformers", "trl", "peft", "accelerate", "deepspeed", "bitsandbytes", "liger_kernel")
_OF_TORCH = ("torch.optim", "torch.distributed.fsdp", "torch.nn.parallel")


def _place() -> str:
    frame: Any = sys._getframe()
    node, again = torch._C._current_autograd_node(), ""
    while frame and not frame.f_globals.get("__name__", "").startswith((*_LIBRARIES, *_OF_TORCH)):
        frame = frame.f_back
    if not frame:
        return "?"
    if node and frame.f_code.co_name == "backward" and "accelerat" in frame.f_code.co_filename:
        return str(node.name())
    if node:
        again = " (in backward)"
    return f"{frame.f_code.co_filename.rpartition('/')[2]}:{frame.f_lineno} {frame.f_code.co_name}{again}"


def install() -> None:
    resize, made = LEDGER.resize, HOLLOW._made

    def logged(block: Block, nbytes: int) -> None:
        peak = LEDGER.peak
        resize(block, nbytes)
        _changes.append((block, nbytes))
        if LEDGER.peak > peak:
            _at_peak.update(changes=len(_changes), place=_place())

    def labelled(shapes: Any, given: list[torch.Tensor]) -> Any:
        result = made(shapes, given)
        if isinstance(shapes, Shape) and shapes.is_large:
            label = f"{str(shapes.dtype).removeprefix('torch.')}{list(shapes.size)}  {_place()}"
            result.untyped_storage().block.label = label
        return result

    LEDGER.resize, HOLLOW._made = logged, labelled


def lines(most: int) -> list[str]:
    sizes, counts = Counter[str](), Counter[str]()
    for block, nbytes in dict(_changes[: _at_peak["changes"]]).items():
        if nbytes and not block.on_host:
            sizes[block.label] += nbytes
            counts[block.label] += 1
    listed = sizes.most_common(most)
    rest = sizes.total() - sum(nbytes for _, nbytes in listed)
    rows = [f"{nbytes / 1e6:12,.1f} MB {counts[label]:5} × {label}" for label, nbytes in listed]
    return [f"The peak came in {_at_peak['place']}.", *rows, f"{rest / 1e6:12,.1f} MB in the rest"]
