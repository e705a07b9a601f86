"""Pipeline schedules, one file each. `simulator.py` runs their actions against a clock."""

from shardwise.parallel.schedules.dualpipe import DualPipe
from shardwise.parallel.schedules.dualpipev import DualPipeV
from shardwise.parallel.schedules.gpipe import GPipe
from shardwise.parallel.schedules.interleaved import Interleaved
from shardwise.parallel.schedules.interleaved_zero_bubble import InterleavedZeroBubble
from shardwise.parallel.schedules.one_f_one_b import OneFOneB
from shardwise.parallel.schedules.schedule import PassTimes, Pipeline, Schedule
from shardwise.parallel.schedules.zbv import ZBV
from shardwise.parallel.schedules.zero_bubble import ZeroBubble

__all__ = ["SCHEDULES", "PassTimes", "Pipeline", "Schedule"]

SCHEDULES: dict[str, Schedule] = {
    "gpipe": GPipe(),
    "1f1b": OneFOneB(),
    "interleaved": Interleaved(),
    "zero-bubble": ZeroBubble(),
    "interleaved-zero-bubble": InterleavedZeroBubble(),
    "zbv": ZBV(),
    "dualpipe": DualPipe(),
    "dualpipev": DualPipeV(),
}
