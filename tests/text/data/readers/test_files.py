"""Single files as people save them: the clean file's rows, or a message that names the cause."""

import re
import zipfile

import openpyxl
import pandas as pd
import pytest

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers import ReadOptions, read_corpus
from san_search.text.data.sources import load_corpus
from tests.helpers import reviews

ROWS = [("Good, très good", "pos"), ("Not for me", "neg"), ("No idea yet", None)]
PLAIN = 'text,label\n"Good, très good",pos\nNot for me,neg\nNo idea yet,\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path, ReadOptions(**options))

    return read


def pairs(corpus):
    return [(r["text"], None if r["label"] is None else corpus.labels[r["label"]]) for r in corpus.table.to_pylist()]


def test_a_clean_file_is_one_domain_without_notes(read):
    corpus = read(PLAIN)
    assert (corpus.name, corpus.domains, corpus.labels, corpus.notes) == ("data", ("all",), ("neg", "pos"), ())
    assert pairs(corpus) == ROWS
    assert [str(kind) for kind in corpus.table.schema.types] == ["int32", "int32", "int8", "large_string"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (PLAIN.replace("text,label", " TEXT , Label"), ""),
        (PLAIN.replace("\n", "\r"), ""),
        (PLAIN.replace("\n", ",\n"), ""),
        (PLAIN.replace("\n", "  \n"), ""),
        (PLAIN.encode("utf-16"), ""),
        (PLAIN.encode("utf-16-le"), ""),
        ("sep=;\ntext;label\nGood, très good;pos\nNot for me;neg\nNo idea yet;\n", ""),
        ('label, text\npos, "Good, très good"\nneg, Not for me\n, No idea yet\n', ""),
        ("Reviews\nExported,today\n\n" + PLAIN, "line 2: set aside as a title: 'Exported', 'today'"),
        (PLAIN.replace("\nNot", "\n,\n \nNot"), "skipped 2 empty lines"),
        (PLAIN.replace("\nNot", "\ntext,label\nNot"), "line 3: set aside as a repeat of the header"),
        (PLAIN.replace("yet,", "yet"), "line 4: fewer than 2 cells"),
        (PLAIN.removeprefix("text,label\n"), "found no header"),
    ],
)
def test_other_ways_to_save_it(read, content, note):
    corpus = read(content)
    assert pairs(corpus) == ROWS
    assert note in "\n".join(corpus.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("plain_rows", [0, 9000])
def test_the_encoding_of_a_long_file(read, encoding, plain_rows):
    content = "text,label\n" + "plain row,a\n" * plain_rows + "L’été à 20 € était très réussi,b\n" * 5000
    corpus = read(content.encode(encoding))
    assert pairs(corpus)[-1] == ("L’été à 20 € était très réussi", "b")
    assert ("read as cp1252" in "".join(corpus.notes)) == (encoding == "cp1252")


def test_a_given_encoding_overrules(read):
    assert pairs(read("text,label\nхорошо,да\n".encode("cp1251"), encoding="cp1251")) == [("хорошо", "да")]


def test_spellings_of_a_label_are_one_label(read):
    corpus = read("text,label\na,Yes\nb,yes \nc,Yes\nd,1\ne,1.0\nf,10\ng,2\nh,NA\n")
    assert corpus.labels == ("1", "2", "10", "NA", "Yes")
    assert corpus.codes("label").tolist() == [4, 4, 4, 0, 0, 2, 1, 3]
    assert "read the label 'yes' as 'Yes'" in corpus.notes
    assert "'NA' is read as a class" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [([2.0, float("nan"), 0.5], "(0.5, 2)"), ([True, None, False], "(False, True)"), ([1, pd.NA, "x"], "(1, 'x')")],
)
def test_typed_labels_keep_their_type(cells, labels):
    corpus = read_corpus(pd.DataFrame({"Text": ["a", "b", None], "LABEL": cells}))
    assert repr(corpus.labels) == labels
    assert corpus.codes("label")[1] == -1
    assert corpus.table["text"].to_pylist() == ["a", "b", ""]


def test_splits(read):
    corpus = read("text,label,split\na,x,Train\nb,y,VAL\nc,x, test\nd,,\ne,,test\n")
    assert corpus.codes("split").tolist() == [0, 1, 2, -1, 2]


def test_columns_by_name_and_by_position(read):
    rows = "1,Works well,good,shop\n2,Broke at once,bad,web\n3,Fine by me,good,shop\n"
    named = read("id,Review,Verdict,Source\n" + rows, text="review", label="verdict", domain="SOURCE")
    assert pairs(named) == [("Works well", "good"), ("Broke at once", "bad"), ("Fine by me", "good")]
    assert named.domains == ("shop", "web")
    assert read(rows, text="2", label=3, domain="4").checksum == named.checksum


