"""The split of a corpus into rows to train on, dev rows for every choice, and test rows for the final score."""

from dataclasses import dataclass, replace

import numpy as np

from san_search.support.errors import InputError, unknown
from san_search.support.settings import setting
from san_search.text.data.corpus import NONE, SPLITS, Corpus
from san_search.text.data.measurements import measurement_problem

FOLDS = 5
TRAIN, DEV, TEST = range(len(SPLITS))
#: This many of the largest groups are placed one by one to balance the folds. The rest are too small to matter.
_PLACED_GROUPS = 5_000
#: Sets of near-copies are placed in that way too, once one of them holds over this share of the rows.
_LARGE_SET = 0.02


@dataclass(frozen=True)
class SplitSettings:
    fold: int = setting(0, least=0, searchable=False)
    split_seed: int = setting(0, least=0, below=2**32, searchable=False)
    #: Above 0, dev is drawn anew from the train and dev rows. The test rows stay as they are.
    dev_seed: int = setting(0, least=0, below=2**32, searchable=False)
    folds: int = setting(FOLDS, least=3, most=100, searchable=False)
    protocol: str = setting("multi-domain", choices=("multi-domain", "adaptation", "leave-one-out"), searchable=False)
    #: The domain that is adapted to, or left out.
    target: str = setting("", searchable=False)
    #: Whether dev comes from the sources or from the target under adaptation. The latter needs labelled target rows.
    adaptation_dev: str = setting("sources", choices=("sources", "target"), searchable=False)
    #: Whether near-copies stay in one fold. With `apart`, only exact copies do.
    near_copies: str = setting("together", choices=("together", "apart"), searchable=False)
    #: With `classes`, labels are classes even if they look like measurements.
    numeric_labels: str = setting("check", choices=("check", "classes"), searchable=False)
    #: Domains with fewer than this many of the rows that are scored (dev, held-out or test) are pooled in the mean.
    least_domain_rows: int = setting(20, least=0, searchable=False)


@dataclass(frozen=True)
class Split:
    """The row numbers of each part of a corpus."""

    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray
    unlabeled: np.ndarray
    #: Rows that are neither trained on nor scored: empty texts in dev or test, and unlabeled rows that are marked dev
    #: or test, or are copies of such rows, or share a group with them.
    left_out: np.ndarray


def with_fold_groups(corpus: Corpus, settings: SplitSettings) -> Corpus:
    """Return the corpus whose `fold_groups` are the rows that these settings keep together."""
    return corpus if settings.near_copies == "together" else corpus.with_exact_copies_only


def split_corpus(corpus: Corpus, settings: SplitSettings) -> Split:
    """Take the data's own split, or else one fold for test, the next for dev, and the rest to train."""
    if settings.fold >= settings.folds:
        raise InputError(f"fold must be at least 0 and below {settings.folds}, not {settings.fold}")
    corpus = with_fold_groups(corpus, settings)
    part, labelled = corpus.codes("split"), corpus.codes("label") != NONE
    rows = np.flatnonzero(labelled)
    if (part[rows] == NONE).all():
        folds = _fillable_folds(corpus, rows, settings.folds)
        turn = (assign_folds(corpus, rows, folds, [settings.split_seed]) - settings.fold) % folds
        part[rows] = np.select([turn == 0, turn == 1], [TEST, DEV], TRAIN)
        _spread_target(corpus, settings, part, rows, [TEST, DEV] + [TRAIN] * (settings.folds - 2))
    elif settings.fold:
        raise InputError(f"{corpus.name} has a split of its own, so it has no fold {settings.fold}")
    known = rows[part[rows] != TEST]
    dev_rows = int((part[known] == DEV).sum())
    if settings.dev_seed or not dev_rows:
        folds = _fillable_folds(corpus, known, max(2, round(len(known) / dev_rows)) if dev_rows else FOLDS)
        drawn = assign_folds(corpus, known, folds, [settings.split_seed, settings.dev_seed, 1])
        part[known] = np.where(drawn == folds - 1, DEV, TRAIN)
        _spread_target(corpus, settings, part, known, [DEV] + [TRAIN] * (FOLDS - 1))
    target, unlabeled = target_of(corpus, settings), ~labelled
    in_target = corpus.codes("domain") == target
    if settings.protocol == "adaptation":
        if (sealed := in_target & unlabeled & (corpus.truth != NONE)).any():
            part[part == TEST] = TRAIN
            part[sealed] = TEST
        scored = in_target & labelled & (part == DEV) & (settings.adaptation_dev == "target")
        if settings.adaptation_dev == "target":
            if not scored.any():
                raise InputError(f"adaptation_dev=target needs labelled rows in the domain {settings.target!r}")
            part[(part == DEV) & ~in_target] = TRAIN
        part[in_target & (part != TEST) & ~scored] = NONE
        labelled = (labelled | sealed) & (part != NONE)
        unlabeled = in_target & ~labelled
    held_out = _related_to(corpus, part > TRAIN, labelled & (part == TRAIN))
    unscored = labelled & corpus.is_empty & (part > TRAIN)
    train, dev, test = (np.flatnonzero(labelled & ~unscored & (part == code)) for code in (TRAIN, DEV, TEST))
    test = test if target is None else test[in_target[test]]
    left_out = np.flatnonzero((unlabeled & held_out) | unscored)
    return Split(train, dev, test, np.flatnonzero(unlabeled & ~held_out), left_out)


