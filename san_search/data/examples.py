"""All that a training may see. Test rows turn off here."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from san_search.data.cache import cached, file_digest
from san_search.data.corpus import NONE, Corpus, Label
from san_search.data.embeddings import Embeddings
from san_search.data.features import Bags, Embedded, FeatureSettings, Featurizer, fit_vocabulary
from san_search.data.splits import SplitSettings, check_target, check_trainable, split_corpus, target_of
from san_search.data.vectors import VectorSettings, word_vectors
from san_search.errors import InputError
from san_search.settings import Settings, pick

PARTS = (SplitSettings, FeatureSettings, VectorSettings)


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

    @property
    def scored(self) -> np.ndarray:
        """The rows by which the epoch is chosen."""
        rows = np.asarray(self.dev)
        return rows if self.target is None else rows[self.domain[rows] == self.target]


def examples_key(settings: Settings) -> tuple[object, ...]:
    """Equal for settings that give the same examples."""
    return tuple(pick(part, settings) for part in PARTS)


def without_embeddings(settings: Settings) -> Settings:
    """Settings with the same rows, for what has to be checked and sized before the texts are embedded."""
    return settings | {"pretrained": "", "ngrams": settings["ngrams"] or 1} if settings.get("pretrained") else settings


def prepare(corpus: Corpus, settings: Settings, cache: Path | None = None) -> Examples:
    """Split the corpus, fit the features on its training and unlabeled rows, and featurise those and dev."""
    split_settings, wanted = pick(SplitSettings, settings), pick(FeatureSettings, settings)
    wanted.check(corpus.is_text)
    features = wanted.terms_only
    split = split_corpus(corpus, split_settings)
    check_trainable(corpus, split)
    rows = np.concatenate([split.train, split.unlabeled, split.dev])
    seen = len(split.train) + len(split.unlabeled)
    target = target_of(corpus, split_settings) if split_settings.protocol == "leave-one-out" else None
    if target is not None:
        check_target(corpus, split, target)
        split_settings = replace(split_settings, protocol="multi-domain", target="")
    # Every domain that is left out has the same rows, and the CNN and the LSTM read the same tokens.
    key = (corpus.checksum, split_settings, replace(features, encoder="cnn") if features.reads_tokens else features)
    content, labels = corpus.content, corpus.codes("label")[rows]
    labels[len(split.train) : seen] = NONE
    known = labels[: len(split.train)]
    vocabulary = cached(cache, ("vocabulary", key), lambda: fit_vocabulary(content.take(rows[:seen]), known, features))
    featurizer = Featurizer(features, vocabulary)
    bags = Bags.from_arrow(cached(cache, ("bags", key), lambda: featurizer.transform(content.take(rows)).to_arrow()))
    if encoder := wanted.frozen_encoder:
        embeddings = Embeddings(encoder, cache)
        made = embeddings.of(content["text"].take(rows).to_pylist())
        embedded = Embedded.fit(embeddings, made[:seen], wanted.pretrained_weight)
        featurizer, bags = Featurizer(wanted, vocabulary, embedded), embedded.after(bags, len(vocabulary), made)
    vectors = None
    if features.reads_tokens:
        seen_bags = Bags(bags.offsets[: seen + 1], bags.ids[: bags.offsets[seen]], bags.values)
        vectors = _cached_vectors(cache, key, vocabulary, seen_bags, pick(VectorSettings, settings))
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
        target=target,
    )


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
