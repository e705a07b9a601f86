"""MaxText's own training step, traced without running it, and what can be read from that trace."""

import contextlib
import io
from collections.abc import Iterator
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import jax
from flax import nnx
from maxtext.trainers.pre_train import train_compile
from maxtext.utils import maxtext_utils, model_creation_utils, sharding, train_utils


class ProgramBytes(NamedTuple):
    """The bytes that a step's program names, whatever a compiler then adds."""

    state: int  # on one device: the weights, the optimizer's state and the batch
    stacked: int  # on all devices: what the loops over layers return, for the backward pass or as gradients


class _TracedError(Exception):
    """It stops `train_compile` where the compiler would start."""


def _stacked(jaxpr: Any) -> Iterator[int]:
    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan":
            yield from (one.aval.size * one.aval.dtype.itemsize for one in equation.outvars)
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from _stacked(inner)


def _state(arguments: Any, shardings: Any) -> int:
    placed = jax.tree.leaves(jax.tree.broadcast(shardings, arguments))
    return sum(
        prod(where.shard_shape(leaf.shape)) * leaf.dtype.itemsize
        for leaf, where in zip(jax.tree.leaves(arguments), placed, strict=True)
        if where.memory_kind != "pinned_host"
    )


def built(config: Any, mesh: Any) -> int:
    """The model's parameters, after the checks that `train` makes and `train_compile` does not."""
    train_utils.validate_train_config(config)
    _, model = model_creation_utils.create_nnx_abstract_model(config, mesh)
    parameters = nnx.state(model, nnx.Param)
    if not config.using_pipeline_parallelism:
        sharding.assert_params_sufficiently_sharded(parameters, mesh, config.sharding_tolerance)
    return sum(leaf.size for leaf in jax.tree.leaves(parameters))


def traced(argv: list[str], config: Any, mesh: Any, platform: str | None) -> ProgramBytes:
    """With a `platform`, the step is also lowered for it, which checks the shapes of its kernels."""
    found = SimpleNamespace(footprint=None, balanced=False)
    collect = maxtext_utils.collect_intermediates_by_suffix

    def collecting(outputs: Any, suffix: str, *more: str) -> Any:
        collected = collect(outputs, suffix, *more)
        found.balanced |= suffix == "moe_lb_loss" and bool(collected)
        return collected

    def trace(step: Any, args: Any, kwargs: Any, mesh: Any, ins: Any, outs: Any, *rest: Any) -> None:
        static, donated, _, axis_rules = rest
        with jax.set_mesh(mesh), axis_rules:
            jitted = jax.jit(
                step, in_shardings=ins, out_shardings=outs, static_argnums=static, donate_argnums=donated
            )
            program = jitted.trace(*args, **kwargs)
            if platform:
                program.lower(lowering_platforms=(platform,))
        found.footprint = ProgramBytes(_state(args, tuple(ins)), sum(_stacked(program.jaxpr.jaxpr)))
        raise _TracedError

    with (
        mock.patch.multiple(
            train_compile,
            jit_and_compile=trace,
            get_topology_mesh=lambda _: mesh,
            validate_config=lambda _: None,
        ),
        mock.patch.object(maxtext_utils, "collect_intermediates_by_suffix", collecting),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.suppress(_TracedError),
    ):
        train_compile.main(argv)
    if config.load_balance_loss_weight > 0 and not found.balanced:
        raise ValueError("The balancing loss does not reach the step's loss.")
    return found.footprint
