"""Arrow tables kept on disk under a digest of all that they were made from."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from san_search.files import atomic

#: Part of every key. Raise it when reading, splitting or featurising gives other results than before.
VERSION = 2
#: Past this, the oldest files go. A space that samples the features would otherwise add a copy for each trial.
MOST_BYTES = 5 * 10**9


def cached(folder: Path | None, key: tuple[object, ...], build: Callable[[], pa.Table]) -> pa.Table:
    """The table for `key`, built if it is missing or cut short. Without a folder nothing is kept."""
    if folder is None:
        return build()
    path = folder / f"{hashlib.sha256(repr((VERSION, key)).encode()).hexdigest()[:32]}.arrow"
    with contextlib.suppress(OSError, pa.ArrowInvalid):
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    table = build()
    with atomic(path) as draft, pa.ipc.new_file(draft, table.schema) as writer:
        writer.write_table(table)
    _trim(folder)
    return table


def _trim(folder: Path) -> None:
    """Another process may be doing the same."""
    with contextlib.suppress(FileNotFoundError):
        total = 0
        for path in sorted(folder.glob("*.arrow"), key=lambda path: -path.stat().st_mtime):
            if (total := total + path.stat().st_size) > MOST_BYTES:
                path.unlink()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
