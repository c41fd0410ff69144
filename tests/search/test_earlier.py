"""Searches that start from earlier ones."""

import numpy as np
import pytest

import san_search
from benchmarks.regret.tasks import Curve, Task
from tests.helpers import reviews
from tests.search.replayed import X, searched

LINEAR = {"method": "linear", "space": {"inverse_penalty": {"choices": [1, 10]}}, "repeats": 0, "trials": 2}


def earlier(store, name, x, key="x"):
    """Store a finished search whose winner, and only trial, has this value."""
    task = Task({key: X}, lambda values, seed: Curve([1]), 1, 0, defaults={key: x})
    searched(task, store, name=name, trials=1)


def started(store, *names):
    task = Task({"x": X, "y": X}, lambda values, seed: Curve([values["x"]]), 1, 0)
    record, _ = searched(task, store, trials=8, repeats=0, start_from=names)
    return record.spec, [run.params["x"] for run in record.runs["trial"] if run.place.get("origin") == "earlier"]


def test_related_takes_a_varied_set_of_winners_and_is_never_automatic(store):
    for at, x in enumerate([0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.7, 0.9]):
        earlier(store, f"old-{at}", x)
    earlier(store, "other", 0.3, key="z")
    spec, taken = started(store, "related")
    assert len(taken) == 5 and {0.7, 0.9} < set(taken) and "other" not in spec.earlier
    spec, taken = started(store)
    assert not taken and "--from related" in spec.notes[-1]


def test_from_may_be_repeated_and_a_search_named_related_wins_that_name(store):
    for name, x in {"a": 0.1, "b": 0.2, "related": 0.3}.items():
        earlier(store, name, x)
    assert started(store, "a", "b")[1] == [0.1, 0.2] and started(store, "related")[1] == [0.3]


@pytest.fixture
def rows():
    return reviews(labelled=400, unlabeled=0).to_pandas().drop_duplicates("text")


def with_test(rows, part):
    return rows.assign(split=np.where(np.isin(np.arange(len(rows)) % 8, part), "test", "train"))


def test_rows_on_which_an_earlier_search_chose_stay_out_of_the_test_score(rows):
    first = san_search.run(LINEAR, data=with_test(rows, [0, 1]), name="first")["best"]
    same = san_search.run(LINEAR, data=with_test(rows, [0, 1]), start_from="related", name="same")["best"]
    assert same["test_rows"] == first["test_rows"] and "test_note" not in same
    san_search.delete("first")
    half = san_search.run(LINEAR, data=with_test(rows, [1, 2]), start_from="same", name="half")["best"]
    assert 30 <= half["test_rows"] <= first["test_rows"] / 2 + 1 and "leaves out" in half["test_note"]
    # The search that `half` started from has chosen on these.
    none = san_search.run(LINEAR, data=with_test(rows, [2]), start_from="half")["best"]
    assert none["test_accuracy"] is None and "there is no test score" in none["test_note"] and none["model"]
