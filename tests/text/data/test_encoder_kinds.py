"""Encoders with their own prompts, poolings and layers, and rows of several texts as their tokens."""

import json
import shutil

import numpy as np
import pytest
import torch

import san_search
from san_search.text.data import pretrained
from san_search.text.data.backbone import load_backbone
from san_search.text.data.embeddings import InnerLayers
from san_search.text.data.pretrained import Pretrained, load_embedder, pinned
from san_search.text.data.text_columns import SEPARATOR
from tests.helpers import clear, tiny_transformer

TEXTS = ["fine", "awful poor broken so okay", "great lovely"]


def named(folder):
    found = pinned({"pretrained": str(folder), "pretrained_revision": "", "pretrained_prompt": ""})
    return Pretrained(str(folder), found["pretrained_revision"], found["pretrained_prompt"])


def test_inner_layers_are_the_means_of_every_second_from_the_fourth_and_fill_both_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "has_bfloat16", lambda device: False)
    inner = InnerLayers(encoder := named(tiny_transformer(tmp_path / "deep", layers=8)), tmp_path / "cache")
    vectors, backbone = inner.of(TEXTS), load_backbone(encoder)
    for text, vector in zip(TEXTS, vectors, strict=True):
        states = backbone.model(torch.tensor(backbone.tokenize([text], 50)), output_hidden_states=True).hidden_states
        means = torch.nn.functional.normalize(torch.cat([states[layer].mean(1) for layer in (8, 4, 6)]))
        assert vector == pytest.approx(means.ravel().numpy(), abs=1e-3)
    assert not inner.last.missing(TEXTS) and np.array_equal(inner.last.of(TEXTS), vectors[:, :16])


@pytest.mark.parametrize(
    ("prompts", "default", "expected"),
    [
        ({"query": "so ", "document": "okay "}, None, "so "),
        ({"query": "so ", "text": "okay "}, "text", "okay "),
        ({"query": "so ", "Classification": "partly "}, "query", "partly "),
        ({"query": "", "document": ""}, None, ""),
    ],
)
def test_an_encoder_gets_its_own_prompt(encoder, tmp_path, prompts, default, expected):
    file = shutil.copytree(encoder, tmp_path / "own") / "config_sentence_transformers.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"prompts": prompts, "default_prompt_name": default}))
    prompted, plain = load_embedder(named(tmp_path / "own")), load_embedder(named(encoder))
    assert prompted(TEXTS) == pytest.approx(plain([expected + text for text in TEXTS]), abs=0.02)
    assert named(tmp_path / "own").prompt == expected


def test_a_static_encoder_trains_and_predicts(transformer, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    static = StaticEmbedding(load_backbone(named(transformer)).tokenizer.backend_tokenizer, embedding_dim=24)
    SentenceTransformer(modules=[static], device="cpu").save(str(tmp_path / "static"), create_model_card=False)
    settings = {"pretrained": str(tmp_path / "static"), "ngrams": 0, "pretrained_layers": "inner"}
    assert san_search.train(clear(), method="ridge", settings=settings)["test_accuracy"] > 0.9


def test_bfloat16_leaves_the_frequencies_of_rope_as_they_are(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "has_bfloat16", lambda device: True)
    embedder = load_embedder(named(tiny_transformer(tmp_path, "Llama", layers=1)))
    before = {name: buffer.clone() for name, buffer in embedder.model.named_buffers() if "inv_freq" in name}
    assert np.isfinite(embedder(TEXTS)).all() and next(embedder.model.parameters()).dtype == torch.bfloat16
    assert before and all(torch.equal(embedder.model.get_buffer(name), it) for name, it in before.items())


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_body_does_not_push_out_its_subject(transformer, order):
    backbone = load_backbone(named(transformer))
    (ids,) = backbone.tokenize([SEPARATOR.join(["fine great", "poor " * 500][::order])], 10)
    parts = ["fine great [SEP]", "poor " * 5 + "[SEP]"][::order]
    assert " ".join(backbone.tokenizer.convert_ids_to_tokens(ids)) == " ".join(["[CLS]", *parts])
