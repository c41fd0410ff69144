"""However `ui` ends, the server and its children end with it."""

import signal
import subprocess
import sys

import psutil
import pytest

from tests.helpers import ROOT, wait_for

#: Like MLflow, the server here leaves the work to a child process.
SCRIPT = """
import os, pathlib, resource, sys
from san_search.tracking.server import _serving
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with _serving(["sh", "-c", "tail -f /dev/null & wait"], dict(os.environ), pathlib.Path(sys.argv[1])) as server:
    print(server.pid, flush=True)
    print(input(), server.poll())
"""


def start(tmp_path, *prefix):
    command = ["env", "--default-signal", *prefix, sys.executable, "-c", SCRIPT, tmp_path / "log"]
    ui = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    server = psutil.Process(int(ui.stdout.readline()))
    return ui, [server, *wait_for(server.children)]


def have_ended(processes):
    try:
        return not any(it.is_running() and it.status() != psutil.STATUS_ZOMBIE for it in processes)
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGKILL])
def test_a_signal_to_ui_ends_the_server(tmp_path, number):
    ui, processes = start(tmp_path)
    with ui:
        ui.send_signal(number)
        assert ui.wait() == -number
    wait_for(lambda: have_ended(processes), 30)


def test_under_nohup_the_server_outlasts_a_hang_up(tmp_path):
    ui, processes = start(tmp_path, "nohup")
    ui.send_signal(signal.SIGHUP)
    assert ui.communicate("running\n")[0] == "running None\n"
    wait_for(lambda: have_ended(processes), 30)
