"""The rows on which earlier searches chose. A search that starts from their winners must not be tested on those."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from san_search.record.record import Record
from san_search.record.trained_rows import EARLIER, read_trained_rows, write_trained_rows
from san_search.support.errors import InputError
from san_search.support.settings import pick
from san_search.text.data.readers import ReadOptions
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.inference.trained_rows import are_trained, trained_hashes
from san_search.text.task.source import Source

#: If rows must be left out and fewer than this remain, there is no test score.
FEWEST_TEST_ROWS = 30


def note_earlier_rows(source: Source, record: Record, earlier: Mapping[str, Record | None]) -> None:
    """Copy their hashes into the record, which may outlive the earlier searches."""
    found = {name: _chosen_on(source, record, old) if old else None for name, old in earlier.items()}
    inherited = [name for old in earlier.values() if old for name in old.facts.get("unknown_rows", ())]
    if known := [hashes for hashes in found.values() if hashes is not None and len(hashes)]:
        write_trained_rows(record.folder, EARLIER, np.concatenate(known))
    record.note(unknown_rows=[*(name for name, hashes in found.items() if hashes is None), *inherited])


def left_out_of_test(source: Source, record: Record) -> tuple[np.ndarray, str | None]:
    """Return the test rows that must not be scored, and why."""
    corpus, hashes = source.corpus, read_trained_rows(record.folder, EARLIER)
    test = split_corpus(corpus, pick(SplitSettings, record.spec.settings)).test
    if unknown := record.facts.get("unknown_rows"):
        return test, f"there is no test score, as it is unknown on which rows {unknown[0]} chose its trials"
    if not len(hashes) or not len(used := test[are_trained(corpus, hashes)[test]]):
        return test[:0], None
    cause = f"the searches in --from chose their trials on {len(used):,} of the {len(test):,} test rows"
    if len(test) - len(used) < FEWEST_TEST_ROWS:
        return test, f"there is no test score, as {cause}"
    return used, f"{cause}, which the test score leaves out"


def _chosen_on(source: Source, record: Record, old: Record) -> np.ndarray | None:
    """Return the hashes of the rows behind a search's choice, or None if they cannot be had."""
    inherited, corpus = read_trained_rows(old.folder, EARLIER), source.corpus
    if old.spec.data["checksum"] == corpus.checksum:
        own, theirs = (split_corpus(corpus, pick(SplitSettings, it.spec.settings)).test for it in (record, old))
        if np.array_equal(own, theirs):
            return inherited
        return np.concatenate([inherited, trained_hashes(corpus, old.spec.settings)])
    if len(stored := read_trained_rows(old.folder)) > len(inherited):
        return stored
    with suppress(InputError):
        # It has saved no model, or is of a release that kept no hashes.
        if (corpus := Source.read(None, ReadOptions(), source.cache, old.spec.data).corpus).checksum == old.spec.data[
            "checksum"
        ]:
            return np.concatenate([inherited, trained_hashes(corpus, old.spec.settings)])
    return None
