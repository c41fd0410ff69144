"""A cache of Arrow tables on disk, keyed by a digest of all that they were made from."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from san_search.support.files import atomic

#: This is part of every key. Raise it when reading, splitting or featurising gives other results than before.
VERSION = 3
#: Above this size, the least recently used files are evicted, embeddings included. A search over the features'
#: settings would otherwise add a copy for each trial.
MOST_BYTES = 5 * 10**9


def cached(folder: Path | None, key: tuple[object, ...], build: Callable[[], pa.Table]) -> pa.Table:
    """Return the table for `key`, and build it if it is missing or truncated. Without a folder, cache nothing."""
    if folder is None:
        return build()
    path = folder / f"{hashlib.sha256(repr((VERSION, key)).encode()).hexdigest()[:32]}.arrow"
    with contextlib.suppress(OSError, pa.ArrowInvalid):
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        mark_used(path)
        return table
    table = build()
    with atomic(path) as draft, pa.ipc.new_file(draft, table.schema) as writer:
        writer.write_table(table)
    trim(folder)
    return table


def mark_used(path: Path) -> None:
    """Set a file's access time, which many file systems do not update."""
    with contextlib.suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def trim(folder: Path, spared: Path | None = None) -> None:
    """Delete the least recently used files until the cache is within its limit. Other processes may do so too."""
    with contextlib.suppress(FileNotFoundError):
        total, files = 0, [*folder.glob("*.arrow"), *folder.glob("embeddings-*.sqlite")]
        for path in sorted(files, key=lambda path: (path != spared, -max(path.stat().st_atime, path.stat().st_mtime))):
            if total + (size := path.stat().st_size) > MOST_BYTES and path != spared:
                path.unlink()
            else:
                total += size


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
