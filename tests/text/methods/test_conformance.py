"""What every method must do."""

from functools import cache
from itertools import starmap, zip_longest
from operator import ne

import numpy as np
import pyarrow as pa
import pytest
import torch

import san_search
from san_search.search.spaces import load_space
from san_search.text.data.examples import prepare
from san_search.text.data.sources import load_corpus
from san_search.text.inference.folder import calibration_of
from san_search.text.inference.saving import save
from san_search.text.methods.base import uses_domains
from san_search.text.methods.registry import METHODS
from san_search.text.nn.inputs import DeviceInputs
from san_search.text.training.loop import Training, predict_logits
from san_search.text.training.settings import LOOP_AND_SPLIT, resolve, rules
from tests.helpers import (
    CALM,
    OnlyMeta,
    clear,
    finish,
    gets_above,
    reaches,
    reviews,
    setup,
    tiny_settings,
    untimed,
)

NEURAL = [name for name in METHODS if name not in ("linear", "ridge")]
PAIRS = [(name, encoder) for name in METHODS for encoder in rules(name)["encoder"].choices]


@pytest.fixture(scope="module")
def demo():
    return load_corpus("demo")


@pytest.fixture(scope="module")
def cache_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_the_demo(method, demo, cache_folder):
    settings = resolve(method, "fast", demo, {"device": "cpu", "encoder": "mlp", "max_features": 2000})
    assert gets_above(0.6, Training(prepare(demo, settings, cache_folder), settings))


@pytest.mark.parametrize("method", ["fs-mtl", "mt-cnn"])
def test_the_encoders_of_tokens_learn_the_demo_too(method, demo, cache_folder):
    settings = resolve(method, "fast", demo, {"device": "cpu", "embedding_size": 16})
    assert settings["encoder"] != "mlp" and gets_above(0.6, Training(prepare(demo, settings, cache_folder), settings))


def test_batching_by_length_does_not_fill_a_batch_with_one_row():
    table = pa.concat_tables([reviews(("large",), labelled=400), reviews(("small",), labelled=20, seed=1)]).to_pandas()
    table["text"] += [" w1" * (number % 31) for number in range(len(table))]
    _, settings, examples = setup(table, method="fs-mtl", encoder="lstm")
    method = Training(examples, settings).method
    batches = method.batches.plan(method.draws(0), np.random.default_rng(0))["labelled"][:, 1]
    assert np.mean([len(batch.unique()) for batch in batches]) > 7


@pytest.mark.parametrize("method", METHODS)
def test_it_has_both_presets_and_a_space(method):
    for preset in METHODS[method].PRESETS.values():
        assert preset == {key: rules(method)[key].check(key, value) for key, value in preset.items()}
    assert {"paper", "fast"} <= set(METHODS[method].PRESETS)
    assert method not in NEURAL or load_space("default" if method == "san" else method).recipe.method == method


@pytest.mark.parametrize(("method", "encoder"), PAIRS)
def test_it_resumes_exactly_and_its_saved_model_predicts_alike(method, encoder, tmp_path):
    corpus, settings, examples = setup(method=method, encoder=encoder)
    whole, resumed = (Training(examples, settings) for _ in range(2))
    whole.run_epoch()
    resumed.restore(whole.checkpoint())
    assert untimed(finish(resumed).history) == untimed(finish(whole).history)

    save(tmp_path / "model", whole.weights(), examples, settings)
    model, domains = san_search.load(tmp_path / "model"), examples.domain[: examples.train.stop]
    assert model.uses_domains == uses_domains(whole.best.network)
    expected = predict_logits(whole.best.network, whole.inputs, examples.train, domains).double().softmax(1)
    expected = calibration_of(tmp_path / "model").apply(expected.numpy())

    texts = corpus.table["text"].take(examples.rows[examples.train])
    found = model.predict_proba(texts, [corpus.domains[code].upper() for code in domains])
    np.testing.assert_allclose(found, expected, atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(["fine", ""], ["new", None]).sum(1), 1)


