import gzip
import json
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions, read_corpus
from san_search.text.data.readers.sheet import BATCH_ROWS
from san_search.text.data.target import Target
from san_search.text.data.text_columns import TextColumns
from san_search.text.inference.model import Model
from san_search.text.inference.predict import predict_file


@dataclass
class StandIn:
    """Likes texts that say "good", and rows that count feature 7."""

    labels: tuple = (-1, 1)
    is_text: bool = True
    text_column: str | None = None
    uses_domains: bool = False
    batch_sizes: list = field(default_factory=list)
    thresholds = None
    answers = Model.answers

    def __post_init__(self):
        self.target, self.columns = Target(self.labels), TextColumns.of_flag(self.text_column)

    def probabilities(self, content, domains):
        self.batch_sizes.append(len(content))
        wanted, column = ("good", "text") if self.is_text else (7, "feature_ids")
        return np.array([[0.25, 0.75] if wanted in cell else [0.75, 0.25] for cell in content[column].to_pylist()])


@pytest.fixture
def predict(tmp_path):
    def predict(content, name="in.csv", model=None, **options):
        (tmp_path / name).write_text(content)
        predict_file(model or StandIn(), tmp_path / name, tmp_path / "out.jsonl", ReadOptions(**options))
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    return predict


def test_csv_on_standard_output_keeps_columns_and_order(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("Export\nid;Text\n007;=good\n2;bad, sadly\n3;\n")
    notes = []
    assert predict_file(StandIn(), tmp_path / "in.csv", None, ReadOptions(), notes.append) == 3
    assert capsys.readouterr().out == (
        "id,Text,predicted_label,probability_-1,probability_1\n"
        "007,'=good,1,0.25,0.75\n"
        '2,"bad, sadly",-1,0.75,0.25\n'
        "3,,-1,0.75,0.25\n"
    )
    assert "line 1: set aside as a title" in notes[0]


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("in.csv", 'text\r\ngood\r\n""\r\nbad\r\n', [1, -1, -1]),
        ("in.csv", 'text\n""\ngood\n""\n', [-1, 1, -1]),
        ("in.csv", "text\n\n\ngood\n \ngood\n\n\n", [-1, -1, 1, -1, 1]),
        ("in.txt", "\nA good one\n\nA bad one\n", [-1, 1, -1, -1]),
        ("in.csv", "Export,\n,\nid,text\n1,good\n,\n\n3,good\n,\n", [1, -1, 1, -1]),
        ("in.tsv", "1\ta good one\n\t\n3\tone as good\n", [1, -1, 1]),
        ("in.jsonl", '{"text": "good"}\n{}\n\n{"text": null}\n', [1, -1, -1]),
    ],
)
def test_an_empty_row_has_a_row_out(predict, name, content, labels):
    assert [row["predicted_label"] for row in predict(content, name)] == labels


def test_every_row_of_a_workbook_has_a_row_out(tmp_path):
    rows = pd.DataFrame({"id": [1, None, 3], "text": ["good", None, "bad"]})
    with pd.ExcelWriter(tmp_path / "in.xlsx") as book:
        for title in ("train", "test"):
            rows.to_excel(book, sheet_name=title, index=False)
    assert predict_file(StandIn(), tmp_path / "in.xlsx", tmp_path / "out.parquet") == 6
    assert pq.read_table(tmp_path / "out.parquet", columns=["id", "source_file"]).to_pydict() == {
        "id": [1, None, 3] * 2,
        "source_file": ["in.xlsx/train"] * 3 + ["in.xlsx/test"] * 3,
    }


def test_rows_are_streamed_in_batches(predict):
    model = StandIn()
    rows = predict("id,text\n" + "".join(f"{n},good\n" for n in range(BATCH_ROWS + 5)), model=model)
    assert [int(row["id"]) for row in rows] == list(range(BATCH_ROWS + 5))
    assert model.batch_sizes == [BATCH_ROWS, 5]


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table({"day": [date(2024, 5, 1)], "tags": [[1, 2]], "text": pa.array(["good"]).dictionary_encode()})
    pq.write_table(table, tmp_path / "in.parquet")
    predict_file(StandIn(("no", "yes")), tmp_path / "in.parquet", tmp_path / "out.parquet")
    result = pq.read_table(tmp_path / "out.parquet")
    assert result.select(table.column_names) == pq.read_table(tmp_path / "in.parquet")
    assert result.select([3, 5]).to_pylist() == [{"predicted_label": "yes", "probability_yes": 0.75}]


def test_json_values_are_kept(predict):
    rows = predict('{"text": "good", "id": 1}\n{"text": "bad", "id": "b", "meta": {"x": [1]}}\n', "in.jsonl")
    assert [(row["id"], row["meta"], row["predicted_label"]) for row in rows] == [(1, None, 1), ("b", {"x": [1]}, -1)]


def test_added_columns_do_not_clash(predict):
    [row] = predict("text,predicted_label,note,note\ngood,old,a,b\n")
    assert list(row.items())[1:5] == [
        ("predicted_label", "old"),
        ("note", "a"),
        ("note_2", "b"),
        ("predicted_label_2", 1),
    ]


@pytest.mark.parametrize(
    ("content", "trained", "given"),
    [
        ("text,Body\nbad one,good one\n", "body", None),
        ("text,body\ngood one,bad one\n", "body", "text"),
        ("text,other\ngood one,bad one\n", "body", None),
        ("body\ngood one\n", "body", None),
        ("bad one,good one\n", "2", None),
        ("text,other\ngood one,bad one\n", "2", None),
        ("id,comment\n1,good one\n", None, None),
    ],
)
def test_the_text_column(predict, content, trained, given):
    assert [row["predicted_label"] for row in predict(content, model=StandIn(text_column=trained), text=given)] == [1]


