r"""Put exports to a real framework, and store what it says.

    python tools/conformance/record.py FRAMEWORK --python PATH [--plans] [--judges N] [ID...]

FRAMEWORK/cases.py lists the jobs: CASES pin their layouts, and PLANNED leave them to the search.
So do the seeded jobs of any SWEEP, which are then the ones that are set aside.
FRAMEWORK/judge.py runs in the framework's own Python, with no network, and prints JSON for each file.
So does FRAMEWORK/tiny.py, where there is one, which really trains a tiny model.
Only settings that have no record yet are judged.

A record is found by the framework's release and the export's settings, without their comments, so a refit
leaves it valid. Add a job at the end of its list, since every fourth case is set aside. `--plans` searches
the planned jobs again. The network is cut off by `unshare -n`, which needs Linux and root, because the TPU
libraries would otherwise look for a cloud's metadata server.

The frameworks take about 10 GB, in three environments:

    uv venv --python 3.12 torch-env
    uv pip install --python torch-env torchtitan==0.4.0 'torch==2.16.*' megatron-core==0.21.0 omegaconf
    uv pip install --python torch-env --no-deps --target torch-env/megatron-extras \
      transformer-engine==2.21.0 fla-core==0.5.2 emerging-optimizers==0.3.0

    uv venv --python 3.12 jax-env
    uv pip install --python jax-env --no-deps maxtext==0.2.7
    uv pip install --python jax-env jax==0.12.1 flax optax orbax-checkpoint omegaconf pydantic aqtp qwix \
      tokamax chex jaxtyping ml-collections tensorboardx grain sentencepiece tiktoken transformers \
      datasets pillow psutil requests drjax einshape pathwaysutils sympy jsonlines tenacity jinja2 \
      google-cloud-storage google-api-python-client ml-goodput-measurement tabulate

    uv venv hf-env
    uv pip install --python hf-env torch==2.13.0 transformers==5.27.1 trl==1.21.0 peft==0.22.0 \
      accelerate==1.16.0 deepspeed==0.20.4 bitsandbytes==0.51.0 liger-kernel==0.8.7 fla-core==0.5.2
"""

import argparse
import json
import os
import runpy
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from shardwise import estimate, plan
from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise.planner.estimate import Estimate
from shardwise.reports.export import FORMATS
from shardwise_site.training.measured.records import Record, records_of, records_path, settings_key

HERE = Path(__file__).parent
OFFLINE = {
    "TPU_SKIP_MDS_QUERY": "1",
    "DECOUPLE_GCLOUD": "TRUE",
    "JAX_PLATFORMS": "cpu",
    "HF_HUB_OFFLINE": "1",
}
SCRIPTS = ("judge.py", "tiny.py")
SET_ASIDE_EVERY = 4
VERDICT = ("outcome", "peak_memory_bytes", "message", "stubbed", "parameters", "tiny_losses")


def unjudged(
    name: str, result: Estimate | None, framework: str, *, set_aside: bool, best_plan: bool
) -> Record:
    if result is None or result.framework != framework:
        raise SystemExit(f"{name} has no layout in {framework}. {result.warnings[0] if result else ''}")
    record = Record(
        id=name,
        release=framework_named(framework).release,
        settings="",
        set_aside=set_aside,
        best_plan=best_plan,
        outcome="",
        job=result.job.pinned(**result.layout._asdict()).to_dict(),
    )
    return replace(record, settings=settings_key(record.exported))


def wanted(framework: str, plans: bool) -> Iterator[Record]:
    """Without `plans`, a planned job keeps the layout that it was last recorded with."""
    cases = runpy.run_path(str(HERE / framework / "cases.py"))
    sweep = cases.get("SWEEP", {})
    for number, (name, job) in enumerate(cases["CASES"].items(), 1):
        result = estimate({**job, "framework": framework})
        set_aside = not sweep and number % SET_ASIDE_EVERY == 0
        yield unjudged(name, result, framework, set_aside=set_aside, best_plan=False)
    recorded = {record.id: record for record in records_of(framework)}
    for name, job in (cases.get("PLANNED", {}) | sweep).items():
        if plans or name in recorded:
            best = plan({**job, "framework": framework}, top=1).best if plans else recorded[name].estimate
            if best or name not in sweep:  # A seeded job need not have a plan.
                yield unjudged(name, best, framework, set_aside=name in sweep, best_plan=True)


def _answers(python: str, script: Path, paths: list[Path]) -> Iterator[dict[str, Any]]:
    command = ["unshare", "-n", python, script, *paths]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | OFFLINE) as judge:
        assert judge.stdout
        yield from (json.loads(line) for line in judge.stdout if line.startswith('{"'))


def verdicts(framework: str, python: str, exports: list[str]) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number), FORMATS[framework].file_name) for number in range(len(exports))]
        for path, exported in zip(paths, exports, strict=True):
            path.parent.mkdir()
            path.write_text(exported, encoding="utf-8")
        scripts = [script for name in SCRIPTS if (script := HERE / framework / name).exists()]
        for answers in zip(*(_answers(python, script, paths) for script in scripts), strict=False):
            yield {key: value for answer in answers for key, value in answer.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Record what a framework says of our exports.")
    parser.add_argument("framework", choices=REAL_FRAMEWORKS)
    parser.add_argument("ids", nargs="*", help="judge these alone, even if they have records")
    parser.add_argument("--python", required=True, help="the interpreter that has the framework")
    parser.add_argument("--plans", action="store_true", help="search the planned jobs again")
    parser.add_argument("--judges", type=int, default=1, help="how many to run at once")
    args = parser.parse_intermixed_args()

    old = records_of(args.framework)
    known = {(one.release, one.settings): {key: getattr(one, key) for key in VERDICT} for one in old}
    records = list(wanted(args.framework, args.plans))
    due = [
        one
        for one in records
        if (one.id in args.ids if args.ids else (one.release, one.settings) not in known)
    ]

    def save() -> None:
        judged = (
            replace(one, **known[key]) for one in records if (key := (one.release, one.settings)) in known
        )
        lines = (json.dumps(asdict(record), ensure_ascii=False) + "\n" for record in judged)
        records_path(args.framework).write_text("".join(lines), encoding="utf-8")

    exports = [one.exported for one in due]
    judges = [
        verdicts(args.framework, args.python, exports[first :: args.judges]) for first in range(args.judges)
    ]
    for record, verdict in zip(due, map(next, cycle(judges)), strict=False):
        known[record.release, record.settings] = {key: verdict[key] for key in VERDICT if key in verdict}
        error = (
            None
            if record.set_aside
            else replace(record, **known[record.release, record.settings]).memory_error
        )
        print(record.id, verdict["outcome"], "" if error is None else f"{error:+.1%}", flush=True)
        save()
    save()
    if missing := [one.id for one in due if (one.release, one.settings) not in known]:
        raise SystemExit(f"A judge ended before it reached {missing[0]}.")


if __name__ == "__main__":
    main()
