"""What the default headroom costs, over a seeded sample of presets, chips and sizes.

    python benchmarks/headroom.py [--jobs 60] [--seed 0] [--verbose]

Each job is planned twice: as it stands, and with a headroom of 0. The exit status is 1 if the median cost
is over its target.
"""

import argparse
import random
import sys
from statistics import median, quantiles
from typing import Any

from shardwise import plan
from shardwise.catalog.hardware_presets import HARDWARE, HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params

TARGET = 0.03
STATE_BYTES = 18  # for each parameter


def sampled_job(draw: random.Random) -> dict[str, Any]:
    """On a cluster with 2 to 32 times the memory that the model's state needs."""
    model, hardware = draw.choice(list(MODELS)), draw.choice(list(HARDWARE_NAMES))
    needed = STATE_BYTES * total_params(MODELS[model]) / HARDWARE[hardware].HBM
    chips = min(8192, max(8, 2 ** (int(needed).bit_length() + draw.randint(1, 4))))
    sizes = {
        "seq_len": draw.choice([2048, 4096, 8192, 32_768]),
        "global_batch": chips * draw.choice([1, 2, 8]) // 2,
    }
    return {"model": model, "hardware": hardware, "chips": chips, **sizes}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    draw, costs, unsure = random.Random(args.seed), [], 0
    for job in (sampled_job(draw) for _ in range(args.jobs)):
        safe, full = plan(job, top=1).best, plan(job | {"headroom": 0}, top=1).best
        if safe and full:
            cost = safe.step_time_s / full.step_time_s - 1
            if safe.fits_is_sure:
                costs.append(cost)
            else:
                unsure += 1
            if args.verbose:
                print(
                    *job.values(), safe.framework, f"{safe.headroom:.0%}", safe.fits_is_sure, f"{cost:+.1%}"
                )
    print(f"{len(costs)} first plans are sure to fit. For {unsure} more jobs, no layout is.")
    print(f"The headroom costs a median of {median(costs):.1%} (target {TARGET:.0%}).")
    print(f"For one job in ten it costs over {quantiles(costs, n=10)[-1]:.1%}.")
    return median(costs) > TARGET


if __name__ == "__main__":
    sys.exit(main())
