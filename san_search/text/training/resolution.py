"""The order in which defaults, presets and the user's values override each other.

Nothing here reads a file or asks the Hub. `settings.resolve` looks the facts up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from san_search.support.settings import Settings, pick
from san_search.text.data.features import FeatureSettings
from san_search.text.training.fine_tuning import replaced_by_fine_tuning


@dataclass(frozen=True)
class Layers:
    """The sources of one training's settings, from the weakest to the strongest. All values are checked already."""

    #: Every setting: the method's own defaults, or the resolved settings that a trial varies.
    defaults: Settings
    #: The method's presets, and the name of the one to use.
    presets: Mapping[str, Settings] = field(default_factory=dict)
    preset: str = ""
    #: The settings of the training that `--from` repeats.
    inherited: Settings = field(default_factory=dict)
    #: The values of the space and of `--set`, or those of a trial's hyperparameters.
    given: Settings = field(default_factory=dict)
    #: What all trainings of a search have in common, whatever their method.
    shared: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    """What has been looked up about the data and the pretrained encoder."""

    is_text: bool
    #: What the data is like. A preset may have further values for each of these kinds.
    kinds: Sequence[str] = ()
    #: The values that were tuned for this data, if it is a benchmark.
    tuned: Settings = field(default_factory=dict)
    #: The encoder's revision and prompt.
    encoder: Settings = field(default_factory=dict)
    #: The defaults for fine-tuning that encoder on this data.
    fine_tuning: Settings = field(default_factory=dict)


def resolve_settings(layers: Layers, facts: Facts) -> Settings:
    """Return every setting of one training, or raise an `InputError` if its features cannot be made of the data."""
    chosen = _still_suitable(layers) | layers.given | layers.shared
    settings = dict(layers.defaults)
    for name in (layers.preset, *(f"{layers.preset}/{kind}" for kind in facts.kinds)):
        settings |= layers.presets.get(name, {})
    # A benchmark's values were tuned with a frozen encoder or with none.
    settings |= facts.fine_tuning if chosen.get("tuned_layers") else facts.tuned
    settings |= chosen | facts.encoder
    pick(FeatureSettings, settings).check(facts.is_text)
    return settings


def _still_suitable(layers: Layers) -> Settings:
    """Return the inherited settings without those that were chosen for another encoder, or for a frozen one."""
    inherited, dropped = layers.inherited, set()
    if "pretrained" in layers.given:
        dropped |= {"pretrained_revision", "pretrained_prompt"}
    if inherited and layers.given.get("tuned_layers") and not inherited.get("tuned_layers"):
        dropped |= replaced_by_fine_tuning(layers.defaults["method"])
    return {key: value for key, value in inherited.items() if key not in dropped}
