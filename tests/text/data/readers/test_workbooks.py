"""Workbooks: the sheets that hold the data are read, or the user is asked."""

import openpyxl
import pytest

from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions, read_corpus


def table(rows, headings=("Id", "Remark", "Mood"), start=0):
    return [headings, *((n, f"The bus was on line {n}", ("calm", "cross")[n % 2]) for n in range(start, start + rows))]


DATA = table(40)
SIDE_SHEETS = {
    "columns": [("Label", "Text"), ("Id", "A running number"), ("Remark", "What was said"), ("Mood", "How it felt")],
    "typed columns": [
        ("Column", "Type", "Meaning"),
        *((name, "string", f"What the {name} is") for name in ("Id", "Remark", "Mood")),
    ],
    "classes": [("label", "description"), ("calm", "Nothing is wrong"), ("cross", "Something is wrong")],
    "many codes": [("label", "description"), *((n, f"The class of number {n}") for n in range(35))],
    "counts": [("label", "count"), ("calm", 20), ("cross", 20)],
    "long numbers": [("day", "riders"), *((n, n % 7) for n in range(200))],
    "remarks": [("Please read this first",), ("It was exported in May",)],
    "changes": [("Change", "By"), *((f"Mended row {n}", "Kim") for n in range(4))],
    "template": [("text", "label")],
}


@pytest.fixture
def read(tmp_path):
    def read(sheets, hidden=(), **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return read_corpus(tmp_path / "book.xlsx", ReadOptions(**{"label": "3"} | options))

    return read


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("side", SIDE_SHEETS)
def test_a_sheet_about_the_data_is_not_read(read, side, order):
    corpus = read(dict([("One", SIDE_SHEETS[side]), ("Two", DATA)][::order]))
    assert (len(corpus.table), corpus.labels) == (40, ("calm", "cross"))


def test_a_legend_may_be_longer_than_the_data(read):
    assert len(read({"One": SIDE_SHEETS["columns"], "Two": table(2)}, header=True).table) == 2


def test_a_legend_does_not_stand_in_for_missing_rows(read):
    with pytest.raises(InputError, match="has no rows"):
        read({"One": SIDE_SHEETS["columns"], "Two": table(0)}, header=True, text=2)


def test_texts_may_be_single_words(read):
    words = [("Id", "Word", "Kind"), *((n, "a" * (n + 1), "xy"[n % 2]) for n in range(40))]
    assert read({"One": SIDE_SHEETS["remarks"], "Two": words}, text=2).labels == ("x", "y")


def test_sheets_named_after_splits_are_splits(read):
    corpus = read({"Legend": SIDE_SHEETS["columns"], "Train": DATA, "Test set": table(4, start=40)})
    assert (corpus.domains, corpus.codes("split").tolist()) == (("all",), [0] * 40 + [2] * 4)


def test_several_sheets_of_data_are_a_question_with_answers(read):
    months = {"May": DATA, "June": table(5, start=40)}
    with pytest.raises(InputError, match=r"(?s)which sheet holds the data.*May: 40 rows.*June: 5 rows"):
        read(months)
    assert len(read(months, hidden=["May"]).table) == 5
    both = read(months, domain="file")
    assert (both.domains, both.codes("domain").tolist()) == (("June", "May"), [1] * 40 + [0] * 5)
    unlike = {"Raw": DATA, "Clean": table(35, ("Id", "text", "label"))}
    with pytest.raises(InputError, match="which sheet holds the data"):
        read(unlike)
    assert [len(read(unlike, text=heading).table) for heading in ("remark", "text")] == [40, 35]


def test_a_sheet_for_each_class(read):
    sheets = {title: [("text",), (f"A {title} word",), (f"So {title}",)] for title in ("kind", "rude")}
    corpus = read(sheets, label="file")
    assert (corpus.labels, corpus.codes("label").tolist()) == (("kind", "rude"), [0, 0, 1, 1])


@pytest.mark.parametrize("row", [(1, '=CONCAT(D2," ",E2)', "calm"), (1, "It was fine", '=IF(D2>3,"calm","cross")')])
def test_a_formula_without_its_value_is_no_text_and_no_label(read, row):
    with pytest.raises(InputError, match=r"row 2: the formula .* has no saved value"):
        read({"One": [("Id", "text", "label"), row]})
    assert len(read({"One": [("Id", "text", "label"), ("=A1+1", "It was fine", "calm")]}).table) == 1
