"""The featurised rows that a training may see. Test rows are never among them."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.backbone import load_backbone
from san_search.text.data.cache import MOST_BYTES, cached, file_digest
from san_search.text.data.corpus import NONE, Corpus, Label
from san_search.text.data.embeddings import Embeddings, LowerStates
from san_search.text.data.features import (
    NO_TERMS,
    Bags,
    Embedded,
    FeatureSettings,
    Featurizer,
    fit_vocabulary,
    weighted_terms,
)
from san_search.text.data.groups import is_first
from san_search.text.data.splits import Split, SplitSettings, check_target, check_trainable, split_corpus, target_of
from san_search.text.data.vectors import VectorSettings, word_vectors

#: The frozen layers' outputs are cached if they are no larger than this. Otherwise those layers run in every step.
MOST_STATE_BYTES = MOST_BYTES // 4
#: Their size is estimated from about this many texts.
SIZED_TEXTS = 500


@dataclass(frozen=True)
class Examples:
    """Featurised rows: first the labelled training rows, then the unlabeled ones, then dev."""

    bags: Bags
    domain: np.ndarray
    label: np.ndarray
    train: range
    unlabeled: range
    dev: range
    domains: tuple[str, ...]
    labels: tuple[Label, ...]
    featurizer: Featurizer
    word_vectors: np.ndarray | None
    #: The domain that is left out at first, and whose dev rows alone are scored.
    target: int | None = None
    #: Each row's number in the corpus.
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def scored(self) -> np.ndarray:
        """Return the dev rows whose score chooses the best epoch."""
        rows = np.asarray(self.dev, np.int64)
        return rows if self.target is None else rows[self.domain[rows] == self.target]


def examples_key(settings: Settings) -> tuple[object, ...]:
    """Return a key that is equal for settings that give the same examples."""
    return tuple(pick(part, settings) for part in (SplitSettings, FeatureSettings, VectorSettings))


def without_embeddings(settings: Settings) -> Settings:
    """Return settings with the same rows and no encoder, for checks that run before the texts are embedded."""
    if not settings.get("pretrained"):
        return settings
    ngrams = settings["ngrams"] or (0 if settings.get("characters") else 1)
    return settings | {"pretrained": "", "tuned_layers": 0, "ngrams": ngrams}


def encoder_cache(corpus: Corpus, settings: Settings, cache: Path | None) -> Embeddings | None:
    """Return the cache of what the encoder computes once for each text: embeddings, or frozen layers' outputs."""
    wanted = pick(FeatureSettings, settings)
    if not (encoder := wanted.tuned_encoder):
        return Embeddings(wanted.frozen_encoder, cache) if wanted.frozen_encoder else None
    backbone, split = load_backbone(encoder), checked_split(corpus, settings)
    if not (layers := backbone.frozen_layers(wanted.tuned_layers)):
        return None
    rows = np.union1d(np.union1d(split.train, split.dev), split.unlabeled)
    sample = corpus.table["text"].take(rows[:: len(rows) // SIZED_TEXTS + 1]).to_pylist()
    tokens = len(rows) * np.mean([len(ids) for ids in backbone.tokenize(sample, wanted.pretrained_tokens)])
    fits = 2 * tokens * backbone.width <= MOST_STATE_BYTES
    return LowerStates(encoder, cache, layers, wanted.pretrained_tokens) if fits else None


def rows_to_encode(corpus: Corpus, settings: Settings) -> np.ndarray:
    """Return the rows whose texts go into `encoder_cache`. A frozen encoder embeds the test rows too."""
    split = checked_split(corpus, settings)
    test = split.test[:0] if settings.get("tuned_layers") else split.test
    return np.concatenate([split.train, split.dev, split.unlabeled, test])


def checked_split(corpus: Corpus, settings: Settings) -> Split:
    """Check the settings against the data, and return their split without the rows that they do not read."""
    split_settings, features = pick(SplitSettings, settings), pick(FeatureSettings, settings)
    features.check(corpus.is_text)
    split = split_corpus(corpus, split_settings)
    check_trainable(corpus, split, split_settings.numeric_labels)
    if (target := _left_out(corpus, settings)) is not None:
        check_target(corpus, split, target)
    return replace(split, unlabeled=split.unlabeled[:0]) if features.unlabeled_rows == "skip" else split


def prepare(corpus: Corpus, settings: Settings, cache: Path | None = None) -> Examples:
    """Split the corpus, fit the features on its training and unlabeled rows, and featurise those and dev."""
    return featurise(corpus, checked_split(corpus, settings), settings, cache)


def featurise(corpus: Corpus, split: Split, settings: Settings, cache: Path | None = None) -> Examples:
    """Fit the features and featurise the rows as `prepare` does, for any split. Test rows are not read."""
    wanted = pick(FeatureSettings, settings)
    rows = np.concatenate([split.train, split.unlabeled, split.dev])
    seen = len(split.train) + len(split.unlabeled)
    content, labels = corpus.content, corpus.codes("label")[rows]
    labels[len(split.train) : seen] = NONE
    rows_key = corpus.checksum, hashlib.sha256(rows.tobytes()).hexdigest(), len(split.train), seen

    def key_of(block: FeatureSettings) -> tuple[object, ...]:
        # The CNN and the LSTM read the same tokens.
        return *rows_key, replace(block, encoder="cnn") if block.reads_tokens else block

    def distinct() -> np.ndarray:
        # Every term occurs in at least one text, whichever rows are copies.
        return np.ones(seen, bool) if wanted.least_texts == 1 else _first_copies(corpus, rows[:seen], cache)

    def terms(block: FeatureSettings) -> tuple[pa.Table, Bags]:
        key, known = key_of(block), labels[: len(split.train)]
        found = cached(
            cache, ("vocabulary", key), lambda: fit_vocabulary(content.take(rows[:seen]), known, block, distinct())
        )
        bags = cached(cache, ("bags", key), lambda: weighted_terms(content.take(rows), found, block).to_arrow())
        return found, Bags.from_arrow(bags)

    vectors = None
    if wanted.tuned_layers:
        featurizer = Featurizer(wanted, NO_TERMS)
        bags = featurizer.transform(content.take(rows))
        if lower := encoder_cache(corpus, settings, cache):
            bags = replace(bags, values=lower.of(content["text"].take(rows).to_pylist()))
    else:
        vocabulary, words = terms(wanted.word_block)
        runs, characters = terms(wanted.character_block) if wanted.characters else (None, None)
        embedded = made = None
        if embeddings := encoder_cache(corpus, settings, cache):
            made = embeddings.of(content["text"].take(rows).to_pylist())
            embedded = Embedded.fit(embeddings, made[:seen], wanted.pretrained_weight)
        if wanted.reads_tokens:
            key = key_of(wanted.word_block)
            vectors = _cached_vectors(cache, key, vocabulary, words.part(0, seen), pick(VectorSettings, settings))
        featurizer = Featurizer(wanted, vocabulary, embedded, runs)
        bags = featurizer.join(words, characters, made)
    return Examples(
        bags,
        corpus.codes("domain")[rows],
        labels,
        train=range(len(split.train)),
        unlabeled=range(len(split.train), seen),
        dev=range(seen, len(rows)),
        domains=corpus.domains,
        labels=corpus.labels,
        featurizer=featurizer,
        word_vectors=vectors,
        target=_left_out(corpus, settings),
        rows=rows,
    )


def _first_copies(corpus: Corpus, rows: np.ndarray, cache: Path | None) -> np.ndarray:
    """Mark the first of each set of copies and near-copies among the rows. No other row is read."""

    def build() -> pa.Table:
        return pa.table({"first": is_first(replace(corpus, table=corpus.table.take(rows)).near_copy_groups)})

    key = "first copies", corpus.checksum, hashlib.sha256(rows.tobytes()).hexdigest()
    return cached(cache, key, build)["first"].to_numpy()


def _left_out(corpus: Corpus, settings: Settings) -> int | None:
    split = pick(SplitSettings, settings)
    return target_of(corpus, split) if split.protocol == "leave-one-out" else None


def _cached_vectors(
    cache: Path | None, key: object, vocabulary: pa.Table, tokens: Bags, settings: VectorSettings
) -> np.ndarray:
    def build() -> pa.Table:
        return pa.table({"flat": word_vectors(vocabulary["term"].to_pylist(), tokens, settings).ravel()})

    path = settings.word_vectors
    if path and not Path(path).is_file():
        raise InputError(f"word_vectors: {path} is no file")
    table = cached(cache, ("vectors", key, settings.embedding_size, path and file_digest(Path(path))), build)
    return table["flat"].to_numpy().reshape(-1, settings.embedding_size)
