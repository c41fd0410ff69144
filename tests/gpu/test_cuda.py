"""These need only torch, numpy, pyarrow, numba, scikit-learn and safetensors: `pytest tests/gpu`."""

import pytest
import torch

import san_search
from san_search.training import state
from san_search.training.loop import Training, predict_logits
from tests.support import CALM, CNN, TINY, clear, finish, setup, trained

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]
STILL = {"dropout": 0, "input_dropout": 0, "sigma_init": 1e-12, "learning_rate": 1e-4, "rplr_start": "continue"}
STILL |= {"weight_decay": 10, "class_weights": "balanced"}


@pytest.fixture(params=["mlp", "cnn"])
def encoder(request, monkeypatch):
    """Word vectors start at random, so gensim is not needed."""
    monkeypatch.setattr("san_search.data.vectors._train", lambda *_: {})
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
    state.restore(cpu, state.checkpoint(gpu))
    logits = [predict_logits(each.best.network, each.inputs, examples.dev, None).cpu() for each in (gpu, cpu)]
    torch.testing.assert_close(*logits, atol=1e-3, rtol=1e-3)
