"""Ray for the length of one search. A local one listens only on loopback, calls nobody, and leaves nothing behind."""

import logging
import os
import secrets
import signal
import site
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from san_search.execution.reaper import end_processes
from san_search.support.errors import InputError, SanSearchError, cause_of
from san_search.support.internals import of_ray
from san_search.support.machine import usable_cores, usable_memory, workers_that_fit
from san_search.support.patching import environment
from san_search.support.ports import past_the_proxy

#: Ray's socket paths hold 107 bytes, of which it needs 64 itself.
LONGEST_TEMP_PATH = 43
#: How often a local Ray is started before we give up, and how long each start may take.
ATTEMPTS, START_SECONDS = 3, 150
#: On a busy machine, Ray's processes need longer than its defaults allow to reach one another.
PATIENT = {
    "RAY_gcs_server_port_wait_time_s": str(START_SECONDS),
    "RAY_gcs_rpc_server_connect_timeout_s": "60",
    "RAY_agent_register_timeout_ms": str(1000 * START_SECONDS),
    "RAY_worker_register_timeout_seconds": str(2 * START_SECONDS),
}
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Tune's own snapshots are never read: the record is what a search resumes from.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    # With Tune's limit of one, actors and machines would start one after another. The executor has its own.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
}


@contextmanager
def ray_session(address: str | None, code: Sequence[Path] = ()) -> Iterator[Path]:
    """Start Ray, join the cluster at `address`, or use the caller's own. Yields a folder for Tune's files.

    A cluster's workers get a copy of the modules in `code`.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(_scratch())
        stack.enter_context(environment(QUIET | past_the_proxy()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for name in ("ray", "ray.tune"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        if not ray.is_initialized():
            of_ray.forget_token()
            stack.callback(of_ray.forget_token)
            stack.enter_context(of_ray.silent_deaths())
            stack.callback(ray.shutdown)
            if address is None:
                # With these two, Ray listens on loopback alone.
                stack.enter_context(environment({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))
                stack.enter_context(of_ray.single_machine())
            with _own_signals(), of_ray.parameters_kept():
                _join(address, code) if address else _start(folder)
        yield folder


def check_address(address: str | None) -> None:
    if address and "://" in address:
        raise InputError(
            f"a driver cannot join {address}; give HOST:6379 from one of the cluster's machines, or submit the work "
            "to its dashboard with --cluster http://HOST:8265, or from Python with san_search.Cluster"
        )


@contextmanager
def _scratch() -> Iterator[Path]:
    short = len(os.fsencode(tempfile.gettempdir())) + len("/san-12345678") <= LONGEST_TEMP_PATH
    folder = tempfile.mkdtemp(prefix="san-", dir=None if short else "/tmp")
    reaper = [sys.executable, "-P", "-m", "san_search.execution.reaper", folder]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(reaper, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0):
        yield Path(folder)


@contextmanager
def _own_signals() -> Iterator[None]:
    """Keep our handler of SIGTERM. Ray replaces it as it starts, first in Python and then in C++."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with of_ray.no_sigterm_handler():
            yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _start(folder: Path) -> None:
    """Start a local Ray with a HOME of its own. That holds its token, and a file that stops its calls to clouds."""
    home = folder / "home"
    (home / ".ray").mkdir(0o700, parents=True)
    (token := home / ".ray" / "auth_token").touch(0o600)
    token.write_text(secrets.token_hex(32))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    private = {"HOME": str(home), "SAN_SEARCH_USER_HOME": str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
    # Ray would count the whole machine's cores and memory, whatever share this process has.
    memory = usable_memory()
    cores = min(usable_cores(), workers_that_fit(memory))
    with environment(PATIENT | dict(os.environ) | private):
        for _ in range(ATTEMPTS):
            try:
                of_ray.start_local(folder, cores, memory, START_SECONDS)
                return
            except Exception as error:
                cause = cause_of(error)
                ray.shutdown()
                # Ray does not keep track of the processes of a start that has failed.
                end_processes(str(folder))
    raise SanSearchError(
        f"Ray did not start in {ATTEMPTS} attempts ({cause}). Run the command again when the machine is less busy, "
        "or see whether it lacks memory or disk space"
    )


def _join(address: str, code: Sequence[Path]) -> None:
    try:
        modules = {"py_modules": [str(path) for path in code], "excludes": ["*.env"]} if code else None
        ray.init(address, runtime_env=modules, log_to_driver=False, configure_logging=False)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise SanSearchError(f"cannot join Ray at {address}: {cause_of(error)}") from error
