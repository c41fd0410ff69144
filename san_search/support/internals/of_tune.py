"""The uses of Ray Tune's trainables for which it has no public API."""

import inspect
from functools import partial, partialmethod
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.train._internal.session import _TrainingResult
from ray.tune.result import TRAINING_ITERATION, TRIAL_INFO

from san_search.support.patching import replaced


def make_trainable(trainable: type[tune.Trainable], config: dict[str, Any], folder: Path, trial: object) -> Any:
    """Make a trainable outside a Tuner. `trial` has its `trial_name`, `trial_id` and `trial_resources`.

    Left alone, it would make a folder in the user's home, and find its address by a route to a public one.
    """
    with (
        replaced(tune.Trainable, "_setup_logdir", lambda self: setattr(self, "_logdir", str(folder))),
        replaced(ray.util, "get_node_ip_address", lambda: "127.0.0.1"),
    ):
        return trainable(config | {TRIAL_INFO: trial})


def restore_trainable(instance: tune.Trainable, checkpoint: Path, iteration: int) -> None:
    instance.restore(_TrainingResult(tune.Checkpoint(str(checkpoint)), {TRAINING_ITERATION: iteration}))


def own_resources(trainable: Any) -> dict[str, float]:
    """Return the CPUs and GPUs that `tune.with_resources` gave to a function or a class."""
    if not isinstance(factory := _resources(trainable), tune.PlacementGroupFactory):
        return {}
    return {"cpu": factory.required_resources.get("CPU", 1), "gpu": factory.required_resources.get("GPU", 0)}


def unwrapped(trainable: Any) -> Any:
    """Return a trainable that holds the values of `tune.with_parameters` itself, where Tune's would ask Ray for them.

    It also has the user's module and name in the place of Tune's, and keeps the resources of `tune.with_resources`.
    """
    if not (getattr(trainable, "__module__", None) == tune.with_parameters.__module__ and callable(trainable)):
        return trainable
    if inspect.isclass(trainable):
        base: Any = unwrapped(trainable.__base__)
        own = {"_resources": _resources(trainable)}
        if "setup" in vars(trainable):
            own["setup"] = partialmethod(base.setup, **_parameters(vars(trainable)["setup"]))
        return type(base.__name__, (base,), own | {"__module__": base.__module__})
    plain = partial(inspect.getclosurevars(trainable).nonlocals["trainable"], **_parameters(trainable))
    vars(plain)["_resources"] = _resources(trainable)
    return plain


def _resources(trainable: Any) -> Any:
    is_class = inspect.isclass(trainable) and issubclass(trainable, tune.Trainable)
    return (trainable.default_resource_request({}) if is_class else None) or getattr(trainable, "_resources", None)


def _parameters(wrapper: Any) -> dict[str, Any]:
    held = inspect.getclosurevars(wrapper).nonlocals
    registry: Any = held.get("parameter_registry")
    names = {key: held["prefix"] + key for key in held.get("keys", ())}
    return {key: registry.to_flush[it] if it in registry.to_flush else registry.get(it) for key, it in names.items()}
