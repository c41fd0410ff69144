"""Where a row stands in the user's files, as a report names it."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa

import san_search
from san_search.text.data.readers import ReadOptions, read_corpus


def places(source, **flags):
    corpus = read_corpus(source, ReadOptions.of(flags))
    return {text: corpus.place_of(row) for row, text in enumerate(corpus.table["text"].to_pylist())}


def test_a_line_counts_the_title_the_header_empty_lines_and_breaks_inside_a_text(tmp_path):
    (tmp_path / "a.csv").write_text('Our rows\n\ntext,label\nfirst,x\n\n"two\nlines",y\nlast,x\n')
    assert places(tmp_path / "a.csv") == {
        "first": "a.csv, line 4",
        "two\nlines": "a.csv, line 6",
        "last": "a.csv, line 8",
    }


def test_files_of_a_folder_or_an_archive_sheets_and_tables_are_named(tmp_path):
    for label in ("good", "bad"):
        (tmp_path / "rows" / label).mkdir(parents=True)
        for number in range(2):
            (tmp_path / "rows" / label / f"{number}.txt").write_text(f"{label} text {number}")
    assert places(tmp_path / "rows")["bad text 1"] == "bad/1.txt"
    assert places(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "rows"))["good text 0"] == "good/0.txt"
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        for name in ("shop", "mail"):
            pd.DataFrame({"text": [f"{name} 1", f"{name} 2"], "label": ["x", "y"]}).to_excel(
                book, sheet_name=name, index=False
            )
    assert re.fullmatch(r"b.xlsx.*mail.*, row 3", places(tmp_path / "b.xlsx", domain="file")["mail 2"])
    assert places(pa.table({"text": ["p", "q"], "label": ["x", "y"]}))["q"] == "the table, row 2"


def test_a_report_names_a_wrong_labels_file_and_line_once_and_folds_the_notes(tmp_path):
    (folder := tmp_path / "rows").mkdir()
    for domain in ("mail", "shop"):
        wrong = [domain == "shop" and row % 25 == 7 for row in range(300)]
        lines = (
            f"{('bad poor', 'good fine')[row % 2]} {domain}{row} v{row % 7}\t{(row + wrong[row]) % 2}"
            for row in range(300)
        )
        (folder / f"{domain}.txt").write_text("\n".join(lines))
    space = {"method": "ridge", "settings": {"blend": 2}, "space": {"ngrams": {"choices": [1]}}}
    report = Path(san_search.run(space, data=folder, trials=1)["report"])
    found = [it["where"] for it in json.loads(report.with_name("mistakes.json").read_text())["mislabelled"]]
    # The others are test rows.
    assert len(found) > 5 and set(found) <= {f"shop.txt, line {row + 1}" for row in range(7, 300, 25)}
    page = report.read_text()
    assert all(page.count(f"{where}<") == 1 for where in found)
    assert "found no header" in re.search(r'<details id="notes".*?</details>', page, re.S)[0]
    assert "Learning curves" not in page and "σ" not in page and "The choice of the penalty" in page
