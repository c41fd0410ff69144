"""The facts of the data that decide whether a setting has an effect, and the conditions that many settings share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from san_search.support.settings import Idle, when
from san_search.text.data.corpus import Corpus
from san_search.text.data.splits import Split


@dataclass(frozen=True)
class RowFacts:
    #: How many domains have rows to train on, labelled or not.
    domains: int
    #: How many of them have labelled rows.
    labelled_domains: int
    has_unlabeled: bool
    is_text: bool
    #: How many train and dev rows there are.
    labelled: int = 0
    is_pair: bool = False

    @staticmethod
    def of(corpus: Corpus, split: Split) -> "RowFacts":
        domain = corpus.codes("domain")
        return RowFacts(
            domains=len(np.union1d(domain[split.train], domain[split.unlabeled])),
            labelled_domains=len(np.unique(domain[split.train])),
            has_unlabeled=len(split.unlabeled) > 0,
            is_text=corpus.is_text,
            labelled=len(split.train) + len(split.dev),
            is_pair=corpus.columns.is_pair,
        )


def when_encoder(*encoders: str, reason: str) -> Idle:
    """Return the condition that the encoder is one of these. Counts have no order, so the MLP always reads them."""

    def holds(settings: Mapping[str, Any], rows: RowFacts) -> bool:
        return (settings.get("encoder") if rows.is_text else "mlp") in encoders

    return Idle(holds, reason)


COUNTS = Idle(lambda _, rows: not rows.is_text, "the data holds counts, not text")
NO_PAIR = Idle(lambda _, rows: not rows.is_pair, "a row is not a pair of texts")
ONE_LABELLED_DOMAIN = Idle(lambda _, rows: rows.labelled_domains == 1, "only one domain has labelled rows")
NO_UNLABELED = Idle(lambda _, rows: not rows.has_unlabeled, "there are no unlabeled rows")
UNLABELED_SKIPPED = when("unlabeled_rows", "skip", reason="the unlabeled rows are skipped")
NO_CHARACTERS = when("characters", 0, reason="no character n-grams are read")
NOT_MLP = when_encoder("cnn", "lstm", reason="the encoder is not the MLP")
NO_WORD_VECTORS = when_encoder("mlp", reason="the MLP reads no word vectors")
NO_PRETRAINED = Idle(
    lambda settings, rows: not rows.is_text or settings.get("pretrained") == "", "there is no pretrained encoder"
)
ONLY_EMBEDDINGS = Idle(
    lambda settings, rows: rows.is_text and settings.get("ngrams") == settings.get("characters") == 0,
    "only the pretrained encoder's embeddings are read",
)
FINE_TUNED = Idle(
    lambda settings, _: bool(settings.get("tuned_layers")), "the network reads only the fine-tuned encoder"
)
NOT_FINE_TUNED = Idle(
    lambda settings, rows: not rows.is_text or settings.get("tuned_layers") == 0, "no encoder is fine-tuned"
)
