"""Each method's presets, as changes to its settings' own defaults, and the kinds of data that add to a preset."""

import numpy as np

from san_search.support.settings import Settings
from san_search.text.data.corpus import NONE, Corpus
from san_search.text.data.pretrained import ENGLISH
from san_search.text.data.splits import TEST

Presets = dict[str, Settings]

#: Data has few rows below this many labelled ones, and a domain is small below this many. Rows marked as
#: test do not count.
FEW_ROWS, SMALL_DOMAIN = 1500, 300


def kinds_of(corpus: Corpus) -> list[str]:
    """Return the kinds that the data is of, from general to particular. No text and no row's class is read."""
    known = (corpus.codes("label") != NONE) & (corpus.codes("split") != TEST)
    sizes = np.bincount(corpus.codes("domain")[known])
    kinds = {
        "text" if corpus.is_text else "counts": True,
        "many classes": len(corpus.labels) > 2,
        "a small domain": ((sizes > 0) & (sizes < SMALL_DOMAIN)).any(),
        "few rows": sizes.sum() < FEW_ROWS,
    }
    return [kind for kind, holds in kinds.items() if holds]


#: Plain `fast` is narrow, noisy and slow to learn, which guards two classes with many rows against overfitting. With
#: more classes or fewer rows it ends its warm-up knowing little, and then starts afresh on that teacher's mistakes.
#: This network is wider and learns sooner. It memorises sooner too, so a linear model votes with it.
_QUICK_LEARNER: Settings = {
    "weighting": "tfidf",
    "max_features": 20_000,
    "first_hidden": 128,
    "second_hidden": 128,
    "shared_size": 128,
    "private_size": 64,
    "dropout": 0.1,
    "input_dropout": 0.7,
    "sigma_init": 0.01,
    "label_smoothing": 0.3,
    "learning_rate": 3e-3,
    "batch_size": 64,
    "warmup_epochs": 8,
    "rplr_epochs": 3,
    "rplr_start": "continue",
    "linear_share": 0.7,
    "linear_start": "late",
    "inverse_penalty": 50.0,
}

SAN: Presets = {
    "paper": {},
    "fast": {
        "weighting": "bayes",
        "first_hidden": 128,
        "second_hidden": 64,
        "shared_size": 64,
        "private_size": 32,
        "batch_size": 32,
        "unlabeled_batch_size": 64,
        "max_epoch_steps": 200,
        "learning_rate": 1e-3,
        "discriminator_steps": 1,
        "warmup_epochs": 4,
        "rplr_epochs": 10,
        "norm_statistics": "recomputed",
    },
    "fast/text": {"max_features": 100_000, "first_hidden": 32, "input_dropout": 0.3, "dropout": 0.5},
    "fast/many classes": _QUICK_LEARNER,
    "fast/a small domain": _QUICK_LEARNER,
    "fast/few rows": _QUICK_LEARNER | {"batch_size": 16},
}
#: Only SAN has this preset.
BEST: Presets = {
    "best": SAN["fast"]
    | {
        "members": 3,
        "linear_share": 0.5,
        "classifier_norm": "none",
        "second_hidden": 128,
        "shared_size": 128,
        "private_size": 64,
        "dropout": 0.2,
        "input_dropout": 0.5,
        "sigma_init": 0.01,
        "gamma": 1.0,
        "learning_rate": 3e-3,
        "batch_size": 16,
        "warmup_epochs": 8,
        "rplr_epochs": 6,
        "rplr_start": "continue",
    },
    "best/text": {"max_features": 30_000, "pretrained": ENGLISH, "pretrained_weight": 2.0},
}


def _only(keep: str, more: Presets) -> Presets:
    """Cut SAN's presets down to the settings in `keep`, so that a baseline gets the same features, and add `more`."""
    kept = {name: {key: it for key, it in preset.items() if key in keep.split()} for name, preset in SAN.items()}
    return {name: kept.get(name, {}) | more.get(name, {}) for name in kept | more}


_BAGS = "weighting first_hidden second_hidden max_features ngrams input_dropout dropout batch_size max_epoch_steps"
_FAST_BAGS = {"learning_rate": 2e-3, "epochs": 10}

MAN = _only(
    f"{_BAGS} encoder shared_size private_size learning_rate discriminator_steps norm_statistics",
    {"fast": {"epochs": 14}},
)
_HEAD: Settings = {"weighting": "tfidf", "max_features": 100_000, "learning_rate": 0.03, "batch_size": 32, "epochs": 10}
PLAIN: Presets = {"paper": _HEAD, "fast": _HEAD | {"max_epoch_steps": 200}}
CUSTOM = _only(_BAGS, {"fast": _FAST_BAGS})
MT_DNN = _only(_BAGS, {"paper": {"batch_size": 16}, "paper/text": {"max_features": 50_000}, "fast": _FAST_BAGS})

_TOKENS = {"batch_size": 16, "max_features": 50_000, "embedding_size": 200}
_FAST_TOKENS = {"batch_size": 16, "max_features": 30_000, "learning_rate": 3e-3, "max_epoch_steps": 200}
#: On counts, which have no order, these methods fall back on the MLP.
_ON_COUNTS = {"paper": {}, "fast": {}, "fast/counts": CUSTOM["fast"]}

RECURRENT: Presets = _ON_COUNTS | {
    "paper/text": _TOKENS | {"encoder": "lstm"},
    "fast/text": _FAST_TOKENS | {"encoder": "lstm", "lstm_size": 64, "max_tokens": 200, "epochs": 12},
}
MT_CNN: Presets = _ON_COUNTS | {
    "paper/text": _TOKENS | {"encoder": "cnn"},
    "fast/text": _FAST_TOKENS | {"encoder": "cnn", "kernels": 50, "epochs": 12},
}

#: On a fine-tuned encoder these replace any preset's values. The encoder does most of the learning, in few epochs.
_TUNED: Settings = {"learning_rate": 3e-3, "dropout": 0.1, "max_epoch_steps": 0}
_TUNED_ADVERSARY = _TUNED | {
    "shared_size": 128,
    "private_size": 64,
    "discriminator_steps": 1,
    "discriminator_norm": "pooled",
    "norm_statistics": "recomputed",
}
TUNED_PLAIN = _TUNED | {"epochs": 3, "unlabeled_rows": "skip"}
TUNED_MAN = _TUNED_ADVERSARY | {"epochs": 3}
TUNED_SAN = _TUNED_ADVERSARY | {
    "classifier_norm": "none",
    "sigma_init": 0.01,
    "label_smoothing": 0.0,
    "warmup_epochs": 2,
    "rplr_epochs": 1,
    "rplr_start": "continue",
    "members": 1,
    "linear_share": 0.0,
}
