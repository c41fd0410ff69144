"""What someone who has only a model's folder can read of its training texts."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

import san_search
from san_search.text.data.sources import load_corpus
from san_search.text.methods.registry import METHODS
from san_search.text.task.baseline import LinearBaseline
from tests.helpers import CNN, clear, setup, tiny_settings
from tests.playing import planned, train_here

ACCOUNTS = [str(number) for number in np.random.default_rng(0).integers(10**9, 10**10, 20)]
LETTER = "please close the account {} that my late aunt kept at your branch by the harbour"


def private_rows():
    """Account numbers that stand in one text, in two texts, in many copies of a text and in many near-copies."""
    rows = clear(("shop",), labelled=110, unlabeled=0).to_pandas()[["text", "label"]]
    for row, account in enumerate([*ACCOUNTS[:18], *ACCOUNTS[:6]]):
        rows.loc[row, "text"] += f" account {account}"
    copies = [f"Refund {ACCOUNTS[18]} now", f"refund  {ACCOUNTS[18]} NOW"] * 3
    near = [f"RT @{name}: {LETTER.format(ACCOUNTS[19])}" for name in ("ann", "bob", "cem", "dan", "eva")]
    rows = pd.concat([rows, pd.DataFrame({"text": copies + near, "label": "bad"})], ignore_index=True)
    return rows.assign(
        split=["test" if 80 <= row < 95 else "dev" if 95 <= row < 110 else "train" for row in rows.index]
    )


def terms_of(folder):
    files = [*folder.rglob("vocabulary*.parquet"), *folder.rglob("characters*.parquet")]
    return {term for file in files for term in pq.read_table(file)["term"].to_pylist()}


def holds_rows(folder, count):
    """Whether any array has an entry for each of so many training rows."""
    arrays = [it for file in folder.rglob("*.safetensors") for it in safetensors.numpy.load_file(file).values()]
    return any(count in array.shape for array in arrays)


def rebuilt_texts(folder):
    """Read sparse rows from the weights as bags of words, as far as a model has any."""
    found = []
    for file in folder.rglob("weights.safetensors"):
        stored, terms = safetensors.numpy.load_file(file), pq.read_table(file.with_name("vocabulary.parquet"))["term"]
        if "offsets" in stored:
            for ids in np.split(stored["ids"], stored["offsets"][1:-1]):
                found.append({terms[at].as_py() for at in ids if at < len(terms)})
    return [bag for bag in found if bag]


def readable_accounts(folder):
    """Return the numbers that stand in a file as they are, or that overlapping runs of five characters spell out."""
    terms, content = terms_of(folder), b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    whole = {account for account in ACCOUNTS if account.encode() in content or any(account in it for it in terms)}
    return whole | {account for account in ACCOUNTS if all(account[at : at + 5] in terms for at in range(6))}


def trained_on_private_rows(method, **changes):
    rows = private_rows()
    settings = tiny_settings(load_corpus(rows), method, changes)
    del settings["method"]
    return Path(san_search.train(rows, method=method, settings=settings)["model"])


def test_the_readers_find_what_an_old_model_holds_and_what_a_lower_setting_keeps():
    old = Path(__file__).parents[2] / "fixtures/format-3"
    texts = {frozenset(text.split()) for text in pd.read_csv(old / "rows.csv")["text"]}
    assert Counter(frozenset(bag) in texts for bag in rebuilt_texts(old / "model")) == {True: 48}
    for features in ({}, {"ngrams": 0, "characters": 5}):
        assert readable_accounts(trained_on_private_rows("ridge", least_texts=1, **features)) == set(ACCOUNTS)
    assert readable_accounts(trained_on_private_rows("ridge", least_texts=2)) == set(ACCOUNTS[:6])


def test_neither_texts_nor_account_numbers_can_be_read_from_an_automatic_searchs_model(store, encoder):
    settings = {"pretrained": str(encoder), "characters": 5, "tuned_layers": 0}
    with planned(store, "auto", data=private_rows(), trials=2, repeats=0, settings=settings) as plan:
        train_here(plan)
    best = san_search.show("made", store=store)["best"]
    folder = Path(best["model"])
    assert best["test_accuracy"] > 0.8 and {"account", "great", " grea"} <= terms_of(folder)
    assert not rebuilt_texts(folder) and not readable_accounts(folder) and not holds_rows(folder, 106)


@pytest.mark.parametrize(("method", "changes"), [("san", CNN), ("linear", {"characters": 8}), ("plain", {})])
def test_other_methods_keep_no_rare_term_either(method, changes):
    folder = trained_on_private_rows(method, **changes)
    assert "account" in terms_of(folder) and "harbour" not in terms_of(folder) and not readable_accounts(folder)


def test_a_searchs_baseline_and_a_retrained_model_keep_a_higher_setting(store):
    with planned(store, {"gamma": {"choices": [0.5]}}, trials=1, settings={"least_texts": 30}) as plan:
        assert LinearBaseline(plan.task.source.corpus).settings(plan.record.spec.settings)["least_texts"] == 30
    again = san_search.train(private_rows(), start_from=trained_on_private_rows("ridge", least_texts=30))
    assert json.loads((Path(again["model"]) / "model.json").read_text())["settings"]["least_texts"] == 30


def test_every_method_has_the_rule():
    assert {setup(method=method)[2].featurizer.settings.least_texts for method in METHODS} == {3}


@pytest.mark.parametrize(("method", "changes"), [("ridge", {}), ("linear", {}), ("san", {}), ("san", CNN)])
def test_texts_that_share_no_term_give_a_model_that_has_not_learnt(method, changes):
    rows = pd.DataFrame(
        {"text": [f"name{'abcdefghij'[n % 10]}{'klmn'[n // 10]}" for n in range(40)], "label": [0, 1] * 20}
    )
    settings = tiny_settings(load_corpus(rows), method, changes)
    del settings["method"]
    result = san_search.train(rows, method=method, settings=settings)
    assert not result["learnt"] and terms_of(Path(result["model"])) == {""}
