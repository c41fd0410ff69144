import json

import pandas as pd
import pytest

import san_search
from san_search.support.errors import InputError
from san_search.text.data.readers import ReadOptions, read_corpus

SETS = [["billing"], ["billing", "refund"], ["late", "refund"], [], None, ["late"]] * 3
TEXTS = [f"this is message number {number}" for number in range(len(SETS))]


def answers(corpus):
    target = corpus.target
    return [None if code < 0 else target.answer(target.marks([code]).indices) for code in corpus.codes("label")]


def read(cells, **options):
    table = pd.DataFrame({"text": TEXTS[: len(cells)], "label": pd.Series(cells, dtype=object)})
    return read_corpus(table, ReadOptions(**options))


def ticks(yes=1, no=0):
    names = ("refund", "billing", "late")
    return {name: [None if each is None else yes if name in each else no for each in SETS] for name in names}


WRITERS = {
    "lists.jsonl": lambda path: pd.DataFrame({"text": TEXTS, "labels": SETS}).to_json(
        path, orient="records", lines=True
    ),
    "lists.parquet": lambda path: pd.DataFrame({"text": TEXTS, "label": SETS}).to_parquet(path),
    "printed.csv": lambda path: pd.DataFrame({"text": TEXTS, "label": SETS}).to_csv(path, index=False),
    "ticks.csv": lambda path: pd.DataFrame({"text": TEXTS, **ticks()}).to_csv(path),
    "words.csv": lambda path: pd.DataFrame({"text": TEXTS, **ticks("Yes", "no")}).to_csv(path, index=False, sep=";"),
    "truths.parquet": lambda path: pd.DataFrame({"text": TEXTS, **ticks(True, False)}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_to_write_them_gives_the_same_corpus(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert answers(corpus := read_corpus(tmp_path / name)) == SETS and corpus.checksum == read(SETS).checksum


@pytest.mark.parametrize("separator", ["|", ",", ", ", "; ", " | "])
def test_joined_cells_keep_a_row_without_labels_apart_from_an_unlabeled_one(separator):
    cells = [each and separator.join(each[::-1]) if each != [] else "[]" for each in SETS]
    assert answers(corpus := read(cells)) == SETS and "3 rows with empty labels as unlabeled" in " ".join(corpus.notes)
    assert not read(cells, label_separator="None").target.several


def test_fasttext_marks_and_a_given_separator(tmp_path):
    (tmp_path / "a.txt").write_text("__label__b __label__a one text\n__label__a another text\nno label\n")
    assert answers(read_corpus(tmp_path / "a.txt")) == [["a", "b"], ["a"], None]
    assert answers(read(["a b", "c d"], label_separator="space")) == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    "cells",
    [
        ["Food, Drink", "Travel", "food,drink"],
        ["Portland, OR", "Portland, ME", "Salem, OR"],
        ["1", "1,5", "2", "2,5"],
        ["[0, 10]", "[10, 20]"],
        [["a"], ["b"], []],
        ["Yes", "Yes, with changes", "Washington, DC", "Seattle, Washington"] * 2,
    ],
)
def test_cells_that_only_look_like_several_labels_are_one(cells):
    assert not read(cells).target.several


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Food, Drink|Travel", "Travel", "Food, Drink"], [["Food, Drink", "Travel"], ["Travel"], ["Food, Drink"]]),
        (["Food, Drink, Travel", "Travel", "Food, Drink"], None),
        (["Food, Drink|Travel", "Travel", "Food"], [["Food, Drink", "Travel"], ["Travel"], ["Food"]]),
        (["{a,b}", "{b}", "{}"], [["a", "b"], ["b"], []]),
        (["('a', 'b')", "('b',)"], [["a", "b"], ["b"]]),
        ([[0, 1], [1, 0], []], [[1], [0], []]),
        (["a|B", "b;c", "A"], [["A", "B"], ["B", "c"], ["A"]]),
        (["2,10,3", "3"], None),
        (["[3, 12]", "[3]", "[]"], [[3, 12], [3], []]),
        ([[0, 1, 1], [1, 0, 0], [0, 0, 0]], [[1, 2], [0], []]),
    ],
)
def test_only_parts_that_occur_apart_are_split(cells, expected):
    found = [list(map(str, each)) for each in answers(read(cells))]
    if expected is None:
        assert len(found[0]) == 2 and found[1][0] in found[0]
    else:
        assert found == [list(map(str, each)) for each in expected]


