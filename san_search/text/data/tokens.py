"""Tokenisation of a batch of texts. Saved models depend on these rules, so a change needs a new model format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
#: These apply in order. Raw text and Penn Treebank text (`do n't`, ``` `` ```) then give the same tokens.
_REWRITES = (
    (r"[‘’]", "'"),
    (r"``|''|[“”]", '"'),
    (r"[\p{Cc}\p{Z}]*n't\b", " n't"),
    (r"\b(can)(not)\b|\b(gon|wan)(na)\b|\b(got)(ta)\b", r"\1\3\5 \2\4\6"),
    (r"[\p{Cc}\x{200b}\x{feff}]", " "),
    # Every punctuation mark and symbol is a token, and so is every character of a script that has no spaces.
    (rf"[^\p{{L}}\p{{M}}\p{{N}}\p{{Z}}]|[{_UNSPACED}]", r" \0 "),
    (r" n ' t\b", " n't"),
    (r"' +(s|re|ve|ll|d|m)( |$)", r"'\1 "),
)


def tokenize(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return all tokens of the texts in order, and the position of each one's text."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return _split(texts)


def with_ngrams(tokens: pa.Array, owners: np.ndarray, longest: int, gap: str = " ") -> tuple[pa.Array, np.ndarray]:
    """Return the tokens and their n-grams of up to `longest` within one text, joined by `gap`, with owners."""
    terms, rows, runs = [tokens], [owners], tokens
    for extra in range(1, longest):
        runs = pc.binary_join_element_wise(runs[:-1], tokens[extra:], pa.scalar(gap, tokens.type))
        within = owners[:-extra] == owners[extra:]
        terms.append(runs.filter(within))
        rows.append(owners[extra:][within])
    return pa.concat_arrays(terms), np.concatenate(rows)


def spaced_words(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the words between spaces in lower case, and the position of each one's text."""
    return _split(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")))


def character_ngrams(words: pa.Array, longest: int) -> tuple[pa.Array, np.ndarray]:
    """Return the n-grams of 2 to `longest` characters in each space-padded word, and their words' positions."""
    encoded = "".join(f" {word} " for word in words.to_pylist()).encode()
    # In UTF-8 a character starts at every byte whose first two bits are not 10.
    starts = np.append(np.flatnonzero(np.frombuffer(encoded, np.uint8) >> 6 != 2), len(encoded)).astype(np.int64)
    characters = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(encoded))
    owners = np.repeat(np.arange(len(words)), pc.utf8_length(words).to_numpy() + 2)
    runs, owners = with_ngrams(characters, owners, longest, gap="")
    return runs[len(characters) :], owners[len(characters) :]


def _split(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    lists = pc.utf8_split_whitespace(texts)
    tokens = lists.flatten()
    real = pc.not_equal(tokens, "")
    return tokens.filter(real), pc.list_parent_indices(lists).filter(real).to_numpy()
