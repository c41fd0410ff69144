"""Featurisation: from a row's texts or counts, and its domain, to the numbers that a network reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from san_search.text.data.backbone import load_backbone
from san_search.text.data.corpus import NONE
from san_search.text.data.domain_parts import DomainParts
from san_search.text.data.embeddings import Embeddings
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.terms import weighted_terms
from san_search.text.data.text_columns import COMPARISONS, SEPARATOR, TextColumns, comparisons

#: The name of the first block, which every model has.
WORDS = "vocabulary"
SCALING, PARTS = "embedding", "domains"


@dataclass(frozen=True)
class Block:
    """A bag of terms that has its own vocabulary, and is scaled apart from the others."""

    #: Which of the `views` it reads.
    view: int
    settings: FeatureSettings
    weight: float = 1.0


def blocks_of(settings: FeatureSettings, columns: TextColumns) -> dict[str, Block]:
    """Return the blocks by the names under which a model saves their vocabularies."""
    if settings.tuned_layers or settings.reads_tokens:
        return {WORDS: Block(0, settings.word_block)}
    weights = _view_weights(settings, columns, COMPARISONS if settings.ngrams else 0)
    found = {}
    for view, weight in enumerate(weights):
        suffix, is_own = f"-{view + 1}" if view else "", view < len(columns)
        found[WORDS + suffix] = Block(
            view, settings.word_block if is_own else replace(settings.word_block, ngrams=1), weight
        )
        if settings.characters and is_own:
            found["characters" + suffix] = Block(view, settings.character_block, weight * settings.character_weight)
    return found


def _view_weights(settings: FeatureSettings, columns: TextColumns, comparing: int) -> list[float]:
    """Return the weights of the columns and of so many views that compare a pair. Their squares add up to 1."""
    weights = [1.0] * len(columns) + [settings.pair_weight] * (
        comparing if columns.is_pair and settings.pair_weight else 0
    )
    return (np.array(weights) / np.linalg.norm(weights)).tolist()


@dataclass(frozen=True)
class Views:
    """What the blocks read of some rows: each text column, and then the texts that compare a pair."""

    content: pa.Table
    settings: FeatureSettings
    columns: TextColumns

    def __getitem__(self, view: int) -> pa.Table:
        # An encoder of tokens in their order reads a row's texts one after the other.
        if len(self.columns) == 1 or self.settings.reads_tokens:
            return self.content
        return pa.table({"text": self._own[view] if view < len(self._own) else self._comparing[view - len(self._own)]})

    @cached_property
    def _own(self) -> list[pa.ChunkedArray]:
        return self.columns.split(self.content["text"])

    @cached_property
    def _comparing(self) -> list[pa.Array]:
        return comparisons(*self._own)


def embed_columns(embeddings: Embeddings, content: pa.Table, columns: TextColumns) -> np.ndarray:
    """Return the embedding of each text, as [row, column, dimension]."""
    return np.stack([embeddings.of(texts.to_pylist()) for texts in columns.split(content["text"])], axis=1)


@dataclass(frozen=True)
class Embedded:
    """The last of a row's features: its texts' embeddings, standardised on the rows that are trained on."""

    embeddings: Embeddings
    #: A row for each dimension, with its `centre` and its `weight`.
    scaling: pa.Table

    @staticmethod
    def fit(embeddings: Embeddings, vectors: np.ndarray, settings: FeatureSettings, columns: TextColumns) -> "Embedded":
        shares, size = _view_weights(settings, columns, 1), vectors.shape[2]
        flat = _flat(vectors, len(shares) * size)
        weight = settings.pretrained_weight * np.repeat(shares, size) / np.sqrt(size)
        weight /= np.maximum(flat.std(0, dtype=np.float64), 1e-4)
        scaling = {"centre": flat.mean(0, dtype=np.float64), "weight": weight}
        return Embedded(embeddings, pa.table({name: it.astype(np.float32) for name, it in scaling.items()}))

    def bags(self, vectors: np.ndarray) -> Bags:
        centred = _flat(vectors, len(self.scaling)) - self.scaling["centre"].to_numpy()
        return Bags.dense(centred * self.scaling["weight"].to_numpy())


def _flat(vectors: np.ndarray, width: int) -> np.ndarray:
    """Put the columns' embeddings side by side, followed by a pair's distance in each dimension if there is room."""
    flat = vectors.reshape(len(vectors), -1)
    return flat if flat.shape[1] == width else np.hstack([flat, np.abs(vectors[:, 0] - vectors[:, 1])])


@dataclass(frozen=True)
class Featurizer:
    """Turns rows into features, in this order: the blocks of terms, the domains' parts, and the embedding.

    For a fine-tuned encoder, the features are that encoder's tokens instead, and the vocabulary is empty.
    """

    settings: FeatureSettings
    #: For each block, a row for each feature with its `term` (an n-gram, or an id of the counts) and its `weight`.
    vocabularies: Mapping[str, pa.Table]
    embedded: Embedded | None = None
    columns: TextColumns = field(default_factory=TextColumns)
    parts: DomainParts | None = None
    #: The name of each domain, by its code.
    domains: Sequence[str] = ()

    @property
    def blocks(self) -> dict[str, Block]:
        return blocks_of(self.settings, self.columns)

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Return all that was fitted, by the names under which a model saves it."""
        fitted = {SCALING: self.embedded and self.embedded.scaling, PARTS: self.parts and self.parts.copies}
        return {**self.vocabularies, **{name: table for name, table in fitted.items() if table is not None}}

    @property
    def vocabulary(self) -> pa.Table:
        return self.vocabularies[WORDS]

    @property
    def shared_terms(self) -> int:
        return sum(map(len, self.vocabularies.values()))

    @property
    def terms(self) -> int:
        """Return the number of features before the embedding and its copies. The domains' intercepts are the last."""
        return self.shared_terms + (len(self.parts.copies) if self.parts else 0)

    @property
    def part_count(self) -> int:
        return len(self.parts.domains) if self.parts else 0

    @property
    def embedding_size(self) -> int:
        return len(self.embedded.scaling) if self.embedded else 0

    @property
    def width(self) -> int:
        if encoder := self.settings.tuned_encoder:
            return load_backbone(encoder).width
        return self.terms + (1 + self.part_count) * self.embedding_size

    @property
    def is_text(self) -> bool:
        return not pa.types.is_integer(self.vocabulary["term"].type)

    def transform(self, content: pa.Table, domain: np.ndarray | None = None, vectors: np.ndarray | None = None) -> Bags:
        """Return the features of the rows. A caller that has their embeddings already passes them as `vectors`."""
        domain = np.full(len(content), NONE) if domain is None else domain
        if encoder := self.settings.tuned_encoder:
            tokens = load_backbone(encoder).tokenize(self.told(content, domain), self.settings.pretrained_tokens)
            lists = pa.array(tokens, pa.large_list(pa.int32()))
            return Bags(lists.offsets.to_numpy(), lists.values.to_numpy(), np.ones(len(lists.values), np.float32))
        views = Views(content, self.settings, self.columns)
        each = [
            weighted_terms(views[it.view], self.vocabularies[name], it.settings) for name, it in self.blocks.items()
        ]
        if self.embedded and vectors is None:
            vectors = embed_columns(self.embedded.embeddings, content, self.columns)
        return self.complete(self.side_by_side(each), domain, vectors)

    def told(self, content: pa.Table, domain: np.ndarray) -> list[str]:
        """Return what a fine-tuned encoder reads: a row's texts, after the name of its domain if that has a part."""
        names = {code: self.domains[code] + SEPARATOR for code in (self.parts.domains.tolist() if self.parts else ())}
        return [
            names.get(code, "") + text for code, text in zip(domain.tolist(), content["text"].to_pylist(), strict=True)
        ]

    def side_by_side(self, each: Sequence[Bags]) -> Bags:
        """Join the blocks' weighted terms."""
        blocks = self.blocks
        (bags, *others), (first, *names) = each, blocks
        # The terms of a single text stay a view of the cache.
        if blocks[first].weight != 1:
            bags = replace(bags, values=bags.values * np.float32(blocks[first].weight))
        width = len(self.vocabulary)
        for other, name in zip(others, names, strict=True):
            bags, width = bags.beside(other, width, blocks[name].weight), width + len(self.vocabularies[name])
        return bags

    def complete(self, terms: Bags, domain: np.ndarray, vectors: np.ndarray | None) -> Bags:
        """Add the domains' parts and the embedding to the rows' terms."""
        bags, weight, size = terms, self.settings.domain_weight**0.5, self.embedding_size
        if self.parts:
            bags = bags.beside(self.parts.of_terms(terms, self.shared_terms, domain), self.shared_terms, weight)
        if self.embedded and vectors is not None:
            embedding = self.embedded.bags(vectors)
            if self.parts:
                bags = bags.beside(self.parts.of_embedding(embedding, size, domain), self.terms, weight)
            bags = bags.beside(embedding, self.width - size)
        return bags
