"""Test accuracy against time of our fine-tuning, a plain Hugging Face `Trainer` and SetFit, with the same encoder.

FILE is a CSV file with the columns text, label and split. Each side trains on the same rows with all cores, and is
scored after each epoch. Loading and scoring are not timed. No setting is chosen by these scores: ours are the defaults,
the Trainer's have the same learning rates and batches, and SetFit's are its own with a limited number of steps.
The other two need `pip install setfit accelerate`.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from san_search.support.machine import usable_cores
from san_search.text.data.pretrained import ENGLISH
from san_search.text.data.sources import load_corpus
from san_search.text.training.loop import Training, inputs_on, predict_logits
from san_search.text.training.settings import resolve
from san_search.text.training.validation import prepare_for

#: The seconds of training so far, and the accuracy then.
Curve = Iterator[tuple[float, float]]


def ours(file: Path, test: pd.DataFrame, layers: str) -> Curve:
    corpus = load_corpus(file)
    given = {"pretrained": ENGLISH, "tuned_layers": layers, "threads": usable_cores(), "device": "cpu"}
    settings = resolve("plain", "fast", corpus, given) | {"validation": "none"}
    started = time.perf_counter()
    training = Training(examples := prepare_for(corpus, settings).examples, settings)
    seconds = time.perf_counter() - started
    bags = examples.featurizer.transform(load_corpus(test[["text"]]).content)
    inputs, network = inputs_on(torch.device("cpu"), bags, examples.featurizer), training.method.network
    for epoch in range(training.method.epochs):
        started = time.perf_counter()
        with training.seeded(epoch + 1) as random:
            network.train()
            training.method.train_epoch(epoch, training.best, random)
        seconds += time.perf_counter() - started
        best = predict_logits(network.eval(), inputs, range(len(test)), np.zeros(len(test), int)).argmax(1)
        yield seconds, float(np.mean(np.array(corpus.labels).astype(str)[best] == test["label"]))


def trainer(train: pd.DataFrame, test: pd.DataFrame, folder: str) -> Curve:
    import transformers
    from datasets import Dataset

    labels, tokenizer = sorted(set(train["label"])), transformers.AutoTokenizer.from_pretrained(ENGLISH)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ENGLISH, num_labels=len(labels))

    def tokenized(rows: pd.DataFrame) -> Any:
        codes = pd.Categorical(rows["label"], labels).codes.clip(0).tolist()
        return Dataset.from_dict({**tokenizer(list(rows["text"]), truncation=True, max_length=128), "labels": codes})

    curve, clock = [], {"seconds": 0.0}

    class Scoring(transformers.TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            clock["since"] = time.perf_counter()

        def on_epoch_end(self, *_: Any, **__: Any) -> None:
            clock["seconds"] += time.perf_counter() - clock["since"]
            best = loop.predict(tokenized(test)).predictions.argmax(1)
            curve.append((clock["seconds"], float(np.mean(np.array(labels)[best] == test["label"]))))

    groups = [
        {"params": model.base_model.parameters(), "lr": 1e-4},
        {"params": model.classifier.parameters(), "lr": 3e-3},
    ]
    arguments = transformers.TrainingArguments(
        folder, num_train_epochs=3, per_device_train_batch_size=32, per_device_eval_batch_size=32, warmup_steps=0.1,
        save_strategy="no", report_to=[], use_cpu=True, disable_tqdm=True,
    )  # fmt: skip
    loop = transformers.Trainer(
        model, arguments, train_dataset=tokenized(train), processing_class=tokenizer, callbacks=[Scoring()],
        optimizers=(torch.optim.AdamW(groups, fused=True), None),
    )  # fmt: skip
    loop.train()
    yield from curve


def setfit(train: pd.DataFrame, test: pd.DataFrame, folder: str, steps: int) -> Curve:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model, rows = (
        SetFitModel.from_pretrained(ENGLISH, device="cpu"),
        Dataset.from_dict(train[["text", "label"]].to_dict("list")),
    )
    started = time.perf_counter()
    arguments = TrainingArguments(
        folder, max_steps=steps, save_strategy="no", report_to="none", show_progress_bar=False
    )
    Trainer(model, arguments, train_dataset=rows).train()
    yield time.perf_counter() - started, float(np.mean(np.array(model.predict(list(test["text"]))) == test["label"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--layers", nargs="+", default=["4", "all"], help="our values of tuned_layers")
    parser.add_argument("--setfit-steps", type=int, nargs="+", default=[200])
    given = parser.parse_args()
    rows = pd.read_csv(given.file, dtype=str).dropna(subset=["label"])
    train, test = rows[rows["split"] != "test"], rows[rows["split"] == "test"]
    with tempfile.TemporaryDirectory() as folder:
        curves = {f"ours, tuned_layers={it}": ours(given.file, test, it) for it in given.layers}
        curves |= {f"SetFit, {it} steps": setfit(train, test, folder, it) for it in given.setfit_steps}
        for name, curve in (curves | {"Trainer": trainer(train, test, folder)}).items():
            points = ", ".join(f"{accuracy:.2%} after {seconds:.0f} s" for seconds, accuracy in curve)
            print(f"{name}: {points}", flush=True)


if __name__ == "__main__":
    main()
