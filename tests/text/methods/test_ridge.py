import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from san_search.text.data.features import Bags
from san_search.text.data.sources import load_corpus
from san_search.text.data.target import Target
from san_search.text.methods import ridge, ridge_solvers
from san_search.text.methods.calibration import fit_pool
from san_search.text.methods.fourier import cosines
from san_search.text.methods.ridge_solvers import Kernel, Layout, NormalEquations, dual_weights, leave_groups_out
from san_search.text.training.fitting import start_fitting
from san_search.text.training.loop import predict_logits
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for
from tests.helpers import calibration_error, reviews, trained
from tests.text.inference.test_kinds import tagged


@pytest.fixture
def problem(monkeypatch):
    """Rows with rare and common features and an empty one, which are multiplied in several blocks."""
    monkeypatch.setattr(ridge_solvers, "BLOCK_NUMBERS", 70)
    random = np.random.default_rng(0)
    rows = random.normal(size=(60, 200)) * (random.random((60, 200)) < np.r_[np.ones(5), np.full(195, 0.03)])
    rows[7] = 0
    return sparse.csr_array(rows.astype(np.float32)), random.integers(3, size=60)


@pytest.mark.parametrize("least_texts", [1, 3])
def test_leaving_groups_out_equals_fitting_without_each_and_without_the_terms_that_it_needs(problem, least_texts):
    rows, labels = problem
    dense, targets, kernel = rows.toarray(), np.eye(3, dtype=np.float32)[labels], Kernel(rows, Layout())
    scale = (dense**2).sum() / 60
    np.testing.assert_allclose(kernel.matrix(), expected := 1 + dense @ dense.T / scale, atol=1e-5)
    groups = np.r_[np.arange(30), np.random.default_rng(1).integers(25, 33, size=30)]
    for penalty in (3.0, 0.03):
        found = leave_groups_out(
            kernel.matrix(), targets, penalty, groups, kernel.lost_without(groups, 200, least_texts)
        )
        for out in (groups == group for group in np.unique(groups)):
            fitted = KernelRidge(penalty, kernel="precomputed").fit(expected[~out][:, ~out], targets[~out])
            known = dense[out] * (np.count_nonzero(dense[~out], axis=0) >= least_texts)
            np.testing.assert_allclose(found[out], fitted.predict(1 + known @ dense[~out].T / scale), atol=5e-3)


