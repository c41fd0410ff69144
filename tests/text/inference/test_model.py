import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import san_search
from san_search.text.data.splits import SplitSettings, split_corpus
from tests.helpers import CALM, CNN, TINY, clear, reviews, setup

LEARNING = TINY | CALM | {"warmup_epochs": 6}


@pytest.fixture
def folder():
    return Path(san_search.train(clear(labelled=120).to_pandas(), settings=LEARNING)["model"])


@pytest.mark.parametrize("kind", [{"settings": LEARNING}, {"settings": LEARNING | CNN}, {"method": "linear"}])
def test_a_reloaded_model_gives_the_reported_scores(kind):
    result, table = san_search.train(reviews(), **kind), reviews().to_pandas()
    model, split = san_search.load(result["model"]), split_corpus(setup()[0], SplitSettings())
    probabilities = model.predict_proba(table["text"])
    table["loss"] = -np.log(np.where(table["label"] == model.labels[0], *probabilities.T))
    table["right"] = table["label"] == pd.Series(model.predict(table["text"]))
    model._calibration = None
    table["raw"] = -np.log(np.where(table["label"] == model.labels[0], *model.predict_proba(table["text"]).T))
    # The dev scores are those that chose the epoch, before the calibration.
    for part, rows, loss in (("dev", split.dev, "raw"), ("test", split.test, "loss")):
        means = table.iloc[rows].groupby("domain")[["right", loss]].mean().mean()
        assert means["right"] == pytest.approx(result[f"{part}_accuracy"])
        assert means[loss] == pytest.approx(result[f"{part}_log_loss"], 1e-4)
    model = san_search.load(result["model"])
    alone = np.concatenate([model.predict_proba([text]) for text in table["text"][:9]])
    np.testing.assert_allclose(alone, probabilities[:9], atol=1e-4)


def test_the_folder_holds_no_pickle_and_predicts_without_the_search_stack(folder):
    assert {path.name for path in folder.iterdir()} == {"model.json", "weights.safetensors", "vocabulary.parquet"}
    program = (
        "import sys, san_search; print(san_search.load(sys.argv[1]).predict(['great lovely', 'awful poor']),"
        " {'ray', 'optuna', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, folder], text=True) == "['good', 'bad'] set()\n"


def test_numbers_come_back_as_numbers_and_missing_texts_count_as_empty():
    table = clear().to_pandas().assign(label=lambda rows: rows["label"].map({"good": 5, "bad": 1}))
    model = san_search.load(san_search.train(table, method="linear")["model"])
    assert model.predict(["great", "awful"]) == [5, 1] and model.predict([]) == []
    assert np.ptp(model.predict_proba(["", None, float("nan"), pd.NA]), axis=0).max() == 0
    with pytest.raises(san_search.InputError, match="list"):
        model.predict("great")


def test_a_newer_or_damaged_model_says_so(folder):
    facts = json.loads((folder / "model.json").read_text())
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(san_search.InputError, match="is damaged"):
        san_search.load(folder)
    (folder / "model.json").write_text(json.dumps(facts | {"format": 99}))
    with pytest.raises(san_search.InputError, match=r"format version 99.*upgrade"):
        san_search.load(folder)