@pytest.mark.parametrize("options", [{}, {"text": 2, "label": 1}])
def test_the_header_that_the_model_was_trained_with_is_no_row(predict, tmp_path, options):
    (tmp_path / "old.csv").write_text("Verdict,Remark\n" + "".join(f"{n % 2},remark number {n}\n" for n in range(9)))
    model = StandIn(text_column=read_corpus(tmp_path / "old.csv", ReadOptions(**options)).columns.flag)
    assert [row["Remark"] for row in predict("Remark\ngood one\nbad one\n", model=model)] == ["good one", "bad one"]


class Numeric(StandIn):
    """Gives the first label the percentage that the text states, and the others a third and two thirds of the rest."""

    def probabilities(self, content, domains):
        first = np.array(content["text"].to_pylist(), float) / 100
        return np.stack([first, (1 - first) / 3, (1 - first) * 2 / 3], axis=1)


def ranked(tmp_path, percentages, **options):
    pq.write_table(pa.table({"id": range(len(percentages)), "text": percentages}), tmp_path / "in.parquet")
    written = predict_file(Numeric(("a", "b", "c")), tmp_path / "in.parquet", tmp_path / "out.parquet", **options)
    table = pq.read_table(tmp_path / "out.parquet")
    assert written == len(table)
    return table.to_pydict()


def test_top_gives_the_likeliest_labels_in_order(tmp_path):
    assert list(ranked(tmp_path, [70, 10], top=2).items())[2:] == [
        ("predicted_label", ["a", "c"]),
        ("top_1_label", ["a", "c"]),
        ("top_1_probability", pytest.approx([0.7, 0.6])),
        ("top_2_label", ["c", "b"]),
        ("top_2_probability", pytest.approx([0.2, 0.3])),
    ]
    assert list(ranked(tmp_path, [70], top=9))[-1] == "top_3_probability"


def test_least_sure_picks_from_all_batches(tmp_path):
    found = ranked(tmp_path, [55, 50, *[99] * BATCH_ROWS, 50, 45], least_sure=3)
    assert found["id"] == [BATCH_ROWS + 3, 1, BATCH_ROWS + 2]
    assert found["probability_a"] == [0.45, 0.5, 0.5]
    assert ranked(tmp_path, [90, 60], least_sure=5, top=1)["top_1_probability"] == [0.6, 0.9]


@pytest.mark.parametrize("options", [{"top": 0}, {"least_sure": -1}, {"top": 1.5}])
def test_top_and_least_sure_need_a_count(tmp_path, options):
    with pytest.raises(InputError, match="at least 1"):
        ranked(tmp_path, [50], **options)


def test_compressed_files_and_a_file_for_each_text(tmp_path, capsys):
    for name, text in {"x/1.txt": "good", "x/2.txt": "bad", "y/1.txt": "good"}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    (tmp_path / "in.jsonl.gz").write_bytes(gzip.compress(b'{"doc": {"body": "good"}}'))
    predict_file(StandIn(), tmp_path / "in", None)
    assert capsys.readouterr().out.splitlines()[2:] == ["bad,x,x/2.txt,-1,0.75,0.25", "good,y,y/1.txt,1,0.25,0.75"]
    predict_file(StandIn(text_column="doc.body"), tmp_path / "in.jsonl.gz", None)
    assert capsys.readouterr().out.endswith(",good,1,0.25,0.75\n")


def test_a_folder_has_the_columns_of_all_its_files(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("id,text\nx,good\n")
    pd.DataFrame({"text": ["bad"], "id": [2], "stars": [1]}).to_excel(tmp_path / "in/b.xlsx", index=False)
    assert predict_file(StandIn(), tmp_path / "in", tmp_path / "out.parquet") == 2
    assert pq.read_table(tmp_path / "out.parquet").select(range(5)).to_pydict() == {
        "id": ["x", "2"],
        "text": ["good", "bad"],
        "stars": [None, 1],
        "source_file": ["a.csv", "b.xlsx"],
        "predicted_label": [1, -1],
    }


def test_counts(predict):
    rows = predict("1 7:1\n1 2:1\n", "in.svmlight", StandIn(is_text=False))
    assert [(row["label"], row["predicted_label"]) for row in rows] == [(1, 1), (1, -1)]
    with pytest.raises(InputError, match="holds svmlight counts, and this model was trained on text"):
        predict("1 7:1\n", "in.svmlight")


def test_a_late_error_leaves_the_old_output(predict, tmp_path):
    (tmp_path / "out.jsonl").write_text("old")
    with pytest.raises(InputError, match=f"line {BATCH_ROWS + 7}"):
        predict("id,text\n" + "1,good\n" * (BATCH_ROWS + 5) + "1,2,3\n")
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.jsonl"}
    assert (tmp_path / "out.jsonl").read_text() == "old"


@pytest.mark.parametrize(
    ("output", "message"),
    [("in.csv", "also the input"), ("out.xlsx", "end its name in"), ("in.csv/out.csv", "cannot write")],
)
def test_bad_outputs(tmp_path, output, message):
    (tmp_path / "in.csv").write_text("text\ngood\n")
    with pytest.raises(InputError, match=message):
        predict_file(StandIn(), tmp_path / "in.csv", tmp_path / output)
    assert (tmp_path / "in.csv").read_text() == "text\ngood\n"
