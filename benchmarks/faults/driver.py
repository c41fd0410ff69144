"""The search under test, as the process that a user would start again and again."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.faults.searches import space_of
from benchmarks.faults.services import wait_for
from san_search.record.record import HISTORY


class Driver:
    def __init__(self, folder: Path, store: Path, tracking: str, kind: str) -> None:
        self.space, self.log, self.store = folder / "space.yaml", folder / "driver.log", store
        self.space.write_text(json.dumps(space_of(kind, folder)))
        #: Whether its trainings go on from checkpoints.
        self.resumes = kind != "function"
        #: A budget that is never used up makes trials pause.
        self.budget = ["--budget", "5000"] if kind.endswith("pausing") else []
        self.folder, self.process, self.address = store / "searches/faults", None, None
        self.environment = os.environ | {"MLFLOW_TRACKING_URI": tracking, "SAN_SEARCH_STORE": str(store)}
        #: What each start of it printed.
        self.said: list[str] = []

    def command(self, trials: int = 10_000) -> list[str]:
        flags = ["--trials", str(trials), *self.budget, *(["--address", self.address] if self.address else [])]
        return [sys.executable, "-m", "san_search", "run", str(self.space), "--name", "faults", *flags]

    def start(self, address: str | None, trials: int = 10_000) -> None:
        self.address = address
        # A shell's background jobs inherit an ignored SIGINT.
        terminal = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command(trials), env=self.environment, stdout=log, stderr=log, **terminal
            )

    def advance(self) -> None:
        """Wait until it has recorded a new epoch."""
        history = self.folder / HISTORY

        def size() -> int:
            assert self.process.poll() is None, f"the search ended by itself:\n{self.log.read_text()}"
            return history.stat().st_size if history.exists() else 0

        before = size()
        wait_for(lambda: size() > before, "a new epoch")

    def stop(self, number: signal.Signals) -> int:
        """Send the signal. Ctrl-C goes to the whole group, as from a terminal."""
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        return self.ended()

    def ended(self) -> int:
        code = self.process.wait(240)
        self.process = None
        self.said.append(self.log.read_text())
        return code
