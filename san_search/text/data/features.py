"""Featurisation: from a row's text or counts to the numbers that a network reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.support.errors import InputError
from san_search.support.settings import setting
from san_search.text.data import idle
from san_search.text.data.backbone import ALL, load_backbone
from san_search.text.data.embeddings import Embeddings
from san_search.text.data.groups import batch_bounds
from san_search.text.data.pretrained import Pretrained
from san_search.text.data.tokens import character_ngrams, spaced_words, tokenize, with_ngrams

if TYPE_CHECKING:
    from scipy import sparse

#: While counting, the rarer half of the terms is forgotten whenever more than this many are held.
MAX_TERMS_HELD = 6_000_000
#: Content is featurised in chunks of about this many bytes or counts.
CHUNK = 4_000_000
#: This is added to every Bayes weight, so that pseudo-labels can still teach a term that no labelled row has.
MIN_WEIGHT = 0.2
#: With this value of `tuned_layers` in a space, as many layers are fine-tuned as there is time for.
AS_TIME_ALLOWS = "auto"
#: By default a term must occur in this many different texts, so that a model holds nothing of a single text.
LEAST_TEXTS = 3
WEIGHTINGS = ("counts", "tfidf", "bayes", "cosine")
NO_TERMS = pa.schema({"term": pa.large_string(), "weight": pa.float32()}).empty_table()


@dataclass(frozen=True)
class FeatureSettings:
    encoder: str = setting("mlp", choices=("mlp", "cnn", "lstm"))
    max_features: int = setting(5000, least=1, most=2_000_000, idle=(idle.ONLY_EMBEDDINGS, idle.FINE_TUNED))
    #: A term is kept only if it occurs in this many different texts. Copies and near-copies of a text count once.
    least_texts: int = setting(LEAST_TEXTS, least=1, searchable=False)
    #: `cosine` is tf-idf in which a row's norm includes its unknown terms, so new rows are scaled like training rows.
    weighting: str = setting("counts", choices=WEIGHTINGS, idle=(idle.ONLY_EMBEDDINGS, idle.FINE_TUNED, idle.NOT_MLP))
    #: The maximum length of a word n-gram. With 0, no words are read.
    ngrams: int = setting(2, least=0, most=3, idle=(idle.COUNTS, idle.FINE_TUNED, idle.NOT_MLP))
    #: The maximum length of a character n-gram, from 2 up. With 0, no characters are read.
    characters: int = setting(0, least=0, most=8, idle=(idle.FINE_TUNED,))
    #: The L2 norm of a row's weighted character n-grams. That of its weighted words is 1.
    character_weight: float = setting(1.0, above=0, idle=(idle.COUNTS, idle.NO_CHARACTERS, idle.FINE_TUNED))
    #: With `skip`, unlabeled rows are not featurised, embedded or trained on.
    unlabeled_rows: str = setting("use", choices=("use", "skip"), idle=(idle.NO_UNLABELED,))
    pretrained: str = setting("")
    pretrained_revision: str = setting("", searchable=False, idle=(idle.NO_PRETRAINED,))
    pretrained_prompt: str = setting("", searchable=False, idle=(idle.NO_PRETRAINED, idle.FINE_TUNED))
    #: The typical L2 norm of a row's embedding. That of its weighted terms is 1.
    pretrained_weight: float = setting(1.0, above=0, idle=(idle.NO_PRETRAINED, idle.FINE_TUNED))
    #: How many of the pretrained encoder's top layers are trained. Above 0, a network reads that encoder alone.
    tuned_layers: int | str = setting(0, least=0, most=1000, words=(ALL, AS_TIME_ALLOWS))
    #: A fine-tuned encoder reads this many tokens of a text.
    pretrained_tokens: int = setting(128, least=4, most=32768, idle=(idle.NOT_FINE_TUNED,))

    @property
    def frozen_encoder(self) -> Pretrained | None:
        named = Pretrained(self.pretrained, self.pretrained_revision, self.pretrained_prompt)
        return named if self.pretrained and not self.tuned_layers else None

    @property
    def tuned_encoder(self) -> Pretrained | None:
        return Pretrained(self.pretrained, self.pretrained_revision, "") if self.tuned_layers else None

    @property
    def word_block(self) -> "FeatureSettings":
        """Return only the settings that decide the features of words, or those of counts."""
        return FeatureSettings(self.encoder, self.max_features, self.least_texts, self.weighting, self.ngrams)

    @property
    def character_block(self) -> "FeatureSettings":
        """Return only the settings that decide the features of character n-grams, before `character_weight`."""
        return replace(self.word_block, ngrams=0, characters=self.characters)

    @property
    def reads_tokens(self) -> bool:
        """Return whether the encoder reads tokens in their order, and not as a bag."""
        return self.encoder != "mlp"

    def check(self, is_text: bool) -> None:
        if self.tuned_layers == AS_TIME_ALLOWS:
            raise InputError(f"tuned_layers={AS_TIME_ALLOWS} goes with a space's start list; give a number, or {ALL}")
        if self.tuned_layers and not is_text:
            raise InputError("a fine-tuned encoder reads text, and this data has only counts")
        if self.tuned_layers and not self.pretrained:
            raise InputError("tuned_layers needs an encoder; name one, as with --set pretrained=english")
        if not (self.pretrained or self.ngrams or self.characters):
            raise InputError("with ngrams=0 there is nothing to read; set characters=5, or pretrained=english")
        if self.characters == 1:
            raise InputError("characters is the longest character n-gram, from 2 to 8, or 0 for none; not 1")
        if self.characters and not is_text:
            raise InputError("character n-grams need text, and this data has only counts; set characters=0")
        if self.characters and self.reads_tokens:
            raise InputError(f"encoder={self.encoder} reads no character n-grams; set encoder=mlp, or characters=0")
        if self.pretrained and not is_text:
            raise InputError("a pretrained encoder reads text, and this data has only counts; set pretrained=none")
        if self.pretrained and self.reads_tokens:
            raise InputError(f"encoder={self.encoder} reads no embeddings; set encoder=mlp, or pretrained=none")


@dataclass(frozen=True)
class Bags:
    """Sparse rows, or tokens in order. Row i has `ids[offsets[i]:offsets[i + 1]]` and as many values.

    For a fine-tuned encoder, `values` may be a matrix with each token's hidden state after the frozen layers.
    """

    offsets: np.ndarray
    ids: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def beside(self, other: "Bags", width: int, weight: float = 1.0) -> "Bags":
        """Append to each row the same row of `other` times `weight`. `width` is this side's number of features."""
        lengths = np.c_[np.diff(self.offsets), np.diff(other.offsets)].ravel()
        own = np.repeat(np.tile([True, False], len(self)), lengths)
        ids, values = np.empty(len(own), np.int32), np.empty(len(own), np.float32)
        ids[own], values[own] = self.ids, self.values
        ids[~own], values[~own] = other.ids + width, other.values * weight
        return Bags(self.offsets + other.offsets, ids, values)

    def matrix(self, width: int) -> "sparse.csr_array":
        from scipy import sparse

        # With offsets of another type than the ids, scipy would copy the ids.
        offsets = self.offsets.astype(np.int32) if self.offsets[-1] < 2**31 else self.offsets
        return sparse.csr_array((self.values, self.ids, offsets), shape=(len(self), width))

    def part(self, start: int, stop: int) -> "Bags":
        """Return a range of rows, without copying them."""
        stored = slice(self.offsets[start], self.offsets[stop])
        return Bags(self.offsets[start : stop + 1] - self.offsets[start], self.ids[stored], self.values[stored])

    def take(self, rows: np.ndarray) -> "Bags":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.cumulative_sum(lengths, include_initial=True)
        places = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Bags(offsets, self.ids[places], self.values[places])

    def to_arrow(self) -> pa.Table:
        lists = [pa.LargeListArray.from_arrays(self.offsets, flat) for flat in (self.ids, self.values)]
        return pa.table(lists, names=["ids", "values"])

    @staticmethod
    def from_arrow(table: pa.Table) -> "Bags":
        ids, values = (column.chunk(0) for column in table.combine_chunks().columns)
        return Bags(ids.offsets.to_numpy(), ids.values.to_numpy(), values.values.to_numpy())


