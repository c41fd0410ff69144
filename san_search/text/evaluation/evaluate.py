"""A saved model's scores and mistakes on a file of labelled rows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from scipy.sparse import csr_array

from san_search.record.store import Location, Store
from san_search.record.trained_rows import find_trained_rows
from san_search.support.errors import InputError
from san_search.support.files import html_output, write_bytes
from san_search.support.settings import pick
from san_search.text.data.corpus import NONE, SPLITS, Corpus
from san_search.text.data.read_flags import ReadFlags
from san_search.text.data.readers import ReadOptions, read_corpus
from san_search.text.data.readers.cells import excerpt, identity, row_count
from san_search.text.data.readers.columns import lookup, trained_texts, usual_pair
from san_search.text.data.readers.labels import ANY_SEPARATOR, AT_SEPARATORS
from san_search.text.data.readers.sheet import ONLY_DOMAIN
from san_search.text.data.readers.sources import open_source
from san_search.text.data.splits import SplitSettings, with_fold_groups
from san_search.text.data.target import Label, SeveralLabels
from san_search.text.data.text_columns import TextColumns
from san_search.text.evaluation.assessment import Assessment, Origins, assess
from san_search.text.evaluation.assessment_page import page
from san_search.text.inference.model import Model, load
from san_search.text.inference.trained_rows import are_trained, fingerprint
from san_search.text.training.judged import Judged

#: Rows are predicted this many at a time, so that a long file's probabilities are never all in memory.
BLOCK_ROWS = 10_000
_NAMED_LABELS = 10


def evaluate(
    model: str | os.PathLike[str],
    file: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    store: Location = None,
    **reading: Unpack[ReadFlags],
) -> dict[str, Any]:
    """Score a model on labelled rows, and return what `evaluate --json` prints.

    `file` is a file, a folder, or a pandas or Arrow table. Where it has splits, only its test rows are scored.
    Rows that the model was trained or chosen on are left out, if it lies in its store or `store` is that store.
    `output` names an HTML file to write, with plots and the surest mistakes. The other keywords, such as `text` and
    `label`, say how to read the file, as for `train`.
    """
    target = None if output is None else html_output(output)
    loaded = load(model)
    corpus = _read(loaded, file, ReadOptions.of(reading))
    corpus = with_fold_groups(corpus, pick(SplitSettings, loaded.settings))
    notes: list[str] = []
    rows = _rows_to_score(corpus, notes)
    rows, trained_rows = _without_trained(corpus, rows, Path(model).expanduser(), Store.at(store), notes)
    found = _assess(loaded, corpus, rows)
    if loaded.uses_domains and corpus.domains == (ONLY_DOMAIN,):
        notes.append(
            f"{corpus.name} has no domain column; a model of several domains does better with one, see --domain"
        )
    if found["unseen_labels"]:
        notes.append(_unseen_note(found, loaded))
    if target:
        try:
            write_bytes(target, page(found, f"Evaluation on {corpus.name}", str(model), notes, corpus.notes))
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise InputError(f"cannot write {output}: {error.strerror}; choose another --output") from error
    # The same rows give the same result in whatever file they come, so only the page names their lines.
    mistakes = [{key: value for key, value in it.items() if key != "where"} for it in found["mistakes"]]
    return {
        **found,
        "mistakes": mistakes,
        "trained_rows": trained_rows,
        "output": target and str(target),
        "notes": [*corpus.notes, *notes],
    }


def _read(model: Model, file: Any, options: ReadOptions) -> Corpus:
    if isinstance(file, str | os.PathLike):
        file = Path(file).expanduser()
    if model.is_text and (any(model.columns.names) or model.columns.domain):
        options = _with_trained_columns(model.columns, file, options)
    if options.label_separator is None:
        separator = (model.columns.label_separator or ANY_SEPARATOR) if model.target.several else "none"
        options = replace(options, label_separator=separator)
    corpus = read_corpus(file, options)
    if corpus.is_text != model.is_text:
        wanted, held = ("text", "svmlight counts") if model.is_text else ("svmlight counts", "text")
        raise InputError(f"{corpus.name} holds {held}, and this model was trained on {wanted}")
    if len(corpus.columns) != len(model.columns):
        raise InputError(f"{corpus.name}: {model.columns.advice()}")
    if corpus.target.several and not model.target.several:
        raise InputError(f"{corpus.name} has several labels to a row, and this model gives one; is --label right?")
    return corpus


def _with_trained_columns(trained: TextColumns, file: Any, options: ReadOptions) -> ReadOptions:
    """Add the training's `--text` and `--domain` if the file has those columns. A usual pair may stand in for one."""
    by_name = options.text is None and trained.are_named
    with open_source(file, replace(options, text=trained.flag) if by_name else options) as found:
        sheets = found.sheets
        if options.domain is None and trained.domain and all(lookup(it, trained.domain) is not None for it in sheets):
            options = replace(options, domain=trained.domain)
        if options.text is not None or found.counts:
            return options
        if all(trained_texts(sheet, trained) for sheet in sheets):
            return replace(options, text=trained.flag)
        return replace(
            options, text=tuple(sheets[0].headings[at] for at in usual_pair(sheets[0], set()) if trained.is_pair)
        )


