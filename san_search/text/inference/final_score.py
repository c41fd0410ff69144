"""The one place that reads test rows. It scores a model as loaded from its folder, which is what users get."""

from typing import TypedDict

import numpy as np

from san_search.analysis.intervals import Bounds
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import Corpus
from san_search.text.data.splits import SplitSettings, repeats, share_a_text, split_corpus, with_fold_groups
from san_search.text.inference.model import Model
from san_search.text.methods.calibration import confidence_gap
from san_search.text.training.accuracy import DomainMean, accuracy_interval
from san_search.text.training.f1_interval import f1_interval
from san_search.text.training.judged import Judged, LabelScores, label_scores
from san_search.text.training.scores import Scoring


class ScoresOnTest(TypedDict):
    """A model's scores on the test rows. A score is None if there are no rows to compute it on."""

    #: The mean over domains.
    test_accuracy: float | None
    test_accuracy_over_rows: float | None
    test_micro_f1: float | None
    test_micro_f1_interval: Bounds | None
    test_macro_f1: float | None
    test_log_loss: float | None
    test_calibration_error: float | None
    #: The 95% interval of the accuracy, as `low` and `high`.
    test_accuracy_interval: Bounds | None
    test_accuracy_over_rows_interval: Bounds | None
    #: The test accuracy by domain.
    per_domain: dict[str, float]
    #: The domains that have too few test rows to count on their own in the mean.
    pooled_domains: list[str]
    test_rows: int
    #: How many test rows are copies or near-copies of a training row.
    test_repeats: int
    test_accuracy_without_repeats: float | None
    #: How many other test rows have one of their several texts in common with a training row.
    test_sharing_a_text: int
    #: If a row may have several labels, accuracy counts the rows whose labels are all right.
    several_labels: bool
    #: With several labels to a row, each label's scores.
    test_per_label: dict[str, LabelScores]


def score_on_test(model: Model, corpus: Corpus) -> ScoresOnTest:
    return score_and_mark(model, corpus, model.settings)[0]


def score_and_mark(
    model: Model, corpus: Corpus, settings: Settings, left_out: np.ndarray | None = None
) -> tuple[ScoresOnTest, np.ndarray, np.ndarray]:
    """Return the scores, the indices of the scored rows, and whether the model got each of them right."""
    split_settings = pick(SplitSettings, settings)
    split, least = split_corpus(corpus, split_settings), split_settings.least_domain_rows
    rows = split.test if left_out is None else split.test[~np.isin(split.test, left_out)]
    truth, domain = corpus.truth[rows], corpus.codes("domain")[rows]
    groups = with_fold_groups(corpus, split_settings).fold_groups[rows]
    probabilities = model.probabilities(corpus.content.take(rows), np.array(corpus.domains, object)[domain])
    judged = Judged.of(corpus.target, corpus.target.marks(truth), probabilities, model.thresholds)
    right, mean = judged.right, DomainMean(domain, least)
    refitted = model.settings.get("validation") == "none"
    trained = np.concatenate([split.train, split.dev]) if refitted else split.train
    new = ~repeats(corpus, rows, trained)
    scores = Scoring.of(corpus, settings).scores(judged, domain) if len(rows) else None
    return (
        {
            "test_accuracy": scores["accuracy"] if scores else None,
            "test_accuracy_over_rows": scores["accuracy_over_rows"] if scores else None,
            "test_micro_f1": scores["micro_f1"] if scores else None,
            "test_micro_f1_interval": f1_interval("micro_f1", judged, groups) if scores else None,
            "test_macro_f1": scores["macro_f1"] if scores else None,
            "test_log_loss": scores["log_loss"] if scores else None,
            "test_calibration_error": confidence_gap(judged.confidence, right) if scores else None,
            "test_accuracy_interval": accuracy_interval(right, groups, mean) if scores else None,
            "test_accuracy_over_rows_interval": accuracy_interval(right, groups) if scores else None,
            "per_domain": scores["per_domain"] if scores else {},
            "pooled_domains": [corpus.domains[code] for code in mean.pooled],
            "test_rows": len(rows),
            "test_repeats": int((~new).sum()),
            "test_sharing_a_text": share_a_text(corpus, rows, trained),
            "several_labels": corpus.target.several,
            "test_per_label": label_scores(judged, corpus.labels) if corpus.target.several else {},
            "test_accuracy_without_repeats": DomainMean(domain[new], least).of(right[new]) if new.any() else None,
        },
        rows,
        right,
    )
