"""Loading of a corpus from whatever the user names as data."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data import demo
from san_search.text.data.cache import cached
from san_search.text.data.corpus import Corpus
from san_search.text.data.download import checksums, corpus_folder
from san_search.text.data.readers import ReadOptions, read_corpus, read_task_folder
from san_search.text.data.svmlight import read_svmlight
from san_search.text.data.target import Target

BUILT_IN = ("demo", "amazon", "fdu-mtl")
AMAZON_DOMAINS = ("books", "dvd", "electronics", "kitchen")
#: Above this much text, finding the near-copies is slow enough to be worth caching.
_MANY_BYTES = 5 * 10**6


def load_corpus(data: Any, options: ReadOptions | None = None, cache: Path | None = None) -> Corpus:
    """Read a built-in corpus, a file, a folder, a pandas, Polars or Arrow table, or a Dataset or DatasetDict."""
    options = options or ReadOptions()
    if not is_built_in(data):
        if isinstance(data, str | Path) and not Path(data).expanduser().exists():
            raise InputError(f"{data}: no such file or folder; the built-in corpora are {', '.join(BUILT_IN)}")
        corpus = read_corpus(data, options)
        # Presets know the built-in corpora by name, and a user's folder may be called the same.
        corpus = corpus.described(name=f"./{corpus.name}") if corpus.name in BUILT_IN else corpus
        return _with_cached_near_copies(corpus, cache)
    if replace(options.of_columns, label_separator=None) != ReadOptions():
        raise InputError(f"{data} is built in, and takes no --text, --label, --domain or other flag on reading files")
    if data == "demo":
        return demo.demo_corpus()
    folder = corpus_folder(data)
    read = _read_amazon if data == "amazon" else _read_fdu_mtl
    corpus = _cached_corpus(cache, ("rows", "sealed", checksums(data)), lambda: read(folder))
    return _with_cached_near_copies(corpus, cache)


def is_built_in(data: Any) -> bool:
    return isinstance(data, str) and data in BUILT_IN


def _cached_corpus(cache: Path | None, key: tuple[object, ...], read: Callable[[], Corpus]) -> Corpus:
    def build() -> pa.Table:
        corpus = read()
        names = [corpus.name, corpus.domains, corpus.labels, corpus.notes]
        return corpus.table.replace_schema_metadata({"names": json.dumps(names)})

    table = cached(cache, key, build)
    name, domains, labels, notes = json.loads(table.schema.metadata[b"names"])
    return Corpus(name, table, tuple(domains), Target(tuple(labels)), tuple(notes))


def _with_cached_near_copies(corpus: Corpus, cache: Path | None) -> Corpus:
    if cache and corpus.is_text and corpus.table["text"].nbytes > _MANY_BYTES:
        table = cached(cache, ("near-copies", corpus.checksum), lambda: pa.table({"set": corpus.near_copy_groups}))
        vars(corpus)["near_copy_groups"] = table["set"].to_numpy()
    return corpus


def _read_amazon(folder: Path) -> Corpus:
    """Read Amazon. Its `_test` files are the papers' unlabeled rows, whose labels are sealed from training."""
    tables = []
    for domain, name in enumerate(AMAZON_DOMAINS):
        for part in ("train", "test"):
            table, labels = read_svmlight(folder / f"{name}_{part}.svmlight")
            rows = len(table)
            known, none = pa.array((labels > 0).astype(np.int32)), pa.nulls(rows, pa.int32())
            columns = {
                "domain": pa.array(np.full(rows, domain, np.int32)),
                "label": known if part == "train" else none,
                "sealed_label": none if part == "train" else known,
                "split": pa.nulls(rows, pa.int8()),
            }
            tables.append(pa.table(columns | {column: table[column] for column in table.column_names}))
    return Corpus("amazon", pa.concat_tables(tables), AMAZON_DOMAINS, Target((-1, 1)))


def _read_fdu_mtl(folder: Path) -> Corpus:
    return read_task_folder(folder, "fdu-mtl", lambda path: "cp1252" if path.name.startswith("MR.") else "utf-8")
