import pickle
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest

from san_search.support.errors import InputError
from san_search.text.data.examples import texts_to_encode
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.training import validation
from san_search.text.training.fitting import LeaveGroupsOut, refit_settings, start_fitting
from san_search.text.training.held_out import HeldOut
from san_search.text.training.state import BrokenCheckpoint
from san_search.text.training.validation import choose_validation, data_key, prepare_for
from tests.helpers import finish, reviews, setup, untimed
from tests.text.data.test_splits import rewritten, with_split

KINDS = {
    "exact ridge": {"method": "ridge", "weighting": "cosine", "characters": 3},
    "ridge on Bayes weights": {"method": "ridge", "weighting": "bayes"},
    "linear": {"method": "linear", "weighting": "bayes"},
    "san": {"method": "san", "rplr_start": "fresh"},
}
#: The folds that `start` has featurised, which several tests share.
_PREPARED = {}


def start(table, kind, validation="cross", more=None, **changes):
    corpus, settings, _ = setup(table, **KINDS[kind] | changes)
    settings |= {"validation": validation, "cross_folds": 3} | (more or {})
    if (key := (corpus.checksum, data_key(settings))) not in _PREPARED:
        _PREPARED[key] = prepare_for(corpus, settings)
    return corpus, settings, start_fitting(_PREPARED[key], settings)


