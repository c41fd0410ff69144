import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import san_search
from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, assign_folds, split_corpus
from tests.helpers import CNN, DATA, needs_corpora, reviews, setup, trained, untimed


def test_five_folds_are_stratified_seeded_and_test_each_row_once():
    corpus = load_corpus(reviews(labelled=100))
    splits = [split_corpus(corpus, SplitSettings(fold)) for fold in range(5)]
    strata = corpus.codes("domain") * 2 + corpus.codes("label")
    for split in splits:
        sizes = [np.bincount(strata[part]).tolist() for part in (split.train, split.dev, split.test)]
        assert sizes == [[30] * 4, [10] * 4, [10] * 4]
    assert len(set(np.concatenate([split.test for split in splits]))) == 200
    assert set(split_corpus(corpus, SplitSettings()).test) == set(splits[0].test)
    assert set(split_corpus(corpus, SplitSettings(split_seed=1)).test) != set(splits[0].test)


ROW = st.tuples(st.integers(0, 25), st.sampled_from(["x", "y", None]), st.sampled_from("ab"), st.booleans())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(ROW, min_size=10, max_size=80), st.integers(0, 4), st.integers(0, 3))
def test_copies_stay_together_and_a_new_dev_part_leaves_test_alone(rows, fold, dev_seed):
    texts = [f"IT’S  e\u0301 {number}" if shouted else f"it's é {number}" for number, *_, shouted in rows]
    labels = pa.array([row[1] for row in rows], pa.string())
    corpus = load_corpus(pa.table({"text": texts, "label": labels, "domain": [row[2] for row in rows]}))
    split = split_corpus(corpus, SplitSettings(fold, 0, dev_seed))
    parts = split.train, split.dev, split.test, split.unlabeled, split.left_out
    train, dev, test, unlabeled, _ = ({rows[row][0] for row in part} for part in parts)
    assert not (train | unlabeled) & (dev | test) and not dev & test
    assert sorted(np.concatenate(parts)) == list(range(len(rows)))
    assert list(split.test) == list(split_corpus(corpus, SplitSettings(fold)).test)


@pytest.mark.parametrize("fold", range(5))
def test_empty_texts_are_never_scored(fold):
    corpus = load_corpus(pa.table({"text": [f"row {n}" if n % 3 else " " for n in range(120)], "label": [0, 1] * 60}))
    split = split_corpus(corpus, SplitSettings(fold))
    assert all(15 <= len(part) <= 17 and (part % 3).all() for part in (split.dev, split.test))
    assert len(split.train) + len(split.dev) + len(split.test) + len(split.left_out) == 120
    assert "empty in 40 of the labelled rows" in corpus.notes[0]


def test_empty_texts_are_no_duplicates_and_a_given_test_row_never_trains():
    rows = {
        "text": ["", "a", "b", "", "c"],
        "label": [0, 1, 0, 1, 0],
        "split": ["train", "train", "dev", "test", "test"],
    }
    found = san_search.inspect(pa.table(rows))
    assert found["split"] == {"train": 2, "dev": 1, "test": 1, "unlabeled": 0, "left_out": 1}
    assert found["duplicates"] == found["texts_with_conflicting_labels"] == 0


def grouped(authors, texts=None, labels=None, **columns):
    texts, labels = texts or [f"row {n}" for n in range(len(authors))], labels or [n % 2 for n in range(len(authors))]
    return load_corpus(
        pa.table({"text": texts, "y": labels, "author": authors, **columns}), ReadOptions(group="Author")
    )


def test_groups_join_through_copies_but_not_through_empty_cells_or_texts():
    corpus = grouped(["Ann", "ann ", "Bo", "Bo", None, "", "Cy", "Di"], ["a", "b", "B", "c", "d", "e", "", ""])
    assert corpus.fold_groups.tolist() == [0, 0, 0, 0, 1, 2, 3, 4]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from([0, 1, None])), max_size=80), st.integers(0, 4))
