"""The settings that a space may name: those of any of its methods, the method itself, and those of a blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from san_search.record.record import Record, Run
from san_search.support import user_code
from san_search.support.errors import InputError, unknown
from san_search.support.settings import Rule, Settings, Value, rules_of
from san_search.text.methods.registry import method_class
from san_search.text.training import settings as training
from san_search.text.training.validation import ValidationSettings

DEFAULT_METHOD = "san"
#: A record has these settings only if it was given `blend`.
BLEND_RULES = {
    # The largest number of members. With 1, the best trial alone is calibrated and refitted.
    "blend": Rule(0, least=0, most=8, searchable=False),
    "validation": Rule("auto", choices=("auto", "dev", "cross"), searchable=False),
    "cross_folds": rules_of(ValidationSettings)["cross_folds"],
    # How many folds a method other than ridge trains. With 0, that follows from the number of rows.
    "scored_folds": rules_of(ValidationSettings)["scored_folds"],
}


@dataclass(frozen=True)
class _MethodRule(Rule):
    def check(self, key: str, value: object) -> Value:
        return method_name(value)


def method_name(given: object) -> str:
    """Check a method's name, and return it in lower case if the method is built in."""
    name = str(given).strip()
    name = name if user_code.is_name(name) else name.lower()
    method_class(name)
    return name


def searched_methods(space: Mapping[str, Any]) -> list[str]:
    """Return the choices of `method` in a space, which need not have been checked yet."""
    given = space.get("method")
    lists = [it for part, it in given.items() if str(part).lower() == "choices"] if isinstance(given, Mapping) else []
    return [method_name(name) for choices in lists if isinstance(choices, list | tuple) for name in choices]


def rules_for(methods: Sequence[str]) -> dict[str, Rule]:
    """Return the rules of all these methods. If they differ in a setting's choices, take the rule with the most."""
    found: dict[str, Rule] = {"method": _MethodRule(DEFAULT_METHOD)}
    for method in methods:
        for key, rule in training.rules(method).items():
            if key not in found or len(rule.choices) > len(found[key].choices):
                found[key] = rule
    return BLEND_RULES | found


def check_settings(methods: Sequence[str], given: Mapping[str, Any]) -> Settings:
    checked: Settings = {}
    known = {key: rule for key, rule in rules_for(methods).items() if key != "method"}
    for key, value in given.items():
        if key not in known:
            raise InputError("give the method with --method" if key == "method" else unknown("setting", key, known))
        owner = next((it for it in methods if training.rules(it).get(key) is known[key]), None)
        checked |= training.check_settings(owner, {key: value}) if owner else {key: known[key].check(key, value)}
    return checked


def preset_for(method: str, preset: str) -> str:
    """Return the preset if the method has it, and otherwise the default one."""
    return preset if preset in method_class(method).PRESETS else training.DEFAULT_PRESET


def check_preset(methods: Sequence[str], preset: str) -> None:
    """Refuse a preset that none of the methods has."""
    training.check_preset(next((it for it in methods if preset in method_class(it).PRESETS), methods[0]), preset)


def own_settings(record: Record, run: Run) -> Settings:
    """Return a training's settings without those that only the search's other methods have."""
    settings = record.settings_of(run)
    known = {"method", *training.rules(settings["method"]), *rules_of(ValidationSettings)}
    return {key: value for key, value in settings.items() if key in known}