@pytest.mark.parametrize("gamma", [1e-4, 0.2, 0.5, 1])
def test_the_features_of_an_embedding_give_its_gaussian_kernel(gamma):
    vectors = np.random.default_rng(0).normal(size=(40, 200)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[1] = 0.6 * vectors[0] + 0.8 * vectors[1]
    vectors[1] /= np.linalg.norm(vectors[1])
    found = Kernel(sparse.csr_array(vectors), Layout(200), gamma).matrix() - 1
    expected = (rbf_kernel(vectors.astype(np.float64), gamma=gamma) - np.exp(-2 * gamma)) / -np.expm1(-2 * gamma)
    apart = ~np.eye(40, dtype=bool)
    np.testing.assert_allclose(found[apart], expected[apart], atol=0.06)


def test_the_features_weights_predict_what_the_rows_weights_do(problem):
    rows, labels = problem
    rows = rows[:, ::-1]
    kernel = Kernel(rows, Layout(5), 0.7)
    dual = dual_weights(kernel.matrix(), np.eye(3, dtype=np.float32)[labels], 0.3)
    linear, of_cosines = kernel.weights(dual)
    found = rows @ linear[:-1] + linear[-1] + cosines(rows[:, -5:].toarray(), 0.7, kernel.square) @ of_cosines
    np.testing.assert_allclose(found, kernel.matrix() @ dual, atol=1e-3)


def test_the_random_features_are_those_that_saved_models_were_trained_on():
    found = cosines(np.array([[0.5, -1.0, 2.0]], np.float32), 0.5, 3.0)
    assert found[0, [0, 1, -1]] == pytest.approx([-0.604995, -0.37441, 0.07069], abs=1e-5)


def test_the_solver_for_many_rows_finds_the_exact_solution(problem):
    rows, labels = problem
    targets = np.diag([0.7, 1, 1.5]).astype(np.float32)
    equations = NormalEquations(Bags(rows.indptr.astype(np.int64), rows.indices, rows.data), 200, labels, targets)
    kernel, weights = Kernel(rows, Layout()).matrix(), np.zeros((201, 3), np.float32)
    for penalty in (3.0, 0.3):
        weights = equations.solve(penalty, weights)
        exact = kernel @ dual_weights(kernel, targets[labels], penalty)
        np.testing.assert_allclose(rows @ weights[:-1] + weights[-1], exact, atol=0.02)


def dev_probabilities(training):
    dev = training.examples.dev
    return predict_logits(training.best.network, training.inputs, dev, training.examples.domain[dev]).softmax(1)


def test_many_rows_get_the_linear_model_and_no_kernel(monkeypatch, encoder):
    exact = trained(method="ridge", pretrained=encoder, kernel_gamma=0, penalty=1)
    monkeypatch.setattr(ridge, "MOST_EXACT_ROWS", 10)
    monkeypatch.setattr(ridge, "MOST_KERNEL_ROWS", 10)
    monkeypatch.setattr(Kernel, "__init__", None)
    many = trained(method="ridge", pretrained=encoder, kernel_gamma=0.5, penalty=1)
    np.testing.assert_allclose(dev_probabilities(many), dev_probabilities(exact), atol=0.02)


@pytest.mark.parametrize("validation", ["dev", "cross"])
def test_balanced_weights_find_more_of_a_rare_class(validation):
    corpus = load_corpus(reviews(labels=("good",) * 9 + ("bad",), labelled=1000, unlabeled=0, truthful=0.65))

    def recall(class_weights):
        changes = {"class_weights": class_weights, "penalty": 1}
        settings = resolve("ridge", "fast", corpus, changes) | {"validation": validation}
        (fitting := start_fitting(prepare_for(corpus, settings, None), settings)).run_epoch()
        held, rare = fitting.held_out(), corpus.labels.index("bad")
        return np.mean(held.probabilities.argmax(1)[corpus.codes("label")[held.rows] == rare] == rare)

    assert recall("balanced") > recall("none") + 0.15


def test_the_gaussian_kernel_is_of_the_embedding_alone(encoder):
    words, both = (
        [dev_probabilities(trained(method="ridge", penalty=1, kernel_gamma=gamma, **more)) for gamma in (0, 1)]
        for more in ({}, {"pretrained": encoder})
    )
    assert torch.equal(*words) and not torch.allclose(*both, atol=0.01)


def test_fitted_weights_undo_a_wrong_temperature_and_ignore_noise():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(5000, 4))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    weights, _ = fit_pool(
        Target(tuple(range(logits.shape[1]))), np.stack([5 * logits, random.normal(size=logits.shape)]), truth
    )
    assert weights == pytest.approx([0.2, 0], abs=0.04)
    right, too_sure = (torch.tensor(scale * logits).softmax(1).numpy() for scale in (1, 5))
    assert calibration_error(truth, right) < 0.03 and calibration_error(truth, too_sure) > 0.15


def test_a_few_rows_that_are_all_right_do_not_give_certainty():
    (weight,), _ = fit_pool(Target((0, 1)), np.eye(2)[None, [0, 1, 0, 1]], np.array([0, 1, 0, 1]))
    assert 1 / (1 + np.exp(-weight)) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_with_parts_for_the_domains_the_weights_give_the_scores_of_the_kernel(gamma, encoder):
    rows = pa.concat_tables([reviews(unlabeled=0), reviews(("tiny",), labelled=10, unlabeled=0, seed=1)])
    training = trained(rows, method="ridge", pretrained=str(encoder), domain_weight=2, kernel_gamma=gamma, penalty=0.3)
    method, count = training.method, len(training.examples.train)
    kernel, targets = method._kernel.matrix(), method.targets[method.labels]
    features = training.examples.bags.part(0, count).matrix(method.width)
    assert training.examples.featurizer.part_count == 2
    assert method.network.scores(features) == pytest.approx(kernel @ dual_weights(kernel, targets, 0.3), abs=1e-3)


def test_many_rows_of_several_labels_are_solved_as_few_are(monkeypatch):
    rows = tagged().assign(domain=["shop", "mail"] * 120)
    exact = trained(rows, method="ridge", domain_weight=1, penalty=1).best_probabilities
    monkeypatch.setattr(ridge, "MOST_EXACT_ROWS", 10)
    assert trained(rows, method="ridge", domain_weight=1, penalty=1).best_probabilities == pytest.approx(
        exact, abs=0.02
    )
