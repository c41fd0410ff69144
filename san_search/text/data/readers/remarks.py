"""Notes that warn where a corpus, as it was read, may not be what the user meant."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from san_search.text.data.corpus import NONE, Corpus
from san_search.text.data.readers.cells import LOOK_MISSING, excerpt, fold
from san_search.text.data.readers.options import ReadOptions
from san_search.text.data.readers.sheet import BATCH_ROWS, Sheet
from san_search.text.data.splits import FOLDS, TEST

_FEW_GROUPS = 4 * FOLDS
_LIKELY_SEPARATORS = ("@", "::", ":", "#", "|", ";", ",", " ")


def remarks(corpus: Corpus, options: ReadOptions) -> list[str]:
    joined = _joined_label_notes(corpus) if options.label_separator is None else ()
    return [*_label_notes(corpus), *joined, *_row_notes(corpus), *_group_notes(corpus)]


def where_labels_may_be(corpus: Corpus, sheets: list[Sheet]) -> Iterator[str]:
    """Yield notes on the flags that may find the labels of a corpus that has none."""
    if len(corpus.domains) > 1 or (len(sheets) > 1 and not any(sheet.split_of for sheet in sheets)):
        yield "no file has labels; if each file holds one class, give --label file"
    if all(sheet.headings == [""] for sheet in sheets):
        some = np.random.default_rng(0).permutation(len(corpus.table))[:BATCH_ROWS]
        texts = corpus.table["text"].take(some).to_pylist()
        for separator in _LIKELY_SEPARATORS:
            rows = [text.split(separator) for text in texts if separator in text]
            ends = (len({row[at] for row in rows}) for at in (0, -1))
            if len(rows) >= 0.95 * len(texts) and any(1 < values <= len(rows) / 3 for values in ends):
                yield f"if each line holds a label before or after its text, give --separator {separator!r}"
                break


def _label_notes(corpus: Corpus) -> Iterator[str]:
    for doubtful in (label for label in corpus.labels if fold(str(label)) in LOOK_MISSING):
        other = ", or write [] if no label applies" if corpus.target.several else ""
        yield f"{doubtful!r} is read as a class; empty those cells if they mean that a row has no label{other}"
    labels = corpus.codes("label")
    sizes = corpus.target.counts(labels[labels != NONE])
    if sizes.sum() >= 10 * len(sizes) and (lone := [corpus.labels[code] for code in np.flatnonzero(sizes == 1)]):
        yield f"only one row has the label {excerpt(lone[:5])}; fix it if it is a typo, a heading or a total"


def _joined_label_notes(corpus: Corpus) -> Iterator[str]:
    """Yield a note if some labels look like lists of labels, and were not split.

    A label is a list if one of its items also occurs alone, or occurs in another list and is first in one of them.
    Single labels often contain spaces and slashes, so with those separators every item must occur alone.
    """
    alone = {fold(str(label)) for label in corpus.labels}
    items = {label: [it.strip(" []") for it in re.split(r"[,;|#\n]", str(label).casefold())] for label in corpus.labels}
    uses = Counter(item for each in items.values() for item in set(each))
    firsts = {each[0] for each in items.values()}
    several = [
        label
        for label, each in items.items()
        if (len(each) > 1 and all(each) and any(uses[item] > 1 and item in firsts for item in each))
        or (len(words := re.split(r"\s*[ /+&]\s*", fold(str(label)))) > 1 and alone.issuperset(words))
    ]
    if several:
        yield (
            f"it looks like several labels to a row ({excerpt(several[:3])}), but each is read as one; "
            "to split them, give --label-separator what joins them"
        )


def _row_notes(corpus: Corpus) -> Iterator[str]:
    labelled, in_test = corpus.codes("label") != NONE, corpus.codes("split") == TEST
    if empty := int((corpus.is_empty & labelled).sum()):
        yield f"the text is empty in {empty:,} of the labelled rows; those are kept out of dev and test"
    if in_test.any() and labelled.any() and not (in_test & labelled).any():
        yield "the test rows have no labels, so there will be no test score; give the training file alone to get one"


def _group_notes(corpus: Corpus) -> Iterator[str]:
    if not corpus.has_groups or not (labelled := corpus.codes("label") != NONE).any():
        return
    groups, splits = corpus.fold_groups[labelled], corpus.codes("split")[labelled]
    sizes = np.unique(groups, return_counts=True)[1]
    if len(sizes) < _FEW_GROUPS:
        yield f"there are only {len(sizes)} groups of labelled rows, so scores depend on which are held out"
    elif sizes.max() * FOLDS > len(groups):
        yield (
            f"one group holds {sizes.max() / len(groups):.0%} of the labelled rows, so the folds are uneven; "
            "groups that share a text count as one"
        )
    if shared := len(np.unique(np.stack([groups, splits]), axis=1).T) - len(sizes):
        yield f"the data's own split is kept, though in {shared:,} cases it divides a group"