@pytest.mark.parametrize(("method", "encoder"), [it for it in PAIRS if it[0] in NEURAL and it[1] != "lstm"])
def test_its_steps_read_nothing_back_and_use_no_stray_cpu_tensor(method, encoder):
    """On the meta device a tensor has no values, so any read raises. An LSTM needs its lengths on the host."""
    _, settings, examples = setup(method=method, encoder=encoder)
    method = Training(examples, settings, DeviceInputs(examples.bags, examples.featurizer, torch.device("meta"))).method
    plan = method.batches.plan(method.draws(method.epochs - 1), np.random.default_rng(0))
    with OnlyMeta():
        metrics = method.batches.steps.run(method.step, {name: rows[:1] for name, rows in plan.items()}, shapes=None)
    assert {value.device.type for value in metrics.values()} == {"meta"}


@pytest.mark.parametrize(("method", "encoder"), [("man-l2", "cnn"), ("ups-mtl", "lstm"), ("asp-mtl", "mlp")])
def test_the_gpus_packed_batches_train_as_the_sparse_ones(method, encoder):
    _, settings, examples = setup(method=method, encoder=encoder, input_dropout=0, learning_rate=1e-4)
    dense = DeviceInputs(examples.bags, examples.featurizer, torch.device("cpu"))
    sparse, dense = (finish(Training(examples, settings, inputs)).history for inputs in (None, dense))
    assert [it["class_loss"] for it in dense] == pytest.approx([it["class_loss"] for it in sparse], rel=1e-3)


OTHER = {"max_epoch_steps": 2, "max_features": 30, "gamma": 0.6, "dropout": 0.2, "input_dropout": 0.2, "max_tokens": 4}
OTHER |= {"linear_share": 0.9, "label_smoothing": 0.2, "characters": 3}
#: These are tested with the files or the kinds of data that they need.
NEED_FILES = "word_vectors", "pretrained", "pretrained_revision", "pretrained_prompt", "pretrained_weight"
NEED_FILES += "tuned_layers", "pretrained_tokens", "encoder_learning_rate", "learning_rate_warmup", "kernel_gamma"
NEED_FILES += "pretrained_layers", "domain_weight", "pair_weight", "shift"
#: Settings that count only with another.
NEEDS = {key: {"encoder": "cnn"} for key in ("kernels", "embedding_size")}
NEEDS |= {key: {"encoder": "lstm"} for key in ("lstm_size", "max_tokens")}
NEEDS |= {"character_weight": {"characters": 3}}
NEEDS |= {key: {"linear_share": 0.5} for key in ("inverse_penalty", "linear_start")}
NEEDS |= {key: {"protocol": "leave-one-out", "target": "mail"} for key in ("transfer_epochs", "transfer_private")}


#: The classes are uneven, or weighing them would change nothing.
UNEVEN = load_corpus(reviews(labels=("good", "good", "bad"), labelled=30, unlabeled=12))


@pytest.mark.parametrize("method", METHODS)
def test_every_setting_changes_the_training(method, cache_folder):
    def epochs(changes):
        settings = tiny_settings(UNEVEN, method, changes)
        training = Training(prepare(UNEVEN, settings, cache_folder), settings)
        while not training.done:
            yield untimed([training.run_epoch()])

    @cache
    def usual(**base):
        return list(epochs(base))

    assert list(epochs({})) == usual(), "a training must repeat, or any setting would seem to change it"
    for key in sorted(set(rules(method)) - {*LOOP_AND_SPLIT, *NEED_FILES} | {"fold", "folds", "dev_seed"}):
        base = {name: it for name, it in NEEDS.get(key, {}).items() if name in rules(method)}
        rule, now = rules(method)[key], tiny_settings(UNEVEN, method, base)[key]
        if rule.choices != (now,):
            other = next((it for it in rule.choices if it != now), None) or OTHER.get(key) or now + 1
            assert any(starmap(ne, zip_longest(usual(**base), epochs(base | {key: other})))), key


@pytest.mark.parametrize("method", NEURAL)
@pytest.mark.parametrize("case", ["one domain", "no unlabeled rows", "a domain without labels"])
def test_it_trains_on_awkward_data(method, case):
    table = {"one domain": clear(("a",), labelled=150), "no unlabeled rows": clear(labelled=120, unlabeled=0)}.get(case)
    adapting = {} if table else {"protocol": "adaptation", "target": "shop"}
    longer = {"warmup_epochs" if method == "san" else "epochs": 12}
    calm = {key: value for key, value in CALM.items() if key in rules(method)}
    assert reaches(0.8, table or clear(labelled=120), method=method, **calm, **longer, **adapting)
