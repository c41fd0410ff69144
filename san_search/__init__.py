"""Distributed hyperparameter search for multi-domain text classifiers.

The names in `__all__` and the command line are the public interface. Each name is imported at its first use, so
predicting needs neither Ray, Optuna nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from san_search.cluster.client import Cluster
    from san_search.reports.report import report
    from san_search.reports.show import show
    from san_search.reports.side_by_side import compare
    from san_search.schedule.crontab import schedule_install
    from san_search.schedule.manage import schedule_add, schedule_list, schedule_remove
    from san_search.schedule.occurrences import schedule_now, schedule_tick
    from san_search.search.search import run
    from san_search.search.sweep import sweep
    from san_search.support.errors import InputError, SanSearchError
    from san_search.text.data.overview import inspect
    from san_search.text.evaluation.evaluate import evaluate
    from san_search.text.inference.model import Model, load
    from san_search.text.inference.predict import predict
    from san_search.text.methods.custom import CustomMethod
    from san_search.text.tables.reproduce import reproduce
    from san_search.text.task.diagnosis import doctor
    from san_search.text.task.one_training import train
    from san_search.tracking.deletion import delete
    from san_search.tracking.server import ui
    from san_search.tracking.sync import sync

__version__ = "0.3.0"
__all__ = [
    "Cluster",
    "CustomMethod",
    "InputError",
    "Model",
    "SanSearchError",
    "compare",
    "delete",
    "doctor",
    "evaluate",
    "inspect",
    "load",
    "predict",
    "report",
    "reproduce",
    "run",
    "schedule_add",
    "schedule_install",
    "schedule_list",
    "schedule_now",
    "schedule_remove",
    "schedule_tick",
    "show",
    "sweep",
    "sync",
    "train",
    "ui",
]

_HOMES = {
    "Cluster": "cluster.client",
    "CustomMethod": "text.methods.custom",
    "InputError": "support.errors",
    "Model": "text.inference.model",
    "SanSearchError": "support.errors",
    "compare": "reports.side_by_side",
    "delete": "tracking.deletion",
    "doctor": "text.task.diagnosis",
    "evaluate": "text.evaluation.evaluate",
    "inspect": "text.data.overview",
    "load": "text.inference.model",
    "predict": "text.inference.predict",
    "report": "reports.report",
    "reproduce": "text.tables.reproduce",
    "run": "search.search",
    "schedule_add": "schedule.manage",
    "schedule_install": "schedule.crontab",
    "schedule_list": "schedule.manage",
    "schedule_now": "schedule.occurrences",
    "schedule_remove": "schedule.manage",
    "schedule_tick": "schedule.occurrences",
    "show": "reports.show",
    "sweep": "search.sweep",
    "sync": "tracking.sync",
    "train": "text.task.one_training",
    "ui": "tracking.server",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'san_search' has no attribute {name!r}")
    return getattr(import_module(f"san_search.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
