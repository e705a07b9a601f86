"""Tensors of their full size that hold nothing, and a count of their bytes.

A large tensor points into address space that is never touched, and an operator on one only works out its
result's shape. Small tensors are real, so code that counts tokens or checks a loss runs as it is. Fake
tensors would not do: they have no values, and autograd does not run them on a GPU that is not there.
"""

import ctypes
import mmap
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch._C._distributed_c10d import FakeWork
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CPU, META = torch.device("cpu"), torch.device("meta")
_ABOUT_STORAGE = (aten.set_, aten._unsafe_view, aten.is_set_to)
_OPAQUE = (torch.Generator, torch.ScriptObject)
MOST_REAL = {"bytes": 2**16, "of counts": 2**21, "of masks": 2**16}
_ADDRESSES = 2**45
_NO_RESERVE = 0x4000  # MAP_NORESERVE
real_device = torch._C.TensorBase.device.__get__


class Shape(NamedTuple):
    size: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype
    nbytes: int

    @property
    def is_large(self) -> bool:
        if self.dtype == torch.bool:
            return self.nbytes > MOST_REAL["of masks"]
        return self.nbytes > MOST_REAL["of counts" if self.dtype in (torch.int32, torch.int64) else "bytes"]


class Block:
    """What the allocator would hold for a large storage."""

    nbytes = 0
    on_host = False