def _fillable_folds(corpus: Corpus, rows: np.ndarray, folds: int) -> int:
    """Return `folds`, or fewer if the groups were detected and there are too few of them."""
    return min(folds, max(2, len(np.unique(corpus.fold_groups[rows])))) if corpus.groups_guessed else folds


def _spread_target(
    corpus: Corpus, settings: SplitSettings, part: np.ndarray, rows: np.ndarray, folds: list[int]
) -> None:
    """Assign the left-out domain's folds again, if detected groups leave it without train, dev or test rows.

    `folds` holds the part of each fold. The domain's groups are broken up only if there are fewer of them than parts.
    """
    if settings.protocol != "leave-one-out" or not corpus.groups_guessed:
        return
    own = rows[corpus.codes("domain")[rows] == target_of(corpus, settings)]
    if not len(own) or np.isin(folds, part[own]).all():
        return
    if len(np.unique(corpus.fold_groups[own])) < len(set(folds)):
        ungrouped = replace(corpus, table=corpus.table.drop_columns("group"), groups_guessed=False)
        vars(ungrouped)["near_copy_groups"] = corpus.near_copy_groups
        corpus = ungrouped
    groups, parts = corpus.fold_groups, _fillable_folds(corpus, own, len(folds))
    part_of = np.full(groups.max() + 1, NONE)
    assigned = assign_folds(corpus, own, parts, [settings.split_seed])
    part_of[groups[own]] = np.take(folds, (assigned - settings.fold) % parts)
    part[rows] = np.where(part_of[groups[rows]] == NONE, part[rows], part_of[groups[rows]])


