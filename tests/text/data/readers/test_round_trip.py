"""Any table, written in any supported form, reads back the same."""

import csv
import json
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from san_search.text.data.corpus import SPLITS
from san_search.text.data.readers import ReadOptions, read_corpus

COLUMNS = ["text", "label", "domain", "split"]
quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)


@st.composite
def tables(draw, letters="ab Z09,;|\"'\n\t=-é€ß中ж😊\x85\u2028"):
    labels = draw(st.sampled_from([["neg", "pos"], [-1, 0, 1], [0.5, 2], ["très bien", "a, b", "NA"]]))
    row = st.tuples(
        st.text(letters, max_size=20).map(str.strip),
        st.sampled_from([*labels, None]),
        st.sampled_from(["NA", "books", "Küche; Bad", "7"]),
        st.sampled_from(SPLITS),
    )
    return draw(st.lists(row, min_size=1, max_size=12))


def rows_of(corpus):
    return [
        (
            row["text"],
            None if row["label"] is None else str(corpus.labels[row["label"]]),
            corpus.domains[row["domain"]],
            SPLITS[row["split"]],
        )
        for row in corpus.table.to_pylist()
    ]


def arrow(rows):
    return pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows])


def delimited(suffix, encoding="utf-8", above="", **dialect):
    def write(rows, folder):
        path = folder / f"table{suffix}"
        with path.open("w", encoding=encoding, newline="") as file:
            file.write(above)
            csv.writer(file, **dialect).writerows([COLUMNS, *rows])
        return path

    return write


def jsonl(rows, folder):
    records = ({key: cell for key, cell in zip(COLUMNS, row, strict=True) if cell is not None} for row in rows)
    (folder / "table.jsonl").write_text("\n".join(json.dumps(each, ensure_ascii=False) for each in records), "utf-8")
    return folder / "table.jsonl"


def json_array(rows, folder):
    (folder / "table.json").write_text(json.dumps(arrow(rows).to_pylist(), indent=2))
    return folder / "table.json"


def parquet(rows, folder):
    pq.write_table(arrow(rows), folder / "table.parquet")
    return folder / "table.parquet"


def xlsx(rows, folder):
    book = openpyxl.Workbook()
    for row in [["Survey of May"], [], COLUMNS, *rows]:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.data_type = "s"  # Not a formula, even after "=".
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def pandas_csv(rows, folder):
    pd.DataFrame(rows, columns=COLUMNS).to_csv(folder / "table.csv")
    return folder / "table.csv"


FORMS = {
    "csv": delimited(".csv"),
    "semicolons": delimited(".csv", "utf-8-sig", delimiter=";"),
    "titled": delimited(".CSV", above="Survey of May\r\n\r\n", quoting=csv.QUOTE_ALL),
    "tsv": delimited(".tsv", delimiter="\t", lineterminator="\n"),
    "utf-16": delimited(".txt", "utf-16", delimiter="\t"),
    "jsonl": jsonl,
    "json": json_array,
    "parquet": parquet,
    "xlsx": xlsx,
    "pandas csv": pandas_csv,
    "pandas": lambda rows, folder: pd.DataFrame(rows, columns=COLUMNS),
}


def check(rows, write, **options):
    with tempfile.TemporaryDirectory() as folder:
        corpus = read_corpus(write(rows, Path(folder)), ReadOptions(**options))
    assert rows_of(corpus) == [(text, None if label is None else str(label), *rest) for text, label, *rest in rows]
    assert corpus.checksum == read_corpus(arrow(rows)).checksum


@pytest.mark.parametrize("form", FORMS)
@quick
@given(rows=tables())
def test_every_form_reads_back_the_same(form, rows):
    check(rows, FORMS[form])


@quick
@given(rows=tables('ab ,"\néñü€’'))
def test_windows_1252_reads_back_the_same(rows):
    check(rows, delimited(".csv", "cp1252"), encoding="cp1252")  # Random letters are in no language.


@quick
@given(rows=tables())
def test_a_file_for_each_domain_reads_back_the_same(rows):
    def write(rows, folder):
        for domain in {row[2] for row in rows}:
            own = [(text, label, split) for text, label, where, split in rows if where == domain]
            pd.DataFrame(own, columns=["text", "label", "split"]).to_csv(folder / f"{domain}.csv", index=False)
        return folder

    check(sorted(rows, key=lambda row: row[2]), write)


@quick
@given(st.lists(st.lists(st.sampled_from(['"good', 'bad"', "so, so", '5" tall', "x\x85y"]), min_size=2), min_size=1))
def test_no_stray_quote_in_tsv_swallows_a_row(sentences):
    texts = [" ".join(words) for words in sentences]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "raw.tsv"
        path.write_text("text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts), "utf-8")
        read = read_corpus(path).table["text"].to_pylist()
    assert [text.strip('"') for text in read] == [text.strip('"') for text in texts]
