"""A training as MLflow's names, params and metrics."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from mlflow.entities import Metric

from san_search.record.dimensions import is_number, numbers_of
from san_search.record.record import Run
from san_search.record.spec import Spec
from san_search.reports.words import training
from san_search.support.objective import Epoch, metric_of
from san_search.support.settings import Settings
from san_search.tracking.old_runs import log_axis_name
from san_search.tracking.tasks import tracking_of

Value = TypeVar("Value")
NOT_METRICS = ("epoch", "time")
#: The scores of the best epoch have this before their names, since MLflow shows the last value of a curve.
BEST = "best_"
#: A pruned training's scores have their own prefix, so that they are not ranked or drawn with complete ones.
BEST_OF_PRUNED = "best_before_pruning_"


def run_name(run: Run, mark: str = "", *, spec: Spec) -> str:
    """Name a training's run. The `mark`, such as `winner`, says what became of it."""
    mark = mark or {"PRUNED": "pruned", "FAIL": "failed"}.get(run.state, "")
    name = training(run, tracking_of(spec.task).baseline_name)
    return f"{name} ({mark})" if mark else name


def axis(spec: Spec, key: str) -> str:
    """Name the param that charts show for a hyperparameter. MLflow's axes are linear, so a log scale needs its own."""
    dimension = spec.space[key]
    numbers, default = numbers_of(dimension), spec.settings.get(key, 1)
    if not numbers or not is_number(default) or min(*numbers, default) <= 0:
        return param_name(key)
    is_log = dimension.get("log", max(numbers) >= 100 * min(numbers))
    return log_axis_name(spec, param_name(key)) if is_log else param_name(key)


def param_name(key: str) -> str:
    """Return a name that MLflow takes. An objective may call a hyperparameter anything."""
    return key if len(key) <= 200 and re.fullmatch(r"\w[\w. -]*(/\w[\w. -]*)*", key) else _safe(key)


def params(spec: Spec, run: Run) -> Settings:
    own = {param_name(key): value for key, value in run.params.items()}
    logs = {axis(spec, key): it for key, it in run.params.items() if is_number(it) and it > 0}
    return own | {name: round(math.log10(it), 3) for name, it in logs.items() if name not in own} | run.changes


def user_tags(run: Run) -> dict[str, str]:
    return {f"user_attrs.{_safe(name)}": str(it)[:5000] for name, it in run.outcome.get("user_attrs", {}).items()}


def epoch_metrics(spec: Spec, run: Run, start: int) -> Iterator[Metric]:
    """Yield the metrics from an epoch on. They carry the record's times, so MLflow stores a resent one only once."""
    groups = tracking_of(spec.task).metric_groups
    for epoch in run.history[start:]:
        # A function may report `best_loss` beside `loss`, and that name is kept for the loss of the best epoch.
        own = {f"{BEST}{name}" for name in epoch}
        values = {f"reported_{name}" if name in own else name: value for name, value in epoch.items()}
        yield from _metrics(epoch, values, groups)


def best_metrics(spec: Spec, run: Run) -> list[Metric]:
    """Return the scores of the best epoch, as one point each. A training that is running or has failed has none."""
    if run.score is None:
        return []
    epoch = next(it for it in run.history if it["epoch"] == run.outcome["best_epoch"])
    groups = tracking_of(spec.task).metric_groups
    names = spec.objective.metric, *spec.reported, *run.outcome.get("metrics", ()), *groups
    scores = {name: run.outcome.get(name, epoch[name]) for name in names if name in epoch}
    # These may have been measured after the best epoch.
    later = {name: metric_of(run.outcome, name) for name in (*spec.objective.further_metrics, *spec.reported)}
    scores = {name: it for name, it in later.items() if isinstance(it, float)} | scores
    prefix = BEST_OF_PRUNED if run.state == "PRUNED" else BEST
    best_epoch = Metric(f"{BEST}epoch", epoch["epoch"], _time(epoch), epoch["epoch"])
    return [*_metrics(epoch, scores, groups, prefix), best_epoch]


def _metrics(epoch: Epoch, values: Epoch, groups: Mapping[str, str], prefix: str = "") -> list[Metric]:
    by_parts: dict[tuple[str, ...], float] = {
        (name,): value for name, value in values.items() if name not in NOT_METRICS and name not in groups
    }
    for entry, group in groups.items():
        by_parts |= {(group, name): value for name, value in values.get(entry, {}).items()}
    named = metric_names(by_parts)
    return [Metric(prefix + name, value, _time(epoch), epoch["epoch"]) for name, value in named.items()]


def _time(epoch: Epoch) -> int:
    return int(epoch["time"] * 1000)


def best_name(spec: Spec, prefix: str = BEST) -> str:
    """Return the name of the metric that holds a training's score, by which the UI ranks it."""
    return prefix + _safe(spec.objective.metric)


def metric_names(values: Mapping[tuple[str, ...], Value]) -> dict[str, Value]:
    """Join each name's parts by slashes, keeping the names distinct and within MLflow's characters and length."""
    named, taken = {}, set()
    for parts, value in values.items():
        name = "/".join(map(_safe, parts))
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        named[name] = value
    return named


def _safe(part: str) -> str:
    return re.sub(r"[^\w\- ]", "_", part)[:100] or "_"
