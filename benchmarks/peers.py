"""Score another tool on a CSV file of text, label and split: `python -m benchmarks.peers TOOL FILE SECONDS`.

Each chooses its settings on the dev rows, or else on a fifth of the training rows, and then trains on all of them.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from san_search.support.machine import usable_cores


def fasttext(train: pd.DataFrame, dev: pd.DataFrame, texts: list[str], seconds: int) -> list[str]:
    import fasttext

    def spaced(column: pd.Series) -> pd.Series:
        return column.str.lower().str.replace(r"([^\w\s])", r" \1 ", regex=True).str.split().str.join(" ")

    labels = sorted(set(train["label"]) | set(dev["label"]))
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("train", train), ("dev", dev), ("all", pd.concat([train, dev]))):
            lines = "__label__" + rows["label"].map(labels.index).astype(str) + " " + spaced(rows["text"])
            Path(folder, name).write_text("\n".join([*lines, ""]))
        common = {"thread": usable_cores(), "verbose": 0}
        tuned = fasttext.train_supervised(
            f"{folder}/train", autotuneValidationFile=f"{folder}/dev", autotuneDuration=seconds, **common
        )
        found = {key: getattr(tuned, key) for key in ("lr", "dim", "epoch", "minn", "maxn", "wordNgrams", "bucket")}
        model = fasttext.train_supervised(f"{folder}/all", **found, **common)
    return [labels[int(best[0].removeprefix("__label__"))] for best in model.predict(list(spaced(pd.Series(texts))))[0]]


def flaml(train: pd.DataFrame, dev: pd.DataFrame, texts: list[str], seconds: int) -> list[str]:
    """Predict with FLAML on tf-idf of words and bigrams, since it takes no raw text without a transformer."""
    from flaml import AutoML
    from sklearn.feature_extraction.text import TfidfVectorizer

    known = pd.concat([train, dev])
    terms, search = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), max_features=20_000), AutoML()
    features = terms.fit_transform(known["text"])
    options = {"task": "classification", "metric": "accuracy", "n_jobs": usable_cores(), "verbose": 0}
    learners = ["lrl2", "lgbm", "xgboost", "rf", "extra_tree"]
    codes, labels = pd.factorize(known["label"])
    search.fit(features, codes, time_budget=seconds, estimator_list=learners, **options)
    return list(labels[search.predict(terms.transform(texts)).astype(int)])


def main() -> None:
    tool, file, seconds = sys.argv[1:]
    rows = pd.read_csv(file, dtype=str).dropna(subset=["label"])
    test, known = rows[rows["split"] == "test"], rows[rows["split"] != "test"]
    dev = known[known["split"] == "dev"] if (known["split"] == "dev").any() else known.sample(frac=0.2, random_state=0)
    predicted = {"fastText": fasttext, "FLAML": flaml}[tool](
        known.drop(dev.index), dev, list(test["text"]), int(seconds)
    )
    print(json.dumps({"test_accuracy": float(np.mean(np.array(predicted) == test["label"]))}))


if __name__ == "__main__":
    main()
