import numpy as np
import pytest

from san_search.support.errors import InputError
from san_search.text.data.corpus import SPLITS
from san_search.text.data.readers import ReadOptions, read_corpus, read_task_folder
from tests.helpers import DATA, needs_corpora


def fill(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def test_each_file_is_a_domain_and_some_have_no_labels(tmp_path):
    files = {
        "web.csv": "text,label\nfine,good\n",
        "NA.jsonl": '{"text": "poor", "label": "bad"}\n',
        "mail.txt": "Hello, is it on?\nThanks, it is\n",
        "readme.txt": "About",
        "logo.png": "",
    }
    corpus = read_corpus(fill(tmp_path, files))
    assert corpus.domains == ("mail", "NA", "web")
    assert corpus.table["text"].to_pylist() == ["poor", "Hello, is it on?", "Thanks, it is", "fine"]
    assert corpus.codes("domain").tolist() == [1, 0, 0, 2]
    assert corpus.codes("label").tolist() == [0, -1, -1, 1]
    assert corpus.notes[0].endswith("ignored logo.png, readme.txt")


def test_files_named_after_splits_are_splits(tmp_path):
    corpus = read_corpus(fill(tmp_path, dict.fromkeys(["train.csv", "valid.csv", "test.csv"], "text,label\na,x\n")))
    assert (corpus.domains, corpus.codes("split").tolist()) == (("all",), [2, 0, 1])


@pytest.mark.parametrize(("stem", "domain"), [("{}", "all"), ("shop_{}", "shop"), ("{}-Shop", "Shop")])
def test_a_test_file_stays_test_beside_an_unlabeled_one(tmp_path, stem, domain):
    files = {"test": "text,label\na,x\n", "train": "text,label\nb,x\n", "unlabelled": "text\nc\n"}
    corpus = read_corpus(fill(tmp_path, {f"{stem.format(part)}.csv": rows for part, rows in files.items()}))
    assert (corpus.domains, corpus.codes("split").tolist()) == ((domain,), [2, 0, -1])


def one_row_each(folder, names):
    return fill(folder, {f"{name}.csv": f"text,label\n{name},x\n" for name in names})


@pytest.mark.parametrize(
    ("names", "domains"),
    [
        ({"bus_train": "train", "bus_trial": "dev", "bus_test_annotated": "test"}, ["bus"]),
        ({"2019-T3-train-taskA": "train", "2019-T3_gold_test_taskA_emoji": "test"}, ["2019-T3_taskA"]),
        ({"busTrain_raw": "train", "busVal_raw": "dev", "busTest_raw": "test"}, ["bus_raw"]),
        ({"labeledTrainData": "train", "testData": "test"}, ["labeled"]),
        ({"train": "train", "dev_v2": "dev", "test_with_labels": "test"}, ["all"]),
        ({"bus_train": "train", "bus_held_out": "test"}, ["bus"]),
        ({"bus_train": "train", "tram_test": "test"}, ["bus", "tram"]),
        ({"a_train": "train", "a_test_gold": "test", "b_train": "train", "b_test_v2": "test"}, ["a", "b"]),
        ({"train": "train", "test_bus": "test", "test_tram": "test"}, ["all", "bus", "tram"]),
    ],
)
def test_a_split_is_found_anywhere_in_a_name(tmp_path, names, domains):
    corpus = read_corpus(one_row_each(tmp_path, names))
    assert {row["text"]: SPLITS[row["split"]] for row in corpus.table.to_pylist()} == names
    assert list(corpus.domains) == domains


@pytest.mark.parametrize(
    "names", [["blood_test", "x_ray"], ["clinical_trial", "contest", "restraint"], ["bus_train", "tram_train"]]
)
def test_names_that_only_hold_such_a_word_are_domains(tmp_path, names):
    corpus = read_corpus(one_row_each(tmp_path, names))
    assert (list(corpus.domains), set(corpus.codes("split"))) == (names, {-1})


@pytest.mark.parametrize("names", [["bus_final", "bus_train"], ["bus", "bus_test"], ["bullet_train", "ferry"]])
def test_half_a_split_is_a_question(tmp_path, names):
    with pytest.raises(InputError, match=r"is named like a split.*--domain file"):
        read_corpus(one_row_each(tmp_path, names))
    assert list(read_corpus(tmp_path, ReadOptions(domain="file")).domains) == names


def test_domain_file_overrules_names_of_splits(tmp_path):
    corpus = read_corpus(one_row_each(tmp_path, ["blood_test", "bullet_train"]), ReadOptions(domain="file"))
    assert (corpus.domains, set(corpus.codes("split"))) == (("blood_test", "bullet_train"), {-1})


def test_a_test_file_beside_files_without_a_split_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"shop.csv, line 2: a labelled row with no split"):
        read_corpus(fill(tmp_path, dict.fromkeys(["shop.csv", "test.csv"], "text,label\na,x\n")))


@pytest.mark.parametrize(("rows", "dev"), [(1200, 200), (20, 4)])
def test_dev_is_the_end_of_a_task_file(tmp_path, rows, dev):
    files = {"toys.task.train": "1\tgood\n" * rows, "toys.task.test": '0\t"bad\n', "toys.task.unlabel": "so\tso\n"}
    corpus = read_corpus(fill(tmp_path, files))
    assert corpus.domains == ("toys",)
    assert corpus.codes("split").tolist() == [2] + [0] * (rows - dev) + [1] * dev + [-1]
    assert corpus.table["text"].take([0, rows + 1]).to_pylist() == ['"bad', "so\tso"]


def test_a_declared_encoding_keeps_a_broken_line(tmp_path):
    (tmp_path / "dvd.task.test").write_bytes(b"1\tcaf\xc3\xa9\n0\tclich\xef\xbf !\n")
    corpus = read_task_folder(tmp_path, "mine", lambda path: "utf-8")
    assert corpus.table["text"].to_pylist() == ["café", "clich\ufffd !"]
    assert "dvd.task.test, line 2: replaced" in corpus.notes[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": "x"}, "holds no data files"),
        ({"a.csv": "text,label\na,x\n", "b.svmlight": "1 0:1\n"}, "keep one kind"),
        ({"a.csv": "text,label\na,x\n", "b.csv": "text,mood\na,x\n"}, "b.csv: it lacks the label column"),
        ({"a.csv": "text,label,split\na,x,dev\n", "b.csv": "text,label\na,x\n"}, "b.csv, line 2: .* no split"),
    ],
)
def test_bad_folders(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(fill(tmp_path, files))


def test_a_missing_path(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_corpus(tmp_path / "gone.csv")


@needs_corpora
def test_sentences_need_no_flags():
    corpus = read_corpus(DATA / "sentences")
    assert np.bincount(corpus.codes("domain")).tolist() == [1000] * 3
    assert np.bincount(corpus.codes("label")).tolist() == [1500] * 2


@needs_corpora
def test_fdu_mtl():
    corpus = read_task_folder(DATA / "fdu-mtl", "fdu-mtl", lambda p: "cp1252" if p.name[:3] == "MR." else "utf-8")
    assert (len(corpus.domains), corpus.labels) == (16, ("0", "1"))
    assert np.bincount(corpus.codes("split") + 1).tolist() == [30475, 22180, 3200, 6400]
    with pytest.raises(InputError, match=r"dvd\.task\.train, line 905"):
        read_corpus(DATA / "fdu-mtl")
