"""Grouping of rows, by the column that `--group` names or by columns such as the author or the thread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from san_search.text.data.corpus import CHAIN_SHARE, NONE, Corpus
from san_search.text.data.groups import links_by_key, merged, renumbered, sizes_of
from san_search.text.data.headings import heading_words
from san_search.text.data.readers.cells import LOOK_MISSING, as_text, fold, identity
from san_search.text.data.splits import FOLDS, TEST

_PERSON = "author|user|reviewer|writer|poster|sender|commenter|tweeter|speaker|customer|client|patient|participant|"
_PERSON += "respondent|student|creator|autor|auteur|benutzer|usuario|utilisateur"
_THREAD = "thread|conversation|conv|convo|dialog|dialogue|chat|session|discussion"
_IDENTIFIER = "id|ids|idstr|uid|uuid|guid|key|hash|no|nr|num|number|name|fullname|screenname|handle|login|email|ts"
_IDENTIFIER += "|sid|nick|nickname|alias|pseudonym|url|uri|slug"
_HEADING = re.compile(
    rf"(?:id|from|review|post|comment|tweet|message|email|original|meta|metadata|data)?(?:{_PERSON}|{_THREAD})"
    rf"(?:{_IDENTIFIER})?|(?:account|member)(?:{_IDENTIFIER})|(?:created|posted|written)by|screenname|profilename|uid"
)
#: These match the words of a heading. Its last word says what the column holds, so `user_age` names no user.
_WORDS = re.compile(
    rf"(?:\w+ )*(?:(?:{_PERSON}|{_THREAD})s?(?: \w+)* (?:{_IDENTIFIER}|str|address)s?|(?:{_PERSON}|{_THREAD})s?"
    rf"|(?:{_THREAD}) (?:title|subject)|handle|username|userid|screen ?name|nickname|e ?mail(?: address)?"
    rf"|(?:created|posted|written|submitted|sent) by)(?: \d+)?|from(?: (?:{_IDENTIFIER}|address))?"
)
#: With such a word, a heading names an attribute or a count, as `user_country_id` and `num_authors` do.
_ATTRIBUTE = re.compile(
    r"\b(?:age|count|rating|score|type|role|group|segment|tier|level|plan|status|category|class|label|gender|country"
    r"|city|region|state|location|language|lang|agent|intent|sentiment|topic|is|has|per|total|verified)\b"
    r"|^(?:n|num|number|no|nr) "
)
#: Such a value stands for many people.
_ANONYMOUS = LOOK_MISSING | {"anonymous", "anon", "unknown", "guest", "deleted", "[deleted]", "[removed]"}
#: A class or a domain needs this many groups to have rows in train, dev and test.
_MIN_GROUPS = 3


def is_group_heading(heading: str) -> bool:
    """Return whether a heading plainly names an author, a user, a thread or a conversation."""
    words = " ".join(heading_words(heading))
    return bool(
        _HEADING.fullmatch(words.replace(" ", "")) or (_WORDS.fullmatch(words) and not _ATTRIBUTE.search(words))
    )


class GroupColumn:
    """The groups of one column. Its values are matched like labels and numbered as they appear."""

    def __init__(self, heading: str, guessed: bool) -> None:
        self.heading, self._guessed = heading, guessed
        self._known: dict[Decimal | str, int] = {}
        self._batches: list[tuple[int, np.ndarray]] = []

    def add(self, first_row: int, cells: Sequence[Any]) -> None:
        texts = [as_text(_name_in(cell) if self._guessed and isinstance(cell, dict) else cell) for cell in cells]
        named = (text for text in dict.fromkeys(texts) if text and not (self._guessed and fold(text) in _ANONYMOUS))
        codes = {text: self._known.setdefault(identity(text), len(self._known)) for text in named}
        self._batches.append((first_row, np.array([codes.get(text, NONE) for text in texts], np.int32)))

    def codes(self, rows: int) -> np.ndarray:
        """Return each row's group. It is NONE for an empty cell, and for a row of a file without this column."""
        codes = np.full(rows, NONE, np.int64)
        for first_row, batch in self._batches:
            codes[first_row : first_row + len(batch)] = batch
        return codes


