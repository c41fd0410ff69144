"""How many layers a search fine-tunes follows from the data's size and the hardware."""

import pytest

from san_search.text.data.backbone import Backbone
from san_search.text.data.sources import load_corpus
from san_search.text.task import time_allowed
from san_search.text.training.fine_tuning import backbone_of
from san_search.text.training.gpu import Verdict
from san_search.text.training.settings import resolve
from tests.helpers import reviews


@pytest.fixture
def layers(transformer, monkeypatch):
    """Plan for an encoder of e5-small's size. It cannot be run, so nothing can be timed."""
    corpus = load_corpus(reviews(("shop",), labelled=2500, unlabeled=0))
    values = {"method": "plain", "pretrained": str(transformer), "device": "auto"}
    backbone = backbone_of(resolve("plain", "fast", corpus, {"pretrained": transformer, "tuned_layers": 1}))
    monkeypatch.setitem(vars(backbone), "width", 384)
    monkeypatch.setattr(Backbone, "depth", 12)
    monkeypatch.setattr(backbone.model, "forward", None)

    def layers(tokens, seconds=None, cores=2, bfloat16=False, gpu=None):
        monkeypatch.setattr(Backbone, "tokenize", lambda self, texts, most: [[0] * tokens for _ in texts])
        monkeypatch.setattr(time_allowed, "usable_cores", lambda: cores)
        monkeypatch.setattr(time_allowed, "has_bfloat16", lambda device: bfloat16)
        monkeypatch.setattr(time_allowed, "verdict", lambda: gpu or Verdict("cpu"))
        return time_allowed._layers(values, corpus, seconds)[0]

    return layers


def test_longer_texts_less_time_or_a_weaker_machine_get_fewer_layers(layers):
    assert [layers(tokens) for tokens in (13, 25, 128)] == ["all", 8, 0]
    assert [layers(25, seconds) for seconds in (120, 600, 1800)] == [0, 4, "all"]
    assert layers(25, cores=1) == 4 and layers(25, bfloat16=True) == "all"


def test_a_gpu_counts_also_while_it_is_busy_but_not_when_it_is_broken(layers):
    gpus = Verdict("replay"), Verdict("cpu", "out of memory", lasting=False), Verdict("cpu", "too old")
    assert [layers(128, gpu=gpu) for gpu in gpus] == ["all", "all", 0]
