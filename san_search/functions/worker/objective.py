"""Calls an Optuna objective with a real trial, whose values and whose pruning come from the search."""

import json
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from san_search.functions.worker.calls import Noted, Suggested
from san_search.functions.worker.metrics import BadResult
from san_search.functions.worker.session import Session
from san_search.record.dimensions import Dimension, at_random, holds, is_number, middle
from san_search.support.errors import SanSearchError
from san_search.support.masking import masked, secrets_in

#: A longer value of `set_user_attr` is not recorded.
MOST_ATTRIBUTE_CHARACTERS = 10_000
#: A shorter choice is a word, whatever its hyperparameter is called.
SHORTEST_SECRET = 12


def call_objective(session: Session, objective: Callable[[optuna.Trial], Any]) -> None:
    """Call it, and report what it returns as the last epoch."""
    training, verbosity = session.training, optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    goal = training.objective
    direction: Any = "maximize" if goal.mode == "max" else "minimize"
    study = optuna.create_study(study_name=training.search, direction=direction, sampler=_Sampler(session))
    optuna.logging.set_verbosity(verbosity)
    for name, value in training.config.items():
        study.set_user_attr(name, value)
    try:
        value = session.result_of(objective, trial := _Trial(study, session))
    except optuna.TrialPruned:
        session.is_pruned = True
        return
    values, objectives = value if isinstance(value, tuple | list) else [value], (goal, *goal.others)
    if len(values) != len(objectives):
        raise BadResult(
            f"{len(values)} values, and mode names {len(objectives)}; give mode as a list, with min or max for each"
        )
    # A constraint may name what the objective has noted.
    noted = {key: it for key, it in trial.user_attrs.items() if key in goal.constraints}
    session.report(noted | {each.label: it for each, it in zip(objectives, values, strict=True)}, is_last=True)


class _Sampler(optuna.samplers.RandomSampler):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._training = session, session.training

    def sample_independent(self, study: Any, trial: Any, param_name: str, param_distribution: BaseDistribution) -> Any:
        dimension = _dimension(param_distribution)
        is_seed = param_name == "seed"
        # The seed is not searched, and changes between repeats.
        random = np.random.default_rng(self._training.config["seed"]) if is_seed else None
        value = at_random(dimension, random) if random else self._value(param_name, dimension)
        if isinstance(param_distribution, CategoricalDistribution):
            choice = param_distribution.choices[index := dimension["choices"].index(value)]
            value = dimension["choices"][index]
        else:
            value = choice = round(value) if isinstance(param_distribution, IntDistribution) else float(value)
        if any(len(str(it)) >= SHORTEST_SECRET and secrets_in({param_name: it}) for it in dimension.get("choices", ())):
            raise SanSearchError(f"{param_name} holds a secret, which would be stored; rename it")
        if not is_seed:
            self._session.tell(Suggested(param_name, value, dict(dimension)))
        return choice

    def _value(self, name: str, dimension: Dimension) -> Any:
        training, suggestions = self._training, self._training.suggestions
        for values in (suggestions.exact, {} if suggestions.draws else training.config):
            if name in values:
                if holds(dimension, values[name]) or ("low" in dimension and is_number(values[name])):
                    return values[name]
                raise SanSearchError(f"{name} is given as {values[name]!r}, which the objective does not offer")
        if name in suggestions.proposed and holds(dimension, suggestions.proposed[name]):
            return suggestions.proposed[name]
        if not suggestions.draws:
            return middle(dimension)
        stream = [training.config["seed"], training.number, zlib.crc32(name.encode())]
        return at_random(dimension, np.random.default_rng(stream))


class _Trial(optuna.Trial):
    def __init__(self, study: optuna.Study, session: Session) -> None:
        study.ask()
        # A trial's id in a new study in memory is its number.
        super().__init__(study, 0)
        self._session, self._steps = session, set[int]()

    @property
    def number(self) -> int:
        return self._session.training.number

    def report(self, value: float, step: int) -> None:
        if step not in self._steps:
            self._steps.add(step)
            # As in Optuna, only the returned value must be finite.
            scores = {self._session.training.objective.label: value} if np.isfinite(float(value)) else {}
            self._session.hand_over(scores)

    def should_prune(self) -> bool:
        return self._session.is_pruned

    def set_user_attr(self, key: str, value: Any) -> None:
        super().set_user_attr(key, value)
        text = json.dumps(value, skipkeys=True, default=lambda it: it.tolist() if hasattr(it, "tolist") else str(it))
        stored = json.loads(text, parse_constant=str) if len(text) <= MOST_ATTRIBUTE_CHARACTERS else "(too long)"
        self._session.tell(Noted(str(key), masked({str(key): stored})[str(key)]))

    def __getitem__(self, name: str) -> Any:
        raise SanSearchError(f"without a space, the function gets an Optuna trial; for a dict with {name}, add a space")


def _dimension(distribution: BaseDistribution) -> Dimension:
    if isinstance(distribution, CategoricalDistribution):
        return {"choices": _labels(distribution.choices)}
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    dimension: Dimension = {"low": distribution.low, "high": distribution.high, "log": distribution.log}
    is_plain = distribution.step is None or (isinstance(distribution, IntDistribution) and distribution.step == 1)
    return dimension if is_plain else dimension | {"step": distribution.step or 1}


def _labels(choices: Sequence[Any]) -> list[Any]:
    """Return the choices as the record stores them. One that is no number or text is stored by its name."""

    def label(choice: Any) -> Any:
        choice = choice.item() if isinstance(choice, np.generic) else choice
        if isinstance(choice, int | str | None) or (isinstance(choice, float) and np.isfinite(choice)):
            return choice
        return getattr(choice, "__name__", None) or re.sub(r" at 0x\w+", "", repr(choice))

    labels = list(map(label, choices))
    return [f"{it} ({at})" if isinstance(it, str) and it in labels[:at] else it for at, it in enumerate(labels)]
