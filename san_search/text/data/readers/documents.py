"""Extraction of the records from a JSON document, in the shapes that tools export."""

from typing import Any

from san_search.support.errors import InputError
from san_search.text.data.readers.cells import Disputed, fold
from san_search.text.data.readers.grid import known_headings
from san_search.text.data.readers.names import find_split
from san_search.text.data.readers.options import ReadOptions

#: A cell without a heading is keyed by this prefix and its position.
UNNAMED = "\0"
_SHARED_KEYS = ("split", "domain", "label")


def records_of(document: Any, options: ReadOptions, notes: list[str]) -> list[Any]:
    """Return a document's records, by the first shape that fits. An object that fits none is one record."""
    if isinstance(document, list):
        return _from_list(document, options)
    if not isinstance(document, dict) or not any(isinstance(value, list | dict) for value in document.values()):
        return [document]
    # Beside a list of records, a key such as `split` says something about them all.
    has_records = any(map(_holds_records, document.values()))
    own = [
        key for key, it in document.items() if isinstance(it, str) and not (has_records and fold(key) in _SHARED_KEYS)
    ]
    if _is_task(document) or known_headings(own, options):
        return [document]
    shapes = (shape(document, options, notes) for shape in (_by_split, _pandas_split, _wrapped, _by_column))
    return next((records for records in shapes if records is not None), [document])


def as_record(item: Any) -> Any:
    """Turn a list of cells, or a task of Label Studio, into a flat object. Return anything else unchanged."""
    if isinstance(item, list):
        return {f"{UNNAMED}{at}": cell for at, cell in enumerate(item)}
    return _from_task(item) if isinstance(item, dict) and _is_task(item) else item


def _is_task(item: dict[str, Any]) -> bool:
    return isinstance(item.get("annotations"), list) and isinstance(item.get("data"), dict) and "text" not in item


def _from_task(task: dict[str, Any]) -> dict[str, Any]:
    """Return a Label Studio task's data, with each question's answer by name and also as `label`."""
    answers: dict[str, list[list[Any]]] = {"label": []}
    for annotation in task["annotations"]:
        results = isinstance(annotation, dict) and not annotation.get("was_cancelled") and annotation.get("result")
        for result in results if isinstance(results, list) else ():
            for name in ("label", str(result.get("from_name", "label"))) if (choices := _choices(result)) else ():
                known = answers.setdefault(name, [])
                known += [choices] if sorted(map(str, choices)) not in [sorted(map(str, it)) for it in known] else []
    given = {
        name: Disputed(found) if found[1:] else next(iter(found), None)
        for name, found in answers.items()
        if found or name not in task["data"]
    }
    return {key: task[key] for key in ("id", "data", "annotations") if key in task} | task["data"] | given


def _choices(result: Any) -> list[Any]:
    """Return the answers in a Label Studio result, if it is of a kind that classifies a whole text."""
    match result:
        case {"value": {"choices": list(choices)}}:
            return choices
        case {"value": {"taxonomy": list(paths)}}:
            return [" > ".join(map(str, path)) for path in paths if isinstance(path, list)]
        case {"value": {"rating": int(rating)}}:
            return [rating]
    return []


def _from_list(items: list[Any], options: ReadOptions) -> list[Any]:
    if all(isinstance(item, str) for item in items):
        return [[item] for item in items]
    if all(isinstance(item, list) for item in items) and known_headings(items[0], options) > 1:
        return _with_headings(items[0], items[1:])
    return items


def _with_headings(headings: list[Any], rows: list[Any]) -> list[Any]:
    return [dict(zip(map(str, headings), row, strict=False)) if isinstance(row, list) else row for row in rows]


def _by_split(document: dict[str, Any], options: ReadOptions, notes: list[str]) -> list[Any] | None:
    """Read the shape `{"train": […], "test": […]}`."""
    splits = {
        key: found[0] for key, it in document.items() if isinstance(it, list | dict) and (found := find_split(key))
    }
    if "train" not in splits.values() and len(set(splits.values())) < 2:
        return None
    if unnamed := [other for key in splits for other in _similar_keys(document, key) if other not in splits]:
        raise InputError(f"the rows under {unnamed[0]!r} have no split; call the key train, dev, test or unlabeled")
    _note_ignored(document, list(splits), notes)
    records = [
        (as_record(it), split)
        for key, split in sorted(splits.items())
        for it in records_of(document[key], options, notes)
    ]
    return [
        it | {"split": it.get("split", split)} if isinstance(it, dict) and len(splits) > 1 else it
        for it, split in records
    ]


def _pandas_split(document: dict[str, Any], options: ReadOptions, notes: list[str]) -> list[Any] | None:
    """Read the shape `{"columns": […], "data": [[…], …]}`."""
    match document:
        case {"columns": list(headings), "data": list(rows)}:
            return _with_headings(headings, rows)
    return None


def _wrapped(document: dict[str, Any], options: ReadOptions, notes: list[str]) -> list[Any] | None:
    """Read `{"version": 1, "data": […]}`: the longest list of records and its like, or the only nested value."""
    nested = {key: it for key, it in document.items() if isinstance(it, list | dict)}
    tables = [key for key, it in nested.items() if isinstance(it, list) and it and isinstance(it[0], list | dict)]
    is_column = any(fold(key) in options.headings for key in nested)
    if is_column or (len(nested) > 1 and not tables):
        return None
    key = max(tables or nested, key=lambda key: len(nested[key]))
    if isinstance(inner := nested[key], dict) and not any(isinstance(it, list | dict) for it in inner.values()):
        return None
    keys = _similar_keys(document, key) or [key]
    _note_ignored(document, keys, notes)
    if len(keys) == 1:
        return records_of(document[key], options, notes)
    notes.append(f"joined the rows under {', '.join(map(repr, keys[:10]))}, and put their keys in the column 'key'")
    return [{"key": key} | row if isinstance(row, dict) else row for key in keys for row in map(as_record, nested[key])]


def _similar_keys(document: dict[str, Any], key: str) -> list[str]:
    """Return the keys that hold records with the same fields as those under `key`."""
    fields = {name: it[0].keys() for name, it in document.items() if _holds_records(it)}
    return [name for name, own in fields.items() if own == fields.get(key)]


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _by_column(document: dict[str, Any], options: ReadOptions, notes: list[str]) -> list[Any] | None:
    """Read the shape `{"text": […], "label": […]}`, or pandas' objects of columns or rows, keyed by index."""
    values = list(document.values())
    if all(isinstance(it, list) and len(it) == len(values[0]) for it in values):
        return _with_headings(list(document), [list(row) for row in zip(*values, strict=True)])
    if not all(isinstance(it, dict) for it in values):
        return None
    if all(key.isdecimal() for key in document) or known_headings(list(values[0]), options):
        return values
    return [{key: cells.get(row) for key, cells in document.items()} for row in values[0]]


def _note_ignored(document: dict[str, Any], used: list[str], notes: list[str]) -> None:
    if ignored := [key for key in document if key not in used]:
        notes.append(f"read {', '.join(map(repr, used))} and ignored {', '.join(map(repr, ignored[:10]))}")