@dataclass(frozen=True)
class Embedded:
    """The features that follow a row's terms: its embedding, standardised on the rows that are trained on."""

    embeddings: Embeddings
    #: A row for each dimension of the embedding, with its `centre` and its `weight`.
    scaling: pa.Table

    @staticmethod
    def fit(embeddings: Embeddings, vectors: np.ndarray, length: float) -> "Embedded":
        weight = length / np.sqrt(vectors.shape[1]) / np.maximum(vectors.std(0, dtype=np.float64), 1e-4)
        scaling = {"centre": vectors.mean(0, dtype=np.float64), "weight": weight}
        return Embedded(embeddings, pa.table({name: it.astype(np.float32) for name, it in scaling.items()}))

    def bags(self, vectors: np.ndarray) -> Bags:
        rows, size = vectors.shape
        values = (vectors - self.scaling["centre"].to_numpy()) * self.scaling["weight"].to_numpy()
        return Bags(size * np.arange(rows + 1), np.tile(np.arange(size, dtype=np.int32), rows), values.ravel())


@dataclass(frozen=True)
class Featurizer:
    """Turns rows into up to three blocks of features, each scaled apart: words, character n-grams, an embedding.

    For a fine-tuned encoder, the features are that encoder's tokens instead, and the vocabulary is empty.
    """

    settings: FeatureSettings
    #: A row for each feature, with its `term` (an n-gram of words, or an id of the counts) and its `weight`.
    vocabulary: pa.Table
    embedded: Embedded | None = None
    #: The vocabulary of the character n-grams.
    characters: pa.Table | None = None

    @property
    def terms(self) -> int:
        """Return the number of features before the embedding."""
        return len(self.vocabulary) + (0 if self.characters is None else len(self.characters))

    @property
    def width(self) -> int:
        if encoder := self.settings.tuned_encoder:
            return load_backbone(encoder).width
        return self.terms + (len(self.embedded.scaling) if self.embedded else 0)

    @property
    def is_text(self) -> bool:
        return not pa.types.is_integer(self.vocabulary["term"].type)

    def transform(self, content: pa.Table, vectors: np.ndarray | None = None) -> Bags:
        """Return the features of the rows. A caller that has their embeddings already passes them as `vectors`."""
        if encoder := self.settings.tuned_encoder:
            tokens = load_backbone(encoder).tokenize(content["text"].to_pylist(), self.settings.pretrained_tokens)
            lists = pa.array(tokens, pa.large_list(pa.int32()))
            return Bags(lists.offsets.to_numpy(), lists.values.to_numpy(), np.ones(len(lists.values), np.float32))
        words, characters = weighted_terms(content, self.vocabulary, self.settings.word_block), None
        if self.characters is not None:
            characters = weighted_terms(content, self.characters, self.settings.character_block)
        if self.embedded and vectors is None:
            vectors = self.embedded.embeddings.of(content["text"].to_pylist())
        return self.join(words, characters, vectors)

    def join(self, words: Bags, characters: Bags | None, vectors: np.ndarray | None) -> Bags:
        bags = words
        if characters is not None:
            bags = bags.beside(characters, len(self.vocabulary), self.settings.character_weight)
        if self.embedded and vectors is not None:
            bags = bags.beside(self.embedded.bags(vectors), self.terms)
        return bags


