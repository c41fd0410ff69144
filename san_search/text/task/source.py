"""The data of a record: reading it, and making each training's examples of it."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from san_search.record.spec import DataFacts, Spec
from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import Corpus
from san_search.text.data.examples import Examples
from san_search.text.data.readers import ReadOptions
from san_search.text.data.readers.cells import fold
from san_search.text.data.sources import is_built_in, load_corpus
from san_search.text.data.splits import SplitSettings
from san_search.text.training.validation import TrainingData, data_key, prepare_for

#: Examples are kept for this many different splits and features. The others come back from the cache on disk.
KEPT = 6
#: What a record that starts from another one takes over, if its rows are the same.
_SAME_SPLIT = ("fold", "folds", "split_seed", "near_copies", "numeric_labels")
#: In an older record, these options are empty, which turns off what later releases detect.
_AS_BEFORE = ("group", "label_separator")


@dataclass(frozen=True)
class Source:
    corpus: Corpus
    #: What a spec keeps of the data.
    facts: DataFacts
    cache: Path | None
    _prepared: dict[object, TrainingData] = field(default_factory=dict)

    @staticmethod
    def read(data: Any, options: ReadOptions, cache: Path | None, earlier: DataFacts | None = None) -> "Source":
        """Read a corpus. An `earlier` record supplies the `data` and the `options` if they are not given."""
        if earlier and data is None and (data := earlier["source"]) is None:
            raise InputError("that search read a table given from Python; give the same table as data")
        if earlier and _address(data) == earlier["source"] and options == ReadOptions():
            options = ReadOptions(**earlier["options"])
        corpus, options = _load(data, options, cache, earlier)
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
        """Return the flags that read the same data again."""
        options = self.facts["options"]
        return {
            "data": self.facts["source"] or "TABLE",
            **options,
            **{key: options.get(key) or None for key in _AS_BEFORE},
        }

    def kept_split(self, earlier: Spec) -> Settings:
        """Return the settings that hold out the test rows of an earlier record again, unless these are other rows.

        What that record learnt from its training and dev rows would otherwise be tested on some of them.
        """
        same_rows = self.facts["checksum"] == earlier.data["checksum"]
        same_place = self.facts["source"] is not None and self.facts["source"] == earlier.data["source"]
        kept = _SAME_SPLIT if same_rows else ("numeric_labels",) if same_place else ()
        then, default = asdict(pick(SplitSettings, earlier.settings)), asdict(SplitSettings())
        return {key: then[key] for key in kept if then[key] != default[key]}

    def examples(self, settings: Settings) -> Examples:
        return self.data(settings).examples

    def data(self, settings: Settings) -> TrainingData:
        """Return the data for a training with these settings, and keep the most recently used in memory."""
        key = data_key(settings)
        known = self._prepared.pop(key, None)
        self._prepared[key] = known or prepare_for(self.corpus, settings, self.cache)
        if len(self._prepared) > KEPT:
            del self._prepared[next(iter(self._prepared))]
        return self._prepared[key]


def _load(data: Any, options: ReadOptions, cache: Path | None, earlier: DataFacts | None) -> tuple[Corpus, ReadOptions]:
    """Load a corpus. Rows that an earlier record read without groups or joined labels stay so, whatever the flags."""
    if earlier:
        unset = [key for key in _AS_BEFORE if not getattr(options, key)]
        kept = {
            key: it
            for key, it in earlier["options"].items()
            if key in unset and it is not None and fold(str(it)) in ("", "none")
        }
        options = replace(options, **dict.fromkeys(unset))
        if kept and (corpus := load_corpus(data, replace(options, **kept), cache)).checksum == earlier["checksum"]:
            return corpus, replace(options, **kept)
    return load_corpus(data, options, cache), options


def _address(data: Any) -> str | None:
    """Return a built-in name or an absolute path, or None for a table in memory."""
    if not isinstance(data, str | os.PathLike):
        return None
    return str(data if is_built_in(data) else Path(data).expanduser().resolve())
