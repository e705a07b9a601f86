"""Finds a Chromium for tests and benchmarks. Run as a script, it installs what the tests lack."""

import os
import shutil
import subprocess
import sys

SETTING = "SHARDWISE_CHROMIUM"
# Chromium with no window around the page, which saves over a second of work on every tab.
_HEADLESS_SHELL = "chromium-headless-shell"
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_chromium(prefer_shell: bool = False) -> str | None:
    """None leaves the choice to Playwright, which then uses the one that it installed."""
    if chosen := os.environ.get(SETTING):
        return shutil.which(chosen) or sys.exit(f"{SETTING} names {chosen}, which is not a program")
    names = (_HEADLESS_SHELL, *_NAMES) if prefer_shell else (*_NAMES, _HEADLESS_SHELL)
    return next(filter(None, map(shutil.which, names)), None)


def install() -> None:
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        for package in [_HEADLESS_SHELL] if find_chromium() else ["chromium", _HEADLESS_SHELL]:
            subprocess.run(
                ["apt-get", "install", "-y", "-qq", "--no-install-recommends", package], check=False
            )
    if not find_chromium():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__" and not (os.environ.get(SETTING) or shutil.which(_HEADLESS_SHELL)):
    install()
