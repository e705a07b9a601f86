"""Runs pages in Firefox with no driver: a script in each page posts what it found."""

import json
import queue
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from reader import PATIENCE_MS, QuietHandler, serving

# With no name lookups, Firefox reaches nothing but the tests' own servers.
PREFERENCES = 'user_pref("network.dns.disabled", true);'


class Firefox(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.program = shutil.which("firefox") or shutil.which("firefox-esr")
        if not self.program:
            pytest.skip("needs Firefox on PATH")
        self.profile = folder / "profile"
        self.profile.mkdir()
        (self.profile / "user.js").write_text(PREFERENCES)
        self.reports = reports = queue.Queue()

        class Collector(QuietHandler):
            def do_POST(self):
                reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(204)
                self.end_headers()

        self.collector = self.enter_context(serving(self.profile, Collector))

    def reporting(self, promise):
        """A JavaScript statement that posts what `promise` gives, or its error."""
        post = f'(body) => fetch("{self.collector}", {{ method: "POST", mode: "no-cors", body }})'
        return f"{promise}.catch(String).then(JSON.stringify).then({post});"

    def open(self, *addresses):
        command = [self.program, "--headless", "--no-remote", "--profile", self.profile, *addresses]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.enter_context(process)
        self.callback(process.terminate)

    def next_report(self):
        return self.reports.get(timeout=PATIENCE_MS / 1000)
