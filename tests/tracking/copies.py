"""MLflow's copy of a record, made in the test's own process, and a server to copy it to."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from san_search.record.record import Record
from san_search.record.store import Store
from san_search.support.patching import environment
from san_search.support.ports import answers, free_port
from san_search.tracking import connection
from san_search.tracking.empty import start_empty
from san_search.tracking.mirror import Mirror
from tests.helpers import wait_for


def copied(store, name="found"):
    """Copy as a fresh process would. MLflow remembers where each run's files were, and sets a variable."""
    _artifact_repos_cache.clear()
    with environment({}):
        (mirror := Mirror(Record(store / "searches" / name), Store(store))).copy(live=False)
    return mirror


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def tracking_server(folder, *flags):
    """Yield the address of an MLflow server on loopback that keeps all in this folder."""
    light, port = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}, free_port(None)
    start_empty(folder / "mlflow.db")
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", *flags]
    with running(*command, cwd=folder, env=connection.environment() | light):
        wait_for(lambda: answers(port))
        yield f"http://127.0.0.1:{port}"
