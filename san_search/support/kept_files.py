"""Which of the files that a user's training writes are kept. The worker and the store apply the same limits."""

import os
import stat
from contextlib import suppress
from pathlib import Path

#: A training that may win keeps this much of its own files, and as much again of each of its checkpoints.
MOST_BYTES = 2 * 10**9
#: Any other training keeps this much, and no checkpoint.
MOST_BYTES_OF_A_LOSER, MOST_FILES_OF_A_LOSER = 10 * 10**6, 1000
#: The folders among a training's kept files that hold its last checkpoint and, if that is another, its best one.
LAST_CHECKPOINT, BEST_CHECKPOINT = "checkpoint_last", "checkpoint_best"

#: Files by their paths within a folder.
Listing = dict[str, os.stat_result]


def listing(folder: Path) -> Listing:
    """Return the regular files at any depth. Links are left out, and so is a file that vanishes meanwhile."""
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    found[path.relative_to(folder).as_posix()] = status
    return found


def size_of(files: Listing) -> int:
    return sum(status.st_size for status in files.values())


def within(files: Listing, most_bytes: int, most_files: int | None = None) -> Listing:
    """Return the smallest files that stay within the limits together."""
    kept, total = {}, 0
    for name in sorted(files, key=lambda name: (files[name].st_size, name))[:most_files]:
        if (total := total + files[name].st_size) <= most_bytes:
            kept[name] = files[name]
    return kept


def of_a_loser(files: Listing) -> Listing:
    own = {name: it for name, it in files.items() if name.partition("/")[0] not in (LAST_CHECKPOINT, BEST_CHECKPOINT)}
    return within(own, MOST_BYTES_OF_A_LOSER, MOST_FILES_OF_A_LOSER)
