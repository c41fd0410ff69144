"""The data of a record: reading it, and making each training's examples of it."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from san_search.data.corpus import Corpus
from san_search.data.examples import Examples
from san_search.data.readers import ReadOptions
from san_search.data.sources import is_built_in, load_corpus
from san_search.errors import InputError
from san_search.record.spec import DataFacts
from san_search.settings import Settings
from san_search.training.validation import TrainingData, data_key, prepare_for

#: Examples are kept for this many different splits and features. The others come back from the cache on disk.
KEPT = 6


@dataclass(frozen=True)
class Source:
    corpus: Corpus
    #: What a spec keeps of the data.
    facts: DataFacts
    cache: Path | None
    _prepared: dict[object, TrainingData] = field(default_factory=dict)

    @staticmethod
    def read(data: Any, options: ReadOptions, cache: Path | None, earlier: DataFacts | None = None) -> "Source":
        """Without `data`, that of an `earlier` record is read again. Without `options`, it is read in the same way."""
        if earlier and data is None and (data := earlier["source"]) is None:
            raise InputError("that search read a table given from Python; give the same table as data")
        if earlier and _address(data) == earlier["source"] and options == ReadOptions():
            options = ReadOptions(**earlier["options"])
        corpus = load_corpus(data, options, cache)
        facts = DataFacts(
            name=corpus.name,
            rows=len(corpus.table),
            checksum=corpus.checksum,
            source=_address(data),
            options=asdict(options),
        )
        return Source(corpus, facts, cache)

    @property
    def flags(self) -> dict[str, Any]:
        """The flags that read the same data again."""
        return {"data": self.facts["source"] or "TABLE", **self.facts["options"]}

    def examples(self, settings: Settings) -> Examples:
        return self.data(settings).examples

    def data(self, settings: Settings) -> TrainingData:
        key = data_key(settings)
        known = self._prepared.pop(key, None)
        self._prepared[key] = known or prepare_for(self.corpus, settings, self.cache)
        if len(self._prepared) > KEPT:
            del self._prepared[next(iter(self._prepared))]
        return self._prepared[key]


def _address(data: Any) -> str | None:
    if not isinstance(data, str | os.PathLike):
        return None
    return str(data if is_built_in(data) else Path(data).expanduser().resolve())
