"""The one place that reads test rows. It scores a model as loaded from its folder, so the score is of what ships."""

from typing import TypedDict

import numpy as np

from san_search.calibration import calibration_error
from san_search.data.corpus import Corpus
from san_search.data.splits import SplitSettings, repeats, split_corpus
from san_search.inference.model import Model
from san_search.intervals import Bounds, wilson
from san_search.settings import pick
from san_search.training.scores import log_loss, score


class ScoresOnTest(TypedDict):
    """Scores are None where there are no rows to take them on."""

    test_accuracy: float | None
    test_macro_f1: float | None
    test_log_loss: float | None
    test_calibration_error: float | None
    #: The 95% interval of the accuracy, as `low` and `high`.
    test_accuracy_interval: Bounds | None
    #: The test accuracy by domain.
    per_domain: dict[str, float]
    test_rows: int
    #: How many test rows are copies of a training row.
    test_repeats: int
    test_accuracy_without_repeats: float | None


def score_on_test(model: Model, corpus: Corpus) -> ScoresOnTest:
    return score_and_mark(model, corpus)[0]


def score_and_mark(model: Model, corpus: Corpus) -> tuple[ScoresOnTest, np.ndarray, np.ndarray]:
    """The scores, the numbers of the test rows, and whether the model got each of them right."""
    split = split_corpus(corpus, pick(SplitSettings, model.settings))
    rows = split.test
    truth, domain = corpus.truth[rows], corpus.codes("domain")[rows]
    probabilities = model.probabilities(corpus.content.take(rows), np.array(corpus.domains, object)[domain])
    predicted = probabilities.argmax(1)
    refitted = model.settings.get("validation") == "none"
    new = ~repeats(corpus, rows, np.concatenate([split.train, split.dev]) if refitted else split.train)
    scores = score(truth, predicted, domain, corpus.domains) if len(rows) else None
    without = score(truth[new], predicted[new], domain[new], corpus.domains) if new.any() else None
    return (
        {
            "test_accuracy": scores["accuracy"] if scores else None,
            "test_macro_f1": scores["macro_f1"] if scores else None,
            "test_log_loss": log_loss(truth, probabilities, domain) if scores else None,
            "test_calibration_error": calibration_error(truth, probabilities) if scores else None,
            "test_accuracy_interval": wilson(scores["accuracy"], _rows_worth(domain)) if scores else None,
            "per_domain": scores["per_domain"] if scores else {},
            "test_rows": len(rows),
            "test_repeats": int((~new).sum()),
            "test_accuracy_without_repeats": without["accuracy"] if without else None,
        },
        rows,
        predicted == truth,
    )


def _rows_worth(domain: np.ndarray) -> float:
    """A mean over domains of unequal sizes is as uncertain as a plain mean of this many rows."""
    sizes = np.unique(domain, return_counts=True)[1]
    return len(sizes) ** 2 / float((1 / sizes).sum())
