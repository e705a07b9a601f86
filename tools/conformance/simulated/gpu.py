"""A pretended GPU. Tensors say that they are on it unless they were made for the host, and no kernel runs."""

import collections
import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any

import torch
import triton
from hollow import CPU, HOLLOW, LEDGER, META, count_resizing, is_on_host, real_device
from torch.distributed import distributed_c10d

CUDA = torch.device("cuda", 0)
PROPERTIES = types.SimpleNamespace(
    name="NVIDIA GPU", major=9, minor=0, multi_processor_count=132, total_memory=2**40, warp_size=32
)
empty = torch.empty  # as it is before `pretend`, it makes a tensor on the GPU


def nothing(*_: Any, **__: Any) -> None:
    """What a kernel or a wait comes to."""


class Queue:
    """A stream or an event."""

    cuda_stream = priority = device_index = 0
    device = CUDA
    __init__ = wait = record = synchronize = wait_event = wait_stream = __enter__ = __exit__ = nothing
    current_stream_wait = nothing

    def record_event(self, *_: Any) -> "Queue":
        return self

    def query(self) -> bool:
        return True

    def elapsed_time(self, _: Any) -> float:
        return 1.0

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1


class Generator(torch.Generator):
    def graphsafe_get_state(self) -> "Generator":
        return self

    clone_state = graphsafe_get_state
    graphsafe_set_state = nothing


def _runtime() -> None:
    stream, generator = Queue(), Generator()
    answers = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": PROPERTIES.name,
        "get_device_properties": PROPERTIES,
        "current_stream": stream,
        "default_stream": stream,
        "memory_stats": collections.defaultdict(int),
        "mem_get_info": (2**40, 2**40),
        "device_memory_used": 0,
        **dict.fromkeys(("stream", "device"), contextlib.nullcontext()),
        **dict.fromkeys(("memory_allocated", "memory_reserved"), 0),
        **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), 0),
        **dict.fromkeys(("_lazy_init", "synchronize", "set_device", "set_stream", "empty_cache")),
        **dict.fromkeys(("manual_seed", "manual_seed_all", "set_rng_state", "reset_peak_memory_stats")),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    vars(torch.cuda).update(
        Stream=Queue,
        Event=Queue,
        default_generators=(generator,),
        get_device_capability=lambda *_: (PROPERTIES.major, PROPERTIES.minor),
        _lazy_call=lambda call, **_: call(),
    )
    torch.cuda.get_rng_state = torch.cuda.random.get_rng_state = lambda *_, **__: generator.get_state()
    torch.cuda.nvtx.range_push = torch.cuda.nvtx.range_pop = nothing
    torch.optim.Optimizer._accelerator_graph_capture_health_check = nothing
    torch._C._set_only_lift_cpu_tensors(True)


def _is_host(device: Any) -> bool:
    return isinstance(device, str | torch.device) and torch.device(device).type == "cpu"


def _device(tensor: torch.Tensor) -> torch.device:
    real = real_device(tensor)
    return CUDA if real == CPU and not is_on_host(tensor) else real


def _placed(make: Callable[[], torch.Tensor], on_host: bool) -> torch.Tensor:
    before, HOLLOW.for_host = HOLLOW.for_host, on_host
    try:
        tensor = make()
    finally:
        HOLLOW.for_host = before
    if on_host and type(tensor) is torch.Tensor:
        tensor.untyped_storage().on_host = True
    return tensor


