"""Which rows a candidate trains on and which rows score it, and the featurised data for that."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick, setting
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import Examples, checked_split, examples_key, featurise
from san_search.text.data.features import FeatureSettings
from san_search.text.data.splits import (
    Split,
    SplitSettings,
    assign_folds,
    given_dev_rows,
    split_corpus,
    with_fold_groups,
)
from san_search.text.methods.ridge import MOST_EXACT_ROWS

#: With more labelled rows than this, dev is large enough to compare candidates, and cross-validation is costly.
MOST_CROSS_ROWS = MOST_EXACT_ROWS
#: The data's own dev rows are too few to choose by if they are fewer than this.
LEAST_DEV_ROWS = 100
#: Beside ridge, a costlier method trains only as many folds as hold out about this many rows.
ENOUGH_ROWS = 400


@dataclass(frozen=True)
class ValidationSettings:
    #: `dev` scores the dev rows. `cross` scores the train and dev rows in turn. `none` trains on them all: the refit.
    validation: str = setting("dev", choices=("dev", "cross", "none"), searchable=False)
    cross_folds: int = setting(5, least=2, most=100, searchable=False)
    #: Above 0, only so many of the folds are trained and scored, which suits any method but ridge.
    scored_folds: int = setting(0, least=0, most=100, searchable=False)
    #: Above 0, a refit stops after so many epochs.
    refit_epochs: int = setting(0, least=0, searchable=False)


@dataclass(frozen=True)
class TrainingData:
    """All that a worker needs of the corpus. It holds no test row."""

    #: One for each fold. Under `dev`, `none` and exact leave-one-out there is just one.
    folds: tuple[Examples, ...]
    #: Under exact leave-one-out, a number for each training row, shared by those that are left out together.
    groups: np.ndarray | None = None

    @property
    def examples(self) -> Examples:
        """Return the first fold, which a model is saved with and memory is estimated from."""
        return self.folds[0]


def choose_validation(corpus: Corpus, settings: Settings) -> str:
    """Return `cross` if labels are few, unless the data has dev rows of its own and `--group` is not given.

    Whoever set dev rows apart may have kept related rows together, such as translations of one text or posts of one
    author. Random folds would separate them, and would favour a candidate that memorises.
    """
    split_settings = pick(SplitSettings, settings)
    corpus, split = with_fold_groups(corpus, split_settings), split_corpus(corpus, split_settings)
    known = np.concatenate([split.train, split.dev])
    keep_dev = (
        len(known) > MOST_CROSS_ROWS
        or (given_dev_rows(corpus) >= LEAST_DEV_ROWS and (corpus.groups_guessed or not corpus.has_groups))
        or len(np.unique(corpus.fold_groups[known])) < pick(ValidationSettings, settings).cross_folds
        or split_settings.protocol == "leave-one-out"
    )
    return "dev" if keep_dev else "cross"


def enough_folds(corpus: Corpus, settings: Settings) -> int:
    split, folds = split_corpus(corpus, pick(SplitSettings, settings)), pick(ValidationSettings, settings).cross_folds
    return min(folds, max(1, round(ENOUGH_ROWS * folds / (len(split.train) + len(split.dev)))))


def data_key(settings: Settings) -> tuple[object, ...]:
    """Return a key that is equal for all settings to which `prepare_for` gives the same data, on one corpus."""
    own = pick(ValidationSettings, settings)
    folds = (own.cross_folds, _scored_folds(settings), _leaves_one_out(settings)) if own.validation == "cross" else ()
    return *examples_key(settings), own.validation, *folds


def prepare_for(corpus: Corpus, settings: Settings, cache: Path | None = None) -> TrainingData:
    """Featurise the rows. Each fold's vocabulary, Bayes weights and scaling are fitted without its held-out rows."""
    own, split = pick(ValidationSettings, settings), checked_split(corpus, settings)
    if own.validation == "dev":
        return TrainingData((featurise(corpus, split, settings, cache),))
    whole = replace(split, train=np.union1d(split.train, split.dev), dev=split.dev[:0])
    if own.validation == "none":
        return TrainingData((featurise(corpus, whole, settings, cache),))
    if pick(SplitSettings, settings).protocol == "leave-one-out":
        raise InputError("protocol=leave-one-out is scored on its target's dev rows; set validation=dev")
    corpus = with_fold_groups(corpus, pick(SplitSettings, settings))
    # An empty text is never scored, and here every row is.
    whole = replace(whole, train=whole.train[~corpus.is_empty[whole.train]])
    if _leaves_one_out(settings) and len(whole.train) <= MOST_EXACT_ROWS:
        groups = np.unique(corpus.fold_groups[whole.train], return_inverse=True)[1]
        return TrainingData((featurise(corpus, whole, settings, cache),), groups)
    folds = _folds(corpus, whole, settings)[: _scored_folds(settings)]
    return TrainingData(tuple(featurise(corpus, fold, settings, cache) for fold in folds))


def _scored_folds(settings: Settings) -> int | None:
    """Return how many folds are trained, or None for all. Ridge is cheap enough to train all."""
    return None if settings["method"] == "ridge" else pick(ValidationSettings, settings).scored_folds or None


def _leaves_one_out(settings: Settings) -> bool:
    """Return whether exact leave-one-out applies, which needs ridge and one fit of the features for all rows.

    Bayes weights read the labels, and plain tf-idf scales a row differently once its own terms are known.
    """
    return settings["method"] == "ridge" and pick(FeatureSettings, settings).weighting in ("cosine", "counts")


def _folds(corpus: Corpus, whole: Split, settings: Settings) -> list[Split]:
    """Return folds that depend only on the corpus and the split, so that all candidates are scored on the same rows."""
    split_settings, count = pick(SplitSettings, settings), pick(ValidationSettings, settings).cross_folds
    assigned = assign_folds(corpus, whole.train, count, [split_settings.split_seed, split_settings.dev_seed, 2])
    labels, groups, folds = corpus.codes("label"), corpus.fold_groups, []
    for number in np.unique(assigned):
        train, held = whole.train[assigned != number], whole.train[assigned == number]
        if len(np.unique(labels[train])) < 2:
            raise InputError(f"a fold of {corpus.name} has one class; label more rows, or set validation=dev")
        unlabeled = whole.unlabeled[~np.isin(groups[whole.unlabeled], groups[held])]
        folds.append(replace(whole, train=train, dev=held, unlabeled=unlabeled))
    return folds
