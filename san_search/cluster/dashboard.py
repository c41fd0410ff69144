"""Submitting, following and stopping jobs, and downloading their answers, through Ray's Jobs API."""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from san_search.cluster.packing import Call
from san_search.support.errors import SanSearchError
from san_search.support.internals.of_ray import dashboard_get
from san_search.support.patching import environment

ENTRYPOINT = "exec python -P -m san_search.cluster.entrypoint"
#: How long a stopped job may take to clean up. Ray's default is three seconds.
STOP_SECONDS = 40
#: How long a download may take. Ray's default is 30 seconds.
DOWNLOAD_SECONDS = 24 * 3600
#: What a broken connection or a refusing dashboard raises.
CONNECTION_ERRORS = (OSError, RuntimeError, aiohttp.ClientError)


class Detached(KeyboardInterrupt):
    """This machine is shutting down or its terminal has closed. Unlike Ctrl-C, that does not stop the job."""


class Dashboard:
    def __init__(self, address: str) -> None:
        for name in ("dashboard.modules.dashboard_sdk", "dashboard.modules.job.sdk", "_private.runtime_env.packaging"):
            logging.getLogger(f"ray.{name}").setLevel(logging.ERROR)
        try:
            self._client = _Client(address)
            self._earlier = self._client.list_jobs()
        except AuthenticationError as error:
            raise SanSearchError(
                "the cluster refused Ray's token; copy ~/.ray/auth_token from where `ray up` ran, or set RAY_AUTH_TOKEN"
            ) from error
        except CONNECTION_ERRORS as error:
            raise SanSearchError("Ray's dashboard does not answer there; is the cluster up?") from error

    def find_running(self, key: str, value: str) -> str | None:
        """Return a job that is still running with this value in its metadata."""
        same = [job for job in self._earlier if (job.metadata or {}).get(key) == value]
        return next((job.submission_id for job in same if not job.status.is_terminal()), None)

    def submit(self, job: str, call: Call, archive: Path) -> None:
        self._client.submit_job(
            entrypoint=ENTRYPOINT,
            submission_id=job,
            runtime_env={"working_dir": str(archive), "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS)}},
            metadata={"call": call.digest, "origin": call.origin, "name": str(call.arguments.get("name", ""))},
        )

    def follow(self, job: str, on_line: Callable[[str], None], outlives_client: bool) -> None:
        """Pass each line of the job's log to `on_line` until the job ends.

        Ctrl-C stops the job. If it `outlives_client`, SIGTERM and SIGHUP leave it running.
        """

        async def read() -> None:
            rest = ""
            async for chunk in self._client.tail_job_logs(job):
                *lines, rest = (rest + chunk).split("\n")
                for line in lines:
                    on_line(line)

        try:
            # The event loop gets a thread of its own, because a notebook's main thread already runs one.
            with _detaching_on_signals() if outlives_client else nullcontext():
                _in_a_thread(lambda: asyncio.run(read()))
                self._await_end(job)
        except Detached:
            raise
        except KeyboardInterrupt:
            self.stop(job)
            raise

    def stop(self, job: str) -> None:
        self._client.stop_job(job)
        self._await_end(job)

    def has_ended(self, job: str) -> bool:
        """Return whether the job is known to have ended."""
        with suppress(*CONNECTION_ERRORS):
            return self._client.get_job_status(job).is_terminal()
        return False

    def download(self, job: str, path: Path) -> bool:
        """Download the job's answer to `path`, and return whether there was one."""
        where = {"node_id": self._client.get_job_info(job).driver_node_id, "filename": f"{job}.zip", "lines": -1}
        where["timeout"] = DOWNLOAD_SECONDS
        with dashboard_get(self._client, "/api/v0/logs/file", params=where, stream=True) as response:
            if response.ok:
                with path.open("wb") as file:
                    file.writelines(response.iter_content(2**20))
            return response.ok

    def failure_of(self, job: str) -> str:
        """Return the reason why a job ended without an answer."""
        info = self._client.get_job_info(job)
        if info.driver_exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return f"the job {job} was killed, perhaps for lack of memory on the head"
        lines = (info.message or "").strip().splitlines() or ["it gave no message"]
        if "No module named san_search" in lines[-1]:
            return "the head has another release of san-search, or none; run `ray up` again"
        return f"the job {job} ended as {info.status.value}: {lines[-1][:300]}"

    def _await_end(self, job: str) -> None:
        while not self._client.get_job_status(job).is_terminal():
            time.sleep(0.2)


class _Client(JobSubmissionClient):
    """A client that uses the address it is given. Ray's own would let RAY_ADDRESS override it."""

    def __init__(self, address: str) -> None:
        with environment({"RAY_API_SERVER_ADDRESS": address}):
            super().__init__(address)


def _in_a_thread(work: Callable[[], None]) -> None:
    """Run `work` in a thread and wait for it. A signal interrupts the wait, and the work is then abandoned."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    done.result()


@contextmanager
def _detaching_on_signals() -> Iterator[None]:
    """Raise `Detached` on SIGTERM and SIGHUP, unless they are ignored, as under `nohup`."""

    def detach(*_: object) -> None:
        raise Detached

    main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if main and signal.getsignal(each) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, detach) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
