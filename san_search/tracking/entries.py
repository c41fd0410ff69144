"""A training as MLflow's names, params and metrics."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from mlflow.entities import Metric

from san_search.record.dimensions import is_number, numbers_of
from san_search.record.record import Run
from san_search.record.spec import Spec
from san_search.settings import Settings

Value = TypeVar("Value")
NOT_METRICS = ("epoch", "time", "per_domain")


def run_name(run: Run, mark: str = "") -> str:
    """`mark` says what became of it, such as `winner`."""
    mark = mark or {"PRUNED": "pruned", "FAIL": "failed"}.get(run.state, "")
    return _name(run) + f" ({mark})" * bool(mark)


def _name(run: Run) -> str:
    if run.role == "confirmation":
        return f"confirmation {run.place['repeat']} of trial {run.place['trial']}"
    if run.role == "refit":
        return f"refit of trial {run.place['trial']}"
    if run.role == "cell":
        return ", ".join(filter(None, [run.place["column"], run.place["target"], f"repeat {run.place['repeat']}"]))
    if run.role == "point":
        varied = run.place["varied"]
        return f"{f'{varied}={run.params[varied]}' if varied else 'base'}, repeat {run.place['repeat']}"
    return "linear baseline" if run.role == "baseline" else f"trial {run.number}"


def axis(spec: Spec, key: str) -> str:
    """The param that charts show for a hyperparameter. MLflow's axes are linear, so a log scale needs its own."""
    dimension = spec.space[key]
    numbers, default = numbers_of(dimension), spec.settings.get(key, 1)
    if not numbers or not is_number(default) or min(*numbers, default) <= 0:
        return key
    # The runs that release 0.1.0 logged have the longer prefix, which narrow axes cut short.
    name = f"log10_{key}" if spec.versions.get("san-search") == "0.1.0" else f"{key}_log10"
    return name if dimension.get("log", max(numbers) >= 100 * min(numbers)) else key


def params(spec: Spec, run: Run) -> Settings:
    logs = {axis(spec, key): value for key, value in run.params.items() if axis(spec, key) != key and value > 0}
    return run.params | {name: round(math.log10(value), 3) for name, value in logs.items()} | run.changes


def epoch_metrics(spec: Spec, run: Run, start: int) -> Iterator[Metric]:
    """With their times from the record, by which MLflow stores a metric once however often it is sent."""
    best, objective = -math.inf, spec.objective
    for epoch in run.history:
        best = max(best, objective.merit(epoch.get(objective.metric)))
        if epoch["epoch"] >= start:
            values = {(name,): value for name, value in epoch.items() if name not in NOT_METRICS}
            by_domain = {("dev_accuracy_by_domain", name): it for name, it in epoch.get("per_domain", {}).items()}
            named = metric_names(dict[tuple[str, ...], float]([*values.items(), *by_domain.items()]))
            named |= {best_name(spec): objective.sign * best} if math.isfinite(best) else {}
            yield from (Metric(name, value, int(epoch["time"] * 1000), epoch["epoch"]) for name, value in named.items())


def closing_metrics(spec: Spec, run: Run) -> list[Metric]:
    """MLflow shows a metric's last value, so the best epoch's scores follow a worse last epoch as one more step."""
    if run.score is None or run.outcome.get("best_epoch") == (last := run.history[-1])["epoch"]:
        return []
    keys = {spec.objective.metric, *spec.reported} & last.keys() & run.outcome.keys()
    scores = metric_names({(key,): run.outcome[key] for key in sorted(keys) if is_number(run.outcome[key])})
    return [Metric(name, value, int(last["time"] * 1000), last["epoch"] + 1) for name, value in scores.items()]


def best_name(spec: Spec) -> str:
    """The metric that holds a training's best score so far."""
    return f"best_{_safe(spec.objective.metric)}"


def metric_names(values: Mapping[tuple[str, ...], Value]) -> dict[str, Value]:
    """With each name's parts joined by slashes, within MLflow's characters and length, and still all different."""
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
