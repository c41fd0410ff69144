"""Readers of columnar sources: Parquet, Arrow and svmlight files, and tables in memory."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from san_search.support.errors import InputError, cause_of
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import BATCH_ROWS, Batch, Sheet, batched
from san_search.text.data.svmlight import read_svmlight


def open_parquet(path: Path, options: ReadOptions) -> Sheet:
    import pyarrow.parquet as pq

    with _reporting_damage(path, "Parquet"):
        schema = pq.read_schema(path)

    def batches() -> Iterator[pa.RecordBatch]:
        with _reporting_damage(path, "Parquet"), pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield from file.iter_batches(BATCH_ROWS)

    return _sheet(str(path), schema, batches())


def open_arrow(path: Path, options: ReadOptions) -> Sheet:
    """Open an Arrow file, or the Arrow stream that `datasets` saves to disk."""
    with _reporting_damage(path, "Arrow"):
        content = pa.memory_map(str(path)).read_buffer()
        table = (pa.ipc.open_file if content[:6] == b"ARROW1" else pa.ipc.open_stream)(content).read_all()
    return replace(open_table(table), name=str(path))


def open_svmlight(path: Path, options: ReadOptions) -> Sheet:
    content, labels = read_svmlight(path)
    return replace(open_table(content.add_column(0, "label", pa.array(labels))), name=str(path))


def open_table(table: Any) -> Sheet:
    """Open an Arrow table, a pandas or Polars frame, or a `datasets.Dataset`, each recognised by its methods."""
    if hasattr(table, "itertuples"):
        # Not through Arrow, which refuses a column that mixes numbers and words.
        cells = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
        headings = [heading if isinstance(heading, str) else "" for heading in table.columns]
        return Sheet("the table", headings, [pa.string()] * len(headings), batched(enumerate(cells, 1)), unit="row")
    arrow = table
    if hasattr(table, "with_format") and hasattr(table, "num_rows"):
        # Its own table would ignore a shuffle or a filter.
        arrow = table.with_format("arrow")[:].replace_schema_metadata(table.features.arrow_schema.metadata)
    elif hasattr(table, "to_arrow"):
        arrow = table.to_arrow()
    if not isinstance(arrow, pa.Table):
        raise InputError(
            f"cannot read a {type(table).__name__}; give a path, a pandas or Polars DataFrame, an Arrow table, "
            "or a Dataset or DatasetDict"
        )
    return _sheet("the table", arrow.schema, arrow.to_batches(BATCH_ROWS))


def _sheet(name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Sheet:
    """Return a sheet of the batches, with names for the classes that the Hugging Face Hub stores as numbers."""
    classes = _class_names(schema)

    def with_names(batch: Batch) -> Batch:
        named = {at: [_named(cell, names) for cell in batch.cells(at)] for at, names in classes.items()}
        return Batch(batch.numbers, [named.get(at, cells) for at, cells in enumerate(batch.columns)])

    types = [pa.string() if at in classes else kind for at, kind in enumerate(schema.types)]
    return Sheet(name, schema.names, types, map(with_names, _numbered(batches)), unit="row")


def _class_names(schema: pa.Schema) -> dict[int, list[str]]:
    """Return the Hub's class names for each column that has them, by the column's position."""
    try:
        features = dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}
    found = {}
    for at, heading in enumerate(schema.names):
        match features.get(heading):
            case {"names": list(names)} | {"feature": {"names": list(names)}}:
                found[at] = names
    return found


def _named(cell: Any, names: list[str]) -> Any:
    """Return the name of a class number, or None for -1, which stands for no label."""
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    if not isinstance(cell, int) or cell >= len(names):
        return cell
    return names[cell] if cell >= 0 else None


def _numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    start = 1
    for batch in batches:
        if batch.num_rows:
            yield Batch(range(start, start + batch.num_rows), batch.columns)
            start += batch.num_rows


@contextmanager
def _reporting_damage(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as {kind} ({cause_of(error)}); export it again") from error