def _name_in(person: dict[str, Any]) -> Any:
    """Return the field that identifies an object such as a tweet's `user`, whose other fields may change."""
    return next((person[key] for key in ("id", "username", "screen_name", "name") if key in person), person)


def with_groups(corpus: Corpus, codes: np.ndarray, guessed: bool = False) -> Corpus:
    table = corpus.table.append_column("group", pa.array(codes.astype(np.int32), mask=codes == NONE))
    grouped = replace(corpus, table=table, groups_guessed=guessed)
    vars(grouped).update({name: getattr(corpus, name) for name in ("copy_groups", "near_copy_groups")})
    return grouped


def with_guessed_groups(corpus: Corpus, columns: Sequence[GroupColumn], notes: list[str]) -> Corpus:
    """Group by the column that says the most about the label, and by each further one that leaves the groups small."""
    labels, count = corpus.target.strata(corpus.codes("label")), len(corpus.table)
    labelled = labels != NONE
    if not labelled.any():
        return corpus
    each = {column.heading: _sets_of(column.codes(count), labelled) for column in columns}
    taken, sets = list[str](), np.arange(count)
    for heading in sorted(each, key=lambda heading: -_agreement(each[heading][labelled], labels[labelled])):
        joined = merged(sets, links_by_key(each[heading], np.arange(count)))
        largest = [sizes_of(it, labelled).max() for it in (sets, each[heading], joined)]
        if largest[1] == 1:
            reason: str | None = "no two labelled rows share a value"
        elif taken and largest[2] > max(*largest[:2], CHAIN_SHARE * labelled.sum()):
            reason = f"with {taken[0]!r} it would chain too many rows into one group"
        else:
            reason = _why_unusable(with_groups(corpus, joined))
        if reason:
            notes.append(f"did not group the rows by the column {heading!r}, since {reason}")
        else:
            taken, sets = [*taken, heading], joined
    if not taken:
        return corpus
    notes.append(
        f"took the rows that share a value of {' or '.join(map(repr, taken))} as a group; "
        "to train without groups give --group none, or name another column with --group"
    )
    return with_groups(corpus, np.where(np.bincount(sets)[sets] > 1, sets, NONE), guessed=True)


def _sets_of(codes: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Number the groups. A row stands alone if it has no value, or one that is too common for any fold."""
    alone = (codes == NONE) | (2 * sizes_of(codes - NONE, labelled) > labelled.sum())
    return renumbered(np.where(alone, -1 - np.arange(len(codes)), codes))


def _agreement(sets: np.ndarray, labels: np.ndarray) -> float:
    """Return how many more rows than by chance have the label of the row before them in their set."""
    one, other = links_by_key(sets, np.arange(len(sets)))
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    return float((labels[one] == labels[other]).sum() - chance * len(one))


def _why_unusable(corpus: Corpus) -> str | None:
    """Return the reason why folds of whole groups could not be trained on and scored, or None if they can."""
    labelled = corpus.codes("label") != NONE
    assigned = labelled & (corpus.codes("split") != TEST)
    rows = assigned if assigned.any() else labelled
    groups = corpus.fold_groups[rows]
    if (count := len(np.unique(groups))) < FOLDS:
        return f"it gives only {count} groups"
    labels, domains = corpus.target.strata(corpus.codes("label")[rows]), corpus.codes("domain")[rows]
    spread = np.bincount(np.unique(labels * len(rows) + groups) // len(rows)) >= _MIN_GROUPS
    if spread.sum() < 2 or spread[labels].mean() < 0.5:
        return "whole classes would be held out with their groups"
    spread = np.bincount(np.unique(domains * len(rows) + groups) // len(rows)) > 1
    if spread[domains].mean() < 0.5:
        return "whole domains would be held out with their groups"
    return None
