"""The featurised rows that a training may see. Test rows are never among them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.backbone import load_backbone
from san_search.text.data.cache import MOST_BYTES, cached, file_digest
from san_search.text.data.corpus import NONE, Corpus
from san_search.text.data.domain_parts import DomainParts, domains_with_parts
from san_search.text.data.embeddings import Embeddings, LowerStates, embeddings_of
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.featurizer import WORDS, Featurizer
from san_search.text.data.fitter import FeatureFitter
from san_search.text.data.splits import Split, SplitSettings, check_target, check_trainable, split_corpus, target_of
from san_search.text.data.target import Label, Target
from san_search.text.data.terms import NO_TERMS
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
    target: Target
    featurizer: Featurizer
    word_vectors: np.ndarray | None
    #: The domain that is left out at first, and whose dev rows alone are scored.
    left_out: int | None = None
    #: Each row's number in the corpus.
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.target.labels

    @property
    def scored(self) -> np.ndarray:
        """Return the dev rows whose score chooses the best epoch."""
        rows = np.asarray(self.dev, np.int64)
        return rows if self.left_out is None else rows[self.domain[rows] == self.left_out]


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
        return embeddings_of(wanted, cache)
    backbone, split = load_backbone(encoder), checked_split(corpus, settings)
    if not (layers := backbone.frozen_layers(wanted.tuned_layers)):
        return None
    rows = np.union1d(np.union1d(split.train, split.dev), split.unlabeled)
    sample = corpus.table["text"].take(rows[:: len(rows) // SIZED_TEXTS + 1]).to_pylist()
    tokens = len(rows) * np.mean([len(ids) for ids in backbone.tokenize(sample, wanted.pretrained_tokens)])
    fits = 2 * tokens * backbone.width <= MOST_STATE_BYTES
    return LowerStates(encoder, cache, layers, wanted.pretrained_tokens) if fits else None


def texts_to_encode(corpus: Corpus, settings: Settings) -> list[str]:
    """Return the texts that go into `encoder_cache`. A frozen encoder embeds the test rows too."""
    split, wanted = checked_split(corpus, settings), pick(FeatureSettings, settings)
    rows = np.concatenate([split.train, split.dev, split.unlabeled])
    if wanted.tuned_layers:
        return _for_fine_tuning(corpus, split, wanted).told(corpus.content.take(rows), corpus.codes("domain")[rows])
    columns = corpus.columns.split(corpus.table["text"].take(np.concatenate([rows, split.test])))
    return [text for column in columns for text in column.to_pylist()]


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
    labels = corpus.codes("label")[rows]
    labels[len(split.train) : seen] = NONE
    domain, vectors = corpus.codes("domain")[rows], None
    if corpus.is_empty[rows[:seen]].all():
        raise InputError("every training text is empty; is --text the right column?")
    if wanted.tuned_layers:
        featurizer = _for_fine_tuning(corpus, split, wanted)
        bags = featurizer.transform(content := corpus.content.take(rows), domain)
        if lower := encoder_cache(corpus, settings, cache):
            bags = replace(bags, values=lower.of(featurizer.told(content, domain)))
    else:
        fitter = FeatureFitter(corpus, rows, len(split.train), seen, wanted, cache)
        featurizer, bags = fitter.fit()
        if wanted.reads_tokens:
            key, own = fitter.key(featurizer.blocks[WORDS]), pick(VectorSettings, settings)
            vectors = _cached_vectors(cache, key, featurizer.vocabulary, bags.part(0, seen), own)
    return Examples(
        bags,
        domain,
        labels,
        train=range(len(split.train)),
        unlabeled=range(len(split.train), seen),
        dev=range(seen, len(rows)),
        domains=corpus.domains,
        target=corpus.target,
        featurizer=featurizer,
        word_vectors=vectors,
        left_out=_left_out(corpus, settings),
        rows=rows,
    )


def _for_fine_tuning(corpus: Corpus, split: Split, wanted: FeatureSettings) -> Featurizer:
    domain, parts = corpus.codes("domain")[split.train], None
    if wanted.domain_weight and len(domains_with_parts(domain)):
        parts = DomainParts.fit(Bags.dense(np.zeros((len(domain), 0))), 0, domain, np.arange(len(domain)), 1)
    return Featurizer(wanted, {WORDS: NO_TERMS}, None, corpus.columns, parts, corpus.domains)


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