def _rows_to_score(corpus: Corpus, notes: list[str]) -> np.ndarray:
    """Return the labelled rows. If the file has splits, use the one that a model is least likely to have seen."""
    labelled, split = corpus.codes("label") != NONE, corpus.codes("split")
    if not labelled.any():
        raise InputError(f"{corpus.name} has no labelled rows; name the label's column with --label, or use `predict`")
    if not labelled.all():
        notes.append(f"left out {row_count(int((~labelled).sum()))} without a label")
    last = split[labelled].max()
    chosen = labelled & (split == last)
    if others := int((labelled & ~chosen).sum()):
        notes.append(f"scored only the {SPLITS[last]} split, and left out {row_count(others)} of other splits")
    return np.flatnonzero(chosen)


def _without_trained(
    corpus: Corpus, rows: np.ndarray, model: Path, store: Store, notes: list[str]
) -> tuple[np.ndarray, int | None]:
    """Return the rows that are new to the model, and the number of the others if the store can tell it."""
    if (hashes := find_trained_rows(model, fingerprint(model), store)) is None:
        notes.append(
            f"cannot check whether the model trained on these rows, as the store {store.root} has no record of it; "
            "if it did, the scores are too high. Give --store the store in which it was made, "
            "or run its search again if an earlier release made it"
        )
        return rows, None
    trained = are_trained(corpus, hashes)[rows]
    if trained.all():
        raise InputError(
            f"the model was trained or chosen on every row that {corpus.name} has to score ({len(rows):,}), so a score "
            "would be too high; give labelled rows that are new to it"
        )
    if count := int(trained.sum()):
        notes.append(f"left out {row_count(count)} that the model was trained or chosen on, counting near-copies")
    return rows[~trained], count


def _assess(model: Model, corpus: Corpus, rows: np.ndarray) -> Assessment:
    labels, of_model = _matched_labels(model, corpus.labels)
    given = (corpus.target.marks(corpus.codes("label")[rows]) @ of_model).minimum(1).sorted_indices()
    content, domains = corpus.content.take(rows), np.array(corpus.domains, object)[corpus.codes("domain")[rows]]
    blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(rows), BLOCK_ROWS))
    judged = Judged.joined(
        [
            Judged.of(model.target, given[it], model.probabilities(content[it], domains[it]), model.thresholds)
            for it in blocks
        ]
    )
    texts, target = content["text"] if corpus.is_text else None, replace(model.target, labels=labels)
    least_rows = pick(SplitSettings, model.settings).least_domain_rows
    return assess(
        judged,
        target,
        domains,
        texts,
        Origins(rows, corpus.place_of),
        corpus.fold_groups[rows],
        least_rows,
        len(model.labels),
    )


def _matched_labels(model: Model, read: Sequence[Label]) -> tuple[tuple[Label, ...], csr_array]:
    """Return the model's labels followed by the unseen ones, and which of them each label that was read stands for.

    They are matched as the readers match spellings. A short file may not show that a cell joins several labels.
    """
    labels: list[Label] = list(model.labels)
    spelled = {str(label): code for code, label in enumerate(labels)}
    meant = {identity(label): code for code, label in enumerate(labels)}
    sets = []
    for label in read:
        # Codes such as 1.1 and 1.10 are equal as numbers, so an exact spelling is matched first.
        whole = spelled.get(str(label), meant.get(identity(label)))
        parts = [meant.get(identity(it)) for it in AT_SEPARATORS.split(str(label))]
        if whole is None and model.target.several and None not in parts:
            sets.append(tuple(code for code in parts if code is not None))
            continue
        labels += [label] if whole is None else []
        sets.append((len(labels) - 1 if whole is None else whole,))
    return tuple(labels), SeveralLabels(tuple(labels), tuple(sets)).table


def _unseen_note(found: Assessment, model: Model) -> str:
    unseen = found["unseen_labels"]
    note = f"the model never saw the {'labels' if len(unseen) > 1 else 'label'} {_first_labels(list(unseen))}"
    if found["log_loss"] is None:
        known = _first_labels(model.labels)
        return f"{note}, so every row counts as an error; it knows {known}. Is --label the right column?"
    return f"{note}; counted {row_count(sum(unseen.values()))} as wrong for that, and took the log loss over the others"


def _first_labels(labels: list[Any]) -> str:
    more = len(labels) - _NAMED_LABELS
    return excerpt(labels[:_NAMED_LABELS]) + (f" and {more:,} more" if more > 0 else "")
