"""The settings of the features, and the form in which featurised rows are held."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from san_search.support.errors import InputError
from san_search.support.settings import setting
from san_search.text.data import idle
from san_search.text.data.backbone import ALL
from san_search.text.data.pretrained import Pretrained

if TYPE_CHECKING:
    from scipy import sparse

#: With this value of `tuned_layers` in a space, as many layers are fine-tuned as there is time for.
AS_TIME_ALLOWS = "auto"
#: By default a term must occur in this many different texts, so that a model holds nothing of a single text.
LEAST_TEXTS = 3
#: With this `domain_weight`, the shared part counts for next to nothing.
MOST_DOMAIN_WEIGHT = 10_000
WEIGHTINGS = ("counts", "tfidf", "bayes", "cosine")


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
    #: With `inner`, the embedding is followed by the means of every second layer from the fourth.
    pretrained_layers: str = setting("last", choices=("last", "inner"), idle=(idle.NO_PRETRAINED, idle.FINE_TUNED))
    #: How many of the pretrained encoder's top layers are trained. Above 0, a network reads that encoder alone.
    tuned_layers: int | str = setting(0, least=0, most=1000, words=(ALL, AS_TIME_ALLOWS))
    #: A fine-tuned encoder reads this many tokens of a text.
    pretrained_tokens: int = setting(128, least=4, most=32768, idle=(idle.NOT_FINE_TUNED,))
    #: What a domain's own part counts for, where the shared part counts for 1. Above 0, a fine-tuned encoder is told
    #: the domain.
    domain_weight: float = setting(0.0, least=0, most=MOST_DOMAIN_WEIGHT, idle=(idle.ONE_LABELLED_DOMAIN, idle.NOT_MLP))
    #: The norm of a feature block that compares the two texts of a pair, where that of either text's own is 1.
    pair_weight: float = setting(1.0, least=0, most=100, idle=(idle.NO_PAIR, idle.FINE_TUNED, idle.NOT_MLP))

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

    @staticmethod
    def dense(values: np.ndarray) -> "Bags":
        rows, size = values.shape
        return Bags(size * np.arange(rows + 1), np.tile(np.arange(size, dtype=np.int32), rows), values.ravel())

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
