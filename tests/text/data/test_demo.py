import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training
from san_search.text.training.settings import resolve
from tests.helpers import finish

CORPUS = load_corpus("demo")


def test_it_calls_itself_synthetic():
    assert "synthetic" in CORPUS.name


def linear_accuracy(shared, private):
    """With a weight for each word, for each word in each domain, or both."""
    scores = []
    for fold in range(5):
        examples = prepare(CORPUS, resolve("linear", "fast", CORPUS, {"fold": fold, "ngrams": 1}))
        words = sparse.csr_array((examples.bags.values, examples.bags.ids, examples.bags.offsets))
        by_domain = [words * (examples.domain == domain)[:, None] for domain in range(4)]
        features = sparse.hstack([words] * shared + by_domain * private, "csr")
        fitted = LogisticRegression(C=10).fit(features[examples.train], examples.label[examples.train])
        scores.append(fitted.score(features[examples.dev], examples.label[examples.dev]))
    return np.mean(scores)


def test_shared_and_private_features_each_help():
    both = linear_accuracy(shared=True, private=True)
    assert both > linear_accuracy(shared=True, private=False) + 0.01
    assert both > linear_accuracy(shared=False, private=True) + 0.01


def test_pseudo_labels_help():
    def accuracy(lambda_rplr, fold):
        settings = resolve("san", "fast", CORPUS, {"lambda_rplr": lambda_rplr, "fold": fold, "device": "cpu"})
        return finish(Training(prepare(CORPUS, settings), settings)).score

    assert np.mean([accuracy(1, fold) - accuracy(0, fold) for fold in range(3)]) > 0.005
