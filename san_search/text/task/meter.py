"""What a trained model would cost to use: its size, and its time to predict."""

import timeit
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from san_search.support.objective import Outcome
from san_search.support.settings import Settings
from san_search.text.data.featurizer import embed_columns
from san_search.text.data.pretrained import Pretrained, load_embedder, weight_bytes
from san_search.text.task.source import Source
from san_search.text.training.fine_tuning import with_frozen_layers
from san_search.text.training.validation import data_key

#: The features are timed on so many training rows, and an encoder on as many of them as have so many characters.
TIMED_ROWS, TIMED_CHARACTERS = 200, 1500
#: The shortest of so many timings counts, since the first pays for caches and any may meet a busy machine.
TIMINGS = 2


class Meter:
    """Measures each kind of features once, on training rows, and adds what a training has found of its network."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seconds: dict[object, float] = {}
        self._bytes: dict[object, int] = {}

    def measures(self, settings: Settings, outcome: Outcome) -> Outcome:
        if "weight_bytes" not in outcome:
            return {}
        size = (outcome["weight_bytes"] + self._feature_bytes(settings)) / 1e6
        return {"size_mb": size, "latency_ms": self.latency_ms(settings, outcome)}

    def latency_ms(self, settings: Settings, outcome: Outcome) -> float | None:
        """Return the milliseconds for each text of a batch, which are also the seconds for 1,000."""
        if outcome.get("latency_ms") or not (of_network := outcome.get("predict_seconds")):
            return outcome.get("latency_ms")
        features = 0 if settings.get("tuned_layers") else self._feature_seconds(settings)
        return 1000 * (with_frozen_layers(of_network, self._source.corpus, settings) + features)

    def _feature_bytes(self, settings: Settings) -> int:
        if (key := data_key(settings)) not in self._bytes:
            featurizer, size = self._source.examples(settings).featurizer, 0
            for table in featurizer.tables.values():
                pq.write_table(table, file := pa.MockOutputStream())
                size += file.size()
            encoder = featurizer.settings.frozen_encoder or featurizer.settings.tuned_encoder
            self._bytes[key] = size + (weight_bytes(encoder) if encoder else 0)
        return self._bytes[key]

    def _feature_seconds(self, settings: Settings) -> float:
        if (key := data_key(settings)) not in self._seconds:
            corpus, examples = self._source.corpus, self._source.examples(settings)
            rows = examples.rows[examples.train][:: len(examples.train) // TIMED_ROWS + 1]
            content, embedded = corpus.content.take(rows), examples.featurizer.embedded
            vectors = embed_columns(embedded.embeddings, content, corpus.columns) if embedded else None
            transform = partial(examples.featurizer.transform, content, corpus.codes("domain")[rows], vectors)
            seconds = min(timeit.repeat(transform, repeat=TIMINGS, number=1))
            self._seconds[key] = seconds / len(rows)
            self._seconds[key] += self._encoder_seconds(embedded.embeddings.encoder, content) if embedded else 0
        return self._seconds[key]

    def _encoder_seconds(self, encoder: Pretrained, content: pa.Table) -> float:
        if encoder not in self._seconds:
            texts, embedder = content["text"].to_pylist(), load_embedder(encoder)
            texts = sorted(texts, key=len)[len(texts) // 2 :]
            texts = texts[: 1 + int(np.searchsorted(np.cumsum([len(text) for text in texts]), TIMED_CHARACTERS))]
            self._seconds[encoder] = min(timeit.repeat(lambda: embedder(texts), repeat=TIMINGS, number=1)) / len(texts)
        return self._seconds[encoder]
