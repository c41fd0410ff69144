"""Which source of a setting overrides which. No corpus and no encoder is needed to tell."""

from dataclasses import replace

import pytest

from san_search.support.errors import InputError
from san_search.text.training.resolution import Facts, Layers, resolve_settings

DEFAULTS = {"method": "plain", "dropout": 0.0, "pretrained": "", "pretrained_revision": "", "tuned_layers": 0}
PRESETS = {"fast": {"dropout": 0.1}, "fast/text": {"dropout": 0.2}, "fast/few rows": {"dropout": 0.9}}
FROZEN = {"pretrained": "first", "pretrained_revision": "abc", "dropout": 0.4, "weight_decay": 0.3}


def test_each_layer_overrides_those_before_it():
    layers, facts = Layers(DEFAULTS, PRESETS), Facts(is_text=True)
    steps = [
        ({}, {}),
        ({"preset": "fast"}, {}),
        ({}, {"kinds": ["text"]}),
        ({}, {"tuned": {"dropout": 0.3}}),
        ({"inherited": {"dropout": 0.4}}, {}),
        ({"given": {"dropout": 0.5}}, {}),
        ({"shared": {"dropout": 0.6}}, {}),
    ]
    for number, (layer, fact) in enumerate(steps):
        layers, facts = replace(layers, **layer), replace(facts, **fact)
        assert resolve_settings(layers, facts) == DEFAULTS | {"dropout": number / 10}
    assert DEFAULTS["dropout"] == 0


def test_fine_tuning_replaces_tuned_and_inherited_values_but_not_the_users():
    facts = Facts(is_text=True, tuned={"ngrams": 3}, fine_tuning={"dropout": 0.1, "epochs": 3})
    found = resolve_settings(Layers(DEFAULTS, inherited=FROZEN, given={"tuned_layers": 2, "epochs": 7}), facts)
    assert found == DEFAULTS | FROZEN | {"tuned_layers": 2, "dropout": 0.1, "epochs": 7}


def test_another_encoder_does_not_inherit_the_revision():
    found = resolve_settings(Layers(DEFAULTS, inherited=FROZEN, given={"pretrained": "second"}), Facts(is_text=True))
    assert (found["pretrained"], found["pretrained_revision"], found["dropout"]) == ("second", "", 0.4)


def test_an_encoder_is_refused_for_counts():
    with pytest.raises(InputError, match="only counts"):
        resolve_settings(Layers(DEFAULTS, given={"pretrained": "first"}), Facts(is_text=False))
