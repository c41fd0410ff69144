"""`evaluate` scores only the rows that are new to a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from typer.testing import CliRunner

import san_search
from san_search import InputError
from san_search.cli import app
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.inference.trained_rows import are_trained, trained_hashes
from san_search.text.training.settings import resolve
from tests.helpers import DATA, needs_corpora, reviews
from tests.playing import planned, train_here
from tests.text.data.test_near_copies import DISCLAIMER, words

ROWS = reviews(unlabeled=0).to_pandas()
LINEAR = {"space": {"ngrams": {"choices": [1]}}, "method": "linear"}


def searched(store, name="made", **settings):
    with planned(store, LINEAR, name=name, data=ROWS, trials=1, repeats=0, settings=settings) as plan:
        train_here(plan)
    return san_search.show(name, store=store)["best"]


MAKERS = {
    "train": lambda store: san_search.train(ROWS, method="linear", fold=2, store=store),
    "train --from": lambda store: san_search.train(ROWS, start_from=searched(store)["model"], fold=1, store=store),
    "search": searched,
    "blend": lambda store: searched(store, blend=2),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_the_training_file_gives_the_test_score_wherever_the_model_is(maker, tmp_path):
    made = MAKERS[maker](elsewhere := tmp_path / "else [where]")
    found = san_search.evaluate(made["model"], ROWS)
    assert (found["rows"], found["trained_rows"]) == (24, 96) and "left out 96 rows that the model" in found["notes"][
        -1
    ]
    assert (found["accuracy"], found["per_domain"]) == (made["test_accuracy_over_rows"], made["per_domain"])

    copy = shutil.copytree(made["model"], tmp_path / "copy")
    assert san_search.evaluate(copy, ROWS, store=elsewhere) == found
    unchecked = san_search.evaluate(copy, ROWS)
    assert (unchecked["rows"], unchecked["trained_rows"]) == (120, None) and "cannot check" in unchecked["notes"][-1]

    kept = np.concatenate([safetensors.numpy.load_file(it)["hashes"] for it in elsewhere.rglob("trained-rows/*")])
    shipped = b"".join(it.read_bytes() for it in copy.rglob("*") if it.is_file())
    assert len(kept) >= 96 and not any(it.tobytes() in shipped for it in kept)


def test_a_row_is_known_under_another_label_case_and_spacing(store, tmp_path):
    model, new = MAKERS["train"](store)["model"], reviews(labelled=5, unlabeled=0, seed=9).to_pandas()
    changed = ROWS.assign(text=ROWS["text"].str.upper().str.replace(" ", "  "), label="good", domain="mail")
    pd.concat([new, changed]).to_csv(tmp_path / "rows.csv", index=False)
    shutil.move(store, tmp_path / "moved")
    copy = shutil.copytree(tmp_path / "moved/models" / Path(model).name, tmp_path / "copy")
    arguments = ["evaluate", str(copy), str(tmp_path / "rows.csv"), "--store", str(tmp_path / "moved"), "--json"]
    found = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (found["rows"], found["trained_rows"]) == (34, 96)


def test_near_copies_of_training_rows_are_left_out_unless_the_model_keeps_them_apart():
    reposted = ROWS.assign(text=[f"RT @name{n}: {text} #{70_000 + n}" for n, text in enumerate(ROWS["text"])])
    for near_copies, left_out in ("together", 96), ("apart", 0):
        model = san_search.train(ROWS, method="linear", settings={"near_copies": near_copies})["model"]
        assert san_search.evaluate(model, reposted)["trained_rows"] == left_out


def labelled(texts):
    return load_corpus(pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2}))


def hashes_of(corpus):
    return trained_hashes(corpus, resolve("linear", "fast", corpus, {}))


#: The number of words in a text, and a form of it.
FORMS = {
    "ticket": (4, lambda text, random: f"{text}. (ticket {random.integers(10**6)})"),
    "one name": (2, lambda text, _: f"{text}. - Ann Lee"),
    "names": (5, lambda text, random: f"{text} - {words(random, 2)}"),
    "footer": (4, lambda text, _: f"{text}. {DISCLAIMER}"),
    "tag": (4, lambda text, _: f"Achtung {text}"),
    "cut off": (12, lambda text, _: f"RT @ann: {text[:47]}…"),
    "edited": (80, lambda text, _: f"{text[:20]}other {text[25:]}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_trained_row_is_known_in_another_form_and_a_new_row_in_that_form_is_not(form):
    random, (length, change) = np.random.default_rng(0), FORMS[form]
    texts = [words(random, length) for _ in range(150)]
    changed = [change(text, random) for text in texts]
    for trained, evaluated in (texts, changed), (changed, texts), (changed, [change(it, random) for it in texts]):
        split = split_corpus(corpus := labelled(trained[:100]), SplitSettings())
        found = are_trained(labelled(evaluated), hashes_of(corpus))
        assert np.flatnonzero(found).tolist() == sorted([*split.train, *split.dev])


@needs_corpora
def test_few_new_intents_are_taken_for_trained_ones():
    rows = pd.read_csv(DATA / "suite/intents.csv")
    assert are_trained(load_corpus(rows[4000:]), hashes_of(load_corpus(rows[:4000]))).mean() < 0.04


def test_texts_that_fill_in_one_template_are_new_rows():
    states = {"late": "has not come yet", "broken": "came in pieces"}
    lines = [(f"order {10_000 + n} {state}", label) for label, state in states.items() for n in range(50)]
    rows = pd.DataFrame(lines, columns=["text", "label"])
    found = san_search.evaluate(san_search.train(rows, method="linear")["model"], rows)
    assert (found["rows"], found["trained_rows"]) == (20, 80)


def test_rows_of_counts_are_known_too(tmp_path):
    (file := tmp_path / "rows.svmlight").write_text("".join(f"{n % 2} {1 + n % 2}:1 {3 + n}:2\n" for n in range(50)))
    found = san_search.evaluate(san_search.train(file, method="linear")["model"], file)
    assert (found["rows"], found["trained_rows"]) == (10, 40)


def test_a_damaged_file_of_hashes_is_named(store):
    model = MAKERS["train"](store)["model"]
    next(store.glob("trained-rows/*")).write_bytes(b"broken")
    with pytest.raises(InputError, match=r"cannot read .*trained-rows.*restore it"):
        san_search.evaluate(model, ROWS)


def test_the_hashes_lie_only_in_the_folder_that_delete_removes_and_mlflows_copy_finds_them(search):
    assert list(search.store.rglob("trained-rows")) == [search.store / "searches/found/trained-rows"]
    uploaded = next(search.store.glob("artifacts/models/*/artifacts/data/model"))
    assert san_search.evaluate(uploaded, search.table)["rows"] == search.result["best"]["test_rows"]
