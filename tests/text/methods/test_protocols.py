import copy
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
import torch

import san_search
from san_search.text.data.corpus import NONE
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.training.loop import Training
from san_search.text.training.scores import best_of
from tests.helpers import DATA, clear, needs_corpora, reviews, setup

ADAPT, LEAVE = ({"protocol": protocol, "target": "Mail"} for protocol in ("adaptation", "leave-one-out"))


def test_k_folds_test_every_row_once():
    corpus = load_corpus(reviews())
    tested = np.concatenate([split_corpus(corpus, SplitSettings(fold, folds=7)).test for fold in range(7)])
    assert sorted(tested) == np.flatnonzero(corpus.codes("label") != NONE).tolist()


def test_adaptation_never_sees_a_label_of_the_target():
    corpus, _, examples = setup(**ADAPT)
    target, split = corpus.domains.index("mail"), split_corpus(corpus, SplitSettings(**ADAPT))
    assert set(examples.label[examples.domain == target]) == {NONE}
    assert set(examples.domain[examples.unlabeled]) == set(corpus.codes("domain")[split.test]) == {target}
    assert not set(split.test) & set(split.unlabeled) and len(split.unlabeled) > 70


@needs_corpora
def test_amazons_sealed_labels_reach_only_the_score(monkeypatch):
    monkeypatch.setenv("SAN_SEARCH_DATA", str(DATA))
    corpus, _, examples = setup("amazon", protocol="adaptation", target="books")
    split = split_corpus(corpus, SplitSettings(protocol="adaptation", target="books"))
    assert len(split.test) == 4465 and 1800 < len(split.unlabeled) <= 2000 and len(split.train) + len(split.dev) == 6000
    assert set(examples.label[examples.unlabeled]) == {NONE} and set(corpus.truth[split.test]) == {0, 1}


@pytest.mark.parametrize("private", [0, 1])
def test_the_left_out_domain_learns_only_its_own_parts_and_only_after_the_others(private):
    _, settings, examples = setup(method="ups-mtl", encoder="lstm", transfer_private=private, **LEAVE)
    training = Training(examples, settings)
    slot, network = training.method.target, training.method.network
    states = [copy.deepcopy(network.state_dict())]
    for epochs in (settings["epochs"], settings["transfer_epochs"]):
        for _ in range(epochs):
            training.run_epoch()
        states.append(copy.deepcopy(network.state_dict()))
    first, second = ({it for it in old if not torch.equal(old[it], new[it])} for old, new in pairwise(states))
    own = {name for name in states[0] if name.startswith((f"heads.{slot}", *[f"private.{slot}"] * private))}
    assert second == own and not first & own and "shared.embedding.weight" in first
    assert list(training.history[-1]["per_domain"]) == ["mail"] and training.best.epoch >= settings["epochs"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "adaptation", "target": "mial"}, "did you mean 'mail'"),
        ({"target": "mail"}, "target needs protocol"),
        (LEAVE, "takes linear, ridge, ups-mtl"),
        ({"fold": 5}, "below 5"),
    ],
)
def test_a_protocol_that_cannot_run_says_why(settings, message):
    with pytest.raises(san_search.InputError, match=message):
        setup(**settings)


def test_predict_gives_each_row_its_own_domains_parts(tmp_path):
    """The two domains mean the opposite by the same words."""
    rows = clear(labelled=150).to_pylist()
    for row in rows:
        if row["domain"] == "mail" and row["label"]:
            row["label"] = {"good": "bad", "bad": "good"}[row["label"]]
    result = san_search.train(pa.Table.from_pylist(rows), method="sp-mtl", settings={"encoder": "mlp"})
    (tmp_path / "new.csv").write_text("text,Domain\nfine great,mail\nfine great,SHOP\npoor awful,mail\n")
    san_search.predict(result["model"], tmp_path / "new.csv", tmp_path / "out.csv")
    assert [line.split(",")[2] for line in (tmp_path / "out.csv").read_text().split("\n")[1:4]] == [
        "bad",
        "good",
        "good",
    ]


def test_an_untrained_head_never_wins_by_chance():
    history = [
        {"epoch": 0, "source_stage": 1.0, "dev_accuracy": 0.9},
        {"epoch": 1, "source_stage": 0.0, "dev_accuracy": 0.6},
    ]
    assert best_of([it | {"dev_macro_f1": 0, "per_domain": {}} for it in history], "dev_accuracy")["best_epoch"] == 1
