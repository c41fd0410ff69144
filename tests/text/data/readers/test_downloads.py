"""Data sets as they are downloaded and exported: the same rows as a clean table, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import tempfile
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.corpus import SPLITS
from san_search.text.data.readers import ReadOptions, read_corpus
from san_search.text.data.readers.sources import list_files
from san_search.text.data.splits import SplitSettings, check_trainable, split_corpus

KINDS = {"rain": "Showers reach", "sun": "Clear skies over", "wind": "Gusts, some strong, hit"}
ROWS = [(f"{KINDS[label]} valley {n}", label) for n, label in enumerate(list(KINDS) * 12)]
TRAIN, TEST = ROWS[:24], ROWS[24:]


def rows(pairs, split=None):
    return [(text, label, split) for text, label in pairs]


def hidden(pairs):
    return [(text, None) for text, _ in pairs]


WHOLE, SPLIT = rows(ROWS), rows(TRAIN, "train") + rows(TEST, "test")
HIDDEN_TEST = rows(TRAIN, "train") + rows(hidden(TEST), "test")


def frame(pairs, columns=("text", "label")):
    return pd.DataFrame(pairs, columns=list(columns))


def csv(pairs, columns=("text", "label"), **how):
    return frame(pairs, columns).to_csv(index=False, **how)


def lines(pattern, pairs=ROWS):
    return "".join(pattern.format(text=text, label=label) + "\n" for text, label in pairs)


def records(pairs=ROWS):
    return frame(pairs).to_dict("records")


def jsonl(items):
    return "\n".join(map(json.dumps, items))


def hub_table(pairs):
    numbers = [list(KINDS).index(label) if label else -1 for _, label in pairs]
    info = {"info": {"features": {"label": {"names": list(KINDS), "_type": "ClassLabel"}}}}
    return pa.table({"text": [text for text, _ in pairs], "label": numbers}, metadata={"huggingface": json.dumps(info)})


def hub(pairs):
    pq.write_table(hub_table(pairs), file := io.BytesIO())
    return file.getvalue()


def texts(pairs, under="", suffix=".txt"):
    return {f"{under}{label or '.'}/{n}{suffix}": text for n, (text, label) in enumerate(pairs)}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return file.getvalue()


def task(text, *choices, **annotation):
    result = [{"from_name": "sky", "type": "choices", "value": {"choices": list(choices)}}]
    return {"id": 3, "data": {"body": text}, "annotations": [{"result": result, **annotation}] if choices else []}


def write(path, content):
    if isinstance(content, dict):
        for name, each in content.items():
            write(path / name, each)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))
    return path


@pytest.fixture
def read(tmp_path):
    return lambda name, content, **options: read_corpus(write(tmp_path / name, content), ReadOptions(**options))


def check(corpus, expected):
    found = [
        (row["text"], dict(enumerate(corpus.labels)).get(row["label"]), dict(enumerate(SPLITS)).get(row["split"]))
        for row in corpus.table.to_pylist()
    ]
    assert sorted(found, key=str) == sorted(expected, key=str)
    assert len(corpus.domains) == 1


FILES = {
    "hub.parquet": hub(ROWS),
    "hub.bin": hub(ROWS),
    "fasttext.train": lines("__label__{label} {text}"),
    "fasttext-last.txt": lines("{text}\t__label__{label}"),
    "fasttext-comma.txt": lines("__label__{label} , {text}"),
    "NoSuffix": lines("{label}\t{text}"),
    "records.data": jsonl(records()),
    "rows.csv.gz": gzip.compress(csv(ROWS).encode("utf-16")),
    "rows.jsonl.bz2": bz2.compress(jsonl(records()).encode()),
    "rows.xz": lzma.compress(csv(ROWS).encode()),
    "one.zip": zipped({"inner/rows.csv": csv(ROWS), "__MACOSX/inner/._rows.csv": "\0", "inner/README": "About"}),
    "classes.tar.gz": tarred(texts(ROWS, "./weather/")),
    "spare-columns.csv": "v1,v2,,\n" + lines('{label},"{text}",,').replace('5",,', '5",x,y', 1),
    "quotes.csv": csv(ROWS, quotechar="'"),
    "all-quoted.tsv": csv(ROWS, quotechar="'", quoting=1, sep="\t"),
    "printed-lists.csv": csv([(text, [label]) for text, label in ROWS]),
    "doccano.jsonl": jsonl({"id": 1, "text": text, "label": [label], "Comments": []} for text, label in ROWS),
    "studio.json": json.dumps([task(*row) for row in ROWS]),
    "wrapped.json": json.dumps({"about": {"year": 2020}, "tags": ["x"], "items": records()}, indent=1),
    "by-year.json": json.dumps({"2019": records(TRAIN), "2020": records(TEST), "tags": [{"name": "x"}]}),
    "by-class.json": json.dumps({kind: [{"text": text} for text, its in ROWS if its == kind] for kind in KINDS}),
    "columns-of-lists.json": json.dumps(frame(ROWS).to_dict("list")),
    "header-row.json": json.dumps([("text", "label"), *ROWS]),
    "pairs.jsonl": jsonl(ROWS),
    **{f"{it}.json": frame(ROWS).to_json(orient=it) for it in ("columns", "index", "split", "table", "values")},
}


@pytest.mark.parametrize("name", FILES)
def test_files(read, name):
    check(read(name, FILES[name]), WHOLE)


TABLES = {"train.csv": csv(TRAIN), "test.csv": csv(TEST)}
KAGGLE = {
    "train.csv": csv([(n, "x", *row) for n, row in enumerate(TRAIN)], ("id", "place", "text", "target")),
    "test.csv": csv([(n, "x", text) for n, (text, _) in enumerate(TEST)], ("id", "place", "text")),
    "sample_submission.csv": "id,target\n1,sun\n",
}
SHARDS = {"data/train-00000-of-00002.parquet": hub(TRAIN[:9]), "data/train-00001-of-00002-1f.parquet": hub(TRAIN[9:])}
SIDE_FILES = {"label_map.json": '{"rain": 0}', "weather.txt": "rain\nsun\n", "classes.txt": "Heavy rain\nSome sun\n"}
FOLDERS = {
    "shards": (SHARDS | {"data/test-00000-of-00001.parquet": hub(TEST), "dataset_infos.json": "{}"}, SPLIT),
    "shards of one split": (SHARDS, rows(TRAIN)),
    "shards under splits": ({"default/train/0000.parquet": hub(TRAIN), "default/test/0000.parquet": hub(TEST)}, SPLIT),
    "hidden test": ({"train.parquet": hub(TRAIN), "test.parquet": hub(hidden(TEST))}, HIDDEN_TEST),
    "hidden test in CSV": (TABLES | {"test.csv": csv([(text, -1) for text, _ in TEST])}, HIDDEN_TEST),
    "kaggle": (KAGGLE | {"my_submission.csv": "id,target\n1,sun\n2,sun\n"}, HIDDEN_TEST),
    "side files": (TABLES | SIDE_FILES | {"meta.json": '{"name": "The sky", "about": "Its moods"}'}, SPLIT),
    "eval as dev": ({"train.csv": csv(TRAIN), "eval.csv": csv(TEST)}, rows(TRAIN, "train") + rows(TEST, "dev")),
    "eval as test": (
        {"trainset.csv": csv(TRAIN[3:]), "validate.csv": csv(TRAIN[:3]), "eval.csv": csv(TEST)},
        rows(TRAIN[:3], "dev") + SPLIT[3:],
    ),
    "suffixes as splits": ({"sky.train": csv(TRAIN), "sky.test": csv(TEST), "readme": "About"}, SPLIT),
    "some compressed": ({"train.csv.gz": gzip.compress(csv(TRAIN).encode()), "test.csv": csv(TEST)}, SPLIT),
    "beside its archive": (
        TABLES | {"all.zip": zipped(TABLES), "test.csv.zip": zipped({"test.csv": csv(TEST)})},
        SPLIT,
    ),
    "archives in an archive": ({"a.zip": zipped({f"{n}.zip": zipped({n: it}) for n, it in TABLES.items()})}, SPLIT),
    "keyed": ({"a.json": json.dumps({"train": TRAIN, "test": TEST})}, SPLIT),
    "classes": (texts(ROWS) | {"sources.txt": "About the texts"}, WHOLE),
    "classes without suffixes": (texts(TRAIN, "news-train/", "") | texts(TEST, "news-test/", ""), SPLIT),
    "classes and loose test texts": (texts(TRAIN, "train/") | texts(hidden(TEST), "test/"), HIDDEN_TEST),
    "classes and unlabeled texts": (
        texts(TRAIN, "train/") | texts(TEST, "test/") | {"train/unsup/1.txt": "A\nB", "train/urls.txt": "a\nb"},
        [*SPLIT, ("A\nB", None, None)],
    ),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_folders_and_their_listed_files(read, tmp_path, name):
    files, expected = FOLDERS[name]
    check(corpus := read("set", files), expected)
    needed = {file.relative_to(tmp_path / "set"): file.read_bytes() for file in list_files(tmp_path / "set", [])}
    assert read("copy", needed).checksum == corpus.checksum


def test_a_table_is_not_displaced_by_subfolders_or_taken_for_a_side_file(read):
    files = {"labels.csv": csv(TRAIN, ("review", "label")), "development.csv": csv(TEST)} | texts(ROWS, "old-")
    corpus = read("set", files)
    assert (corpus.domains, len(corpus.table)) == (("development", "labels"), 36)


@pytest.mark.parametrize("name", ["{}.txt", "weather.{}"])
def test_a_file_for_each_class(read, name):
    files = {name.format(kind): lines("{text}", [row for row in ROWS if row[1] == kind]) for kind in KINDS}
    check(read("set", files, label="file"), WHOLE)
    with pytest.raises(InputError, match="give --label file"):
        check_trainable(corpus := read("set", files), split_corpus(corpus, SplitSettings()))


def test_classes_may_be_called_like_splits(read):
    pairs = [("A course", "training"), ("A release", "development"), ("An offer", "sales")]
    check(read("set", texts(pairs)), rows(pairs))


def test_a_file_for_each_class_under_each_split(read):
    parts = {"train": TRAIN, "test": TEST}
    files = {
        f"{it}/{kind}.txt": lines("{text}", [r for r in parts[it] if r[1] == kind]) for it in parts for kind in KINDS
    }
    check(read("set", files, label="file"), SPLIT)


def test_a_column_called_file_is_still_a_column(read):
    check(read("set", {"a.csv": csv(ROWS, ("text", "File"))}, label="file"), WHOLE)


@pytest.mark.parametrize(
    ("pattern", "separator"),
    [("{label} {text}", " "), ("{text}@{label}", "@"), ("{label}::{text}", "::"), ("{label}, {text}", ",")],
)
def test_a_note_names_the_separator_that_finds_the_labels(read, pattern, separator):
    pairs = [(text + f" {separator} a" * (n % 3), label) for n, (text, label) in enumerate(ROWS)]
    assert read("a.txt", lines(pattern, pairs)).notes[-1].endswith(f"--separator {separator!r}")
    check(read("a.txt", lines(pattern, pairs), separator=separator), rows(pairs))


def test_a_given_separator_with_a_header_or_more_columns(read):
    check(read("a.txt", "text label\n" + lines("{text} {label}"), separator="space"), WHOLE)
    check(read("a.txt", lines("7 ~ {text} ~ {label}"), separator=" ~ ", label=3), WHOLE)
    assert not any("--separator" in note for note in read("a.txt", lines("The {text}")).notes)


def test_flags_name_nested_fields(read):
    items = [{"doc": {"Body": text}, "votes": [{"tag": label}]} for text, label in ROWS]
    check(read("a.jsonl", jsonl(items), text="doc.body", label="votes.tag"), WHOLE)
    check(read_corpus(pa.Table.from_pylist(items), ReadOptions("doc.Body", "votes.0.tag")), WHOLE)
    check(read("a.json", FILES["studio.json"], text="data.body", label="sky"), WHOLE)


def test_tasks_that_were_skipped_or_not_done_are_unlabeled(read):
    tasks = [task("One is done", "sun"), task("Two is not"), task("Three is skipped", "rain", was_cancelled=True)]
    assert read("a.json", json.dumps(tasks)).codes("label").tolist() == [0, -1, -1]


def test_a_json_document_may_be_longer_than_a_line_may(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100)
    check(read("a.json", json.dumps(records()) + "\n"), WHOLE)


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("1.1 1.10 2.1", ("1.1", "1.10", "2.1")),
        ("1 1.0 1.1 1.10", ("1", "1.0", "1.1", "1.10")),
        ("1 1.0 1.0.1", ("1", "1.0", "1.0.1")),
        ("1 1.0 1.00 1.5", ("1", "1.5")),
    ],
)
def test_numbers_are_one_label_unless_they_are_codes(read, written, labels):
    assert read("a.csv", csv([("a", label) for label in written.split()])).labels == labels


@pytest.mark.parametrize(
    ("labels", "noted"),
    [
        (["sun", "sun, wind"], True),
        (["sun|wind", "wind|rain"], True),
        (["sun", "wind", "sun wind"], True),
        (["0", "[0, 4]"], True),
        (["drama, comedy", "drama, war"], True),
        (["good", "very good", "bad"], False),
        (["Lyon, France", "Nice, France"], False),
        (["C", "C#"], False),
    ],
)
def test_several_labels_in_a_cell_are_noted(read, labels, noted):
    corpus = read("a.csv", csv([("a", label) for label in labels]))
    assert any("several labels" in note for note in corpus.notes) == noted


@pytest.mark.parametrize(
    ("encoding", "name", "text"),
    [
        ("gbk", "gb18030", "今天下雨了，明天天气会很好"),
        ("cp1251", "cp1251", "Завтра будет тепло и солнечно"),
        ("shift_jis", "shift_jis", "明日は晴れて、とても暖かいでしょう"),
        ("cp1252", "cp1252", "Demain, l’été sera très chaud à Orléans"),
        ("cp1252", "cp1252", "It’s warm"),
    ],
)
def test_the_encoding_is_found_and_named(read, encoding, name, text):
    pairs = [(f"{text} {n}", label) for n, (_, label) in enumerate(ROWS)]
    folder = {file: each.encode(encoding) for file, each in texts(pairs).items()}
    for corpus in read("a.csv", csv(pairs).encode(encoding)), read("set", folder):
        check(corpus, rows(pairs))
        assert any(name in note for note in corpus.notes)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.jsonl", '{"text": "a", "label": {"id": 1}}', {}, "--label label.id"),
        ("a.jsonl", '{"doc": {"a": "b c"}}', {"text": "doc.b"}, "no column 'doc.b'"),
        ("a.txt", "a b@x\nc d\n", {"separator": "@"}, "line 2: too few '@'"),
        ("a.txt", "a b\n", {"separator": ""}, "--separator needs"),
        ("a.csv", "text,label\né,x\n".encode() + b"\xe9,y\n", {}, "line 3: bytes that are not utf-8"),
        ("a.dat", b"\x7fELF\0\0", {}, "save it as .csv"),
        ("a.csv.gz", gzip.compress(csv(ROWS).encode())[:-20], {}, "cannot unpack"),
        ("a.zip", "no archive", {}, "cannot unpack"),
        ("a.zip", zipped({"in/b.csv": "text,label\na,b,c\n"}), {}, r"a\.zip/in/b\.csv, line 2"),
        ("set", {"en/train.csv": csv(ROWS), "de/train.csv": csv(ROWS)}, {}, "one of its subfolders: de, en"),
        ("a.json", json.dumps({"train": records(), "extra": records()}), {}, "a.json: .* 'extra' have no split"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_named(read, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(name, content, **options)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.tgz"])
def test_the_size_limit_counts_what_is_unpacked(read, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    big = b"text\n" + b"a\n" * 5000
    packed = {"a.csv.gz": gzip.compress(big), "a.zip": zipped({"a.csv": big}), "a.tgz": tarred({"a.csv": big})}
    with pytest.raises(InputError, match="unpacks to over"):
        read(name, packed[name])


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_an_archive_leaves_no_file_behind_even_outside_its_folder(read, tmp_path, monkeypatch, name, pack):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    check(read(name, pack({"../../rows.csv": csv(ROWS)})), WHOLE)
    assert not list((tmp_path / "temp").iterdir())


def test_tables_by_split():
    check(read_corpus({"train": hub_table(TRAIN), "test": frame(TEST)}), SPLIT)
    with pytest.raises(InputError, match="'text' is no split"):
        read_corpus({"text": ["a"], "label": ["b"]})


def test_polars():
    polars = pytest.importorskip("polars")
    check(read_corpus(polars.DataFrame(records()).cast({"label": polars.Categorical})), WHOLE)


def test_hugging_face_datasets(tmp_path):
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_list(records()).class_encode_column("label").shuffle(seed=0)
    check(read_corpus(whole), WHOLE)
    keep = {"train": TRAIN, "test": TEST}
    parts = datasets.DatasetDict({k: whole.filter(lambda row, k=k: row["text"] in dict(keep[k])) for k in keep})
    check(read_corpus(parts), SPLIT)
    parts.save_to_disk(tmp_path / "saved")
    check(read_corpus(tmp_path / "saved"), SPLIT)
    whole.to_parquet(tmp_path / "a.parquet")
    check(read_corpus(tmp_path / "a.parquet"), WHOLE)


def tasks(value):
    results = ([{"result": [{"from_name": "kind", "value": value(label)}]}] for _, label in ROWS)
    return json.dumps(
        [{"data": {"text": text}, "annotations": it} for (text, _), it in zip(ROWS, results, strict=True)]
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.zip": zipped(texts(TRAIN)), "test.zip": zipped(texts(TEST))}, SPLIT),
        ({"train.zip": zipped({"data.csv": csv(TRAIN)}), "test.csv": csv(TEST)}, SPLIT),
        ({"train_0.csv": csv(TRAIN[:12]), "train_1.csv": csv(TRAIN[12:]), "test_0.csv": csv(TEST)}, SPLIT),
        ({"requirements.txt": "numpy\npandas\n", "data/train.csv": csv(TRAIN), "data/test.csv": csv(TEST)}, SPLIT),
        ({"classes.csv": "name\nrain\nsun\n", **texts(TRAIN, "train/"), **texts(TEST, "test/")}, SPLIT),
        ({"a.json": json.dumps({"split": "train", "data": records()})}, WHOLE),
        ({"a.json": tasks(lambda label: {"taxonomy": [[label]]})}, WHOLE),
    ],
)
def test_what_stands_beside_the_rows_does_not_change_them(tmp_path, files, expected):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = read_corpus(tmp_path)
    check(corpus, expected)
    assert len(corpus.domains) == 1


def test_texts_to_label_are_no_side_file(tmp_path):
    (tmp_path / "shop.csv").write_text(csv(TRAIN))
    (tmp_path / "to_label.txt").write_text(lines("{text} and the hills around it", TEST))
    assert len(read_corpus(tmp_path).table) == len(ROWS)
