"""The settings of a training: the loop's own, their checks, and the look-ups that resolving them needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from san_search.support.errors import InputError, unknown
from san_search.support.settings import Rule, Settings, rules_of, setting
from san_search.text.data.corpus import Corpus
from san_search.text.data.features import FeatureSettings
from san_search.text.data.pretrained import full_name, pinned
from san_search.text.data.splits import SplitSettings
from san_search.text.methods.presets import kinds_of
from san_search.text.methods.registry import METHODS, check_target, method_class
from san_search.text.training.fine_tuning import check_fine_tuning, fine_tuning_defaults
from san_search.text.training.resolution import Facts, Layers, resolve_settings
from san_search.text.training.scores import OBJECTIVES
from san_search.text.training.tuned import tuned_settings

DEFAULT_PRESET = "fast"
#: Settings that say where and how a training runs. A search may be resumed with other values.
MACHINE_SETTINGS = ("device", "threads", "cuda_graph", "trials_per_gpu", "checkpoint_seconds", "checkpoint_storage")


@dataclass(frozen=True)
class LoopSettings:
    objective: str = setting("accuracy", choices=tuple(OBJECTIVES), searchable=False)
    seed: int = setting(0, least=0, below=2**32, searchable=False)
    device: str = setting("auto", choices=("auto", "cpu", "cuda"), searchable=False)
    threads: int = setting(1, least=1, most=1024, searchable=False)
    #: With 1, steps are replayed as CUDA graphs on a GPU that has passed its check.
    cuda_graph: int = setting(1, least=0, most=1, searchable=False)
    #: How many of a search's trials share a GPU. With 0, as many as fit.
    trials_per_gpu: int = setting(0, least=0, most=100, searchable=False)
    checkpoint_seconds: float = setting(60.0, least=0, searchable=False)
    #: Where a search's workers write checkpoints. If it is empty, they go through the driver into the store.
    checkpoint_storage: str = setting("", searchable=False)


#: The settings that every method has.
LOOP_AND_SPLIT = rules_of(SplitSettings, LoopSettings) | {"least_texts": rules_of(FeatureSettings)["least_texts"]}


def rules(method: str) -> dict[str, Rule]:
    return rules_of(*method_class(method).PARTS) | LOOP_AND_SPLIT


def built_in_rules() -> dict[str, Rule]:
    return {key: rule for method in METHODS for key, rule in rules(method).items()}


def of_method(method: str, given: Mapping[str, Any]) -> Settings:
    """Return those of the given settings that the method has."""
    known = rules(method)
    return {key: value for key, value in given.items() if key in known}


def check_settings(method: str, given: Mapping[str, Any]) -> Settings:
    """Return the values in their settings' types, and refuse a setting that the method lacks."""
    known = rules(method)
    for key in given:
        if key not in known:
            raise InputError(unknown("setting", key, known))
    checked = {key: known[key].check(key, value) for key, value in given.items()}
    if (place := checked.get("checkpoint_storage")) and not re.match(r"/|s3://[^/@]+(/[^@]*)?$", str(place)):
        raise InputError("checkpoint_storage must be an absolute path or s3://BUCKET/PATH, with no keys in it")
    if "pretrained" in checked:
        checked["pretrained"] = full_name(str(checked["pretrained"]))
    return checked


def check_preset(method: str, preset: str) -> None:
    if preset not in (names := [name for name in method_class(method).PRESETS if "/" not in name]):
        if preset in METHODS["san"].PRESETS and "/" not in preset:
            raise InputError(f"the preset {preset} is SAN's alone; {method} has {' and '.join(names)}")
        raise InputError(unknown("preset", preset, names))


def resolve(
    method: str,
    preset: str,
    corpus: Corpus,
    changes: Mapping[str, Any],
    *,
    inherited: Mapping[str, Any] = {},
    shared: Mapping[str, Any] = {},
) -> Settings:
    """Return every setting of a method on this corpus, with its name under `method`. This may ask the Hub.

    `Layers` says what `inherited` and `shared` are.
    """
    check_preset(method, preset)
    check_target(method, corpus.target)
    layers = Layers(
        defaults={"method": method}
        | {key: rule.default for key, rule in rules(method).items()}
        | {"objective": corpus.target.objective},
        presets=method_class(method).PRESETS,
        preset=preset,
        inherited=check_settings(method, of_method(method, inherited)),
        given=check_settings(method, changes),
        shared=dict(shared),
    )
    facts = Facts(corpus.is_text, kinds_of(corpus), tuned_settings(method, preset, corpus))
    # A preset may name the encoder, so only a first pass can tell which one to look up.
    draft = resolve_settings(layers, facts)
    if draft["protocol"] == "leave-one-out" and not method_class(method).LEAVES_ONE_OUT:
        able = ", ".join(name for name, each in METHODS.items() if each.LEAVES_ONE_OUT)
        raise InputError(f"{method} has no shared encoder to put a new head on; protocol=leave-one-out takes {able}")
    encoder = pinned(draft) if draft["pretrained"] else {}
    fine_tuning = fine_tuning_defaults(draft | encoder, corpus) if draft["tuned_layers"] else {}
    settings = resolve_settings(layers, replace(facts, encoder=encoder, fine_tuning=fine_tuning))
    check_fine_tuning(settings)
    return settings