def _related_to(corpus: Corpus, held_out: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Mark the near-copies of held-out rows, and the rows that share a group with them.

    A detected group that a given split divides between train and the held-out rows is not marked.
    """
    groups, texts = corpus.fold_groups, corpus.near_copy_groups
    if not corpus.groups_guessed:
        return np.isin(groups, groups[held_out])
    return np.isin(groups, np.setdiff1d(groups[held_out], groups[train])) | np.isin(texts, texts[held_out])


def given_dev_rows(corpus: Corpus) -> int:
    """Return the number of labelled rows that the data itself marks as dev."""
    return int(np.count_nonzero((corpus.codes("split") == DEV) & (corpus.codes("label") != NONE)))


def target_of(corpus: Corpus, settings: SplitSettings) -> int | None:
    """Return the code of the only domain that is scored on test, or None if the protocol scores all."""
    if settings.protocol == "multi-domain":
        if settings.target:
            raise InputError("target needs protocol=adaptation or protocol=leave-one-out")
        return None
    if len(corpus.domains) < 2:
        raise InputError(f"protocol={settings.protocol} needs two domains or more, and {corpus.name} has one")
    names = [name.casefold() for name in corpus.domains]
    if settings.target.casefold() not in names:
        raise InputError(f"protocol={settings.protocol}: {unknown('target', settings.target, corpus.domains)}")
    if settings.target in corpus.domains:
        return corpus.domains.index(settings.target)
    return names.index(settings.target.casefold())


def repeats(corpus: Corpus, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark each of `rows` that is a copy or a near-copy of one of `others`."""
    return np.isin(corpus.near_copy_groups[rows], corpus.near_copy_groups[others])


def share_a_text(corpus: Corpus, rows: np.ndarray, others: np.ndarray) -> int:
    """Count the `rows` that have one of their several texts, but not all, in common with one of `others`."""
    if len(corpus.columns) == 1:
        return 0
    known = np.concatenate([it.copy_hashes[others[~it.is_empty[others]]] for it in corpus.by_column])
    shared = np.any([np.isin(it.copy_hashes[rows], known) for it in corpus.by_column], axis=0)
    return int((shared & ~repeats(corpus, rows, others)).sum())


def measured_labels(corpus: Corpus) -> str | None:
    """Return a complaint with advice if the labels look like measurements."""
    labels = corpus.codes("label")
    counts = corpus.target.counts(labels[labels != NONE])
    problem = measurement_problem(corpus.labels, counts.tolist(), corpus.label_heading)
    return problem and f"{problem}. If they are classes, give --set numeric_labels=classes"


def check_trainable(corpus: Corpus, split: Split, numeric_labels: str = "check") -> None:
    if numeric_labels == "check" and (problem := measured_labels(corpus)):
        raise InputError(f"{corpus.name}: {problem}")
    labels = corpus.codes("label")
    if len(found := np.unique(labels[labels != NONE])) < 2:
        seen = "no labelled rows"
        if len(found):
            seen = f"only the label {corpus.target.answer(corpus.target.marks(found).indices)!r}"
        hints = [note for note in corpus.notes if "--label file" in note or "--separator" in note]
        problem = f"{corpus.name} has {seen}; training needs two classes or more (is --label the right column?)"
        raise InputError("\n".join([problem, *hints]))
    counts = corpus.target.counts(labels[labels != NONE])
    if (different := np.count_nonzero(counts)) > max(20, counts.sum() / 2):
        raise InputError(f"{corpus.name} has {different} labels, most of them on one row; is --label the right column?")
    if len(np.unique(labels[split.train])) < 2 or not len(split.dev):
        raise InputError(
            f"{corpus.name} has too few labelled rows: {len(split.train)} to train on and {len(split.dev)} for dev; "
            f"label at least {FOLDS} different texts of each class"
        )


def check_target(corpus: Corpus, split: Split, target: int) -> None:
    train, dev = (set(corpus.codes("domain")[rows]) for rows in (split.train, split.dev))
    if target not in train & dev or len(train) < 2:
        hint = ", and for one with too few groups, give --group none" if corpus.has_groups else ""
        raise InputError(
            f"to leave out {corpus.domains[target]!r}, it and another domain need labelled rows; "
            f"for a domain without labels, use protocol=adaptation{hint}"
        )


def assign_folds(corpus: Corpus, rows: np.ndarray, folds: int, seed: list[int]) -> np.ndarray:
    """Return a fold for each row. Groups are assigned in turn, stratified by label and domain, largest first."""
    _, first, group, sizes = np.unique(
        corpus.fold_groups[rows], return_index=True, return_inverse=True, return_counts=True
    )
    draw = np.random.default_rng(seed).random(len(first))
    domain, label = corpus.codes("domain")[rows], corpus.target.strata(corpus.codes("label")[rows])
    assigned = np.argsort(np.lexsort((draw, -sizes, domain[first], label[first]))) % folds
    if corpus.has_groups and not corpus.groups_guessed and 0 < len(sizes) < folds:
        raise InputError(
            f"--group leaves {len(sizes)} groups for {folds} folds (groups that share a text count as "
            "one); give a column with more different values"
        )
    if len(rows) and (corpus.has_groups or _has_large_near_copies(corpus, rows, sizes)):
        strata = np.unique(label * len(corpus.domains) + domain, return_inverse=True)[1]
        _even_out(assigned, group, strata, np.argsort(-sizes * (1 + draw))[:_PLACED_GROUPS], folds)
        assigned = np.random.default_rng([*seed, 2]).permutation(folds)[assigned]
    return assigned[group]


def _has_large_near_copies(corpus: Corpus, rows: np.ndarray, sizes: np.ndarray) -> bool:
    return sizes.max() > _LARGE_SET * len(rows) and len(sizes) < len(np.unique(corpus.copy_groups[rows]))


def _even_out(assigned: np.ndarray, group: np.ndarray, strata: np.ndarray, large: np.ndarray, folds: int) -> None:
    """Move each of the `large` groups to the fold that has the fewest rows of its labels and domains."""
    held, small = np.zeros((folds, strata.max() + 1)), ~np.isin(group, large)
    np.add.at(held, (assigned[group[small]], strata[small]), 1)
    members = np.argsort(group, kind="stable")
    starts = np.searchsorted(group[members], np.arange(len(assigned) + 1))
    totals = held.sum(1)
    for each in large:
        own, counts = np.unique(strata[members[starts[each] : starts[each + 1]]], return_counts=True)
        assigned[each] = fold = np.lexsort((totals, held[:, own] @ counts))[0]
        held[fold, own] += counts
        totals[fold] += counts.sum()