def _factory(real: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(real)
    def make(*args: Any, **kwargs: Any) -> torch.Tensor:
        device, pinned = kwargs.get("device"), kwargs.pop("pin_memory", False)
        if device is None and real is empty:  # Megatron-FSDP makes a whole weight so, only for its strides.
            return _placed(lambda: real(*args, **kwargs), on_host=True)
        if (device is None and not pinned) or str(device) == "meta":
            return real(*args, **kwargs)
        return _placed(lambda: real(*args, **kwargs | {"device": CPU}), pinned or _is_host(device))

    return make


def _tensors() -> None:
    kind: Any = torch.Tensor
    to, wrapper = kind.to, kind._make_wrapper_subclass

    def moved(tensor: torch.Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> torch.Tensor:
        if isinstance(kwargs.get("device"), int):
            kwargs["device"] = CUDA
        if args and type(args[0]) is int:
            args = CUDA, *args[1:]
        device, dtype, _, form = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            device = args[0].device
        where = tensor.device if device is None else device
        copy = copy or where.type != tensor.device.type
        converted = functools.partial(
            to, tensor, META if where == META else CPU, dtype or tensor.dtype, copy=copy, memory_format=form
        )
        with torch._C.DisableTorchFunctionSubclass():  # A subclass would call this again, for the host.
            return _placed(converted, _is_host(where))

    kind.device = property(_device)
    kind.is_cuda = property(lambda tensor: tensor.device.type == "cuda")
    kind.is_cpu = property(lambda tensor: tensor.device == CPU)
    kind.to = moved
    kind.cuda = lambda tensor, *_, **__: moved(tensor, CUDA)
    kind.cpu = kind.pin_memory = lambda tensor, *_, **__: moved(tensor, CPU)
    kind.is_pinned = lambda tensor: tensor.device == CPU
    kind.record_stream = nothing
    kind._make_wrapper_subclass = staticmethod(_factory(wrapper))
    for name in ("empty", "zeros", "ones", "full", "rand", "randn", "randint"):
        for made in (name, f"{name}_like"):
            setattr(torch, made, _factory(getattr(torch, made)))
    for name in ("tensor", "as_tensor", "arange", "empty_strided", "eye"):
        setattr(torch, name, _factory(getattr(torch, name)))


def _compiled(function: Any = None, **_: Any) -> Any:
    if function is None:
        return _compiled

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        with LEDGER.one_kernel():
            return function(*args, **kwargs)

    return fused


def _kernels() -> None:
    """The Python around a Triton kernel makes its outputs, so the kernel itself can be left out."""
    torch.compile = _compiled
    triton.JITFunction.run = triton.runtime.Autotuner.run = nothing
    triton.autotune = triton.heuristics = lambda *_, **__: lambda kernel: kernel
    target = types.SimpleNamespace(backend="cuda", arch=90, warp_size=32)
    utils = types.SimpleNamespace(
        get_device_properties=lambda _: {"multiprocessor_count": 132, "max_shared_mem": 232448}
    )
    driver = types.SimpleNamespace(
        get_current_target=lambda: target, get_benchmarker=nothing, get_current_device=lambda: 0, utils=utils
    )
    triton.runtime.driver.set_active(driver)


def _gathered_alike(gathered: list[Any], own: Any, *_: Any, **__: Any) -> None:
    gathered[:] = [own] * len(gathered)


def _groups() -> None:
    """Whichever backend a group asks for, it gets the fake one."""
    torch.distributed.all_gather_object = _gathered_alike  # A large world's pickles would be hollow.
    make = distributed_c10d._new_group_with_tag
    distributed_c10d._new_group_with_tag = lambda ranks, timeout, _backend, _options, *args, **kwargs: make(
        ranks, timeout, "fake", None, *args, **kwargs
    )


def rename_types() -> None:
    """The optimizers check these names. Before the imports, it would hide `type` from some annotations."""
    named = torch.Tensor.type
    torch.Tensor.type = lambda tensor, *args: (  # type: ignore[method-assign]
        named(tensor, *args) if args else named(tensor).replace("torch.", "torch.cuda.")
    )


def dropout(
    tensor: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> torch.Tensor:
    """As on a GPU, whose kernel keeps a mask of one byte. A CPU keeps noise of the tensor's own type."""
    return torch.native_dropout(tensor, p, True)[0] if training and p else tensor


def pretend() -> None:
    torch.set_num_threads(1)  # The real tensors are small, and idle threads spin.
    _runtime()
    _tensors()
    _kernels()
    torch.nn.functional.dropout = dropout
    _groups()
    count_resizing()
