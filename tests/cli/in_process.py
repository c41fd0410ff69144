"""The command line without the seconds that a new interpreter takes to import torch."""

import contextlib
import io
import signal
from types import SimpleNamespace
from unittest import mock

import pytest
from typer.main import get_command

from san_search.cli import app, main


def cli(*arguments):
    """Run a command through `main`, and return its exit code and output. The process's own settings are kept."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.enter_context(mock.patch("sys.argv", ["san-search", *map(str, arguments)]))
        for name in ("gc.freeze", "gc.set_threshold"):
            stack.enter_context(mock.patch(name))
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr), pytest.raises(SystemExit) as end:
            main()
    return SimpleNamespace(returncode=end.value.code, stdout=stdout.getvalue(), stderr=stderr.getvalue())


def commands():
    """Return every command by its name, such as `run` or `schedule add`."""
    found = dict(get_command(app).commands)
    schedule = found.pop("schedule")
    return found | {f"schedule {name}": command for name, command in schedule.commands.items()}
