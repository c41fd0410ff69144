"""The defaults of a fine-tuning, the settings that conflict with one, and the notes about it."""

import numpy as np

from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.backbone import Backbone, load_backbone
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import checked_split, encoder_cache
from san_search.text.data.features import FeatureSettings
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.methods.registry import METHODS, method_class

#: The labelled rows of a step, from all domains together. With few rows it is less, so that an epoch has enough steps.
STEP_ROWS, LEAST_STEP_ROWS, LEAST_EPOCH_STEPS = 32, 8, 40
#: The learning rate of an encoder with this width. A wider one needs less: BERT-base gets a quarter.
SMALL_WIDTH, SMALL_RATE = 384, 1e-4
#: The share of texts that are cut is judged from about this many.
SAMPLE = 2_000
#: An adversary and pseudo-labels read this many texts for each labelled one.
ADVERSARIAL_TEXTS = 3


def backbone_of(settings: Settings) -> Backbone | None:
    encoder = pick(FeatureSettings, settings).tuned_encoder
    return load_backbone(encoder) if encoder else None


def texts_per_labelled_row(settings: Settings) -> int:
    return ADVERSARIAL_TEXTS if "lambda_adv" in settings else 1


def with_frozen_layers(seconds: float, corpus: Corpus, settings: Settings) -> float:
    """Scale a trial's prediction time to new texts, which also pass the frozen layers that the trial had cached."""
    if not (backbone := backbone_of(settings)) or not encoder_cache(corpus, settings, None):
        return seconds
    return seconds * backbone.depth / (backbone.depth - backbone.frozen_layers(settings["tuned_layers"]))


def fine_tuning_defaults(settings: Settings, corpus: Corpus) -> Settings:
    """Derive defaults from the method, the encoder's width, and the numbers of domains and of labelled rows."""
    own, backbone = _own_defaults(settings), backbone_of(settings)
    assert backbone
    train = split_corpus(corpus, pick(SplitSettings, settings)).train
    rows = np.clip(len(train) / LEAST_EPOCH_STEPS, LEAST_STEP_ROWS, STEP_ROWS)
    size = max(2, round(rows / max(len(np.unique(corpus.codes("domain")[train])), 1)))
    rate = float(f"{SMALL_RATE * min(1, SMALL_WIDTH / backbone.width) ** 2:.2g}")
    found = own | {"batch_size": size, "unlabeled_batch_size": size, "encoder_learning_rate": rate}
    return {key: value for key, value in found.items() if key in settings}


def replaced_by_fine_tuning(method: str) -> set[str]:
    """Return the settings for which a frozen model's values do not suit a fine-tuning."""
    return {*_own_defaults({"method": method}), "batch_size", "unlabeled_batch_size", "encoder_learning_rate"}


def check_encoder_found(given: Settings, of_encoders: list[str]) -> None:
    """Refuse a fine-tuning for which `auto` has found no encoder. The last note in `of_encoders` says why."""
    if given.get("tuned_layers"):
        _own_defaults(given)
        if of_encoders and given.get("pretrained") in ("", "none"):
            raise InputError(f"there is no encoder to fine-tune: {of_encoders[-1]}")


def check_fine_tuning(settings: Settings) -> None:
    if not (backbone := backbone_of(settings)):
        return
    _own_defaults(settings)
    backbone.frozen_layers(settings["tuned_layers"])
    for key, only in (("members", 1), ("linear_share", 0), ("rplr_start", "continue")):
        if settings.get(key, only) != only:
            raise InputError(f"with tuned_layers, {key} must be {only}, not {settings[key]}")


def fine_tuning_notes(corpus: Corpus, settings: Settings) -> list[str]:
    """Return a note on the share of training texts that are too long for the encoder, if any are."""
    if not (backbone := backbone_of(settings)):
        return []
    train, most = checked_split(corpus, settings).train, backbone.tokens_read(settings["pretrained_tokens"])
    share = backbone.share_cut(corpus.table["text"].take(train[:: len(train) // SAMPLE + 1]).to_pylist(), most)
    note = f"{share:.1%} of the training texts are cut, as the fine-tuned encoder reads {most} tokens of a row"
    if most < backbone.most_tokens:
        note += f"; it can read {backbone.most_tokens} with --set pretrained_tokens={backbone.most_tokens}"
    return [note] if share else []


def _own_defaults(settings: Settings) -> Settings:
    if (found := method_class(settings["method"]).FINE_TUNING) is None:
        able = ", ".join(name for name, each in METHODS.items() if each.FINE_TUNING)
        raise InputError(
            f"{settings['method']} cannot train an encoder's layers. tuned_layers goes with the methods {able}, "
            "and `san-search run finetune` searches them"
        )
    return found
