"""The loop's own settings, and how defaults, a preset, tuned values and the user's changes become one full mapping."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from san_search.support.errors import InputError, unknown
from san_search.support.settings import Rule, Settings, pick, rules_of, setting
from san_search.text.data.corpus import Corpus
from san_search.text.data.features import FeatureSettings
from san_search.text.data.pretrained import full_name, pinned
from san_search.text.data.splits import SplitSettings
from san_search.text.methods.presets import kinds_of
from san_search.text.methods.registry import METHODS, method_class
from san_search.text.training.fine_tuning import check_fine_tuning, fine_tuning_defaults
from san_search.text.training.scores import OBJECTIVES
from san_search.text.training.tuned import tuned_settings

DEFAULT_PRESET = "fast"
#: Settings that say where and how a training runs. A search may go on with other values.
MACHINE_SETTINGS = ("device", "threads", "cuda_graph", "trials_per_gpu", "checkpoint_seconds", "checkpoint_storage")


@dataclass(frozen=True)
class LoopSettings:
    objective: str = setting("accuracy", choices=tuple(OBJECTIVES), searchable=False)
    seed: int = setting(0, least=0, below=2**32, searchable=False)
    device: str = setting("auto", choices=("auto", "cpu", "cuda"), searchable=False)
    threads: int = setting(1, least=1, most=1024, searchable=False)
    #: With 1, steps are replayed on a card that has passed its check.
    cuda_graph: int = setting(1, least=0, most=1, searchable=False)
    #: In a search. With 0, as many as fit.
    trials_per_gpu: int = setting(0, least=0, most=100, searchable=False)
    checkpoint_seconds: float = setting(60.0, least=0, searchable=False)
    #: In a search. Without it, checkpoints go through the driver into the store.
    checkpoint_storage: str = setting("", searchable=False)


#: The settings that every method has.
LOOP_AND_SPLIT = rules_of(SplitSettings, LoopSettings) | {"least_texts": rules_of(FeatureSettings)["least_texts"]}


def rules(method: str) -> dict[str, Rule]:
    return rules_of(*method_class(method).PARTS) | LOOP_AND_SPLIT


def check_settings(method: str, given: Mapping[str, Any]) -> Settings:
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


def resolve(method: str, preset: str, corpus: Corpus, changes: Mapping[str, Any]) -> Settings:
    """Every setting of a method, with its name under `method`."""
    check_preset(method, preset)
    presets = method_class(method).PRESETS
    settings: Settings = {"method": method} | {key: rule.default for key, rule in rules(method).items()}
    for name in (preset, *(f"{preset}/{kind}" for kind in kinds_of(corpus))):
        settings |= presets.get(name, {})
    changes = check_settings(method, changes)
    settings |= ({} if changes.get("tuned_layers") else tuned_settings(method, preset, corpus)) | changes
    if settings["protocol"] == "leave-one-out" and not method_class(method).LEAVES_ONE_OUT:
        able = ", ".join(name for name, each in METHODS.items() if each.LEAVES_ONE_OUT)
        raise InputError(f"{method} has no shared encoder to put a new head on; protocol=leave-one-out takes {able}")
    pick(FeatureSettings, settings).check(corpus.is_text)
    settings |= pinned(settings) if settings["pretrained"] else {}
    if settings["tuned_layers"]:
        settings |= {key: it for key, it in fine_tuning_defaults(settings, corpus).items() if key not in changes}
        check_fine_tuning(settings)
    return settings
