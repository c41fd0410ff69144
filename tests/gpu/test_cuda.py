"""These need a CUDA device, and start neither Ray nor MLflow: `scripts/test tests/gpu`."""

import numpy as np
import pytest
import torch

import san_search
from san_search.text.task.resources import gpu_bytes
from san_search.text.task.trainer import measure_gpu
from san_search.text.training.gpu import verdict
from san_search.text.training.loop import Training, predict_logits
from tests.helpers import CALM, CNN, TINY, clear, finish, setup, trained

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]
STILL = {"dropout": 0, "input_dropout": 0, "sigma_init": 1e-12, "learning_rate": 1e-4, "rplr_start": "continue"}
STILL |= {"weight_decay": 10, "class_weights": "balanced"}


@pytest.fixture(params=["mlp", "cnn"])
def encoder(request, monkeypatch):
    """Word vectors start at random, so gensim is not needed."""
    monkeypatch.setattr("san_search.text.data.vectors._train", lambda *_: {})
    return CNN if request.param == "cnn" else {}


@pytest.mark.parametrize("graph", [0, 1])
def test_without_noise_the_gpu_follows_the_cpu(encoder, graph):
    cpu, gpu = trained(**encoder, **STILL), trained(**encoder, **STILL, device="cuda", cuda_graph=graph)
    for name in ("class_loss", "discriminator_loss"):
        assert [epoch[name] for epoch in gpu.history] == pytest.approx([epoch[name] for epoch in cpu.history], rel=0.01)


@pytest.mark.parametrize("graph", [0, 1])
def test_a_model_from_the_gpu_has_learned_and_predicts_on_the_cpu(graph):
    settings = TINY | CALM | {"warmup_epochs": 10, "rplr_epochs": 10, "device": "cuda", "cuda_graph": graph}
    result = san_search.train(clear(labelled=200), settings=settings)
    assert result["test_accuracy"] > 0.75
    assert san_search.load(result["model"]).predict(["great lovely", "awful poor"]) == ["good", "bad"]


def test_a_checkpoint_moves_between_devices(encoder):
    _, settings, examples = setup(**encoder)
    gpu, cpu = finish(Training(examples, settings | {"device": "cuda"})), Training(examples, settings)
    cpu.restore(gpu.checkpoint())
    logits = [predict_logits(each.best.network, each.inputs, examples.dev, None).cpu() for each in (gpu, cpu)]
    torch.testing.assert_close(*logits, atol=1e-3, rtol=1e-3)


def test_the_gpu_passes_its_check_and_a_trials_peak_is_within_the_estimate():
    _, settings, examples = setup(device="cuda")
    assert verdict().use == "replay" and 0 < measure_gpu(settings, examples).peak_bytes < gpu_bytes(examples, settings)


def test_no_step_and_no_pseudo_label_waits_for_the_host():
    _, settings, examples = setup(device="cuda", cuda_graph=0, rplr_start="continue")
    training = Training(examples, settings)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics = training.method.train_epoch(2, training.best, np.random.default_rng(0))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(value.is_cuda for value in metrics.values())


@pytest.mark.parametrize("layers", [1, "all"])
def test_a_model_that_was_fine_tuned_on_the_gpu_predicts_on_the_cpu(transformer, layers):
    settings = {"pretrained": transformer, "tuned_layers": layers, "encoder_learning_rate": 3e-3, "warmup_epochs": 5}
    assert san_search.train(clear(labelled=150), settings=settings | {"device": "cuda"})["test_accuracy"] > 0.8
