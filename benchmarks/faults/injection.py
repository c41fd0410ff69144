"""The faults. Each is given a search that runs, and checks what must hold at once."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import psutil

from benchmarks.faults.driver import Driver
from benchmarks.faults.services import Nodes, Tracking, wait_for
from san_search.record.record import Record

MOST_KILLS = 8


@dataclass
class Stage:
    driver: Driver
    nodes: Nodes
    tracking: Tracking
    chance: random.Random

    def running(self, *marks: str) -> list[psutil.Process]:
        lines = ((it, " ".join(it.info["cmdline"] or ())) for it in psutil.process_iter(["cmdline"]))
        return [process for process, line in lines if any(mark in line for mark in marks)]


def signalled(number: signal.Signals, stage: Stage) -> None:
    code = stage.driver.stop(number)
    # Before the command has set itself up, the signal ends it as it would any process.
    assert code in (130, -number), (code, stage.driver.said[-1])


def worker_dies(stage: Stage) -> None:
    """Kill workers until a training goes on from a checkpoint. An idle or a new worker has none."""

    def continued() -> int:
        return len(re.findall("goes on from epoch [1-9]", stage.driver.log.read_text()))

    before = continued()
    for _ in range(MOST_KILLS):
        stage.chance.choice(wait_for(lambda: stage.running("ray::TuneAdapter"), "a worker")).kill()
        with contextlib.suppress(AssertionError):
            wait_for(lambda: continued() > before or not stage.driver.resumes, "a training to go on", 15)
        stage.driver.advance()
        if continued() > before or not stage.driver.resumes:
            return
    raise AssertionError(f"of {MOST_KILLS} killed workers, none had its training go on from a checkpoint")


def node_dies(stage: Stage) -> None:
    stage.nodes.replace(_busy_node(stage))
    time.sleep(1)
    stage.driver.advance()


def node_is_cut_off(stage: Stage) -> None:
    """Freeze a node, so that it keeps its connections and answers nothing. Its training must end elsewhere."""
    number, heard = _busy_node(stage), stage.driver.log.read_text().count("goes on from")
    for process in stage.nodes.processes(number):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()
    # A training that had not reported yet starts anew without a word.
    with contextlib.suppress(AssertionError):
        wait_for(lambda: stage.driver.log.read_text().count("goes on from") > heard, "the move", 40)
    stage.driver.advance()
    for process in stage.nodes.processes(number):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()
    time.sleep(2)
    stage.nodes.replace(number)


def mlflow_is(mood: str, stage: Stage) -> None:
    before, stage.tracking.mood = stage.tracking.troubled, mood
    wait_for(lambda: stage.tracking.troubled > before, "a request to MLflow")
    wait_for(lambda: "warning: cannot log to MLflow" in stage.driver.log.read_text(), "the warning")
    for _ in range(5):
        stage.driver.advance()
    stage.tracking.mood = None


def disk_is_full(stage: Stage) -> None:
    filler = stage.driver.store / "filler"
    with filler.open("wb", buffering=0) as file:
        # A checkpoint that is replaced frees some room again.
        while stage.driver.process.poll() is None:
            with contextlib.suppress(OSError):
                while file.write(bytes(2**20)):
                    pass
            time.sleep(0.05)
    assert stage.driver.ended() == 1 and "No space left on device" in stage.driver.said[-1], stage.driver.said[-1]
    filler.unlink()


def cut_short(pattern: str, stage: Stage) -> None:
    wait_for(lambda: list(stage.driver.store.glob(pattern)), pattern)
    stage.driver.stop(signal.SIGKILL)
    for path in stage.driver.store.glob(pattern):
        os.truncate(path, stage.chance.randrange(path.stat().st_size or 1))


def killed_at_the_end(stage: Stage) -> None:
    """Kill a search that gets no further trials: in a refit, or while it blends, saves and reports."""
    driver = stage.driver
    driver.stop(signal.SIGTERM)
    trials = len(Record(driver.folder).runs["trial"])
    driver.start(driver.address, trials)

    def is_ending() -> bool:
        runs = Record(driver.folder).runs
        refitting = any(run.state == "RUNNING" for run in runs["refit"])
        return driver.process.poll() is not None or refitting or all(run.ended for run in runs["trial"])

    wait_for(is_ending, "the last trial")
    time.sleep(stage.chance.uniform(0, 2))
    assert driver.stop(signal.SIGKILL) in (0, -signal.SIGKILL), driver.said[-1]


def started_twice(stage: Stage) -> None:
    second = subprocess.run(stage.driver.command(), env=stage.driver.environment, capture_output=True, text=True)
    assert second.returncode == 2 and f"run by process {stage.driver.process.pid} on" in second.stderr, second.stderr
    stage.driver.advance()


def _busy_node(stage: Stage) -> int:
    def busy() -> list[int]:
        actors = set(stage.running("ray::TuneAdapter"))
        return [number for number in (0, 1) if actors & set(stage.nodes.processes(number))]

    return stage.chance.choice(wait_for(busy, "a node that trains"))


Fault = Callable[[Stage], None]
#: These may also come while the search is starting.
SIGNALS: dict[str, Fault] = {
    "sigkill": partial(signalled, signal.SIGKILL),
    "sigterm": partial(signalled, signal.SIGTERM),
    "ctrl-c": partial(signalled, signal.SIGINT),
}
STOPPING = SIGNALS | {
    "at-the-end": killed_at_the_end,
    "disk-full": disk_is_full,
    "checkpoint-cut": partial(cut_short, "searches/*/trials/*/checkpoint"),
    "cache-cut": partial(cut_short, "cache/*.arrow"),
}
OF_NODES: dict[str, Fault] = {"node-dies": node_dies, "node-cut-off": node_is_cut_off}
FAULTS = STOPPING | OF_NODES | {"worker-dies": worker_dies, "twice": started_twice}
FAULTS |= {f"mlflow-{mood}": partial(mlflow_is, mood) for mood in ("down", "slow", "refusing")}
