import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training
from san_search.text.training.settings import resolve
from tests.helpers import finish

CORPUS = load_corpus("demo")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def test_it_calls_itself_synthetic():
    assert "synthetic" in CORPUS.name


def linear_accuracy(folds, shared, private):
    """Return the mean dev accuracy with a weight for each word, for each word in each domain, or both."""
    scores = []
    for examples in folds:
        words = sparse.csr_array((examples.bags.values, examples.bags.ids, examples.bags.offsets))
        by_domain = [words * (examples.domain == domain)[:, None] for domain in range(4)]
        features = sparse.hstack(([words] if shared else []) + (by_domain if private else []), "csr")
        fitted = LogisticRegression(C=10).fit(features[examples.train], examples.label[examples.train])
        scores.append(fitted.score(features[examples.dev], examples.label[examples.dev]))
    return np.mean(scores)


def test_shared_and_private_features_each_help(cache):
    settings = resolve("linear", "fast", CORPUS, {"ngrams": 1})
    folds = [prepare(CORPUS, settings | {"fold": fold}, cache) for fold in range(5)]
    # On matrices this small, BLAS threads cost more than they save.
    with threadpool_limits(1):
        both = linear_accuracy(folds, shared=True, private=True)
        assert both > linear_accuracy(folds, shared=True, private=False) + 0.01
        assert both > linear_accuracy(folds, shared=False, private=True) + 0.01


def test_pseudo_labels_help(cache):
    def gain(fold):
        settings = resolve("san", "fast", CORPUS, {"fold": fold, "device": "cpu"})
        examples = prepare(CORPUS, settings, cache)
        with_them, without = (finish(Training(examples, settings | {"lambda_rplr": it})).score for it in (1.0, 0.0))
        return with_them - without

    assert np.mean([gain(fold) for fold in range(3)]) > 0.005
