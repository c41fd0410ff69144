import csv
import io
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from san_search.support.writers import write_csv, write_jsonl, write_parquet


def written(write, cells, kind=None, name="cell"):
    file = io.BytesIO()
    write(file, pa.schema({name: kind or pa.string(), "row": pa.int64()}), [[cells, range(len(cells))]])
    return file.getvalue()


def first_column(content):
    return [row[0] for row in csv.reader(io.StringIO(content.decode(), newline=""))]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\tx", "-1+2", "- a list"])
def test_formulas_stay_text_in_csv(text):
    assert first_column(written(write_csv, [text], name=text)) == ["'" + text] * 2


def test_other_cells_are_untouched_in_csv():
    texts = ["-1", "-0.5", "+2", "-1e-05", "-1,5", "a=b", 'é "x",\r\ny', "lone\rreturn"]
    assert first_column(written(write_csv, [*texts, -3, None, float("nan")]))[1:] == [*texts, "-3", "", ""]


def test_json_lines_are_strict_json_on_one_line_each():
    cells = ["=a\x85b\u2028", float("nan"), {"deep": [float("inf")]}, datetime(2024, 5, 1)]
    lines = written(write_jsonl, cells).decode().splitlines()
    assert [json.loads(line)["cell"] for line in lines] == [cells[0], None, {"deep": [None]}, "2024-05-01T00:00:00"]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [(["=a", 1, None, [2]], pa.string(), ["=a", "1", None, "[2]"]), ([1, 0.5, None], pa.float64(), [1.0, 0.5, None])],
)
def test_parquet_columns_have_one_type(cells, kind, expected):
    assert pq.read_table(io.BytesIO(written(write_parquet, cells, kind)))["cell"].to_pylist() == expected
