import numpy as np
import pyarrow as pa
import torch

import san_search
from san_search.text.inference.folder import calibration_of
from san_search.text.inference.saving import save
from san_search.text.nn.inputs import DeviceInputs, Inputs
from san_search.text.training.loop import Training
from tests.helpers import OnlyMeta, finish, setup, untimed

COMMITTEE = {"members": 2, "linear_share": 0.4, "classifier_norm": "none"}


def test_it_resumes_exactly_and_its_saved_model_averages_members_that_differ(tmp_path):
    corpus, settings, examples = setup(**COMMITTEE)
    whole, resumed = (Training(examples, settings) for _ in range(2))
    for _ in range(3):
        whole.run_epoch()
    resumed.restore(whole.checkpoint())
    assert untimed(finish(resumed).history) == untimed(finish(whole).history)

    save(tmp_path / "model", whole.weights(), examples, settings)
    batch, vote = examples.featurizer.transform(corpus.content[:9]), whole.best.network
    first, second, linear = (part(batch).softmax(1) for part in (*vote.members, vote.linear))
    mean = (0.3 * first + 0.3 * second + 0.4 * linear).detach().numpy()
    found = san_search.load(tmp_path / "model").probabilities(corpus.content[:9])
    np.testing.assert_allclose(found, calibration_of(tmp_path / "model").apply(mean), atol=1e-5)
    assert not torch.allclose(first, second) and (linear - 0.5).abs().max() > 0.2


def test_a_late_linear_model_has_no_vote_before_it_joins_and_no_earlier_epoch_is_kept():
    _, settings, examples = setup(linear_share=0.5, linear_start="late", warmup_epochs=3)
    training, batch = Training(examples, settings), Inputs(examples.bags).take(torch.arange(9))
    vote = training.method.network
    training.run_epoch()["dev_accuracy"] = 1.0
    torch.testing.assert_close(vote(batch).softmax(1), vote.members[0](batch).softmax(1))
    assert finish(training).outcome["best_epoch"] == training.best.epoch >= 2
    assert not torch.allclose(vote(batch).softmax(1), vote.members[0](batch).softmax(1), atol=0.01)


def test_its_steps_read_nothing_back():
    _, settings, examples = setup(**COMMITTEE)
    method = Training(examples, settings, DeviceInputs(examples.bags, examples.featurizer, torch.device("meta"))).method
    plan = method.batches.plan(method.draws(method.epochs - 1), np.random.default_rng(0))
    with OnlyMeta():
        assert all(value.is_meta for value in method.step({name: rows[0] for name, rows in plan.items()}).values())


def test_best_learns_many_uneven_classes_from_few_short_texts():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), [200, *[15] * 11])
    texts = [f"cue{label}x{random.integers(2)} w{random.integers(50)} w{random.integers(50)}" for label in labels]
    settings = {"pretrained": "none", "objective": "macro_f1"}
    result = san_search.train(pa.table({"text": texts, "label": labels}), preset="best", settings=settings)
    assert result["test_macro_f1"] > 0.9
