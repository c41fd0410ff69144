"""A local Ray whose processes are slow to start, or die as they do."""

import contextlib
import signal
import threading
import time

import psutil
import pytest
import ray

from san_search.execution import ray_session as module
from san_search.execution.ray_session import ray_session
from san_search.support.errors import SanSearchError
from tests.helpers import wait_for

pytestmark = pytest.mark.fault
#: How long a raylet that is left to itself waits for its agents.
RAYLETS_PATIENCE = 15


def is_alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def on_each_new(program, act):
    """Call `act` with each of Ray's processes of that name and its number. Afterwards none of Ray's may be left."""
    seen, met, done = set(), [], threading.Event()

    def watch():
        while not done.wait(0.01):
            # A process is read again and again, since it has its parent's command line at first.
            for process in set(psutil.Process().children(recursive=True)) - set(met):
                with contextlib.suppress(psutil.Error):
                    words = " ".join(process.cmdline()[:3])
                    if "/ray/" in words:
                        seen.add(process)
                    if program in words:
                        met.append(process)
                        act(process, len(met))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield met
    finally:
        done.set()
        watcher.join()
    wait_for(lambda: not any(map(is_alive, seen)), 30)


def test_ray_starts_again_after_a_crash_and_waits_for_a_slow_agent():
    def hinder(agent, number):
        if number == 1:
            agent.parent().kill()
        else:
            agent.suspend()
            time.sleep(RAYLETS_PATIENCE + 1)
            agent.resume()

    with on_each_new("runtime_env/agent/main.py", hinder) as agents, ray_session(None):
        task = ray.remote(runtime_env={"env_vars": {"NEEDS": "the agent"}})(lambda: 7)
        assert ray.get(task.remote()) == 7
    assert len(agents) == 2


def test_a_start_that_always_times_out_gives_one_line_and_leaves_no_process(monkeypatch, capfd):
    monkeypatch.setattr(module, "START_SECONDS", 0)
    with on_each_new("gcs_server", lambda *_: None), pytest.raises(SanSearchError) as caught, ray_session(None):
        pass
    assert "Ray did not start in 3 attempts (its" in str(caught.value) and "\n" not in str(caught.value)
    assert "Traceback" not in capfd.readouterr().err and not ray.is_initialized()


def test_an_exception_from_a_signal_handler_ends_the_start_and_its_processes():
    class TimeIsUp(BaseException):
        pass

    def time_is_up(*_):
        raise TimeIsUp

    def interrupt(agent, _):
        agent.suspend()
        psutil.Process().send_signal(signal.SIGUSR1)

    earlier = signal.signal(signal.SIGUSR1, time_is_up)
    try:
        with on_each_new("dashboard/agent.py", interrupt) as agents, pytest.raises(TimeIsUp), ray_session(None):
            pass
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert len(agents) == 1 and not ray.is_initialized()
