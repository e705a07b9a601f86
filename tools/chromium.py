"""Finds a Chromium for tests and benchmarks. Run as a script, it installs one if there is none."""

import os
import shutil
import subprocess
import sys

SETTING = "SHARDWISE_CHROMIUM"
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which then uses the one that it installed."""
    if chosen := os.environ.get(SETTING):
        return shutil.which(chosen) or sys.exit(f"{SETTING} names {chosen}, which is not a program")
    return next(filter(None, map(shutil.which, _NAMES)), None)


def install() -> None:
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], check=False)
    if not find_chromium():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__" and not find_chromium():
    install()
