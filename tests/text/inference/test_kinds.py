"""Models of several texts, of several labels, and with a part for each domain, from the data to the predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import san_search
from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions, read_corpus
from san_search.text.task.tracking import TextServing
from tests.helpers import CALM, TINY
from tests.text.inference.test_privacy import terms_of

WORDS = [f"{one}{other}" for one in "bcdfgh" for other in ("ala", "ore", "ibu", "ump", "eti", "osk", "uva")]
TAGS = {"billing": "fine", "late": "poor", "refund": "okay"}
SAN = TINY | CALM | {"warmup_epochs": 8, "rplr_epochs": 1, "rplr_start": "continue", "weighting": "tfidf"}
LEARNERS = {"ridge": {}, "linear": {}, "plain": {"batch_size": 8, "learning_rate": 0.1}, "san": SAN}


def fillers(random, count=5):
    return " ".join(random.choice(WORDS, count, replace=False))


def tagged(count=240, seed=0):
    random = np.random.default_rng(seed)
    sets = [[tag for tag in TAGS if random.random() < 0.4] for _ in range(count)]
    texts = [" ".join([*map(TAGS.get, each), fillers(random)]) for each in sets]
    return pd.DataFrame({"text": texts, "label": sets})


def tickets(count=200, seed=0):
    """The label is the cue in the subject. The body has the other one, so their words together say nothing."""
    random, cues = np.random.default_rng(seed), np.array(["fine", "poor"])
    labels = np.arange(count) % 2
    subjects, bodies = ([f"{cue} {fillers(random, 3)}" for cue in cues[it]] for it in (labels, 1 - labels))
    return pd.DataFrame({"subject": subjects, "body": bodies, "label": labels})


def two_faced(count=240, seed=0):
    """`fine` is good and `awful` is bad everywhere, while `so` is good in one domain and bad in the other."""
    random = np.random.default_rng(seed)
    cues, domains = random.choice(["fine", "awful", "so", "so"], count), random.choice(["shop", "mail"], count)
    labels = np.where((cues == "fine") | ((cues == "so") & (domains == "shop")), "good", "bad")
    return pd.DataFrame({"text": [f"{cue} {fillers(random)}" for cue in cues], "label": labels, "domain": domains})


def tuned(transformer, **more):
    return {"pretrained": str(transformer), "tuned_layers": "all", "encoder_learning_rate": 0.01, "epochs": 8, **more}


def train(rows, method, settings=None, **flags):
    result = san_search.train(rows, method=method, settings={"device": "cpu", **(settings or {})}, **flags)
    return result, san_search.load(result["model"])


@pytest.mark.parametrize("method", [*LEARNERS, "committee", "tuned"])
def test_each_learner_gives_several_labels(method, transformer):
    special = {"committee": ("san", SAN | {"linear_share": 0.5}), "tuned": ("plain", tuned(transformer))}
    rows = pd.concat([tagged(), tagged(30, 2).assign(label=None)])
    result, model = train(rows, *special.get(method, (method, LEARNERS.get(method))))
    assert result["settings"]["objective"] == "micro_f1" and result["learnt"] and result["test_micro_f1"] > 0.85
    assert model.predict_proba([f"fine okay {WORDS[0]}"]).shape == (1, 3) and len(model.thresholds) == 3


def test_a_method_that_gives_one_label_refuses_before_anything_starts(store):
    with pytest.raises(InputError, match="several labels to a row, which man-nll cannot learn"):
        san_search.run({"space": {"method": {"choices": ["ridge", "man-nll"]}}}, data=tagged(), name="refused")
    assert not (store / "searches/refused").exists()


def test_a_blend_of_several_labels_is_scored_and_served_as_it_predicts(tmp_path):
    space = {"method": "ridge", "settings": {"blend": 2}, "space": {"method": {"choices": ["ridge", "linear"]}}}
    result = san_search.run(space, data=tagged(), trials=2)
    assert result["objective"] == "dev_micro_f1" and set(result["best"]["test_per_label"]) == set(TAGS)
    model, new = san_search.load(folder := result["best"]["model"]), tagged(120, 1)
    new.loc[:19, "label"] = pd.Series([["late", "novel"]] * 20)
    predicted, found = model.predict(new["text"]), san_search.evaluate(folder, new, tmp_path / "page.html")
    given, ours = ([[tag in each for tag in (*TAGS, "novel")] for each in it] for it in (new["label"], predicted))
    for average in ("micro", "macro"):
        assert found[f"{average}_f1"] == pytest.approx(metrics.f1_score(given, ours, average=average))
    assert found["accuracy"] == metrics.accuracy_score(given, ours) and found["unseen_labels"] == {"novel": 20}
    assert [] in predicted and "Micro-F1" in (tmp_path / "page.html").read_text()
    assert TextServing().load(Path(folder)).predict(new)["predicted_label"].tolist() == predicted
    new[["text"]].to_csv(tmp_path / "new.csv", index=False)
    for name in ("out.csv", "out.parquet"):
        san_search.predict(folder, tmp_path / "new.csv", tmp_path / name)
    assert list(map(json.loads, pd.read_csv(tmp_path / "out.csv")["predicted_label"])) == predicted
    assert list(map(list, pd.read_parquet(tmp_path / "out.parquet")["predicted_label"])) == predicted


def test_a_sweep_of_several_labels_gives_both_f1_and_each_labels_scores():
    result = san_search.sweep({"method": "ridge", "space": {"ngrams": {"choices": [1, 2]}}}, data=tagged(), seeds=2)
    assert all(run["score"] == run["dev_micro_f1"] and run["dev_macro_f1"] > 0.8 for run in result["runs"])
    assert "Each label on dev" in (page := Path(result["report"]).read_text()) and "<bdi>refund</bdi>" in page


def test_the_test_rows_labels_change_neither_the_thresholds_nor_the_weights():
    rows = tagged().assign(split=["train"] * 180 + ["test"] * 60)
    other = rows.assign(label=[*rows["label"][:180], *[["late", "refund"]] * 60])
    first, second = (train(each, "ridge")[1] for each in (rows, other))
    assert np.array_equal(first.thresholds, second.thresholds)
    assert np.array_equal(first.predict_proba(rows["text"]), second.predict_proba(rows["text"]))


@pytest.mark.parametrize("method", [*LEARNERS, "embedding"])
def test_each_column_keeps_its_own_features(method, encoder):
    chosen = (
        ("ridge", {"ngrams": 0, "pretrained": str(encoder)}) if method == "embedding" else (method, LEARNERS[method])
    )
    result, model = train(tickets(), *chosen)
    assert result["test_accuracy"] > 0.9 and model.columns.names == ("subject", "body")


def test_a_pair_is_compared():
    random = np.random.default_rng(0)
    firsts = [fillers(random) for _ in range(200)]
    seconds = [" ".join(text.split()[:0:-1]) if row % 2 else fillers(random, 4) for row, text in enumerate(firsts)]
    rows = pd.DataFrame({"Sentence 1": firsts, "sentence_2": seconds, "label": np.arange(200) % 2})
    alone, compared = (train(rows, "ridge", {"pair_weight": weight})[0]["test_accuracy"] for weight in (0, 1))
    assert alone < 0.8 and compared > 0.95


def test_several_texts_are_predicted_evaluated_and_served_in_any_order_and_with_empty_cells(tmp_path):
    result, model = train(tickets(), "ridge")
    new, folder = tickets(20, 1), result["model"]
    new.loc[0, "body"], expected = None, new["label"].tolist()
    assert model.predict(new) == model.predict(zip(new["subject"], new["body"], strict=True)) == expected
    assert model.predict(new.to_dict("records")) == expected
    assert TextServing().load(Path(folder)).predict(new)["predicted_label"].tolist() == expected
    assert TextServing().signature(Path(folder)).inputs.input_names() == ["subject", "body"]
    new[["body", "label", "subject"]].to_csv(path := tmp_path / "new.csv", index=False)
    san_search.predict(folder, path, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["predicted_label"].tolist() == expected
    assert san_search.evaluate(folder, path)["accuracy"] == 1
    new[["body", "label"]].to_csv(path, index=False)
    wrong = (lambda *_, it=it: model.predict(it) for it in (["one text"], {"subject": "ab", "body": "cd"}))
    for refused in (san_search.predict, san_search.evaluate, *wrong):
        with pytest.raises(InputError, match="subject, body"):
            refused(folder, path)


def test_a_file_with_one_clear_text_keeps_it_and_names_the_other():
    corpus = read_corpus(rows := tickets().rename(columns={"body": "text"}))
    assert corpus.columns.names == ("text",) and "--text subject --text text" in " ".join(corpus.notes)
    assert "--text subject --text body" in " ".join(read_corpus(tickets(), ReadOptions(group="subject")).notes)
    assert len(read_corpus(rows.assign(extra="a b"), ReadOptions(text=[1, "text", "extra"])).columns) == 3


def test_all_files_are_read_as_pairs_if_one_is(tmp_path):
    tickets().to_csv(tmp_path / "train.csv", index=False)
    tickets(20, 1).assign(subject="Help").to_csv(tmp_path / "test.csv", index=False)
    assert read_corpus(tmp_path).columns.names == ("subject", "body")


def test_rows_that_share_a_text_are_no_copies_and_do_not_put_it_into_the_model():
    rows = tickets().assign(split=["train"] * 150 + ["test"] * 50)
    rows.loc[[0, 1, 2, 3, 4, 150, 151], "body"] = "account 4711004711 " + " ".join(WORDS)
    rows.loc[152, ["subject", "body"]] = ["Re: " + rows["subject"][6], rows["body"][6].upper()]
    result, _ = train(rows, "ridge")
    assert san_search.inspect(rows)["test_sharing_a_text"] == 2 and result["test_repeats"] <= 1
    assert not any("4711" in term for term in terms_of(Path(result["model"])))
    assert san_search.evaluate(result["model"], rows)["trained_rows"] == 1


def test_a_stock_subject_is_learnt():
    rows = tickets().assign(subject=["Still waiting", "Charged twice"] * 100, body=tagged(200)["text"])
    assert train(rows, "ridge", text=["subject", "body"])[0]["test_accuracy"] == 1


@pytest.mark.parametrize("method", [*LEARNERS, "embedding", "tuned"])
def test_a_label_that_depends_on_the_domain_is_learnt_and_a_new_domain_gets_the_shared_part(
    method, encoder, transformer
):
    special = {
        "embedding": ("ridge", {"ngrams": 0, "pretrained": str(encoder)}),
        "tuned": ("plain", tuned(transformer)),
    }
    name, settings = special.get(method, (method, LEARNERS.get(method)))
    # The tiny encoder knows only its own few words.
    rows, domains = two_faced().replace({"shop": "great", "mail": "broken"}), ["Great", "broken", "new", None]
    result, model = train(rows, name, settings | {"domain_weight": 1})
    assert result["test_accuracy"] > 0.9 and model.uses_domains
    texts = [f"so {' '.join(WORDS[:5])}"] * 4
    assert model.predict(texts, domains)[:2] == ["good", "bad"]
    assert model.predict_proba(texts, domains)[2:] == pytest.approx(model.predict_proba(texts[:2]), abs=1e-5)


@pytest.mark.parametrize("method", ["ridge", "linear", "embedding"])
def test_where_the_domains_are_alike_a_row_without_one_is_predicted_as_well(method, encoder):
    rows, new = (tagged(240, seed).assign(domain=["shop", "shop", "mail"] * 80) for seed in (0, 1))
    name, settings = ("ridge", {"ngrams": 0, "pretrained": str(encoder)}) if method == "embedding" else (method, {})
    model = train(rows, name, settings | {"domain_weight": 4})[1]
    told, untold = (model.predict_proba(new["text"], domains) for domains in (new["domain"], None))
    assert model.uses_domains and np.abs(told - untold).mean() < 0.08 and abs(told.mean() - untold.mean()) < 0.03


def test_a_model_is_evaluated_with_the_separator_that_it_was_trained_with():
    rows, new = (tagged(240, seed) for seed in (0, 1))
    rows["label"], new["label"] = (["/".join(each) or "[]" for each in it["label"]] for it in (rows, new))
    folder = train(rows, "ridge", label_separator="/")[0]["model"]
    assert san_search.evaluate(folder, new)["micro_f1"] > 0.95
    assert san_search.evaluate(folder, bare := new[new["label"] == "[]"])["rows"] == len(bare)


def test_a_model_finds_its_domain_column_again(tmp_path):
    result, _ = train(two_faced().rename(columns={"domain": "site"}), "ridge", {"domain_weight": 1}, domain="site")
    (new := two_faced(60, 1).rename(columns={"domain": "Site"})).to_csv(path := tmp_path / "new.csv", index=False)
    san_search.predict(result["model"], path, tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv")["predicted_label"] == new["label"]).mean() > 0.95
    assert san_search.evaluate(result["model"], path)["accuracy"] > 0.95
    assert (TextServing().load(Path(result["model"])).predict(new)["predicted_label"] == new["label"]).mean() > 0.95


def test_a_domains_part_holds_no_term_of_few_of_its_texts():
    rows = two_faced().assign(split=["train"] * 180 + ["dev"] * 30 + ["test"] * 30)
    rows.loc[:4, "text"] += " secret"
    rows.loc[:4, "domain"] = ["mail", "mail", "mail", "shop", "shop"]
    rows.loc[5:14, "domain"] = "tiny"
    featurizer = (model := train(rows, "ridge", {"domain_weight": 1})[1])._featurizer
    copies, secret = featurizer.parts.copies.to_pandas(), featurizer.vocabulary["term"].to_pylist().index("secret")
    assert [model.domains[code] for code in copies["domain"][copies["feature"] == secret]] == ["mail"]
    assert [model.domains[code] for code in featurizer.parts.domains] == ["mail", "shop"]


@pytest.mark.parametrize("matters", [True, False])
def test_the_search_says_what_the_domains_were_worth(matters):
    rows = two_faced(400) if matters else two_faced(400).assign(domain=["one", "other"] * 200)
    space = {"method": "ridge", "settings": {"blend": 2}, "space": {"domain_weight": {"choices": [0, 1]}}}
    result = san_search.run(space, data=rows, trials=2)
    worth = result["domain_worth"]
    assert worth["over_pooled"]["shown"] == matters and worth["over_separate"]["low"] <= worth["over_separate"]["high"]
    assert (result["best"]["test_accuracy"] > 0.95) == matters
    assert "over a model for each domain (95% interval" in Path(result["report"]).read_text()
