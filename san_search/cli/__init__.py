"""The command line: one file per command, which parses, calls a public function, and prints.

Nothing heavy is imported until a command runs, so that `--help` answers at once.
"""

import gc
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from san_search import __version__
from san_search.cli import (
    compare,
    delete,
    doctor,
    evaluate,
    fetch,
    inspect,
    predict,
    report,
    reproduce,
    run,
    schedule,
    show,
    sweep,
    sync,
    train,
    ui,
)
from san_search.cli.repeats import CommandWithoutRepeats
from san_search.support.errors import SanSearchError, explain
from san_search.support.machine import collect_garbage_seldom

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (
    run,
    sweep,
    show,
    compare,
    ui,
    report,
    reproduce,
    train,
    inspect,
    predict,
    evaluate,
    sync,
    fetch,
    delete,
    doctor,
):
    app.command()(getattr(module, module.__name__.rpartition(".")[2]))
app.add_typer(schedule.app, name="schedule")
for command in (*app.registered_commands, *schedule.app.registered_commands):
    command.cls = CommandWithoutRepeats


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Hyperparameter search for multi-domain text classifiers."""
    if version:
        print(__version__)
        raise typer.Exit
    context.with_resource(_interruptible())


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C and SIGTERM are caught before typer sees them, which would drop the advice on how to go on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        _fail(interrupt)


def main() -> None:
    collect_garbage_seldom()
    try:
        app(prog_name="san-search")
    except BrokenPipeError:
        os._exit(141)
    except (SanSearchError, OSError) as error:
        _fail(error)
    finally:
        # Otherwise Python goes through all of torch's and Ray's objects several times before it exits.
        gc.freeze()


def _fail(error: BaseException) -> NoReturn:
    message, code = explain(error)
    print(message if isinstance(error, KeyboardInterrupt) else f"error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    sys.exit(code)
