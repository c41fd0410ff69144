import numpy as np
import pytest
import sklearn.metrics

from san_search.text.data.target import Target
from san_search.text.training.loop import Training
from san_search.text.training.scores import OBJECTIVES, Scoring, best_of
from tests.helpers import finish, reviews, setup, trained


def scoring(probabilities, least=0, objective="accuracy"):
    return Scoring(Target(tuple(range(probabilities.shape[1]))), "abcde", least, objective)


def log_loss(truth, probabilities, domain, least):
    return scoring(probabilities, least, "log_loss").score(truth, probabilities, domain)


def has_learnt(truth, probabilities, domain, known, objective, least):
    return scoring(probabilities, least, objective).has_learnt(truth, probabilities, domain, known)


def p_value(truth, probabilities):
    return scoring(probabilities).p_value(truth, probabilities)


def test_accuracy_is_averaged_over_domains_and_macro_f1_over_classes():
    truth, predicted, domain = np.array([[0, 0, 0, 1, 2, 1], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 2]])
    scores = scoring(np.eye(3)).of_epoch(truth, np.eye(3)[predicted], domain)
    assert scores["per_domain"] == {"a": 0.6, "c": 0} and scores["dev_accuracy"] == 0.3
    assert scores["dev_macro_f1"] == pytest.approx(sklearn.metrics.f1_score(truth, predicted, average="macro"))


def test_log_loss_is_averaged_over_domains_and_stays_finite():
    truth, probabilities = np.arange(9) % 3, np.random.default_rng(0).dirichlet([1, 1, 1], 9)
    each = [sklearn.metrics.log_loss(truth[rows], probabilities[rows]) for rows in (slice(3), slice(3, 9))]
    assert log_loss(truth, probabilities, np.repeat([0, 2], [3, 6]), 3) == pytest.approx(np.mean(each))
    assert log_loss(np.array([0]), np.array([[0.0, 1.0]]), np.array([0]), 0) == pytest.approx(34.54, abs=0.01)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_noise_and_constant_answers_have_not_learnt_and_a_modest_signal_has(objective):
    random, domain = np.random.default_rng(0), np.zeros(300, int)

    def learnt(shares, signal, noise):
        truth = random.choice(len(shares), 300, p=shares)
        odds = shares * np.exp(signal * np.eye(len(shares))[truth] + noise * random.normal(size=(300, len(shares))))
        return has_learnt(truth, odds / odds.sum(1, keepdims=True), domain, truth, objective, 0)

    for shares in np.array([0.5, 0.5]), np.array([0.7, 0.2, 0.1]), np.full(30, 1 / 30):
        assert learnt(shares, signal=1.5, noise=1.2) and not learnt(shares, signal=0, noise=0)
        assert sum(learnt(shares, signal=0, noise=1) for _ in range(20)) <= 2


def test_a_model_that_never_predicts_the_rare_class_has_learnt_only_by_log_loss():
    truth = (np.arange(200) < 20).astype(int)
    rare = np.where(truth, 0.3, 0.08)
    verdicts = [has_learnt(truth, np.c_[1 - rare, rare], 0 * truth, truth, objective, 0) for objective in OBJECTIVES]
    assert verdicts == [False, False, False, True]


@pytest.mark.parametrize("objective", ["accuracy", "log_loss"])
def test_stray_domains_do_not_decide_whether_a_model_has_learnt(objective):
    truth, domain = np.arange(204) % 2, np.r_[1:5, np.zeros(200, int)]
    probabilities = 0.1 + 0.8 * np.eye(2)[np.where(domain, 1 - truth, truth)]
    assert [has_learnt(truth, probabilities, domain, truth, objective, least) for least in (0, 20)] == [False, True]


def test_a_trainings_outcome_says_whether_it_has_learnt():
    table = reviews(labelled=200).to_pandas()
    assert trained(table, method="linear").outcome["learnt"] is True
    assert trained(table.assign(text=[f"row{n}" for n in table.index]), method="linear").outcome["learnt"] is False


def test_a_training_goes_on_from_a_checkpoint_whose_epochs_have_no_log_loss():
    _, settings, examples = setup()
    old, resumed = finish(Training(examples, settings)), Training(examples, settings | {"rplr_epochs": 3})
    scores = old.scores
    for epoch in old.history:
        del epoch["dev_log_loss"]
    resumed.restore(old.checkpoint())
    assert resumed.scores == scores and best_of(resumed.history, "dev_accuracy")["dev_log_loss"] is None
    assert finish(resumed).outcome["dev_log_loss"] > 0


def test_the_p_value_agrees_with_shuffling_the_labels():
    random = np.random.default_rng(0)
    truth, probabilities = random.choice(3, 300, p=[0.6, 0.3, 0.1]), random.dirichlet([2, 1, 1], 300)
    probabilities[np.arange(300), truth] += 0.02
    fits = np.array([probabilities[np.arange(300), random.permutation(truth)].sum() for _ in range(4000)])
    assert p_value(truth, probabilities) == pytest.approx(
        (fits >= probabilities[np.arange(300), truth].sum()).mean(), abs=0.03
    )
    assert p_value(truth, np.full((300, 3), 1 / 3)) == 1
