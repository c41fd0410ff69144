"""Checkpoints in a bucket or a shared folder, which workers write themselves."""

import contextlib
import os
import uuid
from dataclasses import dataclass, replace
from functools import cache
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from san_search.support.errors import InputError

MARK = "opened"
TROUBLE = (OSError, pa.ArrowException)


@dataclass(frozen=True)
class Storage:
    """The folder of one copy of a search under the setting `checkpoint_storage`."""

    address: str
    search: str
    copy: str
    #: The names that this copy had before its record was upgraded.
    earlier_copies: tuple[str, ...] = ()

    def open(self) -> None:
        """Leave a mark from the driver, by which a worker knows that it sees the same place."""
        try:
            system, path = self._place("")
            if isinstance(system, fs.LocalFileSystem):
                system.create_dir(path)
            self.write(MARK, b"")
        except TROUBLE as error:
            raise InputError(f"checkpoint_storage: cannot write to {self.address}: {_short(error)}") from error

    def refusal(self) -> str | None:
        """Return why this worker cannot use the place, or None if it can."""
        try:
            if self.read(MARK) is None:
                return "it does not see the driver's files there"
            self.write(MARK, b"")
        except TROUBLE as error:
            return _short(error)
        return None

    def read(self, name: str) -> bytes | None:
        system, path = self._place(name)
        with contextlib.suppress(FileNotFoundError), system.open_input_file(path) as file:
            return file.read()
        return None

    def read_earlier(self, name: str) -> bytes | None:
        """Return a file that was written before the record was upgraded, or None."""
        return next(filter(None, (replace(self, copy=copy).read(name) for copy in self.earlier_copies)), None)

    def write(self, name: str, content: bytes) -> None:
        """Write the file whole or not at all. A bucket does so by itself."""
        system, path = self._place(name)
        draft = f"{path}.{uuid.uuid4().hex}" if isinstance(system, fs.LocalFileSystem) else path
        with system.open_output_stream(draft) as file:
            file.write(content)
        if draft != path:
            system.move(draft, path)

    def delete(self, name: str = "") -> None:
        """Delete a file, or without a name the whole folder. What cannot be deleted only takes up room."""
        with contextlib.suppress(*TROUBLE):
            system, path = self._place(name)
            system.delete_file(path) if name else system.delete_dir(path)

    def _place(self, name: str) -> tuple[fs.FileSystem, str]:
        system, root = _connect(self.address)
        folder = f"{self.search}-{self.copy}" if self.copy else self.search
        return system, f"{root.rstrip('/')}/{folder}/{name}".rstrip("/")


@cache
def _connect(address: str) -> tuple[fs.FileSystem, str]:
    if not urlsplit(address).scheme:
        return fs.LocalFileSystem(), os.path.normpath(address)
    return fs.FileSystem.from_uri(address)


def _short(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