def test_two_columns_with_other_names_are_guessed(read):
    corpus = read("mood,评论\n" + "".join(f"{'好坏'[n % 2]},这是第{n}条评论\n" for n in range(8)))
    assert pairs(corpus)[:2] == [("这是第0条评论", "好"), ("这是第1条评论", "坏")]
    assert "took column 'mood' as the label" in corpus.notes[-1]


@pytest.mark.parametrize("extra", ["No", "author"])
def test_a_running_number_or_an_author_is_not_taken_for_the_label(read, extra):
    cells = {"No": range(12), "author": ["Kim", "Lee", "Max"] * 4}[extra]
    rows = pd.DataFrame({extra: cells, "text": [f"Remark {n}" for n in range(12)], "mood": ["calm", "cross"] * 6})
    assert read(rows.to_csv(index=False)).labels == ("calm", "cross")


def test_over_a_thousand_prices_are_named_as_measurements(read):
    with pytest.raises(InputError, match="measurements"):
        read("text,label\n" + "".join(f"A lamp,{n}.99\n" for n in range(1100)))


def test_a_doubtful_header_is_noted_and_can_be_overruled(read):
    content = "Is it any good\tneutral\n" + "".join(f"review number {n}\t{'ab'[n % 2]}\n" for n in range(30))
    assert "took line 1 as the header" in read(content, "a.tsv").notes[0]
    assert "only one row has the label 'neutral'" in read(content, "a.tsv", header=False).notes[-1]
    assert pairs(read(content.replace("neutral", "#DIV/0!"), "a.tsv"))[0] == ("Is it any good", "#DIV/0!")
    assert pairs(read("Comment\nSo good\n")) == pairs(read("Remark\nSo good\n", header=True)) == [("So good", None)]


def test_quotes_that_swallow_rows_are_refused_and_sound_ones_are_trusted(read):
    with pytest.raises(InputError, match="line 2: a stray quote joins the rows up to line 4"):
        read('text,label\n"Great value,good\nbroke fast,bad\nscreen is 15",bad\n')
    texts = ["Hi team,\nmy order is late", 'He said "no"']
    for separator in ",\t":
        corpus = read(
            pd.DataFrame({"text": texts}).to_csv(sep=separator, index=False), "a.csv" if separator == "," else "a.tsv"
        )
        assert corpus.table["text"].to_pylist() == texts and not corpus.notes


@pytest.mark.parametrize(
    "text",
    [
        "It fails:\nx = add(1,2)\nshow(x, y)\nRegards, Kim",
        "f(a,b)\ng(c,d)\nboth fail",
        "My export is\nid,kind\n7,bug\nand then it stops",
        "It cost 1,200\nand broke",
        "Hello,\nit broke",
        "It broke\n",
    ],
)
@pytest.mark.parametrize("columns", [["text", "label"], ["label", "text"], ["id", "text", "label"]])
def test_a_quoted_cell_may_hold_code_or_a_table(read, text, columns):
    rows = pd.DataFrame({"id": [1, 2], "text": [text, "Add a dark mode"], "label": ["bug", "wish"]})
    corpus = read(rows[columns].to_csv(index=False))
    assert pairs(corpus) == [(text.strip(), "bug"), ("Add a dark mode", "wish")]
    assert all("did not use column 'id'" in note for note in corpus.notes)


def test_a_text_that_was_saved_as_a_formula_stays_as_written(tmp_path):
    pd.DataFrame({"text": ["=) love it"], "label": ["pos"]}).to_excel(
        tmp_path / "a.xlsx", index=False, engine="openpyxl"
    )
    corpus = read_corpus(tmp_path / "a.xlsx")
    assert pairs(corpus) == [("=) love it", "pos")]


def test_json_keys_may_come_late_or_in_another_case(read):
    content = '{"text": "a"}\n' * 2500 + '\n{"Text": "cut \\ud83d", "label": 1}\n'
    assert pairs(read(content, "data.jsonl"))[-2:] == [("a", None), ("cut \ufffd", 1)]


