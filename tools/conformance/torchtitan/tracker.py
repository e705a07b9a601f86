"""Counts the bytes of live tensors as PyTorch's MemTracker does, but can leave out those on the host."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.distributed._tools.common_utils import get_untyped_storages
from torch.distributed.tensor._sharding_prop import ShardingPropagator
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Tracker(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.on_host: set[int] = set()
        self.total = self.peak = 0
        self.trying_out = 0

    def count(self, storage: torch.UntypedStorage) -> None:
        key = id(storage)
        if key not in self.live:
            self.live[key] = 0
            weakref.finalize(storage, self._free, key)
        size = 0 if key in self.on_host else storage.nbytes()
        self.total += size - self.live[key]
        self.live[key] = size

    def add(self, tensor: torch.Tensor, *, on_host: bool = False) -> None:
        for storage in get_untyped_storages(tensor):
            if on_host:
                self.on_host.add(id(storage))
            self.count(storage)

    def _free(self, key: int) -> None:
        self.total -= self.live.pop(key)
        self.on_host.discard(key)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """FSDP frees and refills a gathered weight by resizing its storage, which is not an operator."""
        resize, propagate = torch.UntypedStorage.resize_, ShardingPropagator._propagate_tensor_meta_non_cached

        def resize_and_count(storage: torch.UntypedStorage, size: int) -> None:
            resize(storage, size)
            if id(storage) in self.live:
                self.count(storage)

        def try_out(*args: Any) -> Any:
            """DTensor learns an output's shape on fake tensors of the whole size, which are never real."""
            self.trying_out += 1
            try:
                return propagate(*args)
            finally:
                self.trying_out -= 1

        with (
            patch.object(torch.UntypedStorage, "resize_", resize_and_count),
            patch.object(ShardingPropagator, "_propagate_tensor_meta_non_cached", try_out),
            self,
        ):
            yield

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind not in (FakeTensor, torch.Tensor) for kind in types):
            return NotImplemented  # a wrapper, whose operators on the tensors inside come back here
        if operator is torch.ops._c10d_functional.wait_tensor.default:
            return args[0]  # the fake kernel copies its input, and the real one does not
        result = operator(*args, **kwargs or {})
        if not self.trying_out:
            for leaf in tree_leaves(result):
                if isinstance(leaf, torch.Tensor):
                    self.add(leaf)
            self.peak = max(self.peak, self.total)
        return result
