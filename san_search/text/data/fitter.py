"""Fitting of the features to the rows that a training may learn from."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from san_search.text.data.cache import cached
from san_search.text.data.corpus import Corpus
from san_search.text.data.domain_parts import DomainParts, domains_with_parts
from san_search.text.data.embeddings import embeddings_of
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.featurizer import Block, Embedded, Featurizer, Views, blocks_of, embed_columns
from san_search.text.data.groups import is_first
from san_search.text.data.terms import content_sizes, fit_vocabulary, weighted_terms

#: A text of up to so many characters that different rows share, as they do a stock subject, counts once for so many.
SHORT_TEXT, SHARING_ROWS = 100, 3


@dataclass(frozen=True)
class FeatureFitter:
    corpus: Corpus
    #: The rows to featurise. The first `labelled` are trained on, and the features are fitted to the first `seen`.
    rows: np.ndarray
    labelled: int
    seen: int
    settings: FeatureSettings
    cache: Path | None

    def fit(self) -> tuple[Featurizer, Bags]:
        """Return the featurizer, and the features of all the rows."""
        wanted, columns, domain = self.settings, self.corpus.columns, self.corpus.codes("domain")[self.rows]
        blocks = {name: self._terms(block) for name, block in blocks_of(wanted, columns).items()}
        embedded = vectors = None
        if embeddings := embeddings_of(wanted, self.cache):
            vectors = embed_columns(embeddings, self._views.content, columns)
            embedded = Embedded.fit(embeddings, vectors[: self.seen], wanted, columns)
        featurizer = Featurizer(wanted, {name: found[0] for name, found in blocks.items()}, embedded, columns)
        terms, own = featurizer.side_by_side([found[1] for found in blocks.values()]), domain[: self.labelled]
        if wanted.domain_weight and not wanted.reads_tokens and len(domains_with_parts(own)):
            texts = self._copies(None)[: self.labelled]
            parts = DomainParts.fit(terms, featurizer.shared_terms, own, texts, wanted.least_texts)
            featurizer = replace(featurizer, parts=parts)
        return featurizer, featurizer.complete(terms, domain, vectors)

    def key(self, block: Block) -> tuple[object, ...]:
        """Return what a block's vocabulary and terms are cached by. The CNN and the LSTM read the same tokens."""
        settings = replace(block.settings, encoder="cnn") if block.settings.reads_tokens else block.settings
        return self.corpus.checksum, _digest(self.rows), self.labelled, self.seen, block.view, settings

    @cached_property
    def _views(self) -> Views:
        return Views(self.corpus.content.take(self.rows), self.settings, self.corpus.columns)

    def _terms(self, block: Block) -> tuple[pa.Table, Bags]:
        def vocabulary() -> pa.Table:
            marks = self.corpus.target.marks(self.corpus.codes("label")[self.rows[: self.labelled]])
            return fit_vocabulary(self._views[block.view][: self.seen], marks, block.settings, self._distinct(block))

        def bags() -> pa.Table:
            return weighted_terms(self._views[block.view], found, block.settings).to_arrow()

        found = cached(self.cache, ("vocabulary", self.key(block)), vocabulary)
        return found, Bags.from_arrow(cached(self.cache, ("bags", self.key(block)), bags))

    def _distinct(self, block: Block) -> np.ndarray:
        """Mark the rows that count towards `least_texts`."""
        count, different = len(self.corpus.columns), is_first(self._copies(None))
        # The first two views that compare a pair hold the words of one of its texts each, and the third holds none.
        if count == 1 or block.view == 2 * count:
            return different
        columns = range(count) if block.settings.reads_tokens else [block.view % count]
        return np.all([self._counting_in(column, different) for column in columns], axis=0)

    def _counting_in(self, column: int, different: np.ndarray) -> np.ndarray:
        """Mark the rows in which one column's text counts. One that many rows share counts once, unless it is short."""
        rows, copies = np.flatnonzero(different), self._copies(column)
        rows = rows[np.argsort(copies[rows], kind="stable")]
        texts, counting = copies[rows], np.zeros(self.seen, bool)
        earlier = np.arange(len(rows)) - np.searchsorted(texts, texts)
        is_short = content_sizes(self._seen.by_column[column].content)[rows] <= SHORT_TEXT
        counting[rows] = (earlier == 0) | (is_short & (earlier % SHARING_ROWS == 0))
        return counting

    def _copies(self, column: int | None) -> np.ndarray:
        """Number the sets of copies and near-copies among the seen rows, or in one column. No other row is read."""
        if self.settings.least_texts == 1:
            return np.arange(self.seen)

        def build() -> pa.Table:
            return pa.table({"set": (self._seen if column is None else self._seen.by_column[column]).near_copy_groups})

        key = "copies", self.corpus.checksum, _digest(self.rows[: self.seen]), column
        return cached(self.cache, key, build)["set"].to_numpy()

    @cached_property
    def _seen(self) -> Corpus:
        return replace(self.corpus, table=self.corpus.table.take(self.rows[: self.seen]), places=None)


def _digest(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.tobytes()).hexdigest()
