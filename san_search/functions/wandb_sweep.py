"""A sweep file of Weights & Biases as one of our spaces."""

import math
from collections.abc import Mapping
from typing import Any

from san_search.functions.distributions import around, fractions, multiples, normal_note, whole_numbers
from san_search.record.dimensions import is_number
from san_search.search.arguments import MAX_TRIALS
from san_search.search.spaces import BUDGET_KEYS
from san_search.support.errors import InputError, unknown

DEFAULT_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
#: Our own keys may stand in such a file too.
OURS = (*BUDGET_KEYS, "resources", "start", "stop", "constraints")
TAKEN = ("program", "command", "method", "metric", "parameters", "run_cap")
#: Each distribution's function from its `min` and `max`, or from its normal range, to the values that it gives.
BOUNDS = {
    "uniform": lambda low, high: (low, high),
    "int_uniform": lambda low, high: (low, high),
    "normal": lambda low, high: (low, high),
    "log_uniform_values": lambda low, high: (low, high),
    "inv_log_uniform_values": lambda low, high: (low, high),
    "log_uniform": lambda low, high: (math.exp(low), math.exp(high)),
    "log_normal": lambda low, high: (math.exp(low), math.exp(high)),
    "inv_log_uniform": lambda low, high: (math.exp(-high), math.exp(-low)),
}


def translate(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]] | None:
    if "parameters" not in given or "space" in given or not given.keys() & {"program", "command", "method", "metric"}:
        return None
    metric = given.get("metric")
    if not isinstance(metric, Mapping) or not metric.get("name"):
        raise InputError("a search needs a score; add metric: {name: val_loss, goal: minimize}")
    if (method := str(given.get("method", "bayes")).lower()) not in ("bayes", "random", "grid"):
        raise InputError(unknown("method", method, ("bayes", "random", "grid")))
    found = _Translation()
    settings = found.constants(given["parameters"], "")
    space = {"command": _command(given), "metric": metric["name"], "mode": metric.get("goal", "minimize")}
    space |= {"settings": settings, "space": found.dimensions, "trials": given.get("run_cap")}
    notes = normal_note(found.normal)
    if method == "grid":
        space["trials"] = space["trials"] or min(math.prod(map(_count, found.dimensions.items())), MAX_TRIALS)
        notes.append("each point of the grid is tried once, in the sampler's order, and poor ones may be pruned")
    elif method == "random":
        space["sampler"] = "random"
    if isinstance(early := given.get("early_terminate"), Mapping) and is_number(early.get("min_iter")):
        space["grace_period"] = max(int(early["min_iter"]) - 1, 0)
    left = [str(key) for key in given if key not in (*TAKEN, *OURS)]
    left += [f"metric.{key}" for key in metric if key not in ("name", "goal")] + found.left
    if left:
        pruning = "; our own pruning takes the place of early_terminate" if "early_terminate" in left else ""
        notes.append(f"we do not take {', '.join(left)} from a W&B sweep{pruning}")
    return space | {key: given[key] for key in OURS if key in given}, notes


def _command(given: Mapping[str, Any]) -> list[Any]:
    words, program = given.get("command") or DEFAULT_COMMAND, given.get("program")
    if not isinstance(words, list):
        raise InputError("command must be a list of words")
    if not program and any("${program}" in str(word) for word in words):
        raise InputError("program is missing; add the script to run, as in program: train.py")
    words = [it.replace("${program}", str(program)) if isinstance(it, str) else it for it in words if it != "${env}"]
    # Such a command passes no values, and its program reads them from `wandb.config`.
    return words if any("${args" in str(word) for word in words) else [*words, "${no_args}"]


def _count(item: tuple[str, dict[str, Any]]) -> int:
    name, dimension = item
    if "choices" in dimension:
        return len(dimension["choices"])
    if isinstance(dimension["low"], float) and "step" not in dimension:
        raise InputError(f"parameters.{name}: a grid needs values, whole numbers or steps")
    return round((dimension["high"] - dimension["low"]) / dimension.get("step", 1)) + 1


class _Translation:
    def __init__(self) -> None:
        self.dimensions: dict[str, dict[str, Any]] = {}
        self.normal: list[str] = []
        self.left: list[str] = []

    def constants(self, parameters: Any, prefix: str) -> dict[str, Any]:
        """Take the hyperparameters out of `parameters`, under their dotted names, and return the fixed values."""
        if not isinstance(parameters, Mapping):
            raise InputError(f"parameters{'.' if prefix else ''}{prefix[:-1]}: expected a mapping of names")
        found = {}
        for key, given in parameters.items():
            name = f"{prefix}{key}"
            if not isinstance(given, Mapping):
                raise InputError(f"parameters.{name}: expected value, values, or min and max")
            if "parameters" in given:
                found[key] = self.constants(given["parameters"], f"{name}.")
            elif "value" in given:
                found[key] = given["value"]
            elif "values" not in given:
                self.dimensions[name] = self._range(name, given)
            elif not isinstance(given["values"], list):
                raise InputError(f"parameters.{name}: values must be a list")
            elif name == "seed" and given["values"]:
                found[key] = given["values"][0]
                self.left.append("the values of seed after the first (the best trials are repeated on new seeds)")
            else:
                self.dimensions[name] = {"choices": given["values"]}
                self.left += [f"the probabilities of {name}"] if "probabilities" in given else []
        return found

    def _range(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        low, high, step = given.get("min", ""), given.get("max", ""), given.get("q", 1)
        written = given.get("distribution") or ("int_uniform" if type(low) is type(high) is int else "uniform")
        if (kind := str(written).removeprefix("q_")) not in BOUNDS:
            raise InputError(f"parameters.{name}: {unknown('distribution', written, BOUNDS)}")
        if "normal" in kind and is_number(given.get("mu", 0)) and is_number(given.get("sigma", 1)):
            low, high = around(given.get("mu", 0), given.get("sigma", 1))
            self.normal.append(name)
        if not all(map(is_number, (low, high, step))) or step <= 0 or not low <= high:
            raise InputError(f"parameters.{name}: expected value, values, or the numbers min and max, in that order")
        try:
            low, high = BOUNDS[kind](low, high)
            if kind != written:
                return multiples(low, high, step, "log" in kind)
        except (OverflowError, ZeroDivisionError):
            raise InputError(f"parameters.{name}: its bounds do not suit {written}; try log_uniform_values") from None
        return whole_numbers(low, high) if kind == "int_uniform" else fractions(low, high, "log" in kind)
