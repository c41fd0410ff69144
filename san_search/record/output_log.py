"""What a training has printed. It is stored in numbered parts, so a reader can follow it while some are dropped."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from san_search.support.files import append

#: The first part and the last two are kept.
PART_BYTES = 1_000_000
PATTERN = "output-*.log"


@dataclass
class OutputLog:
    _folder: Path
    #: The part and the place in it up to which `read` has come.
    _part: int = 0
    _offset: int = 0

    def __bool__(self) -> bool:
        return self._path(0).exists()

    def append(self, text: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        part, content = max(self._parts(), default=0), text.encode(errors="replace")
        while content:
            room = PART_BYTES - (self._path(part).stat().st_size if self._path(part).exists() else 0)
            # A part ends with a whole character.
            piece = content[: max(room, 0)].decode(errors="ignore").encode()
            append(self._path(part), piece)
            if content := content[len(piece) :]:
                part += 1
                if part > 2:
                    self._path(part - 2).unlink(missing_ok=True)

    def read(self) -> str:
        """Return what has been added since the last call."""
        return "".join(self._pieces())

    def _pieces(self) -> Iterator[str]:
        for part in (it for it in self._parts() if it >= self._part):
            with suppress(FileNotFoundError), self._path(part).open("rb") as file:
                if part > self._part + 1:
                    yield f"\n[about {(part - self._part - 1) * PART_BYTES / 1e6:g} MB are left out]\n"
                file.seek(self._offset if part == self._part else 0)
                yield file.read().decode(errors="replace")
                self._part, self._offset = part, file.tell()

    def _parts(self) -> list[int]:
        return sorted(int(path.stem.partition("-")[2]) for path in self._folder.glob(PATTERN))

    def _path(self, part: int) -> Path:
        return self._folder / PATTERN.replace("*", str(part))
