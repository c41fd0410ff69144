"""The metrics by which text models may be ranked or limited."""

from san_search.search.goals import Constraints, as_list, check_constraints, check_modes
from san_search.support.errors import InputError, unknown
from san_search.support.objective import Objective
from san_search.text.task.kind import TextKeys
from san_search.text.training.scores import OBJECTIVES

#: What a model costs to use. `text.task.meter` measures them.
COSTS = {"size_mb": Objective("size_mb", "min", "size_mb"), "latency_ms": Objective("latency_ms", "min", "latency_ms")}
METRICS = OBJECTIVES | COSTS


def check_goals(keys: TextKeys) -> tuple[list[str], Constraints]:
    """Return the metrics and the constraints, by the names that `METRICS` has."""
    metrics = as_list(keys.metric or [])
    # The setting `objective` checks a single one.
    metrics = list(map(_name, metrics)) if metrics[1:] or keys.mode else metrics
    if metrics and metrics[0] in COSTS:
        raise InputError(f"the first metric picks the winner, so it must be one of {', '.join(OBJECTIVES)}")
    named = metrics or ["accuracy"]
    if metrics[1:] or keys.mode:
        own = [METRICS[name].mode for name in named]
        if check_modes(named, keys.mode or list[str](own)) != own:
            raise InputError(f"the mode of {', '.join(named)} is {', '.join(own)}; leave mode out")
    constraints = {_name(name): limits for name, limits in check_constraints(keys.constraints).items()}
    for name, limits in constraints.items():
        if METRICS[name].percent and max(limits.values()) > 1:
            raise InputError(f"constraints: {name} is a fraction, so write 0.9 for 90%")
    return metrics, constraints


def further_goals(metrics: list[str], constraints: Constraints) -> tuple[tuple[Objective, ...], Constraints]:
    """Return the `others` and the `constraints` of an objective."""
    return tuple(METRICS[name] for name in metrics[1:]), {METRICS[name].metric: it for name, it in constraints.items()}


def _name(given: str) -> str:
    if (name := given.strip().lower().replace("-", "_").removeprefix("dev_")) not in METRICS:
        raise InputError(unknown("metric", given, METRICS))
    return name
