"""From a chosen training to a model folder, and that model's one score on test."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from san_search.execution.capabilities import Publishing
from san_search.record.marks import Marks
from san_search.record.record import Record, Run
from san_search.record.trained_rows import EARLIER, read_trained_rows, write_trained_rows
from san_search.record.winner import winner_of
from san_search.support.settings import Settings, pick
from san_search.text.data.corpus import Corpus
from san_search.text.data.features import LEAST_TEXTS
from san_search.text.data.splits import SplitSettings, split_corpus, with_fold_groups
from san_search.text.inference.final_score import score_and_mark
from san_search.text.inference.folder import read_facts
from san_search.text.inference.model import Model
from san_search.text.inference.old_formats import in_present_format, keeps_rare_terms_unasked, trained_weights
from san_search.text.inference.saving import Trained, save
from san_search.text.inference.trained_rows import fingerprint, trained_hashes
from san_search.text.task import domain_worth, review
from san_search.text.task.earlier_rows import left_out_of_test, note_earlier_rows
from san_search.text.task.meter import Meter
from san_search.text.task.rules import own_settings
from san_search.text.task.source import Source
from san_search.text.task.trainer import WEIGHTS
from san_search.text.training.fine_tuning import with_frozen_layers

#: About how long the features of one row take to make.
FEATURE_SECONDS = 0.0005


class TextPublishing(Publishing):
    def __init__(self, source: Source, settings: Settings, meter: Meter) -> None:
        self._source, self._settings, self._meter = source, settings, meter

    def seconds(self, record: Record, run: Run) -> float:
        """Estimate the time, which goes mostly to the test rows. Frozen layers that a trial skipped run for those."""
        settings = record.settings_of(run)
        per_row = with_frozen_layers(run.outcome.get("predict_seconds") or 0, self._source.corpus, settings)
        retraining = run.seconds if keeps_rare_terms_unasked(settings, record.spec.given) else 0
        # What the domains were worth takes two more trainings of ridge.
        retraining += 2 * run.seconds * (settings["method"] == "ridge" and len(self._source.corpus.domains) > 1)
        return retraining + self._test_rows * (per_row + FEATURE_SECONDS)

    def publish(self, record: Record, run: Run) -> None:
        if not record.model(run.key).exists():
            save_model(record.model(run.key), as_published(self._source, record, run))
        note_test_scores(self._source, record, run.key)

    def keep_out(self, record: Record, earlier: Callable[[], Mapping[str, Record | None]]) -> None:
        if "unknown_rows" not in record.facts:
            note_earlier_rows(self._source, record, earlier())

    def review(self, record: Record) -> None:
        winner = winner_of(record)
        assert winner
        if record.facts.get("reviewed") != (state := [len(list(record)), winner.key]):
            review.write_mistakes(self._source, record, winner)
            leads = review.leads(self._source, record)
            record.note(
                leaderboard=review.leaderboard(self._source, self._meter, record, winner, leads),
                leads={str(run.number): leads[run.key] for run in record.runs["trial"] if run.key in leads},
                domain_worth=domain_worth.domain_worth(self._source, record),
                reviewed=state,
            )

    @cached_property
    def _test_rows(self) -> int:
        return len(split_corpus(self._source.corpus, pick(SplitSettings, self._settings)).test)


def as_trained(source: Source, record: Record, run: Run) -> Trained:
    settings = own_settings(record, run)
    examples = source.examples(settings)
    return Trained(in_present_format(record.files(run).read(WEIGHTS), examples, settings), examples, settings)


def as_published(source: Source, record: Record, run: Run) -> Trained:
    """Return the training's model, trained anew if it holds rare terms that the user did not ask for."""
    if not keeps_rare_terms_unasked(settings := own_settings(record, run), record.spec.given):
        return as_trained(source, record, run)
    settings |= {"least_texts": LEAST_TEXTS}
    examples = source.examples(settings)
    return Trained(trained_weights(examples, settings), examples, settings)


def save_model(folder: Path, made: Trained) -> None:
    save(folder, made.weights, made.examples, made.settings)


def note_test_scores(source: Source, record: Record, key: str) -> None:
    """Score a published model once, and keep what `compare` and `evaluate` need to know of its rows."""
    corpus, folder = source.corpus, record.model(key)
    # A model that an earlier release saved lacks the newer settings, whose old values its search has.
    settings = record.spec.settings | read_facts(folder)["settings"]
    hashes = np.concatenate([trained_hashes(corpus, settings), read_trained_rows(record.folder, EARLIER)])
    write_trained_rows(record.folder, fingerprint(folder), hashes)
    if key not in (tests := record.facts.get("test", {})):
        left_out, why = left_out_of_test(source, record)
        scores, rows, right = score_and_mark(Model(folder, source.cache), corpus, settings, left_out)
        domains = corpus.codes("domain")[rows].astype(np.int32)
        groups = with_fold_groups(corpus, pick(SplitSettings, settings)).fold_groups[rows].astype(np.int32)
        record.write_marks(key, Marks(_hashes(corpus, rows), right, domains, groups))
        record.note(test=tests | {key: {**scores, "test_note": why} if why else scores})


def _hashes(corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """Return a hash that identifies each row. A row of counts is recognised only in the very same data."""
    content = (
        corpus.table["text"].take(rows).to_pylist() if corpus.is_text else [f"{corpus.checksum}{it}" for it in rows]
    )
    labels = np.array([str(corpus.target.answer(each)) for each in corpus.target.table.tolil().rows])[
        corpus.truth[rows]
    ]
    table = pd.DataFrame(
        {"content": content, "label": labels, "domain": np.array(corpus.domains)[corpus.codes("domain")[rows]]}
    )
    table["copy"] = table.groupby(list(table.columns), dropna=False).cumcount()
    return pd.util.hash_pandas_object(table, index=False).to_numpy()
