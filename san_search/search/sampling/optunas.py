"""Optuna's own samplers, as a space names them."""

import inspect
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import optuna
from optuna.samplers import BaseSampler

from san_search.record.dimensions import Dimension
from san_search.record.spec import Spec
from san_search.support.errors import InputError, unknown

#: By their names in lower case, without the word at the end. `PartialFixedSampler` is what `--set` does.
SAMPLERS: dict[str, Any] = {
    name.lower().removesuffix("sampler"): getattr(optuna.samplers, name)
    for name in optuna.samplers.__all__
    if name.endswith("Sampler") and not name.startswith(("Base", "PartialFixed"))
}
#: The name of our own, with which a search goes back to it.
DEFAULT = "default"


def check_sampler(given: Any) -> dict[str, Any]:
    """Return a name, or a mapping of `name` and arguments, as such a mapping."""
    named = dict(given) if isinstance(given, Mapping) else {"name": given}
    if not isinstance(named.get("name"), str):
        raise InputError("sampler: give a name such as tpe, or a mapping such as {name: tpe, multivariate: true}")
    name = named["name"].rpartition(".")[2].lower().replace("-", "").replace("_", "").removesuffix("sampler")
    if name not in (DEFAULT, *SAMPLERS):
        raise InputError(unknown("sampler", named["name"], [DEFAULT, *SAMPLERS]))
    known = inspect.signature(SAMPLERS[name]).parameters if name in SAMPLERS else ()
    for key in named.keys() - {"name", *known}:
        raise InputError(f"sampler {name}: {unknown('argument', key, known)}")
    try:
        return json.loads(json.dumps(named | {"name": name}))
    except TypeError:
        raise InputError(f"sampler {name}: its arguments are stored, so they must be numbers, texts or lists") from None


def make_sampler(named: Mapping[str, Any], space: Mapping[str, Dimension], seed: int) -> BaseSampler:
    arguments = {"seed": seed} | {key: it for key, it in named.items() if key != "name"}
    if named["name"] == "grid":
        if ranges := [key for key, dimension in space.items() if "choices" not in dimension]:
            raise ValueError(f"it needs choices, and {ranges[0]} is a range")
        arguments = {"search_space": {key: it["choices"] for key, it in space.items()}} | arguments
    with warnings.catch_warnings(action="ignore"):
        return SAMPLERS[named["name"]](**arguments)


def try_sampler(named: Mapping[str, Any], spec: Spec) -> None:
    """Draw a few points, to refuse a sampler that cannot serve this space before anything is stored."""
    objectives = 1 + len(spec.objective.others)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            study = optuna.create_study(
                directions=["maximize"] * objectives, sampler=make_sampler(named, spec.space, 0)
            )
            for number in range(3):
                # A sampler that has run out of points calls `Study.stop`, which raises this outside `optimize`.
                with suppress(RuntimeError):
                    study.tell(study.ask(spec.distributions), [number] * objectives)
    except (ImportError, TypeError, ValueError) as error:
        raise InputError(f"sampler {named['name']}: {error}") from error
