"""Named files in the store. Callers give a name, and never build a path."""

from dataclasses import dataclass
from pathlib import Path

from san_search.support.files import write_bytes

#: The names of a record's outputs. `PLOTS` is a folder of PNG files.
REPORT, PLOTS, TRIALS_TABLE = "report.html", "plots", "trials.parquet"
#: The uncommitted changes to the user's code at the record's start, as git shows them.
CODE_CHANGES = "uncommitted.diff"
#: The report as MLflow gets it.
REPORT_WITHOUT_TEXTS = "report-without-texts.html"


@dataclass(frozen=True)
class Files:
    """The files of one folder. Each is written whole or not at all."""

    _folder: Path

    def __contains__(self, name: str) -> bool:
        return self.path(name).exists()

    def path(self, name: str) -> Path:
        """Return where a file lies at present, to show or to upload it. Never store this, as the store may move."""
        return self._folder / name

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        write_bytes(self.path(name), content)

    def remove(self, name: str) -> None:
        """Remove a file if it exists."""
        self.path(name).unlink(missing_ok=True)
