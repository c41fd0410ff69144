"""Each text's embedding, made once and kept by its digest, so that folds, searches and edited files share it."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from san_search.data.pretrained import Embedder, Pretrained, load_embedder
from san_search.errors import SanSearchError
from san_search.progress import Progress

#: Part of the file's name.
VERSION = 1
#: A batch has about this many characters, which is a few seconds on one core and the most that an interrupt loses.
BATCH_CHARACTERS = 200_000
#: What a text counts for in a batch: its length, within these bounds.
LEAST_CHARACTERS, MOST_CHARACTERS = 50, 2_500

#: Gives each batch's position and vectors, in any order.
Work = Callable[[Embedder, list[list[str]]], Iterable[tuple[int, np.ndarray]]]


def in_this_process(
    embedder: Embedder, batches: list[list[str]], device: str = "cpu"
) -> Iterator[tuple[int, np.ndarray]]:
    return ((place, embedder(batch, device)) for place, batch in enumerate(batches))


class Embeddings:
    """Without a folder nothing is kept."""

    def __init__(self, encoder: Pretrained, folder: Path | None) -> None:
        self.encoder = encoder
        #: Equal for encoders that give the same embeddings. A folder is known by its files, wherever it lies.
        self.identity = repr(("" if encoder.is_folder else encoder.name, encoder.revision, encoder.prompt))
        self.path = folder and folder / f"embeddings-{VERSION}-{_digest(self.identity).hex()}.sqlite"

    def of(self, texts: list[str]) -> np.ndarray:
        """A row for each text. Those that are missing are made here, on the CPU."""
        if self.path is None:
            made: dict[str, np.ndarray] = {}
            for batch in _batches(set(texts)):
                made |= zip(batch, load_embedder(self.encoder)(batch), strict=True)
            return np.stack([made[text] for text in texts]).astype(np.float32)
        self.fill(texts)
        with self._opened() as kept:
            rows = (kept.execute("SELECT vector FROM texts WHERE digest = ?", [_digest(it)]).fetchone() for it in texts)
            return np.stack([np.frombuffer(vector, np.float16) for (vector,) in rows]).astype(np.float32)

    def missing(self, texts: Iterable[str]) -> list[str]:
        with self._opened() as kept:
            asked = "SELECT 1 FROM texts WHERE digest = ?"
            return [text for text in dict.fromkeys(texts) if not kept.execute(asked, [_digest(text)]).fetchone()]

    def fill(self, texts: Iterable[str], work: Work = in_this_process, progress: Progress | None = None) -> None:
        """Each batch is kept as soon as it is made."""
        if self.path is None or not (missing := self.missing(texts)):
            return
        batches = _batches(missing)
        for done, (place, vectors) in enumerate(work(load_embedder(self.encoder), batches), 1):
            rows = zip(map(_digest, batches[place]), map(bytes, vectors), strict=True)
            with self._opened() as kept:
                kept.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
            if progress:
                progress.show(f"embedding {len(missing):,} texts: batch {done} of {len(batches)}", done, len(batches))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        assert self.path
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as kept, kept:
                kept.execute("CREATE TABLE IF NOT EXISTS texts (digest BLOB PRIMARY KEY, vector BLOB)")
                yield kept
        except sqlite3.Error as error:
            raise SanSearchError(
                f"{self.path}: {error}; free some room, or delete the file if it is damaged"
            ) from error


def _batches(texts: Iterable[str]) -> list[list[str]]:
    """Of like length, so that little is padding."""
    ordered = sorted(texts, key=lambda text: (len(text), text))
    sizes = np.clip([len(text) for text in ordered], LEAST_CHARACTERS, MOST_CHARACTERS)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_CHARACTERS)) + 1
    return [ordered[start:stop] for start, stop in pairwise([0, *ends, len(ordered)])]


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
