"""Text to tokens, a batch at a time. Saved models depend on these rules: a change needs a new model format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
#: In order. Raw text and text that was split in the Penn Treebank's way (`do n't`, ``` `` ```) end up the same.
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
    """All tokens of the texts in order, and for each the position of its text."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return _split(texts)


def with_ngrams(tokens: pa.Array, owners: np.ndarray, longest: int, gap: str = " ") -> tuple[pa.Array, np.ndarray]:
    """The tokens, then every run of up to `longest` of them that have one owner, joined by `gap`."""
    terms, rows, runs = [tokens], [owners], tokens
    for extra in range(1, longest):
        runs = pc.binary_join_element_wise(runs[:-1], tokens[extra:], pa.scalar(gap, tokens.type))
        within = owners[:-extra] == owners[extra:]
        terms.append(runs.filter(within))
        rows.append(owners[extra:][within])
    return pa.concat_arrays(terms), np.concatenate(rows)


def spaced_words(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """What stands between spaces, in lower case, and for each the position of its text."""
    return _split(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")))


def character_ngrams(words: pa.Array, longest: int) -> tuple[pa.Array, np.ndarray]:
    """Every run of 2 to `longest` characters in each word with a space at both ends, and the position of its word."""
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
