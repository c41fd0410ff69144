"""Defaults follow from what the data is like. Values tuned for a benchmark stand in its file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.methods.presets import kinds_of
from san_search.text.methods.registry import METHODS
from san_search.text.training.loop import Training
from san_search.text.training.notes import tuned_notes
from san_search.text.training.settings import check_preset, resolve, rules
from san_search.text.training.tuned import BENCHMARK_FILES, CUSTOM, tuned_in
from tests.helpers import reviews
from tests.text.training.test_idle import Focal

DEMO, FOCAL = load_corpus("demo"), f"{Focal.__module__}:Focal"


@pytest.mark.parametrize("file", BENCHMARK_FILES.values())
def test_every_tuned_value_is_a_valid_setting_of_its_method(file):
    for name, presets in tuned_in(file).items():
        method = FOCAL if name == CUSTOM else name
        for preset, values in presets.items():
            check_preset(method, preset)
            assert repr(values) == repr({key: rules(method)[key].check(key, it) for key, it in values.items()})


def test_no_preset_knows_a_corpus_by_name():
    kinds = {name.partition("/")[2] for method in METHODS.values() for name in method.PRESETS}
    assert kinds == {"", "text", "counts", "many classes", "a small domain", "few rows"}


@pytest.mark.parametrize("method", ["san", FOCAL])
def test_tuned_values_reach_their_benchmark_alone_with_a_note_and_yield_to_the_user(method):
    own = replace(DEMO, name="mine")
    tuned, plain = (resolve(method, "fast", corpus, {}) for corpus in (DEMO, own))
    assert {key: it for key, it in tuned.items() if it != plain[key]} == {"ngrams": 1, "weighting": "tfidf"}
    assert "search_spaces/demo.yaml" in tuned_notes(DEMO, "fast", tuned)[0] and not tuned_notes(own, "fast", plain)
    overruled = resolve(method, "fast", DEMO, {"ngrams": 2, "weighting": "bayes"})
    assert overruled == plain and not tuned_notes(DEMO, "fast", overruled)


def test_the_kinds_of_data():
    large, small = reviews(("a",), labelled=1600, unlabeled=0), reviews(("b",), labelled=20, unlabeled=0, seed=1)
    assert kinds_of(DEMO) == kinds_of(load_corpus(large)) == ["text"]
    assert kinds_of(load_corpus(pa.concat_tables([large, small]))) == ["text", "a small domain"]
    three = reviews(("a",), ("good", "bad", "mixed"), labelled=400)
    assert kinds_of(load_corpus(three)) == ["text", "many classes", "few rows"]


def test_the_network_of_fast_learns_many_classes_without_the_linear_model():
    """Half of the rows are unlabeled, so a teacher that knew little would undo the warm-up."""
    random = np.random.default_rng(0)
    labels = np.arange(1600) % 40
    texts = [" ".join(f"c{it}x{random.integers(6)} w{random.integers(100)}" for _ in range(3)) for it in labels]
    corpus = load_corpus(pa.table({"text": texts, "label": pa.array(labels, mask=np.arange(1600) >= 800)}))
    settings = resolve("san", "fast", corpus, {"linear_share": 0, "ngrams": 1, "device": "cpu"})
    training = Training(prepare(corpus, settings), settings)
    training.finish()
    assert training.history[-1]["dev_accuracy"] > 0.9
