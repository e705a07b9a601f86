"""How well three measured layouts of a sweep predict its others.

    python benchmarks/calibration.py [--draws 12] [--sweeps 10] [--seed 0]

From each source it takes some of the published sweeps that have five or more timed layouts. It draws three
layouts, calibrates on them, and estimates up to twelve of the rest. Sources count alike. The exit status is
1 if the mean error misses its target. The estimator's constants were fitted to these sweeps too, so the
error without calibration is lower here than on a new cluster.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from random import Random
from statistics import fmean, geometric_mean

from shardwise import estimate
from shardwise.job.calibration import MeasuredRun
from shardwise.job.measurements import Measured
from shardwise_site.training.measured.runs import Run, measured_runs

TARGET = 0.07
GIVEN, FEWEST, MOST_JUDGED = 3, 5, 12
COLUMNS = ("uncalibrated", "one factor", "calibrated")


def sweeps_by_source() -> dict[str, list[list[Run]]]:
    sweeps, found = defaultdict(list), defaultdict(list)
    for run in measured_runs():
        if run.sweep is not None and run.step_time_s:
            sweeps[run.source.key, run.sweep].append(run)
    for (source, _), runs in sweeps.items():
        if len(runs) >= FEWEST:
            found[source].append(runs)
    return found


def over_measured(run: Run, calibration: tuple[MeasuredRun, ...] = ()) -> float:
    assert run.step_time_s
    return estimate(replace(run.job, calibration=calibration)).step_time_s / run.step_time_s


def errors(sweep: list[Run], random: Random) -> list[float]:
    """The mean error of one draw, for each of `COLUMNS`."""
    drawn = random.sample(sweep, min(len(sweep), GIVEN + MOST_JUDGED))
    given, others = drawn[:GIVEN], drawn[GIVEN:]
    calibration = tuple(MeasuredRun(run.job, Measured(run.step_time_s)) for run in given)
    factor, plain = geometric_mean(map(over_measured, given)), list(map(over_measured, others))
    ratios = plain, [ratio / factor for ratio in plain], [over_measured(run, calibration) for run in others]
    return [fmean(abs(ratio - 1) for ratio in column) for column in ratios]


def means(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=12, help="from each sweep")
    parser.add_argument("--sweeps", type=int, default=10, help="from each source, at most")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random, table = Random(args.seed), {}
    for source, sweeps in sweeps_by_source().items():
        chosen = random.sample(sweeps, min(len(sweeps), args.sweeps))
        table[source] = means([errors(sweep, random) for sweep in chosen for _ in range(args.draws)])
    table["mean"] = means(list(table.values()))
    print(f"{'':<16}" + "".join(f"{name:>14}" for name in COLUMNS))
    for source, row in table.items():
        print(f"{source:<16}" + "".join(f"{error:>14.1%}" for error in row))
    return int(table["mean"][-1] > TARGET)


if __name__ == "__main__":
    sys.exit(main())
