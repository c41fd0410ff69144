"""Unpacking of compressed files and archives into a temporary folder, which is then read like any other."""

import bz2
import gzip
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

from san_search.support.errors import InputError, cause_of
from san_search.text.data import limits

_COMPRESSED: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR = (".tar", ".tgz", *(f".tar{suffix}" for suffix in _COMPRESSED))
# A zip file with a password, or with an unknown compression, raises RuntimeError.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (".zip", ".tar", ".tgz", *_COMPRESSED)


def unpacked_name(path: Path) -> Path:
    """Return `rows.csv` for `rows.csv.gz`, and the name itself for a file that is not packed."""
    return Path(Path(path.stem).name.removesuffix(".tar") if is_packed(path) else path.name)


class Unpacker(ExitStack):
    """Unpacks into temporary folders, which it removes on exit. It checks the size limit before it writes."""

    def __init__(self) -> None:
        super().__init__()
        self._bytes = 0
        self._origins: dict[str, str] = {}

    def unpack(self, path: Path) -> Path:
        """Return the path of the decompressed file, or of a folder with the archive's content."""
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="san-search-")))
        target = folder / unpacked_name(path)
        self._origins[str(target)] = self.as_given(str(path))
        try:
            if path.name.lower().endswith(_TAR):
                self._tar(path, target)
            elif path.suffix.lower() == ".zip":
                self._zip(path, target)
            else:
                with _COMPRESSED[path.suffix.lower()](path) as content:
                    self._count(path, content.seek(limits.MAX_BYTES + 1))  # Only unpacking tells the true size.
                    content.seek(0)
                    _write(content, target)
        except _DAMAGE as error:
            raise InputError(f"cannot unpack {path} ({cause_of(error)}); download or unpack it again") from error
        return target

    def as_given(self, message: str) -> str:
        """Return a message with the archives' own paths in place of the temporary ones."""
        for temporary, origin in self._origins.items():
            message = message.replace(temporary, origin)
        return message

    def _zip(self, path: Path, folder: Path) -> None:
        folder.mkdir()
        with zipfile.ZipFile(path) as archive:
            self._count(path, sum(member.file_size for member in archive.infolist()))
            archive.extractall(folder)

    def _tar(self, path: Path, folder: Path) -> None:
        """Extract the regular files, and keep each inside `folder` whatever its path says."""
        folder.mkdir()
        with tarfile.open(path) as archive:
            for member in archive:
                self._count(path, member.size)
                if member.isfile() and (content := archive.extractfile(member)):
                    steps = [step for step in PurePosixPath(member.name).parts if step.strip("/.")]
                    _write(content, folder.joinpath(*steps))

    def _count(self, path: Path, size: int) -> None:
        self._bytes += size
        if self._bytes > limits.MAX_BYTES:
            raise InputError(f"{path} unpacks to over {limits.MAX_BYTES / 1e9:g} GB, the limit; use a part of it")


def _write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
