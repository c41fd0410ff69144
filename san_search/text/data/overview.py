"""`inspect`, which describes the data as it is read, before any training."""

from typing import Any, TypedDict, Unpack

import numpy as np

from san_search.text.data.corpus import NONE
from san_search.text.data.read_flags import ReadFlags
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import load_corpus
from san_search.text.data.splits import SplitSettings, measured_labels, repeats, share_a_text, split_corpus
from san_search.text.data.terms import content_sizes


class Lengths(TypedDict):
    unit: str
    empty: int
    shortest: int
    median: int
    p95: int
    longest: int


class Inspection(TypedDict):
    """What `inspect --json` prints. The mappings count rows."""

    data: str
    rows: int
    labeled: int
    unlabeled: int
    domains: dict[str, int]
    unlabeled_by_domain: dict[str, int]
    text_columns: list[str]
    #: Whether a row may have any number of labels.
    several_labels: bool
    labels: dict[str, int]
    labels_by_domain: dict[str, dict[str, int]]
    lengths: Lengths
    split: dict[str, int]
    split_given: bool
    #: How many sets of rows the groups keep together, or None without groups.
    groups: int | None
    duplicates: int
    duplicates_within: dict[str, int]
    duplicates_across: dict[str, int]
    #: How many rows are near-copies, but not exact copies, of an earlier row.
    near_copies: int
    #: The rows of one part that have a near-copy, but no exact copy, in another.
    near_copies_across: dict[str, int]
    #: How many test rows have one of their several texts in common with a training or dev row.
    test_sharing_a_text: int
    texts_with_conflicting_labels: int
    checksum: str
    notes: list[str]


def inspect(data: Any, **reading: Unpack[ReadFlags]) -> Inspection:
    """Read `data` as a search would, and return what `inspect --json` prints. The split is the default one."""
    corpus = load_corpus(data, ReadOptions.of(reading))
    domain, label = corpus.codes("domain"), corpus.codes("label")
    labelled, target = label != NONE, corpus.target
    counts = np.array([target.counts(label[labelled & (domain == code)]) for code in range(len(corpus.domains))])
    rows, unlabeled = (np.bincount(it, minlength=len(counts)).tolist() for it in (domain, domain[~labelled]))
    names = [str(each) for each in corpus.labels]
    split, sizes = split_corpus(corpus, SplitSettings()), content_sizes(corpus.content)
    # Empty texts are no copies of each other.
    groups = np.where(corpus.is_empty, len(label) + np.arange(len(label)), corpus.copy_groups)
    parts = {"train": split.train, "dev": split.dev, "test": split.test, "unlabeled": split.unlabeled}
    pairs = np.unique(np.stack([groups, label])[:, label != NONE], axis=1)
    sides = {f"{a}_in_{b}": (parts[a], parts[b]) for a, b in (("dev", "train"), ("test", "train"), ("test", "dev"))}
    copied = {name: int(np.isin(groups[rows], groups[others]).sum()) for name, (rows, others) in sides.items()}
    return {
        "data": corpus.name,
        "rows": len(label),
        "labeled": int(labelled.sum()),
        "unlabeled": sum(unlabeled),
        "domains": dict(zip(corpus.domains, rows, strict=True)),
        "unlabeled_by_domain": dict(zip(corpus.domains, unlabeled, strict=True)),
        "text_columns": corpus.columns.headings if corpus.is_text else [],
        "several_labels": target.several,
        "labels": dict(zip(names, counts.sum(0).tolist(), strict=True)),
        "labels_by_domain": {
            name: dict(zip(names, row, strict=True)) for name, row in zip(corpus.domains, counts.tolist(), strict=True)
        },
        "lengths": {
            "unit": "characters" if corpus.is_text else "features",
            "empty": int((sizes == 0).sum()),
            "shortest": int(sizes.min()),
            "median": int(np.median(sizes)),
            "p95": int(np.quantile(sizes, 0.95)),
            "longest": int(sizes.max()),
        },
        "split": {name: len(rows) for name, rows in parts.items()} | {"left_out": len(split.left_out)},
        "split_given": bool((corpus.codes("split")[label != NONE] != NONE).any()),
        "groups": len(np.unique(corpus.fold_groups)) if corpus.has_groups else None,
        "duplicates": len(groups) - len(np.unique(groups)),
        "duplicates_within": {name: len(rows) - len(np.unique(groups[rows])) for name, rows in parts.items()},
        "duplicates_across": copied,
        "near_copies": int(corpus.copy_groups.max() - corpus.near_copy_groups.max()),
        "near_copies_across": {name: int(repeats(corpus, *sides[name]).sum()) - copied[name] for name in sides},
        "test_sharing_a_text": share_a_text(corpus, split.test, np.concatenate([split.train, split.dev])),
        "texts_with_conflicting_labels": int((np.bincount(pairs[0]) > 1).sum()),
        "checksum": corpus.checksum,
        "notes": [*corpus.notes, *filter(None, [measured_labels(corpus)])],
    }
