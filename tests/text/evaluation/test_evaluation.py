import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import san_search
from san_search import InputError
from san_search.cli import app
from san_search.text.evaluation import evaluate as evaluation
from tests.helpers import reviews


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A linear model of the labels 1 and `Bad`, whose text column is one of two that read like text."""
    folder, rows = tmp_path_factory.mktemp("evaluation"), reviews().to_pandas()
    rows["label"] = rows["label"].map({"good": "1", "bad": "Bad"})
    rows["split"] = np.where(rows["label"].isna(), "", np.where(rows.index % 5 < 2, "test", "train"))
    rows = rows.rename(columns={"text": "Review"}).assign(title=[f"title number {at}" for at in rows.index])
    rows.to_csv(folder / "rows.csv", index=False)
    result = san_search.train(folder / "rows.csv", method="linear", text="Review", store=folder / "store")
    test = rows[rows["split"] == "test"].drop(columns="split").reset_index(drop=True)
    return SimpleNamespace(model=result["model"], result=result, file=folder / "rows.csv", rows=rows, test=test)


def test_the_training_file_gives_the_test_score(trained, monkeypatch):
    monkeypatch.setattr(evaluation, "BLOCK_ROWS", 20)
    found = san_search.evaluate(trained.model, trained.file)
    assert found["per_domain"] == trained.result["per_domain"] and found["rows"] == 48
    assert found["macro_f1"] == pytest.approx(trained.result["test_macro_f1"])
    assert "left out 60 rows without a label" in found["notes"]
    assert any("only the test split, and left out 72 rows" in note for note in found["notes"])
    assert found["mistakes"] and all(trained.rows["Review"][it["row"] - 1] == it["text"] for it in found["mistakes"])
    assert found["accuracy_over_domains"] == trained.result["test_accuracy"] and found["trained_rows"] == 0
    with pytest.raises(InputError, match=r"trained or chosen on every row that table has to score \(72\)"):
        san_search.evaluate(trained.model, trained.rows[trained.rows["split"] == "train"])


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.csv.bz2", "rows.csv.xz", "rows.csv.zip", "rows.csv.tar"])
def test_packed_files_are_read_by_the_text_column_of_the_training(trained, tmp_path, name):
    trained.test.to_csv(tmp_path / name, index=False)
    plain = san_search.evaluate(trained.model, trained.test)
    for source in tmp_path / name, tmp_path:
        assert san_search.evaluate(trained.model, source)["mistakes"] == plain["mistakes"]


def test_groups_widen_the_intervals(trained):
    wrong = trained.test["Review"].isin(
        [it["text"] for it in san_search.evaluate(trained.model, trained.test)["mistakes"]]
    )
    rows = trained.test.assign(desk=np.where(wrong, "careless", trained.test.index % 5))
    alone, grouped = (san_search.evaluate(trained.model, rows, group=group) for group in (None, "desk"))
    assert grouped["accuracy"] == alone["accuracy"]
    found = san_search.evaluate(trained.model, rows.rename(columns={"desk": "author"}))
    assert found["accuracy_interval"] == grouped["accuracy_interval"]
    for key in "accuracy_interval", "accuracy_over_domains_interval", "macro_f1_interval":
        assert grouped[key]["low"] < alone[key]["low"] - 0.1


def test_labels_match_across_spellings_and_unseen_ones_are_errors(trained):
    clean = san_search.evaluate(trained.model, trained.test)
    respelt = trained.test.assign(label=trained.test["label"].map({"1": "1.0", "Bad": " BAD "}))
    assert san_search.evaluate(trained.model, respelt) == clean
    more = san_search.evaluate(trained.model, pd.concat([respelt, respelt[:12].assign(label="angry")]))
    assert more["accuracy"] == pytest.approx(clean["accuracy"] * 48 / 60) and more["unseen_labels"] == {"angry": 12}
    assert more["log_loss"] == pytest.approx(clean["log_loss"]) and "never saw the label 'angry'" in more["notes"][-1]
    one_class = san_search.evaluate(trained.model, respelt[respelt["label"] == " BAD "])
    assert one_class["accuracy"] == clean["per_class"]["Bad"]["recall"]
    other = san_search.evaluate(trained.model, trained.test, label="domain", domain="label")
    assert (other["accuracy"], other["log_loss"]) == (0, None) and "it knows '1', 'Bad'" in other["notes"][-1]


def test_the_command_prints_the_scores_and_writes_the_page(trained, tmp_path):
    arguments = ["evaluate", trained.model, str(trained.file), "--output", str(tmp_path / "new" / "page.html")]
    found = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    printed = CliRunner().invoke(app, arguments).stdout
    assert all(part in printed for part in (f"{found['accuracy']:.2%} (95%", "weakest", "confusions", found["output"]))
    assert found["mistakes"][0]["text"] in (tmp_path / "new" / "page.html").read_text()


@pytest.mark.parametrize(
    ("name", "content", "output", "message"),
    [
        ("in.csv", "text\nfine and great\n", None, "no labelled rows"),
        ("in.svmlight", "1 3:1\n", None, "holds svmlight counts"),
        ("in.csv", "text,label\nfine,1\n", "out.csv", "ends in .html"),
        ("in.csv", "text,label\nfine,1\n", "in.csv/out.html", "cannot write"),
    ],
)
def test_bad_input(trained, tmp_path, name, content, output, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        san_search.evaluate(trained.model, tmp_path / name, output and tmp_path / output)


def test_labels_that_are_codes_stay_apart(tmp_path):
    words = {"1.1": "apple pear", "1.10": "car bus", "2.1": "red green"}
    lines = [f"{text} number{n},{label}" for n in range(20) for label, text in words.items()]
    (file := tmp_path / "codes.csv").write_text("\n".join(["text,label", *lines]))
    assert san_search.evaluate(san_search.train(file, method="linear")["model"], file)["accuracy"] == 1
