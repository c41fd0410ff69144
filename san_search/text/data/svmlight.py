"""The reader of counts in the svmlight format."""

import codecs
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from san_search.support.errors import InputError
from san_search.text.data import limits


def read_svmlight(path: Path) -> tuple[pa.Table, np.ndarray]:
    """Return a file's `feature_ids` and `counts` columns, and its labels. Indices are kept as they are written."""
    limits.check_bytes(path, path.stat().st_size)
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return _parse(content)
    except (ValueError, OverflowError) as error:
        lines = content.split(b"\n")
        number = bisect_left(range(len(lines)), True, key=lambda count: not _parses(b"\n".join(lines[:count])))
        raise InputError(
            f"{path}, line {number}: {lines[number - 1][:40].decode(errors='replace')!r} is not svmlight; write a "
            f"number for the label, then index:count pairs, with indices ascending from 0 to at most "
            f"{limits.MAX_FEATURE_INDEX:,} and finite counts"
        ) from error


def _parse(content: bytes) -> tuple[pa.Table, np.ndarray]:
    """Parse svmlight lines. Importing scikit-learn's reader would take longer than a whole prediction."""
    lines = pc.split_pattern(pa.array([content], pa.large_binary()), b"\n").flatten()
    lines = pc.replace_substring_regex(lines, rb"#.*|\sqid:\S*", b"").cast(pa.large_string())
    lines = pc.ascii_trim_whitespace(lines)
    words = pc.ascii_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    labels, pairs = pc.list_element(words, 0).cast(pa.float64()).to_numpy(), pc.list_slice(words, 1)
    halves, offsets = pc.split_pattern(pairs.flatten(), ":", max_splits=1), pairs.offsets.to_numpy().astype(np.int64)
    ids = pc.ascii_ltrim(pc.list_element(halves, 0), "+").cast(pa.int32()).to_numpy()
    counts = pc.list_element(halves, 1).cast(pa.float32()).to_numpy()
    ascending = (np.diff(ids) > 0) | (np.diff(pc.list_parent_indices(pairs).to_numpy()) > 0)
    if not (ascending.all() and ((ids >= 0) & (ids <= limits.MAX_FEATURE_INDEX) & np.isfinite(counts)).all()):
        raise ValueError("an index or a count is out of range")
    columns = {"feature_ids": ids, "counts": counts}
    return pa.table({name: pa.LargeListArray.from_arrays(offsets, flat) for name, flat in columns.items()}), labels


def _parses(content: bytes) -> bool:
    try:
        _parse(content)
    except (ValueError, OverflowError):
        return False
    return True
