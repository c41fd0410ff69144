"""The process in which a worker calls the user's function, one training after another."""

import gc
import logging
import os
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from san_search.functions.worker.calls import Event, Result
from san_search.functions.worker.session import Session
from san_search.support.internals.of_tune_session import answer_for_the_worker
from san_search.support.machine import collect_garbage_seldom

#: The process is replaced once it holds half as much again as after its first training, and at least this much more.
SLACK = {"memory": 200e6, "GPU memory": 200e6, "files": 100, "threads": 100}
#: Libraries keep these processes for later calls, by the words in their commands.
SHARED_HELPERS = ("resource_tracker", "loky", "forkserver", "torch_shm_manager", "compile_worker")


def serve(descriptor: int) -> None:
    """Receive the user's code, and then run each call that arrives."""
    os.set_inheritable(descriptor, False)
    connection, lock, usual = Connection(descriptor), threading.Lock(), None
    collect_garbage_seldom()
    answer_for_the_worker(lambda session: session.granted)

    def tell(event: Event) -> bool:
        with lock:
            connection.send(event)
            return connection.recv() if isinstance(event, Result) else True

    with suppress(EOFError, ConnectionError):
        code = connection.recv()
        while True:
            call = connection.recv()
            ended = Session(call, tell).run(code)
            # A user's model may refer to itself. What the first training imported is spared later collections.
            gc.collect()
            if usual is None:
                gc.freeze()
            held = _held()
            usual = usual or held
            leaks = any(held[kind] > usual[kind] + max(usual[kind] / 2, slack) for kind, slack in SLACK.items())
            tell(replace(ended, is_spent=ended.is_spent or leaks or _has_leftovers(call.folder)))


def _has_leftovers(folder: Path) -> bool:
    """Return whether a training has left something that the next would take for its own.

    That is a run of W&B, whose config it would get, a log in the trial's folder, or a process that it has started.
    """
    handlers = (
        it
        for logger in (logging.root, *logging.root.manager.loggerDict.values())
        for it in getattr(logger, "handlers", ())
    )
    if any(Path(it.baseFilename).is_relative_to(folder) for it in handlers if isinstance(it, logging.FileHandler)):
        return True
    return getattr(sys.modules.get("wandb"), "run", None) is not None or _has_children()


def _has_children() -> bool:
    try:
        # This fails at once if there is none, where listing them would read every process's entry.
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except AttributeError:  # macOS lacks it before Python 3.13.
        pass
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if (command := " ".join(child.cmdline())) and not any(word in command for word in SHARED_HELPERS):
                return True
    return False


def _held() -> dict[str, float]:
    process, cuda = psutil.Process(), sys.modules.get("torch.cuda")
    return {
        "memory": process.memory_info().rss,
        "GPU memory": cuda.memory_allocated() if cuda and cuda.is_initialized() else 0,
        "files": process.num_fds(),
        "threads": process.num_threads(),
    }
