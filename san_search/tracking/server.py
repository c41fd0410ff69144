"""MLflow's UI on a store."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from san_search.record.holding import is_held
from san_search.record.mlflow_copy import read_links
from san_search.record.store import Location, Store
from san_search.support.errors import InputError, SanSearchError
from san_search.support.ports import answers, free_port
from san_search.support.progress import Progress
from san_search.tracking.connection import DEFAULT_PORT, environment, is_server, tracking_uri
from san_search.tracking.sync import catch_up

START_SECONDS = 180
#: A shell that ends its own process group once its input closes, which the system does however this process ends.
WATCHER = "trap '' TERM; read -r _; kill -s TERM 0; sleep 10; kill -s KILL 0"


def ui(
    name: str | None = None,
    *,
    port: int | None = None,
    store: Location = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the UI on loopback until interrupted. `on_ready` gets the link to the search `name`, or to the newest.

    Where `MLFLOW_TRACKING_URI` names a server, that server's link is given and nothing is started.
    """
    home = Store.at(store)
    if not (name or home.names()):
        raise InputError(f"{home.root} holds no search; start one with `san-search run demo`, or give --store")
    folder, uri = home.existing(name or home.names()[-1]), tracking_uri(home)
    port = None if is_server(uri) else free_port(port, DEFAULT_PORT)
    if not is_held(folder) and (error := catch_up(folder, home)):
        Progress(False, "").warn(f"cannot bring MLflow's copy up to date ({error})")
    if not (link := read_links(folder)["link"]) and (run := read_links(folder)["mlflow_run"]):
        raise SanSearchError(f"we know no link to your tracking service; {folder.name} is its run {run}")
    if not link:
        advice = "try again in a moment, or after its end if it runs with SAN_SEARCH_TRACKING=off"
        raise SanSearchError(f"{folder.name} has not reached MLflow yet; {advice}")
    if port is None:
        on_ready(link)
        return
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--default-artifact-root", home.artifacts.as_uri()]
    variables = environment() | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    variables["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    with _serving(command, variables, home.server_log) as server:
        deadline = time.monotonic() + START_SECONDS
        while server.poll() is None and time.monotonic() < deadline and not answers(port):
            time.sleep(0.2)
        if server.poll() is None and answers(port):
            on_ready(f"http://127.0.0.1:{port}/#{link.partition('#')[2]}")
            server.wait()
        raise SanSearchError(f"MLflow's server is not running; {home.server_log} says why")


@contextlib.contextmanager
def _serving(command: list[str], variables: dict[str, str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Run the server for the length of the block. It also ends if this process is killed, or its terminal closes."""
    with log.open("wb") as output:
        streams: dict[str, Any] = {"stdout": output, "stderr": output}
        with subprocess.Popen(["/bin/sh", "-c", WATCHER], stdin=subprocess.PIPE, process_group=0, **streams) as watcher:
            server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env=variables, process_group=watcher.pid, **streams
            )
            try:
                yield server
            finally:
                watcher.stdin.close()  # type: ignore[union-attr]
                server.wait()
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(watcher.pid, signal.SIGKILL)
