"""One block of features: its vocabulary, and the weighted terms of rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.support.errors import InputError
from san_search.text.data.features import Bags, FeatureSettings
from san_search.text.data.groups import batch_bounds
from san_search.text.data.tokens import character_ngrams, spaced_words, tokenize, with_ngrams

if TYPE_CHECKING:
    from scipy import sparse

#: While counting, the rarer half of the terms is forgotten whenever more than this many are held.
MAX_TERMS_HELD = 6_000_000
#: Content is featurised in chunks of about this many bytes or counts.
CHUNK = 4_000_000
#: This is added to every Bayes weight, so that pseudo-labels can still teach a term that no labelled row has.
MIN_WEIGHT = 0.2
NO_TERMS = pa.schema({"term": pa.large_string(), "weight": pa.float32()}).empty_table()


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


def fit_vocabulary(
    content: pa.Table, marks: "sparse.csr_array", block: FeatureSettings, distinct: np.ndarray
) -> pa.Table:
    """Return the `max_features` terms of one block that occur in the most rows, with their weights.

    `marks` label the first rows. Only the rows that are marked in `distinct` count towards `least_texts`.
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
    labelled = weighted_terms(content[: marks.shape[0]], vocabulary, block)
    return vocabulary.set_column(1, "weight", pa.array(bayes_weights(labelled, marks, len(kept)), pa.float32()))


def bayes_weights(rows: Bags, marks: "sparse.csr_array", width: int) -> np.ndarray:
    """Return each term's log-count ratio between the class that has it most and the one that has it least.

    A class's counts are scaled to the size of all the classes together and then smoothed, so imbalance adds nothing.
    """
    by_label = (marks.T @ Bags(rows.offsets, rows.ids, np.ones_like(rows.values)).matrix(width)).tocsr()
    most, least = np.zeros(width), np.full(width, np.inf)
    for label in np.flatnonzero(np.diff(by_label.indptr)):
        counts = by_label[[label]].toarray()[0].astype(np.float64)
        smoothed = counts * len(rows.ids) / counts.sum() + 2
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
