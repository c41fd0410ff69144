"""A model's predictions for every row of a file or folder, a batch at a time."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, zip_longest
from numbers import Integral
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, TypedDict, Unpack, cast

import numpy as np
import pyarrow as pa

from san_search.support import files
from san_search.support.errors import InputError, SanSearchError
from san_search.support.writers import Columns, Writer, write_csv, writer_for
from san_search.text.data.read_flags import ReadFlags
from san_search.text.data.readers.cells import fold
from san_search.text.data.readers.columns import find_texts, lookup, trained_texts, unclear, usual_pair
from san_search.text.data.readers.formats import COUNT_COLUMNS
from san_search.text.data.readers.layouts import Part
from san_search.text.data.readers.options import DEFAULTS, ReadOptions
from san_search.text.data.readers.sheet import Batch, Sheet
from san_search.text.data.readers.sources import list_files, open_source, reading
from san_search.text.inference.answers import Scored, answer_fields, answers, least_sure_rows
from san_search.text.inference.model import Model, load


class Predictions(TypedDict):
    """What `predict --json` prints."""

    #: The number of rows that were written.
    rows: int
    output: str | None
    notes: list[str]


def predict(
    model: str | os.PathLike[str],
    file: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    top: int | None = None,
    least_sure: int | None = None,
    threads: int | None = None,
    **flags: Unpack[ReadFlags],
) -> Predictions:
    """Write every row of a file or folder with its label and probabilities, and return what `predict --json` prints.

    The suffix of `output` gives the format; without it, CSV goes to standard output. `top` gives that many of the
    likeliest labels in place of every label's probability. `least_sure` keeps only that many rows, least sure first.
    """
    notes: list[str] = []
    target = None if output is None else Path(output).expanduser()
    options = ReadOptions.of(flags).of_columns
    rows = predict_file(
        load(model, threads=threads), Path(file).expanduser(), target, options, notes.append, top, least_sure
    )
    return {"rows": rows, "output": None if target is None else str(target), "notes": notes}


def predict_file(
    model: Model,
    source: Path,
    output: Path | None,
    options: ReadOptions = DEFAULTS,
    on_note: Callable[[str], object] = lambda note: None,
    top: int | None = None,
    least_sure: int | None = None,
) -> int:
    """Write the rows of `source` with their predictions, and return how many were written.

    The suffix of `output` gives the format; None is CSV on standard output. `on_note` is called with each thing
    that the reader assumed or set aside.
    """
    for flag, given in (("--top", top), ("--least-sure", least_sure)):
        if given is not None and (not isinstance(given, Integral) or given < 1):
            raise InputError(f"{flag} must be a whole number of at least 1, not {given!r}")
    write = write_csv if output is None else writer_for(output)
    _check_output(source, output)
    # The headings that the model was trained with mark a row as the header.
    by_name = options.text is None and model.columns.are_named
    written = 0
    with open_source(source, replace(options, text=model.columns.flag) if by_name else options, streamed=True) as found:
        if found.counts == model.is_text:
            wanted, held = ("text", "svmlight counts") if model.is_text else ("svmlight counts", "text")
            raise InputError(f"{source} holds {held}, and this model was trained on {wanted}")
        inputs = [_Input.of(sheet, part, model, options) for sheet, part in zip_longest(found.sheets, found.parts)]
        if model.uses_domains and len(model.domains) > 1 and not found.parts and inputs[0].domain is None:
            found.notes.append(
                f"{source.name} has no domain column, so its rows count as of a new domain; see --domain"
            )
        kept = _kept_columns(inputs)

        def batches() -> Iterator[Columns]:
            nonlocal written
            with reading(source):
                scored = (each.score(batch, model, kept) for each in inputs for batch in each.sheet.batches)
                for columns, probabilities in (
                    scored if least_sure is None else least_sure_rows(scored, model, least_sure)
                ):
                    yield [*columns, *answers(probabilities, model, top)]
                    written += len(probabilities)

        fields = [*kept.items(), *([("source_file", pa.string())] if found.parts else [])]
        names, types = zip(*fields, *answer_fields(model, top), strict=True)
        _write(write, output, pa.schema(zip(_distinct(names), types, strict=True)), batches())
    for note in found.notes:
        on_note(note)
    return written


def _check_output(source: Path, output: Path | None) -> None:
    with reading(source):
        if output is not None and output.exists() and any(map(output.samefile, list_files(source, []))):
            raise InputError(f"{output} is also the input; choose another --output")
        if output is not None and output.is_dir():
            raise InputError(f"{output} is a folder; give --output the name of a file")


def _write(write: Writer, output: Path | None, schema: pa.Schema, batches: Iterable[Columns]) -> None:
    if output is None:
        write(_standard_output(), schema, batches)
        sys.stdout.flush()
        return
    try:
        with files.atomic(output) as draft, draft.open("wb") as file:
            write(file, schema, batches)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"cannot write {output}: {error.strerror}; choose another --output") from error
    except OSError as error:
        raise SanSearchError(f"cannot write {output}: {error.strerror or error}") from error


@dataclass(frozen=True)
class _Input:
    sheet: Sheet
    #: The part of a folder that the sheet is, or None for a single file.
    part: Part | None
    #: The names of the leading columns, which are copied to the output: all, or the label of an svmlight file.
    names: list[str]
    #: The positions of the texts, or None for counts.
    text: list[int] | None
    #: The position of the domain, where the file has one and the model uses it.
    domain: int | None = None

    @classmethod
    def of(cls, sheet: Sheet, part: Part | None, model: Model, options: ReadOptions) -> "_Input":
        if not model.is_text:
            return cls(sheet, part, ["label"], None)
        if options.domain is None and model.columns.domain and lookup(sheet, model.columns.domain) is not None:
            options = replace(options, domain=model.columns.domain)
        given = options.given("text") or trained_texts(sheet, model.columns)
        others = (*(options.given("label") or ["label"]), options.domain or "domain", "split", options.group or "split")
        taken = {at for at, heading in enumerate(sheet.headings) if fold(heading) in [fold(str(o)) for o in others]}
        text = (not given and model.columns.is_pair and usual_pair(sheet, taken)) or find_texts(sheet, given, taken)
        if len(text) != len(model.columns):
            raise unclear(sheet, model.columns.advice())
        unnamed = (heading or f"column_{at + 1}" for at, heading in enumerate(sheet.headings))
        domain = lookup(sheet, options.domain or "domain") if model.uses_domains else None
        if model.uses_domains and domain is None and options.domain is not None:
            raise unclear(sheet, f"there is no column {options.domain!r} for --domain")
        return cls(sheet, part, _distinct(unnamed), text, domain)

    def score(self, batch: Batch, model: Model, kept: Iterable[str]) -> Scored:
        cells = dict(zip(self.names, batch.columns, strict=False))
        columns = [cells.get(name, [None] * len(batch.numbers)) for name in kept]
        if self.part is not None:
            columns.append(list(map(self.part.file_of, batch.numbers)))
        domains = self._domains(batch) if model.uses_domains else None
        return columns, np.asarray(model.probabilities(self._content(batch), domains), np.float64)

    def _domains(self, batch: Batch) -> Iterable[object] | None:
        if self.domain is not None:
            return batch.columns[self.domain]
        return None if self.part is None else [self.sheet.domain] * len(batch.numbers)

    def _content(self, batch: Batch) -> pa.Table:
        if self.text is None:
            return pa.table(batch.columns[1:3], names=COUNT_COLUMNS)
        return pa.table({"text": self.sheet.texts(batch, self.text)})


def _kept_columns(inputs: list[_Input]) -> dict[str, pa.DataType]:
    """Return the columns of all the files. One whose type differs between files becomes text."""
    kept: dict[str, pa.DataType] = {}
    for each in inputs:
        for name, kind in zip(each.names, each.sheet.types, strict=False):
            kept[name] = kind if kept.get(name, kind) == kind else pa.string()
    return kept


def _distinct(names: Iterable[str]) -> list[str]:
    """Return the names, with `_2`, `_3` and so on appended to repeated ones."""
    result: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{number}" for number in count(2))
        result[next(free for free in chain([name], numbered) if free not in result)] = None
    return list(result)


def _standard_output() -> BinaryIO:
    """Return standard output as a binary file, so that it is UTF-8 in any locale. A notebook's takes only text."""
    sys.stdout.flush()
    as_text = SimpleNamespace(write=lambda line: sys.stdout.write(line.decode()))
    return cast(BinaryIO, getattr(sys.stdout, "buffer", as_text))