def test_no_author_is_on_both_sides(rows, fold):
    authors, labels = zip(*rows, *((n, n % 2) for n in range(20)), strict=True)
    split = split_corpus(grouped(authors, labels=labels), SplitSettings(fold))
    train, dev, test, unlabeled = (
        {authors[n] for n in it} for it in (split.train, split.dev, split.test, split.unlabeled)
    )
    assert dev and test and not (train | unlabeled) & (dev | test) and not dev & test


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_many_sizes_give_even_folds_that_depend_on_the_seed(seed):
    corpus = grouped([author for author in range(60) for _ in range(1 + 120 // (author + 1))])
    rows = np.arange(len(corpus.table))
    parts = assign_folds(corpus, rows, 5, [seed])
    assert np.ptp(np.bincount(parts)) <= 5
    assert len(set(zip(parts, assign_folds(corpus, rows, 5, [seed + 1]), strict=True))) > 5


def test_groups_enter_the_checksum_only_when_given():
    table = pa.table({"text": ["a", "b", "c"], "label": [0, 1, 0], "one": [1, 1, 2], "other": [1, 2, 2]})
    assert load_corpus(table).checksum == load_corpus(table.select([0, 1])).checksum
    assert len({load_corpus(table, ReadOptions(group=it)).checksum for it in (None, "one", "other")}) == 3


def test_groups_that_cannot_give_sound_folds_are_refused_or_noted():
    with pytest.raises(InputError, match="leaves 4 groups for 5 folds"):
        split_corpus(grouped([0, 1, 2, 3] * 5), SplitSettings())
    assert "only 8 groups" in grouped([*range(8)] * 2).notes[-1]
    assert "one group holds 50%" in grouped([99] * 30 + [*range(30)]).notes[-1]
    assert "in 1 cases it divides" in grouped([*range(30), 0], split=["train"] * 30 + ["test"]).notes[-1]
    with pytest.raises(InputError, match="cannot be the label"):
        load_corpus(reviews(), ReadOptions(group="label"))


def with_split(table):
    turns = zip(["train", "train", "train", "dev", "test"] * len(table), table["label"].to_pylist(), strict=False)
    return table.append_column("split", pa.array([label and part for part, label in turns]))


def rewritten(table, part):
    """Return the table with other words and the other label in every row of that part."""
    rows = table.to_pylist()
    for number, row in enumerate(rows):
        if row["split"] == part:
            row |= {"text": f"secret fine {number}", "label": "bad" if row["label"] == "good" else "good"}
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("kind", [{}, CNN, {"method": "linear"}, {"dev_seed": 3}])
def test_no_change_to_the_test_rows_changes_a_training(kind):
    table = with_split(reviews())
    history = untimed(trained(table, **kind).history)
    assert history == untimed(trained(rewritten(table, "test"), **kind).history)
    assert history != untimed(trained(rewritten(table, "dev"), **kind).history)


@pytest.mark.parametrize("kind", [{}, CNN])
def test_features_are_fitted_without_dev_text(kind):
    table = with_split(reviews())
    first, second = setup(table, **kind)[2], setup(rewritten(table, "dev"), **kind)[2]
    assert first.featurizer.vocabulary == second.featurizer.vocabulary
    assert np.array_equal(first.word_vectors, second.word_vectors)


def test_a_given_split_is_left_alone_and_its_repeats_are_scored_apart():
    rows = with_split(reviews()).to_pylist()
    table = pa.Table.from_pylist([*rows, rows[0] | {"split": "test"}, rows[1] | {"split": "test"}])
    found, result = san_search.inspect(table), san_search.train(table, method="linear")
    assert found["duplicates"] == found["duplicates_across"]["test_in_train"] == result["test_repeats"] == 2
    assert found["split"]["test"] == result["test_rows"] == 26
    without = san_search.train(pa.Table.from_pylist(rows), method="linear")["test_accuracy"]
    assert result["test_accuracy_without_repeats"] == without
    with pytest.raises(InputError, match="split of its own"):
        setup(table, fold=1)


@needs_corpora
def test_amazon_has_its_published_rows_and_no_labels_on_the_unlabeled_ones(monkeypatch):
    monkeypatch.setenv("SAN_SEARCH_DATA", str(DATA))
    found = san_search.inspect("amazon")
    assert found["labeled"] == 8000 and found["unlabeled"] == 4465 + 3586 + 5681 + 5945
    assert not any(found["duplicates_across"].values())