class Ledger:
    def __init__(self) -> None:
        self.held = self.peak = self.fused = 0
        self._space = mmap.mmap(-1, _ADDRESSES, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
        self._start, self._next = ctypes.addressof(ctypes.c_char.from_buffer(self._space)), 0

    def resize(self, block: Block, nbytes: int) -> None:
        if not block.on_host:
            self.held += nbytes - block.nbytes
        block.nbytes = nbytes
        if not self.fused:
            self.peak = max(self.peak, self.held)

    def storage(self, nbytes: int, on_host: bool) -> torch.UntypedStorage:
        if self._next + nbytes > _ADDRESSES:
            self._next = 0
        storage = torch._C._construct_storage_from_data_pointer(self._start + self._next, CPU, nbytes)
        self._next += nbytes + -nbytes % 512
        storage.block = Block()
        storage.on_host = storage.block.on_host = on_host
        self.resize(storage.block, nbytes)
        weakref.finalize(storage, self.resize, storage.block, 0)
        return storage

    @contextmanager
    def one_kernel(self) -> Iterator[None]:
        """What a compiled function makes and drops again would never be stored."""
        self.fused += 1
        try:
            yield
        finally:
            self.fused -= 1
            self.resize(Block(), 0)


LEDGER = Ledger()


def _is_plain(kind: Any) -> bool:
    """Unlike a wrapper, such as DTensor, it has a storage of its own."""
    return kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def block_of(tensor: torch.Tensor) -> Block | None:
    return getattr(tensor.untyped_storage(), "block", None)


def is_on_host(tensor: torch.Tensor) -> bool:
    tensor = getattr(tensor, "_local_tensor", tensor)
    return _is_plain(type(tensor)) and getattr(tensor.untyped_storage(), "on_host", False)


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def _signature(value: Any, tensors: list[torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return value.shape, value.stride(), value.dtype
    if isinstance(value, list | tuple):
        return tuple([_signature(item, tensors) for item in value])
    return type(value), None if type(value) in _OPAQUE else value


def _shapes(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The result, with a Shape for each new tensor and its position for each argument that comes back."""
    args, kwargs = tree_map_only(torch.Tensor, _on_meta, (args, kwargs))
    given = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
    if any(argument.name == "device" and argument.kwarg_only for argument in func._schema.arguments):
        kwargs["device"] = META

    def described(tensor: torch.Tensor) -> Shape | slice:
        place = next((place for place, one in enumerate(given) if one is tensor), None)
        if place is not None:
            return slice(place)
        return Shape(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.untyped_storage().nbytes())

    return tree_map_only(torch.Tensor, described, func(*args, **kwargs))


def _needs_values(func: Any, given: list[torch.Tensor]) -> bool:
    """Such an operator really runs, and reads zeros from a large tensor."""
    if func is aten.index.Tensor:
        return any(index.dtype == torch.bool for index in given[1:])
    return torch.Tag.data_dependent_output in func.tags or torch.Tag.dynamic_output_shape in func.tags


def _has_large(shapes: Any) -> bool:
    if isinstance(shapes, Shape):
        return shapes.is_large
    return isinstance(shapes, list | tuple) and any(map(_has_large, shapes))


def evenly(total: int, parts: int) -> list[int]:
    each, spare = divmod(total, parts)
    return [each + (part < spare) for part in range(parts)]


class Hollow(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.top_k = 0
        self.for_host: bool | None = None  # where a tensor is asked for; None leaves it beside its inputs
        # Stand-ins, by operator. One that returns NotImplemented leaves the operator as it is.
        self.kernels: dict[Any, Callable[..., Any]] = {}
        self._known: dict[Any, tuple[Any, bool]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled here, and the wrapper would slow every operator."""
        return False

    def _made(self, shapes: Any, given: list[torch.Tensor]) -> Any:
        if isinstance(shapes, Shape):
            if shapes.is_large:
                inherited = bool(given) and is_on_host(given[0])
                storage = LEDGER.storage(shapes.nbytes, inherited if self.for_host is None else self.for_host)
                return aten.empty.memory_format([0], dtype=shapes.dtype).set_(
                    storage, 0, shapes.size, shapes.stride
                )
            # A sum or a norm of nothing is 1, so that a division by it stays finite.
            small = torch.empty_strided(shapes.size, shapes.stride, dtype=shapes.dtype)
            return small.fill_(shapes.dtype.is_floating_point)
        if isinstance(shapes, slice):
            return given[shapes.stop]
        if isinstance(shapes, list | tuple):
            return [self._made(one, given) for one in shapes]
        return shapes

    def made_like(self, beside: torch.Tensor, size: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """For a stand-in, inside which no operator is intercepted."""
        meta = aten.empty.memory_format(size, dtype=dtype, device=META)
        return self._made(Shape(size, meta.stride(), dtype, meta.nbytes), [beside])

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):  # DTensor is trying a shape out.
            return func(*args, **kwargs)
        if not all(map(_is_plain, types)):
            return NotImplemented
        if func.is_view or torch.Tag.inplace_view in func.tags or func.overloadpacket in _ABOUT_STORAGE:
            return func(*args, **kwargs)
        if func is aten.record_stream.default:
            return None
        if func in self.kernels and (result := self.kernels[func](*args, **kwargs)) is not NotImplemented:
            return result
        given: list[torch.Tensor] = []
        key = func, _signature(args, given), tuple(kwargs), _signature(list(kwargs.values()), given)
        if kwargs.get("device") == META or (
            given and real_device(given[0]) == META and "device" not in kwargs
        ):
            return func(*args, **kwargs)
        if "device" in kwargs:
            kwargs |= {"device": CPU, "pin_memory": False}
        blocks = [block for block in map(block_of, given) if block]
        if not all(block.nbytes for block in blocks) and "empty" not in func.__name__:
            raise RuntimeError(f"{func} is given a tensor whose memory was freed")
        if func.namespace == "c10d" or func.namespace == "_c10d_functional":
            return self._collective(func, args, kwargs, bool(blocks))
        if _needs_values(func, given):
            return func(*args, **kwargs)
        if key not in self._known:
            try:
                shapes = _shapes(func, args, kwargs)
            except RuntimeError:
                if blocks:
                    raise
                return func(
                    *args, **kwargs
                )  # The real kernel takes more than the meta kernel, or says why not.
            self._known[key] = shapes, _has_large(shapes)
        shapes, is_large = self._known[key]
        if func is aten.sum.dim_IntList and given[0].dtype == torch.bool and given[0].dim() == 2:
            tokens, experts = given[0].shape
            if args[1] == [0]:  # The routing map's columns are summed, and routing is even.
                return torch.tensor(evenly(tokens * self.top_k, experts), dtype=shapes.dtype).view(
                    shapes.size
                )
        if blocks or is_large:
            made = self._made(shapes, given)
            return tuple(made) if isinstance(shapes, tuple) and not isinstance(shapes, Shape) else made
        result = func(*args, **kwargs)
        return result.zero_() if "empty" in func.__name__ else result

    def _collective(self, func: Any, args: Any, kwargs: dict[str, Any], is_large: bool) -> Any:
        """The fake process group answers a small one as if every rank had sent the same."""
        if not is_large:
            return func(*args, **kwargs)
        if func is torch.ops._c10d_functional.wait_tensor.default:
            return args[0]
        if func.namespace == "c10d":
            work = FakeWork().boxed()
            return (args[0], work) if len(func._schema.returns) == 2 else work
        return self._made(_shapes(func, args, kwargs), [args[0]])


HOLLOW = Hollow()


def share_storage(emptied: torch.Tensor, remade: torch.Tensor) -> None:
    """Recomputation points a storage that it freed at the new one, and keeps that alive."""
    storage, source = emptied.untyped_storage(), remade.untyped_storage()
    if hasattr(source, "block"):
        storage.block, storage.source = source.block, source
    else:
        storage.resize_(source.nbytes())


def count_resizing() -> None:
    """FSDP and recomputation free a tensor by resizing its storage, which is not an operator."""
    kind: Any = torch.UntypedStorage
    resize, nbytes = kind.resize_, kind.nbytes

    def resized(storage: Any, size: int) -> Any:
        if hasattr(storage, "block"):
            LEDGER.resize(storage.block, size)
            return storage
        # A small storage keeps its memory, and only its reported size changes.
        if size > nbytes(storage):
            resize(storage, size)
        storage.stated = size
        return storage

    def held(storage: Any) -> int:
        return (
            storage.block.nbytes if hasattr(storage, "block") else getattr(storage, "stated", nbytes(storage))
        )

    kind.resize_, kind.nbytes, kind.size = resized, held, held