def by_author(table):
    """A corpus in which every five rows have one author."""
    return load_corpus(table.append_column("by", pa.array(np.arange(len(table)) // 5)), ReadOptions(group="by"))


@pytest.mark.parametrize("weighting", ["cosine", "bayes"])
def test_labels_that_only_the_author_explains_are_not_predicted_once_authors_are_grouped(weighting):
    labels = np.random.default_rng(0).choice(["good", "bad"], 200).repeat(5)
    table = pa.table({"text": [f"author{row // 5} w{row % 5}" for row in range(1000)], "label": labels})
    settings = setup(table, method="ridge", weighting=weighting, ngrams=1, penalty=0.1, least_texts=1)[1]
    settings |= {"validation": "cross"}
    plain, grouped = (
        finish(start_fitting(prepare_for(corpus, settings), settings)).score
        for corpus in (load_corpus(table), by_author(table))
    )
    assert plain > 0.9 and grouped < 0.65


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("validation", ["dev", "cross"])
def test_the_held_out_probabilities_give_the_score_and_a_checkpoint_resumes_exactly(kind, validation):
    corpus, _, whole = start(reviews(), kind, validation)
    resumed = start(reviews(), kind, validation)[2]
    for _ in range(3):
        whole.run_epoch()
    with pytest.raises(BrokenCheckpoint):
        resumed.restore(whole.checkpoint()[:-9])
    resumed.restore(whole.checkpoint())
    assert untimed(finish(resumed).history) == untimed(finish(whole).history) and len(whole.history) == whole.epochs
    assert resumed.held_out().to_bytes() == whole.held_out().to_bytes()

    held, split = HeldOut.from_bytes(whole.held_out().to_bytes()), split_corpus(corpus, SplitSettings())
    assert list(held.rows) == sorted([*split.dev, *(split.train if validation == "cross" else ())])
    right, domain = held.probabilities.argmax(1) == corpus.codes("label")[held.rows], corpus.codes("domain")[held.rows]
    assert np.mean([right[domain == code].mean() for code in (0, 1)]) == pytest.approx(whole.score)
    assert whole.score == whole.outcome["dev_accuracy"]
    assert isinstance(whole, LeaveGroupsOut) == ((kind, validation) == ("exact ridge", "cross"))


def test_a_checkpoint_of_another_kind_of_validation_is_refused():
    starts = ("dev", {}), ("cross", {}), ("cross", {"cross_folds": 2})
    fittings = [start(reviews(), "linear", validation, more)[2] for validation, more in starts]
    for own, other in permutations(fittings, 2):
        with pytest.raises(BrokenCheckpoint, match="another"):
            own.restore(other.checkpoint())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("validation", ["cross", "none"])
def test_no_change_to_the_test_rows_changes_what_a_worker_gets(kind, validation):
    def sent(table):
        corpus, settings, _ = setup(table, **KINDS[kind])
        data = prepare_for(corpus, settings | {"validation": validation})
        parts = [(it.bags.ids, it.bags.values, it.label, it.rows) for it in pickle.loads(pickle.dumps(data)).folds]
        return [array.tobytes() for part in parts for array in part], [it.featurizer.vocabulary for it in data.folds]

    table = with_split(reviews())
    assert sent(table) == sent(rewritten(table, "test")) != sent(rewritten(table, "dev"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_label_of_a_row_and_its_copy_does_not_reach_their_prediction(kind, monkeypatch):
    # Folds are stratified by label. Here they must stay as they are when a label changes.
    monkeypatch.setattr(validation, "assign_folds", lambda corpus, rows, parts, seed: corpus.fold_groups[rows] % parts)
    rows = with_split(reviews()).to_pylist()
    pair = [rows[0] | {"text": text} for text in ("fine rare", "FINE  rare")]

    def predictions(label):
        table = pa.Table.from_pylist([*rows, *(row | {"label": label} for row in pair)])
        trainer = start(table, kind, more={"sharpness": 4.0})[2]
        return np.stack([trainer._train(epoch)[1] for epoch in range(trainer.epochs)]), trainer.rows >= len(rows)

    (first, own), (second, _) = predictions("good"), predictions("bad")
    np.testing.assert_allclose(first[:, own], second[:, own], atol=1e-3)
    assert own.sum() == 2 and np.abs(first - second).max() > 0.01


def test_a_costly_candidate_holds_out_the_first_folds_of_the_others():
    whole, first = (start(reviews(), "san", more={"scored_folds": folds})[2] for folds in (0, 1))
    whole.run_epoch(), first.run_epoch()
    held = first.held_out()
    assert len(held.rows) == 32 and np.array_equal(held.probabilities, whole.held_out().at(held.rows))


@pytest.mark.parametrize("kind", KINDS)
def test_a_refit_trains_on_every_known_row_as_far_as_the_scores_chose(kind):
    corpus, settings, candidate = start(reviews(), kind)
    settings = refit_settings(settings, finish(candidate).outcome)
    data, split = prepare_for(corpus, settings), split_corpus(corpus, SplitSettings())
    assert list(data.examples.rows[data.examples.train]) == sorted([*split.train, *split.dev])
    refit = finish(start_fitting(data, settings))
    assert len(refit.history) == candidate.outcome["best_epoch"] + 1 and refit.score is None and refit.weights()
    for name in {"penalty", "sharpness", "inverse_penalty"} & set(refit.history[-1]):
        assert refit.history[-1][name] == candidate.history[len(refit.history) - 1][name]


def test_the_key_tells_apart_exactly_the_settings_that_need_other_data():
    settings = setup(**KINDS["exact ridge"])[1] | {"validation": "cross"}
    assert data_key(settings) == data_key(settings | {"kernel_gamma": 0.0, "seed": 3, "refit_epochs": 2})
    others = {"validation": "none"}, {"method": "linear"}, {"characters": 4}, {"fold": 1}
    others += ({"method": "linear", "scored_folds": 1},)
    assert len({data_key(settings | change) for change in ({}, *others)}) == 6


def test_ridge_needs_no_embeddings_of_unlabeled_rows():
    counts = {method: len(texts_to_encode(*setup(method=method)[:2])) for method in ("ridge", "san")}
    assert counts == {"ridge": 120, "san": 120 + 60}


def test_cross_validation_is_for_few_rows_without_dev_rows_of_their_own(monkeypatch):
    plain, own = load_corpus(reviews()), load_corpus(with_split(reviews(labelled=300)))
    assert [choose_validation(corpus, {}) for corpus in (plain, own)] == ["cross", "dev"]
    assert choose_validation(load_corpus(with_split(reviews())), {}) == "cross"
    leaving = {"protocol": "leave-one-out", "target": "mail"}
    assert choose_validation(plain, leaving) == "dev"
    with pytest.raises(InputError, match="set validation=dev"):
        start(reviews(), "linear", **leaving)
    assert choose_validation(by_author(with_split(reviews(labelled=300))), {}) == "cross"
    monkeypatch.setattr(validation, "MOST_CROSS_ROWS", 50)
    assert choose_validation(plain, {}) == "dev"
