"""Initial word vectors for the CNN and the LSTM: read from a word2vec or GloVe file, or trained on the corpus."""

import importlib.util
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from san_search.support.errors import InputError
from san_search.support.settings import setting
from san_search.text.data.features import Bags
from san_search.text.data.idle import NO_WORD_VECTORS

#: word2vec trains for 1 to 30 epochs, so as to see about this many tokens.
TOKENS_TO_SEE = 60_000_000


@dataclass(frozen=True)
class VectorSettings:
    word_vectors: str = setting("", idle=(NO_WORD_VECTORS,))
    embedding_size: int = setting(100, least=1, most=4096, idle=(NO_WORD_VECTORS,))


def word_vectors(terms: list[str], tokens: Bags, settings: VectorSettings) -> np.ndarray:
    """Return a vector for each term and one for unknown words. Any that is not known starts small and random."""
    size = settings.embedding_size
    vectors = np.random.default_rng(0).normal(0, 0.1, (len(terms) + 1, size)).astype(np.float32)
    known = _read(Path(settings.word_vectors), terms, size) if settings.word_vectors else _train(tokens, size)
    for position, vector in known.items():
        vectors[position] = vector
    return vectors


def _read(path: Path, terms: list[str], size: int) -> dict[int, np.ndarray]:
    _need_gensim()
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_unpacked

    binary = ".bin" in path.suffixes
    try:
        with open_unpacked(path, "rb") as file:
            header = binary or len(file.readline().split()) == 2
        loaded = KeyedVectors.load_word2vec_format(path, binary=binary, no_header=not header, unicode_errors="replace")
    except (ValueError, EOFError, TypeError) as error:
        raise InputError(f"{path} is not a word2vec (text or .bin) or GloVe file: {str(error)[:100]}") from error
    if loaded.vector_size != size:
        raise InputError(f"{path} has vectors of {loaded.vector_size} numbers; set embedding_size={loaded.vector_size}")
    # Tokens are in lower case. These files list the commonest spelling first, and that one wins.
    spellings = {word.lower(): word for word in reversed(loaded.index_to_key) if word}
    known = {position: loaded[spellings[term]] for position, term in enumerate(terms) if term in spellings}
    if not known:
        raise InputError(f"{path} has none of the data's words; is it for another language?")
    return known


def _train(tokens: Bags, size: int) -> dict[int, np.ndarray]:
    _need_gensim()
    from gensim.models import Word2Vec

    class Sentences:
        def __iter__(self) -> Iterator[list[int]]:
            return (tokens.ids[start:stop].tolist() for start, stop in pairwise(tokens.offsets))

    # One worker and a fixed hash make the result repeatable.
    model = Word2Vec(
        Sentences(),
        vector_size=size,
        min_count=1,
        epochs=int(np.clip(TOKENS_TO_SEE // len(tokens.ids), 1, 30)),
        workers=1,
        hashfxn=lambda word: zlib.crc32(str(word).encode()),
    )
    # The entries are scaled to about 0.2, as in published vectors, which suits the convolutions' initial weights.
    vectors = model.wv.vectors / np.linalg.norm(model.wv.vectors, axis=1, keepdims=True) * 0.2 * np.sqrt(size)
    return dict(zip(model.wv.index_to_key, vectors, strict=True))


def _need_gensim() -> None:
    if importlib.util.find_spec("gensim") is None:
        raise InputError(
            "the CNN and the LSTM need the extra `vectors` for their word vectors: run `pip install 'gensim>=4.4,<5'` "
            "under a Python that it supports, or use --set encoder=mlp"
        )