def weighted_terms(content: pa.Table, vocabulary: pa.Table, block: FeatureSettings) -> Bags:
    """Return one block of features. An unknown term is skipped in a bag, and gets an extra id in a sequence."""
    if not len(vocabulary):
        return Bags(np.zeros(len(content) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
    parts = (_weighted_chunk(chunk, vocabulary, block).to_arrow() for chunk in chunks(content))
    return Bags.from_arrow(pa.concat_tables(parts))


def _weighted_chunk(chunk: pa.Table, vocabulary: pa.Table, block: FeatureSettings) -> Bags:
    from scipy import sparse

    terms, rows, counts = _terms(chunk, block)
    width, weights = len(vocabulary), vocabulary["weight"].to_numpy()
    ids = pc.index_in(terms.dictionary, vocabulary["term"]).fill_null(width).to_numpy()[terms.indices.to_numpy()]
    if block.reads_tokens:
        return Bags(np.searchsorted(rows, np.arange(len(chunk) + 1)), ids, counts)
    known = ids < width
    matrix = sparse.csr_array((counts[known], (rows[known], ids[known])), shape=(len(chunk), width))
    values = matrix.data
    if block.weighting != "counts":
        values = np.sign(values) * np.log1p(np.abs(values)) * weights[matrix.indices]
        owners = np.repeat(np.arange(len(chunk)), np.diff(matrix.indptr))
        squares = np.bincount(owners, values**2, len(chunk))
        if block.weighting == "cosine":
            # An unknown term weighs as much as the rarest known one.
            unknown = np.log1p(np.abs(counts[~known])) * weights.max()
            squares = squares + np.bincount(rows[~known], unknown**2, len(chunk))
        values = values / np.sqrt(np.maximum(squares, 1e-30))[owners]
    return Bags(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), values.astype(np.float32))


def fit_vocabulary(content: pa.Table, labels: np.ndarray, block: FeatureSettings, distinct: np.ndarray) -> pa.Table:
    """Return the `max_features` terms of one block that occur in the most rows, with their weights.

    `labels` belong to the first rows. Only the rows that are marked in `distinct` count towards `least_texts`.
    """
    if block.reads_tokens and "text" not in content.column_names:
        raise InputError(f"encoder={block.encoder} reads text, and this data has only counts; use encoder=mlp")
    if not (block.ngrams or block.characters):
        return NO_TERMS
    held: list[pa.Table] = []
    for chunk in chunks(content):
        terms, rows, _ = _terms(chunk, block)
        pairs = np.sort(terms.indices.to_numpy().astype(np.int64) * len(chunk) + rows)
        ids, rows = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(chunk))
        in_rows, in_texts = (np.bincount(each, minlength=len(terms.dictionary)) for each in (ids, ids[distinct[rows]]))
        held.append(pa.table({"term": terms.dictionary, "rows": in_rows, "texts": in_texts}))
        distinct = distinct[len(chunk) :]
        if sum(map(len, held)) > MAX_TERMS_HELD:
            held = [_commonest(held, MAX_TERMS_HELD // 2)]
    if not any(map(len, held)):
        raise InputError("every training text is empty; is --text the right column?")
    kept = _commonest(held, block.max_features, block.least_texts)
    if not len(kept):
        # A network needs one input at least, so it gets a term that no row has.
        absent = pa.array(["" if "text" in content.column_names else -1], kept["term"].type)
        return pa.table({"term": absent, "weight": np.ones(1, np.float32)})
    kept = kept.sort_by([("rows", "descending"), ("term", "ascending")])
    idf = np.log((1 + len(content)) / (1 + kept["rows"].to_numpy())) + 1
    vocabulary = pa.table({"term": kept["term"].combine_chunks(), "weight": idf.astype(np.float32)})
    if block.weighting != "bayes" or block.reads_tokens:
        return vocabulary
    labelled = weighted_terms(content[: len(labels)], vocabulary, block)
    return vocabulary.set_column(1, "weight", pa.array(bayes_weights(labelled, labels, len(kept)), pa.float32()))


def bayes_weights(rows: Bags, labels: np.ndarray, width: int) -> np.ndarray:
    """Return each term's log-count ratio between the class that has it most and the one that has it least.

    A class's counts are scaled to the size of all the classes together and then smoothed, so imbalance adds nothing.
    """
    owners = np.repeat(labels.astype(np.int16), np.diff(rows.offsets))
    most, least = np.zeros(width), np.full(width, np.inf)
    for label in np.flatnonzero(np.bincount(owners)):
        counts = np.bincount(rows.ids[owners == label], minlength=width)
        smoothed = counts * len(owners) / counts.sum() + 2
        most, least = np.maximum(most, smoothed), np.minimum(least, smoothed)
    return np.log(np.maximum(most / least, 1)) + MIN_WEIGHT


def chunks(content: pa.Table) -> Iterator[pa.Table]:
    return (content[start:stop] for start, stop in batch_bounds(content_sizes(content) + 1, CHUNK))


def content_sizes(content: pa.Table) -> np.ndarray:
    """Return the number of characters in each text, or of features in each row of counts."""
    if "text" in content.column_names:
        return pc.utf8_length(content["text"]).to_numpy()
    return pc.list_value_length(content["counts"]).to_numpy()


def _commonest(counted: list[pa.Table], keep: int, least_texts: int = 0) -> pa.Table:
    """Add up the counts of each term and keep the largest. A tie goes to the term that was seen first."""
    table = pa.concat_tables(counted)
    coded = table["term"].combine_chunks().dictionary_encode()
    rows, texts = (
        np.bincount(coded.indices.to_numpy(), table[name].to_numpy()).astype(np.int64) for name in ("rows", "texts")
    )
    order = np.argsort(-rows, kind="stable")
    order = order[texts[order] >= least_texts][:keep]
    return pa.table({"term": coded.dictionary.take(order), "rows": rows[order], "texts": texts[order]})


def _terms(chunk: pa.Table, block: FeatureSettings) -> tuple[pa.DictionaryArray, np.ndarray, np.ndarray]:
    """Return the term, the row and the count of every occurrence of a block's terms."""
    if "text" not in chunk.column_names:
        ids, counts = chunk["feature_ids"].combine_chunks(), chunk["counts"].combine_chunks()
        return ids.flatten().dictionary_encode(), pc.list_parent_indices(ids).to_numpy(), counts.flatten().to_numpy()
    texts = chunk["text"].combine_chunks().cast(pa.large_string())
    if block.characters:
        return _character_terms(texts, block.characters)
    terms, rows = with_ngrams(*tokenize(texts), 1 if block.reads_tokens else block.ngrams)
    return terms.dictionary_encode(), rows, np.ones(len(rows), np.float32)


def _character_terms(texts: pa.Array, longest: int) -> tuple[pa.DictionaryArray, np.ndarray, np.ndarray]:
    """Count character n-grams as `_terms` does. Each distinct word is cut once, and a sparse product sums them."""
    from scipy import sparse

    def counted(coded: pa.DictionaryArray, owners: np.ndarray, size: int) -> sparse.csr_array:
        places = owners, coded.indices.to_numpy()
        return sparse.csr_array((np.ones(len(owners), np.float32), places), shape=(size, len(coded.dictionary)))

    words, rows = spaced_words(texts)
    words = words.dictionary_encode()
    runs, owners = character_ngrams(words.dictionary, longest)
    runs = runs.dictionary_encode()
    counts = (counted(words, rows, len(texts)) @ counted(runs, owners, len(words.dictionary))).tocoo()
    return pa.DictionaryArray.from_arrays(counts.col, runs.dictionary), counts.row, counts.data
