"""How long a build takes with the runtime cached, and how long `serve` takes to show a saved change.

    python benchmarks/build_time.py [--runs 5]

Both use the whole chapter, and run the command as a user would. A rebuild is timed from the save until the
server gives out the new page. A build keeps its slow results, so it is timed without them too.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from harness import report

from shardwise_site.paths import CHAPTER
from shardwise_site.runtime import cache

BUILD_S, BUILD_ANEW_S, REBUILD_S = 5, 15, 2
COMMAND = [sys.executable, "-c", "import sys, shardwise_site.cli as cli; sys.exit(cli.main())"]


def build_s(out: Path, **settings: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [*COMMAND, "build", "--out", str(out)],
        env=os.environ | settings,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - start


def build_anew_s(out: Path) -> float:
    """With a copy of the cache that holds the runtime alone."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(cache.folder(), copy, ignore=shutil.ignore_patterns("results"), dirs_exist_ok=True)
        return build_s(out, SHARDWISE_CACHE=copy)


def rebuilds_s(content: Path, runs: int) -> list[float]:
    section, direct, taken = min(content.glob("*.md")), build_opener(ProxyHandler({})), []
    arguments = [*COMMAND, "serve", str(content), "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            for run in range(runs):
                words, start = f"Change number {run}.", time.perf_counter()
                section.write_text(f"{section.read_text(encoding='utf-8')}\n{words}\n", encoding="utf-8")
                while words.encode() not in direct.open(address).read():
                    time.sleep(0.05)
                taken.append(time.perf_counter() - start)
        finally:
            server.terminate()
    return taken


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        builds = [build_s(Path(folder, "site")) for _ in range(runs + 1)][1:]  # The first fills the cache.
        anew = [build_anew_s(Path(folder, "site")) for _ in range(runs)]
        rebuilds = rebuilds_s(shutil.copytree(CHAPTER, Path(folder, "content")), runs)
    met = [
        report("build, median", statistics.median(builds), BUILD_S, "s"),
        report("build with no results kept, median", statistics.median(anew), BUILD_ANEW_S, "s"),
        report("rebuild in serve, median", statistics.median(rebuilds), REBUILD_S, "s"),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
