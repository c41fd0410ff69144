"""Training a saved model's recipe on new data, in this process."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from san_search.support.errors import InputError
from san_search.support.progress import Progress
from san_search.support.settings import Settings, pick, rules_of
from san_search.text.data.corpus import Corpus
from san_search.text.data.features import LEAST_TEXTS, FeatureSettings
from san_search.text.data.pretrained import pinned
from san_search.text.data.splits import SplitSettings
from san_search.text.inference.folder import ENCODER, member_folders, read_facts, target_of
from san_search.text.inference.saving import Trained, save_blend
from san_search.text.methods.registry import check_allowed, check_target
from san_search.text.training.alone import encode_here, with_all_cores
from san_search.text.training.blend import Blend, calibrate
from san_search.text.training.fine_tuning import check_fine_tuning, fine_tuning_defaults
from san_search.text.training.fitting import refit_settings, start_fitting
from san_search.text.training.loop import Fitting
from san_search.text.training.settings import MACHINE_SETTINGS, check_settings, rules
from san_search.text.training.validation import (
    TrainingData,
    ValidationSettings,
    choose_validation,
    enough_folds,
    prepare_for,
)

#: Settings that were chosen for the old rows or the old machine, and go back to their defaults.
_FORGOTTEN = (
    *(rules_of(SplitSettings).keys() - {"numeric_labels"}),
    *MACHINE_SETTINGS,
    "refit_epochs",
    "sharpness",
    "shift",
)


def recipe_of(folder: Path) -> dict[str, Settings]:
    """Return the settings of each member of a model, by its name in the blend. A single network is one member."""
    facts = read_facts(folder)
    names = [member["name"] for member in facts["blend"]["members"]] if "blend" in facts else ["model"]
    recipe = {}
    for name, member in zip(names, member_folders(folder, facts), strict=True):
        stored = read_facts(member)["settings"]
        check_allowed(stored["method"], member, "import its module first")
        defaults = {key: rule.default for key, rule in rules(stored["method"]).items()}
        recipe[name] = defaults | {key: value for key, value in stored.items() if key not in _FORGOTTEN}
        # That the old rows' rare terms could be kept says nothing of the new rows'.
        recipe[name]["least_texts"] = max(recipe[name]["least_texts"], LEAST_TEXTS)
        if (member / ENCODER).is_dir():
            recipe[name]["pretrained"] = str((member / ENCODER).resolve())
    return recipe


@dataclass(frozen=True)
class Retrained:
    #: The first member's scores on held-out rows.
    outcome: Mapping[str, Any]
    #: The number of parameters of all the members together.
    parameters: int
    epoch_seconds: list[float]
    blend: Blend


def retrain(
    source: Path,
    corpus: Corpus,
    folder: Path,
    *,
    changes: Mapping[str, Any] | None = None,
    cache: Path | None = None,
    progress: Progress | None = None,
) -> Retrained:
    """Train the members of the model in `source` on a corpus, and save their blend in `folder`.

    The members keep their settings, except for `changes`, which every member must know. Each member's epochs or
    penalty, and the blend's weights, are chosen anew on held-out rows, since the labels and the number of rows may have
    changed. Then the members are refitted on all the rows that are not test.
    """
    held_out, members, candidates, given = {}, [], [], changes or {}
    is_other_kind = target_of(read_facts(source)).several != corpus.target.several
    for name, stored in recipe_of(source).items():
        own = {key: rule.check(key, given[key]) for key, rule in rules_of(ValidationSettings).items() if key in given}
        changed = own | check_settings(stored["method"], {key: it for key, it in given.items() if key not in own})
        check_target(stored["method"], corpus.target)
        settings: Settings = stored | ({"objective": corpus.target.objective} if is_other_kind else {}) | changed
        if changed.get("pretrained"):
            settings |= pinned(settings | {"pretrained_revision": "", "pretrained_prompt": ""} | changed)
        settings["validation"] = changed.get("validation") or choose_validation(corpus, settings)
        if stored.get("scored_folds") and "scored_folds" not in changed:
            settings["scored_folds"] = enough_folds(corpus, settings)
        pick(FeatureSettings, settings).check(corpus.is_text)
        if settings["tuned_layers"] and not stored["tuned_layers"]:
            settings |= fine_tuning_defaults(settings, corpus) | changed
        check_fine_tuning(settings)
        settings = with_all_cores(settings, changed)
        encode_here(corpus, settings, cache, progress)
        candidate = _train(prepare_for(corpus, settings, cache), settings, f"scoring {name}", progress)
        if (held := candidate.held_out()) is None:
            raise InputError("the blend's weights are fitted to held-out rows; set validation=dev or validation=cross")
        held_out[name], settings = held, refit_settings(settings, candidate.outcome)
        candidates.append((candidate.outcome, candidate.parameters, [epoch["seconds"] for epoch in candidate.history]))
        data = prepare_for(corpus, settings, cache)
        weights = _train(data, settings, f"refitting {name}", progress).weights()
        assert weights is not None
        members.append(Trained(weights, data.examples, settings))
    blend = calibrate(held_out, corpus, members[0].settings["objective"], members[0].settings["least_domain_rows"])
    save_blend(folder, blend, members, list(held_out.values()), corpus.codes("label"))
    outcomes, parameters, seconds = zip(*candidates, strict=True)
    return Retrained(outcomes[0], sum(parameters), [each for member in seconds for each in member], blend)


def _train(data: TrainingData, settings: Settings, what: str, progress: Progress | None) -> Fitting:
    def show(fitting: Fitting) -> None:
        if progress:
            progress.show(f"{what}: epoch {len(fitting.history)}", len(fitting.history), fitting.epochs)

    return start_fitting(data, settings).finish(show)
