"""A cache of an encoder's output for each text, keyed by the text's digest and shared by folds and searches."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from san_search.support.errors import SanSearchError
from san_search.support.progress import Progress
from san_search.text.data.backbone import LowerLayers, load_backbone
from san_search.text.data.cache import mark_used, trim
from san_search.text.data.features import FeatureSettings
from san_search.text.data.groups import batch_bounds
from san_search.text.data.pretrained import Pretrained, load_embedder

#: This is part of the file's name.
VERSION = 2
#: A batch has about this many characters, which is a few seconds on one core and the most that an interrupt loses.
BATCH_CHARACTERS = 200_000
#: A text's length is clipped to these bounds when batches are sized.
MIN_CHARACTERS, MAX_CHARACTERS = 50, 2_500

#: A function that computes a float16 array for each text, on the named device.
Maker = Callable[[list[str], str], Iterable[np.ndarray]]
#: A function that runs a `Maker` on batches, and yields each one's position and arrays in any order.
Work = Callable[[Maker, list[list[str]]], Iterable[tuple[int, Iterable[np.ndarray]]]]


def in_this_process(
    maker: Maker, batches: list[list[str]], device: str = "cpu"
) -> Iterator[tuple[int, Iterable[np.ndarray]]]:
    return ((place, maker(batch, device)) for place, batch in enumerate(batches))


class Embeddings:
    """A frozen encoder's vector for each text. Without a folder, nothing is cached."""

    def __init__(self, encoder: Pretrained, folder: Path | None, variant: tuple[object, ...] = ()) -> None:
        self.encoder = encoder
        #: This is equal for encoders with the same embeddings. A folder is identified by its files, not its path.
        self.identity = repr(("" if encoder.is_folder else encoder.name, encoder.revision, encoder.prompt, *variant))
        self.path = folder and folder / f"embeddings-{VERSION}-{_digest(self.identity).hex()}.sqlite"

    def maker(self) -> Maker:
        return load_embedder(self.encoder)

    def of(self, texts: list[str]) -> np.ndarray:
        """Return a matrix with each text's embedding as a row."""
        return np.stack(self._flat(texts)).astype(np.float32)

    def missing(self, texts: Iterable[str]) -> list[str]:
        with self._opened() as database:
            query = "SELECT 1 FROM texts WHERE digest = ?"
            return [text for text in dict.fromkeys(texts) if not database.execute(query, [_digest(text)]).fetchone()]

    def fill(self, texts: Iterable[str], work: Work = in_this_process, progress: Progress | None = None) -> None:
        """Embed the texts that are not cached. Each batch is stored as soon as it is done."""
        if self.path is None or not (missing := self.missing(texts)):
            return
        batches = _batches(missing)
        for done, (place, arrays) in enumerate(work(self.maker(), batches), 1):
            self._store(batches[place], list(arrays))
            if progress:
                progress.show(f"embedding {len(missing):,} texts: batch {done} of {len(batches)}", done, len(batches))
        trim(self.path.parent, spared=self.path)

    def _store(self, texts: list[str], arrays: list[np.ndarray]) -> None:
        rows = zip(map(_digest, texts), (each.tobytes() for each in arrays), strict=True)
        with self._opened() as database:
            database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)

    def _flat(self, texts: list[str]) -> list[np.ndarray]:
        """Return a flat array for each text. Any that another process has just evicted is computed on the CPU."""
        made: dict[str, np.ndarray] = {}
        if self.path:
            self.fill(texts)
            with self._opened() as database:
                query = "SELECT vector FROM texts WHERE digest = ?"
                rows = ((text, database.execute(query, [_digest(text)]).fetchone()) for text in set(texts))
                made = {text: np.frombuffer(row[0], np.float16) for text, row in rows if row}
        for batch in filter(None, _batches(set(texts) - made.keys())):
            made |= zip(batch, (each.ravel() for each in self.maker()(batch, "cpu")), strict=True)
        return [made[text] for text in texts]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        assert self.path
        self.path.parent.mkdir(parents=True, exist_ok=True)
        mark_used(self.path)
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS texts (digest BLOB PRIMARY KEY, vector BLOB)")
                yield database
        except sqlite3.Error as error:
            raise SanSearchError(
                f"{self.path}: {error}; free some disk space, or delete the file if it is damaged"
            ) from error


class InnerLayers(Embeddings):
    """Each text's embedding, followed by the means of the inner layers. One pass fills the cache of `last` too."""

    def __init__(self, encoder: Pretrained, folder: Path | None) -> None:
        super().__init__(encoder, folder, ("inner",))
        self.last = Embeddings(encoder, folder)

    def maker(self) -> Maker:
        return replace(load_embedder(self.encoder), with_inner_layers=True)

    def of_last(self, vectors: np.ndarray) -> np.ndarray:
        """Return the part of the vectors that is the embedding itself."""
        return vectors[..., : load_embedder(self.encoder).width]

    def _store(self, texts: list[str], arrays: list[np.ndarray]) -> None:
        super()._store(texts, arrays)
        self.last._store(texts, list(self.of_last(np.stack(arrays))))


def embeddings_of(settings: FeatureSettings, folder: Path | None) -> Embeddings | None:
    """Return the embeddings that these settings read, if they read any."""
    if not (encoder := settings.frozen_encoder):
        return None
    return (InnerLayers if settings.pretrained_layers == "inner" else Embeddings)(encoder, folder)


class LowerStates(Embeddings):
    """The hidden state of each token after the frozen layers, which lie below the fine-tuned ones."""

    def __init__(self, encoder: Pretrained, folder: Path | None, layers: int, most_tokens: int) -> None:
        super().__init__(encoder, folder, (layers, most_tokens))
        self.layers, self.most_tokens = layers, most_tokens

    def maker(self) -> Maker:
        return LowerLayers(load_backbone(self.encoder), self.layers, self.most_tokens)

    def of(self, texts: list[str]) -> np.ndarray:
        """Return a float16 matrix with a row for each token of the texts."""
        return np.concatenate(self._flat(texts)).reshape(-1, load_backbone(self.encoder).model.config.hidden_size)


def _batches(texts: Iterable[str]) -> list[list[str]]:
    """Return batches of texts of similar length, which need little padding."""
    ordered = sorted(texts, key=lambda text: (len(text), text))
    sizes = np.clip([len(text) for text in ordered], MIN_CHARACTERS, MAX_CHARACTERS)
    return [ordered[start:stop] for start, stop in batch_bounds(sizes, BATCH_CHARACTERS)]


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
