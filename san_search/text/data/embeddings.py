"""What an encoder makes of each text, kept by the text's digest, so that folds, searches and edited files share it."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from san_search.support.errors import SanSearchError
from san_search.support.progress import Progress
from san_search.text.data.backbone import LowerLayers, load_backbone
from san_search.text.data.cache import mark_used, trim
from san_search.text.data.pretrained import Pretrained, load_embedder

#: Part of the file's name.
VERSION = 1
#: A batch has about this many characters, which is a few seconds on one core and the most that an interrupt loses.
BATCH_CHARACTERS = 200_000
#: What a text counts for in a batch: its length, within these bounds.
LEAST_CHARACTERS, MOST_CHARACTERS = 50, 2_500

#: Gives a float16 array for each of some texts, on the device that is named.
Maker = Callable[[list[str], str], Iterable[np.ndarray]]
#: Gives each batch's position and arrays, in any order.
Work = Callable[[Maker, list[list[str]]], Iterable[tuple[int, Iterable[np.ndarray]]]]


def in_this_process(
    maker: Maker, batches: list[list[str]], device: str = "cpu"
) -> Iterator[tuple[int, Iterable[np.ndarray]]]:
    return ((place, maker(batch, device)) for place, batch in enumerate(batches))


class Embeddings:
    """A frozen encoder's vector for each text. Without a folder nothing is kept."""

    def __init__(self, encoder: Pretrained, folder: Path | None, variant: tuple[object, ...] = ()) -> None:
        self.encoder = encoder
        #: Equal for encoders that give the same embeddings. A folder is known by its files, wherever it lies.
        self.identity = repr(("" if encoder.is_folder else encoder.name, encoder.revision, encoder.prompt, *variant))
        self.path = folder and folder / f"embeddings-{VERSION}-{_digest(self.identity).hex()}.sqlite"

    def maker(self) -> Maker:
        return load_embedder(self.encoder)

    def of(self, texts: list[str]) -> np.ndarray:
        """A row for each text."""
        return np.stack(self._flat(texts)).astype(np.float32)

    def missing(self, texts: Iterable[str]) -> list[str]:
        with self._opened() as kept:
            asked = "SELECT 1 FROM texts WHERE digest = ?"
            return [text for text in dict.fromkeys(texts) if not kept.execute(asked, [_digest(text)]).fetchone()]

    def fill(self, texts: Iterable[str], work: Work = in_this_process, progress: Progress | None = None) -> None:
        """Each batch is kept as soon as it is made."""
        if self.path is None or not (missing := self.missing(texts)):
            return
        batches = _batches(missing)
        for done, (place, arrays) in enumerate(work(self.maker(), batches), 1):
            rows = zip(map(_digest, batches[place]), (each.tobytes() for each in arrays), strict=True)
            with self._opened() as kept:
                kept.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
            if progress:
                progress.show(f"embedding {len(missing):,} texts: batch {done} of {len(batches)}", done, len(batches))
        trim(self.path.parent, spared=self.path)

    def _flat(self, texts: list[str]) -> list[np.ndarray]:
        """Those that are missing are made here, on the CPU. Another process may trim the cache at any time."""
        made: dict[str, np.ndarray] = {}
        if self.path:
            self.fill(texts)
            with self._opened() as kept:
                asked = "SELECT vector FROM texts WHERE digest = ?"
                rows = ((text, kept.execute(asked, [_digest(text)]).fetchone()) for text in set(texts))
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
            with closing(sqlite3.connect(self.path, timeout=600)) as kept, kept:
                kept.execute("CREATE TABLE IF NOT EXISTS texts (digest BLOB PRIMARY KEY, vector BLOB)")
                yield kept
        except sqlite3.Error as error:
            raise SanSearchError(
                f"{self.path}: {error}; free some room, or delete the file if it is damaged"
            ) from error


class LowerStates(Embeddings):
    """What the frozen layers below the fine-tuned ones make of each token."""

    def __init__(self, encoder: Pretrained, folder: Path | None, layers: int, most_tokens: int) -> None:
        super().__init__(encoder, folder, (layers, most_tokens))
        self.layers, self.most_tokens = layers, most_tokens

    def maker(self) -> Maker:
        return LowerLayers(load_backbone(self.encoder), self.layers, self.most_tokens)

    def of(self, texts: list[str]) -> np.ndarray:
        """A row for each token of the texts, in float16."""
        return np.concatenate(self._flat(texts)).reshape(-1, load_backbone(self.encoder).model.config.hidden_size)


def _batches(texts: Iterable[str]) -> list[list[str]]:
    """Of like length, so that little is padding."""
    ordered = sorted(texts, key=lambda text: (len(text), text))
    sizes = np.clip([len(text) for text in ordered], LEAST_CHARACTERS, MOST_CHARACTERS)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_CHARACTERS)) + 1
    return [ordered[start:stop] for start, stop in pairwise([0, *ends, len(ordered)])]


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