def test_the_sheet_with_the_data_is_found(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Reviews")
    for row in [("text", "label"), *ROWS]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.xlsx")
    corpus = read_corpus(tmp_path / "book.xlsx")
    assert pairs(corpus) == ROWS
    assert "read 'Reviews' and ignored 'Sheet'" in corpus.notes[0]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_svmlight(read, end):
    corpus = read(f"+1 0:+2 +7:1 # a comment{end}-1{end}", "data.svmlight")
    assert corpus.labels == (-1, 1)
    assert corpus.content.to_pydict() == {"feature_ids": [[0, 7], []], "counts": [[2.0, 1.0], []]}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", {}, "a.csv is empty"),
        ("a.csv", "text,label\n", {}, "a.csv has no rows"),
        ("a.csv", "text,label\nfine,x\nwell, well,y\n", {}, "line 3: 3 cells where the table has 2"),
        ("a.csv", 'text,label\n"two\nlines",x\n"open,y\nmore,x\n', {}, "line 4: a cell opens with a quote"),
        ("a.csv", "text,label,domain\na,x,d\nb,y,\n", {}, "line 3: the domain is empty"),
        ("a.csv", "text,label,split\na,x,train\nb,y,spare\n", {}, "line 3: the split is 'spare'"),
        ("a.csv", "text,label,split\na,x,train\nb,y,\n", {}, "line 3: a labelled row with no split"),
        ("a.csv", "text,Text,label\na,b,c\n", {}, "2 columns are called 'text'"),
        ("a.csv", "intro,body,label\nSo good,It is good,x\n", {}, "(?s)--text.*2. body: 'It is good'"),
        ("a.csv", "text,stars,mood\nSo good,5,x\n", {}, "(?s)--label.*2. stars: '5'"),
        ("a.csv", PLAIN, {"label": "mood"}, "no column 'mood' for --label"),
        ("a.csv", PLAIN, {"text": "3"}, "no column '3' for --text"),
        ("a.csv", PLAIN, {"text": "1", "label": "text"}, "must be different columns"),
        ("a.csv", PLAIN, {"encoding": "klingon"}, "unknown encoding 'klingon'"),
        ("a.csv", PLAIN.encode("cp1252"), {"encoding": "utf-8"}, "line 2: bytes that are not utf-8"),
        ("a.csv", PLAIN.encode("utf-16-le"), {"encoding": "cp1252"}, "line 1: zero bytes"),
        ("a.csv", bytes(range(256)), {}, "not text in any known encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', {}, "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n7\n', {}, "line 2: not a JSON object"),
        ("a.jsonl", '{"text": "a", "label": [["x", "y"]]}\n', {}, "line 1: the label is a list"),
        ("a.parquet", PLAIN, {}, "cannot be read as Parquet"),
        ("a.xlsx", PLAIN, {}, "not an xlsx workbook"),
        ("a.xls", PLAIN, {}, "save it as .csv"),
        ("a.svmlight", "1 0:1\n1 2:1\npos 3:1\n1 0:1\n", {}, "line 3: 'pos 3:1' is not svmlight"),
        ("a.svmlight", "1 0:1\n1 2:nan", {}, "line 2"),
        ("a.svmlight", "1 99999999:1\n", {}, "line 1.*at most 16,777,216"),
        ("a.svmlight", "", {}, "has no rows"),
        ("a.task.train", "1\tfine\nno label\n", {}, "line 2: no tab"),
    ],
)
def test_bad_input_is_named(read, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, name, **options)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_BYTES", 10, "the limit is"),
        ("MAX_ROWS", 2, "over 2 rows"),
        ("MAX_TEXT_CHARACTERS", 12, "line 2: the text has 15 characters"),
        ("MAX_LINE_CHARACTERS", 12, "line 2: over 12 characters"),
        ("MAX_COLUMNS", 1, "over 1 columns"),
    ],
)
def test_limits(read, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        read(PLAIN)


@pytest.mark.parametrize(("header", "role"), [("text,label,domain", "label"), ("text,domain,label", "domain")])
def test_a_column_of_ids_is_refused_before_the_rest_is_read(read, header, role):
    content = f"{header}\n" + "".join(f"a,{n},x\n" for n in range(5000)) + "too,many,cells,here\n"
    with pytest.raises(InputError, match=f"different {role}s.*--{role}"):
        read(content)


def test_a_strict_open_xml_workbook_reads_as_a_usual_one(tmp_path):
    reviews().to_pandas().to_excel(usual := tmp_path / "usual.xlsx", index=False)
    with zipfile.ZipFile(usual) as source, zipfile.ZipFile(tmp_path / "strict.xlsx", "w") as strict:
        for name in source.namelist():
            names = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
            strict.writestr(name, re.sub(names, rb"purl.oclc.org/ooxml/\1/", source.read(name)))
    assert load_corpus(tmp_path / "strict.xlsx").checksum == load_corpus(usual).checksum
