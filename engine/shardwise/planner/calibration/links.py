"""The links' rates, from the bus bandwidths that nccl-tests measured."""

from dataclasses import replace
from math import exp, log

from shardwise.catalog.hardware_presets import hardware_preset
from shardwise.estimator.constants import Constants
from shardwise.estimator.workload import Workload
from shardwise.job.calibration import LinkTest
from shardwise.job.corrections import Corrections
from shardwise.job.job import Job
from shardwise.notation import size, with_prefix
from shardwise.parallel.collectives import all_gather_s, all_reduce_s, dispatch_s, send_s
from shardwise.parallel.mesh import Group
from shardwise.planner.steps import Steps

OF_ANOTHER_CHIP = "it was measured on another kind of chip"
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "sendrecv")
_SMALLEST_MESSAGE = 2**24  # below it, a test measures latency
_USUAL_MESSAGE = 2**30
_PLAUSIBLE = (
    0.02,
    2.0,
)  # times the expected rate. A link can be far slower than its kind, but not far faster
_SPREAD, _NOISE = 0.5, 0.05  # of a link's rate among clusters, and of a test about the model, as logarithms


def _placed(job: Job, test: LinkTest, corrections: Corrections) -> Group:
    """The test's ranks, spread evenly over whole nodes."""
    chips, node = test.chips or 1, job.hardware.chips_per_host
    nodes = test.nodes or -(-chips // node)
    stride = max(1, nodes * node // chips) if nodes > 1 else 1
    cluster = replace(job, chips=chips * stride, software_date=None, corrections=corrections)
    # The fitted constants hold in a training run. A test has the links to itself, as the kernels' tables had.
    work = Workload(cluster, Constants())
    meshes = {"all_reduce": work.all_reduce_mesh, "alltoall": work.all_to_all_mesh}
    return meshes.get(test.collective or "all_reduce", work.mesh).group(chips, stride)


def _bus_rate(job: Job, test: LinkTest, corrections: Corrections) -> float:
    """As nccl-tests defines it: the bytes that leave each rank of a ring, over the time."""
    group, message = _placed(job, test, corrections), test.message_bytes or _USUAL_MESSAGE
    leaving = message * (1 - 1 / group.size)
    if test.collective == "sendrecv":
        return message / send_s(group, message)
    if test.collective == "alltoall":
        return leaving / dispatch_s(group, message, group.size, 1, once_per_domain=False)
    if test.collective in ("all_gather", "reduce_scatter"):
        return leaving / all_gather_s(group, message)
    return 2 * leaving / all_reduce_s(group, message)


def doubt_of_test(job: Job, test: LinkTest) -> str | None:
    """Why the test is not used, as a clause."""
    if job.hardware.is_torus:
        return "nccl-tests run on GPUs"
    tested = hardware_preset(test.hardware) if test.hardware else job.hardware
    if (tested.family, tested.W_ici) != (job.hardware.family, job.hardware.W_ici):
        return OF_ANOTHER_CHIP
    if (test.chips or 0) < max(2, test.nodes or 0):
        return "it does not name two or more chips, and one at least for each node"
    if test.collective and test.collective not in _COLLECTIVES:
        return f"its collective is none of {', '.join(_COLLECTIVES)}"
    if test.message_bytes and test.message_bytes < _SMALLEST_MESSAGE:
        return f"messages under {size(_SMALLEST_MESSAGE)} say little about a link’s rate"
    expected = _bus_rate(job, test, Corrections())
    if not _PLAUSIBLE[0] <= test.bus_bytes_per_s / expected <= _PLAUSIBLE[1]:
        rates = (with_prefix(rate, "B/s") for rate in (test.bus_bytes_per_s, expected))
        return "it has {}, where these links should give about {}. Check its unit and the hardware".format(
            *rates
        )
    return None


def _factor(job: Job, tests: list[LinkTest], known: Corrections, term: str) -> Steps[float]:
    """By a scan, since the rate is flat wherever the other level of the network sets it."""

    def misfit(power: float) -> float:
        tried = (
            known._replace(scale_out=exp(power))
            if term == "scale_out"
            else known._replace(fast_link=exp(power))
        )
        errors = (log(_bus_rate(job, test, tried) / test.bus_bytes_per_s) / _NOISE for test in tests)
        return (power / _SPREAD) ** 2 + sum(error**2 for error in errors)

    low, high = log(_PLAUSIBLE[0]) - 1, log(_PLAUSIBLE[1])
    for _ in range(3):
        width = (high - low) / 16
        best = min((low + width * index for index in range(17)), key=misfit)
        low, high = best - width, min(high, best + width)
        yield
    return exp(best)


def link_corrections(job: Job, tests: list[LinkTest]) -> Steps[tuple[Corrections, set[str]]]:
    """It also names the tested terms. A test that leaves its domain bears on scale-out alone."""
    found, tested = Corrections(), set()
    across = [test for test in tests if _placed(job, test, found).domains > 1]
    if inside := [test for test in tests if test not in across]:
        found = found._replace(fast_link=(yield from _factor(job, inside, found, "fast_link")))
        if all(test.collective in (None, "all_reduce") for test in inside):
            # A switch that reduces by itself speeds up an AllReduce, and no other collective.
            found = found._replace(fast_link=min(1.0, found.fast_link))
        tested.add("fast_link")
    if across:
        found = found._replace(scale_out=(yield from _factor(job, across, found, "scale_out")))
        tested.add("scale_out")
    return found, tested
