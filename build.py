"""Builds content/ into dist/. It takes the options of `shardwise build`."""

import sys
from pathlib import Path

from shardwise_site.cli import main

if __name__ == "__main__":
    sys.exit(main(["build", "--out", str(Path(__file__).parent / "dist"), *sys.argv[1:]]))
