"""The reader of CSV and TSV files, which detects their separator and their quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from san_search.support.errors import InputError
from san_search.text.data import limits
from san_search.text.data.readers.decoding import choose_encoding, read_lines
from san_search.text.data.readers.grid import SAMPLE_ROWS, known_headings, named_header, open_grid
from san_search.text.data.readers.lines import cut_rows, is_fasttext, open_fasttext, open_lines
from san_search.text.data.readers.options import ReadOptions, is_file
from san_search.text.data.readers.sheet import Row, Sheet

SEPARATORS = "\t,;|"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def open_delimited(path: Path, options: ReadOptions) -> Sheet:
    """Open a text file. Formats without quoting, such as fastText's, are passed to the readers in `lines`."""
    notes: list[str] = []
    encoding = choose_encoding(path, options.encoding, notes)
    lines = partial(read_lines, path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    head = list(islice(lines(), SAMPLE_ROWS))
    if "\0" in "".join(head[:1]):
        raise InputError(
            f"{path}, line 1: zero bytes, so this is not {encoding} text; name its encoding with --encoding"
        )
    given = _given_separator(options)
    if given and _occurs_in_texts(given, head, options):
        return open_grid(str(path), cut_rows(path, lines(), head, given, options), options, notes)
    if not given and is_fasttext(head):
        return open_fasttext(path, lines(), notes)
    declared = re.fullmatch(r'"?sep=([^"\n])"?\s*', "".join(head[:1]), re.IGNORECASE)  # Excel's hint
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    separator = given or (declared[1] if declared else _separator(head, usual, options))
    dialect = _dialect(head[bool(declared) :], separator)
    has_cells = given or options.header or options.text or path.suffix.lower() in (".csv", ".tsv")
    if is_file(options.label) and not has_cells and named_header(_parsed(head, dialect), options) is None:
        return open_lines(path, lines(), notes)
    headed = bool(options.header or known_headings(head[:1], options))
    if dialect["quotechar"] == "'":
        notes.append(f"{path}: took single quotes to enclose cells")
    elif separator == "\t" and (stray := _stray_quote(lines(), headed)):
        dialect["quoting"] = csv.QUOTE_NONE
        notes.append(f"{path}: quotes are kept as part of the text, since those on line {stray} do not enclose a cell")
    return open_grid(str(path), islice(_rows(path, lines(), dialect, head), bool(declared), None), options, notes)


def _given_separator(options: ReadOptions) -> str | None:
    if options.separator is None:
        return None
    if not options.separator or "\n" in options.separator:
        raise InputError("--separator needs a column separator, such as ';', '@', space or tab")
    return _NAMED_SEPARATORS.get(options.separator.lower(), options.separator)


def _occurs_in_texts(separator: str, head: list[str], options: ReadOptions) -> bool:
    """Return whether the texts may contain the separator unquoted.

    That is assumed of an unusual separator. For a usual one, the evidence is rows of varying width and no header.
    """
    if separator not in list(SEPARATORS):
        return True
    rows = _parsed(head, _dialect(head, separator))
    is_ragged = len(set(map(len, rows))) > 1 and named_header(rows, options) is None
    return is_ragged and not any(_encloses('"', separator, head))


def _encloses(quote: str, separator: str, head: list[str]) -> list[bool]:
    """Return for each non-empty line whether it has a cell between these quotes."""
    edge = re.escape(separator)
    cell = re.compile(rf"(?:^|{edge} ?){quote}[^{quote}]*(?:(?:\\|{quote}){quote}[^{quote}]*)*{quote}(?:{edge}|$)")
    return [bool(cell.search(line)) for line in head if line.strip()]


def _dialect(head: list[str], separator: str) -> dict[str, Any]:
    lines = [line for line in head if separator in line.rstrip()]
    spaced = bool(lines) and all(separator + " " in line for line in lines)
    spaced |= any(f'{separator} "' in line for line in lines[:1])
    double = {"delimiter": separator, "skipinitialspace": spaced, "quotechar": '"'}
    single = double | {"quotechar": "'", "escapechar": "\\" if any("\\'" in line for line in head) else None}
    return single if _has_single_quotes(head, single, double) else double


def _has_single_quotes(head: list[str], single: dict[str, Any], double: dict[str, Any]) -> bool:
    """Return whether single quotes enclose a cell on every line, or are needed to give all rows one width."""
    if not any(enclosed := _encloses("'", single["delimiter"], head)):
        return False
    widths, usual = ([len(row) for row in _parsed(head, it)] for it in (single | {"strict": True}, double))
    if len(set(widths)) != 1 or widths[0] < 2:
        return False
    return all(enclosed) or (widths != usual and not any(_encloses('"', single["delimiter"], head)))


def _parsed(head: list[str], dialect: dict[str, Any]) -> list[list[str]]:
    try:
        return [row for row in csv.reader(head, **dialect) if "".join(row).strip()]
    except csv.Error:
        return []


def _separator(head: list[str], usual: str, options: ReadOptions) -> str:
    """Return the separator that reveals a header, or else the one that gives most rows the same width."""

    def score(separator: str) -> tuple[int, float, bool, bool]:
        rows = _parsed(head, _dialect(head, separator))
        if (header := named_header(rows, options)) is not None:
            return known_headings(rows[header], options), len(rows[header]) > 1, separator == usual, False
        widths = Counter(len(row) for row in rows if len(row) > 1)
        share = max(widths.values(), default=0) / max(len(rows), 1)
        in_prose = not any(re.search(rf"[{separator}]\S", line) for line in head)
        if separator not in (usual, "\t") and (share < 0.7 or in_prose):
            share = 0
        return 0, share, separator == "\t" and share > 0, separator == usual

    return max(SEPARATORS, key=score)


def _stray_quote(lines: Iterable[str], lone_heading: bool) -> int | None:
    """Return the first line of a TSV file which shows that its cells are not quoted.

    The quote on such a line is malformed, or it pairs with a later one and would join whole rows into one cell. In a
    list of texts, lines without a tab count as whole rows, unless the list has a heading, as it does when a program
    that quotes wrote it.
    """
    tabs: list[int] = []

    def counted() -> Iterator[str]:
        for line in lines:
            tabs.append(line.count("\t"))
            yield line

    reader = csv.reader(counted(), delimiter="\t", strict=True)
    try:
        for row in reader:
            if len(tabs) > 1 and tabs[0] == tabs[-1] >= max(len(row) - 1, lone_heading):
                return reader.line_num - len(tabs) + 1
            tabs.clear()
    except csv.Error:
        return reader.line_num - len(tabs) + 1
    return None


def _rows(path: Path, lines: Iterable[str], dialect: dict[str, Any], head: list[str]) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True, **dialect)
    known = {(at, cell) for row in _parsed(head, dialect) for at, cell in enumerate(row) if cell.strip()}
    advice = f"enclose the whole cell in quotes, and write a quote inside it as {dialect['quotechar'] * 2}"
    number = 1
    try:
        for row in reader:
            if reader.line_num > number and _swallows_rows(row, dialect["delimiter"], known):
                raise InputError(
                    f"{path}, line {number}: a stray quote joins the rows up to line {reader.line_num} into one cell; "
                    f"{advice}. If they are one text, save the file as xlsx or JSON Lines"
                )
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a cell opens with a quote and does not end with one; {advice}"
        ) from error


def _swallows_rows(row: list[str], separator: str, known: set[tuple[int, str]]) -> bool:
    """Return whether a row of several lines is really several rows, joined by a stray quote.

    It is if each line is as wide as the row, and half of the enclosed lines hold a value known from their column.
    """
    lines = [line.split(separator) for line in separator.join(row).split("\n") if line]
    if len(row) < 2 or len(lines) < 2 or any(len(cells) != len(row) for cells in lines):
        return False
    return 2 * sum(not known.isdisjoint(enumerate(cells)) for cells in lines[:-1]) >= len(lines) - 1
