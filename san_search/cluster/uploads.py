"""The head's copies of users' files. Each is kept in a folder that is named by its content and never changes."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from san_search.support.files import DRAFT

#: The length of a folder's name, and of one that an earlier release named by the sender's path.
DIGITS, EARLIER_DIGITS = 32, 12


def folder_name(files: Mapping[str, Path]) -> str:
    """Return the digest of the files' contents, and of their names within the upload."""
    contents = {}
    for name, path in sorted(files.items()):
        with path.open("rb") as file:
            contents[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest_of(contents)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:DIGITS]


def receive(arrived: Path, uploads: Path) -> Path:
    """Keep the folder that has arrived, unless its content is there already, and return the folder that holds it."""
    name, (upload,) = folder_name(_files_in(arrived)), arrived.iterdir()
    # A stored search knows its encoder and word vectors by their paths, so it resumes only with the same copy.
    for earlier in sorted(uploads.glob("?" * EARLIER_DIGITS)):
        if (earlier / upload.name).exists() and folder_name(_files_in(earlier)) == name:
            return earlier
    if not (place := uploads / name).exists():
        uploads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=uploads, prefix=DRAFT) as scratch:
            draft = shutil.copytree(arrived, Path(scratch) / name)
            for path in _files_in(draft).values():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            try:
                draft.rename(place)
            except OSError:
                # Another job may have brought the same content just now.
                if not place.exists():
                    raise
    return place


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
