"""Readers of text without quoting: fastText's lines, lines with a given separator, and a file for each text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from san_search.support.errors import InputError
from san_search.text.data.readers.cells import fold
from san_search.text.data.readers.decoding import read_texts
from san_search.text.data.readers.grid import known_headings
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import Row, Sheet, batched

#: Labels at the start or the end of a line. One that a comma or a quote touches is a cell of a CSV file.
_FASTTEXT = re.compile(r'^\s*(?:__label__[^\s,;|"]+(?:\s+(?:,\s)?|$))+|(?:\s__label__[^\s"]+)+\s*$')


def is_fasttext(head: list[str]) -> bool:
    first = next(filter(str.strip, head), "")
    return "__label__" in first and bool(_FASTTEXT.search(first)) and first.count("\t") <= first.count("__label__")


def open_fasttext(path: Path, lines: Iterable[str], notes: list[str]) -> Sheet:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if match := _FASTTEXT.search(line):
                labels = re.findall(r"__label__(\S+)", match[0])
                text = line[: match.start()] + line[match.end() :]
                yield number, [labels[0] if len(labels) == 1 else labels, text.strip()]
            elif line.strip():
                yield number, [None, line.strip()]

    return Sheet(str(path), ["label", "text"], [pa.string()] * 2, batched(rows()), notes)


def open_lines(path: Path, lines: Iterable[str], notes: list[str]) -> Sheet:
    """Open a file in which each line is one text, whatever it holds."""
    rows = ((number, [line.strip()]) for number, line in enumerate(lines, 1) if line.strip())
    return Sheet(str(path), [""], [pa.string()], batched(rows), notes)


def open_texts(folder: Path, files: Sequence[Path], options: ReadOptions) -> Sheet:
    """Open files that each hold one text. A row's number is its file's position from 1."""
    notes: list[str] = []
    rows = ((number, [text]) for number, text in enumerate(read_texts(files, options.encoding, notes), 1))
    return Sheet(str(folder), ["text"], [pa.string()], batched(rows), notes, "file")


def cut_rows(path: Path, lines: Iterable[str], head: list[str], separator: str, options: ReadOptions) -> Iterator[Row]:
    """Split lines at a separator that the text may contain too. The text is what the other cells leave over."""
    sample = [line.strip().split(separator) for line in head if line.strip()]
    before, after = _cells_around_text(sample, separator, options)
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\n").split(separator) if separator.strip() else line.strip().split(separator)
        end = len(cells) - after
        if end > before:
            yield number, [*cells[:before], separator.join(cells[before:end]), *cells[end:]]
        elif line.strip():
            raise InputError(f"{path}, line {number}: too few {separator!r} to tell the cells apart; check --separator")


def _cells_around_text(rows: list[list[str]], separator: str, options: ReadOptions) -> tuple[int, int]:
    """Return how many cells stand before the text and how many after it.

    The header decides. Without one, the text is the longest column if all lines have as many cells, and otherwise the
    label is at the end whose values repeat.
    """
    if not rows:
        return 0, 0
    width = len(rows[0])
    if known_headings(rows[0], options) > 1:
        headings, wanted = [fold(cell) for cell in rows[0]], fold(str((options.given("text") or ["text"])[-1]))
        text = headings.index(wanted) if wanted in headings else width - 1
    elif separator.strip() and all(len(row) == width > 2 for row in rows):
        text = max(range(width), key=lambda at: sum(len(row[at]) for row in rows))
    else:
        first, last = ((len({row[at] for row in rows}), sum(len(row[at]) for row in rows)) for at in (0, -1))
        label_first = first <= last if options.label is None else str(options.label) == "1"
        return (1, 0) if label_first else (0, 1)
    return text, width - text - 1