def test_a_single_slip_does_not_change_the_task_and_the_user_can_say_that_it_has_several_labels():
    table = pd.DataFrame({"text": TEXTS * 3, "label": ["good,bad", *["good", "bad"] * 26, "good"]})
    assert not (corpus := read_corpus(table)).target.several and "--label-separator" in " ".join(corpus.notes)
    assert answers(read([["a"], ["b"], []], label_separator="any")) == [["a"], ["b"], []]


def test_zeros_in_every_test_row_are_placeholders():
    table = pd.DataFrame({"text": TEXTS, "a": [1, 0] * 4 + [0] * 10, "b": [0, 1] * 4 + [0] * 10})
    assert answers(read_corpus(table.assign(split=["train"] * 8 + ["test"] * 10))) == [*"ab" * 4, *[None] * 10]


def test_a_text_may_be_a_list_of_words():
    dishes = [", ".join(["salt", "rice", "egg", "leek", "oil"][at % 5 :] + ["ham"] * (at // 5)) for at in range(30)]
    assert read_corpus(pd.DataFrame({"id": range(30), "dish": dishes, "label": ["a", "b"] * 15})).columns.flag == "dish"


def test_one_hot_columns_are_classes_and_other_columns_are_refused():
    table = pd.DataFrame({"text": TEXTS[:4], "a": [1, 0, 1, 0], "b": [0, 1, 0, 1], "c": list("uvuv")})
    assert answers(read_corpus(table, ReadOptions(label=["a", "b"]))) == list("abab")
    with pytest.raises(InputError, match="row 1: the column 'c' holds 'u'"):
        read_corpus(table, ReadOptions(label=["a", "c"]))


@pytest.mark.parametrize("stray", [-1, "#N/A"])
def test_a_stray_cell_among_zeros_and_ones_is_named(stray):
    table = pd.DataFrame({"text": TEXTS, "a": [1, 0] * 9, "b": [1, 1, stray, *[0] * 15]})
    with pytest.raises(InputError, match="row 3: the column 'b' holds"):
        read_corpus(table)


def test_kaggles_test_file_lacks_the_columns(tmp_path):
    pd.DataFrame({"id": range(18), "comment": TEXTS, **ticks()}).to_csv(tmp_path / "train.csv", index=False)
    pd.DataFrame({"id": [7, 9], "comment": ["a new text", "one more text"]}).to_csv(tmp_path / "test.csv", index=False)
    assert answers(read_corpus(tmp_path)) == [None, None, *SETS]


def test_label_studio_tells_several_choices_from_a_disagreement(tmp_path):
    def task(*answers):
        return {"data": {"text": "a text"}, "annotations": [{"result": [{"value": {"choices": it}}]} for it in answers]}

    (path := tmp_path / "tasks.json").write_text(json.dumps([task(["a", "b"], ["b", "a"]), task()]))
    assert answers(read_corpus(path, ReadOptions(text="text"))) == [["a", "b"], None]
    path.write_text(json.dumps([task(["a"], ["b"])]))
    with pytest.raises(InputError, match="item 1: it has different answers"):
        read_corpus(path)


def test_more_sets_than_the_limit_on_classes_are_read_and_counted_by_label():
    cells = ["|".join(f"l{bit}" for bit in range(11) if number >> bit & 1) for number in range(1, 2048)]
    found = san_search.inspect(pd.DataFrame({"text": [f"text t{it}x" for it in range(2047)], "tags": cells}))
    assert found["several_labels"] and found["labeled"] == 2047 and set(found["labels"].values()) == {1024}
