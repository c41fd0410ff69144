"""What the domains were worth: ridge with a part for each, against one pooled model and a model for each domain."""

import numpy as np

from san_search.analysis.row_noise import JACKKNIFE
from san_search.analysis.winner import held_out_gain
from san_search.record.facts import DomainWorth
from san_search.record.record import Record, Run
from san_search.support.machine import usable_cores
from san_search.support.objective import Outcome
from san_search.support.settings import Settings
from san_search.text.data.features import MOST_DOMAIN_WEIGHT
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.rules import own_settings
from san_search.text.task.source import Source
from san_search.text.task.trainer import HELD_OUT
from san_search.text.training.fitting import start_fitting
from san_search.text.training.held_out import HeldOut
from san_search.text.training.scores import OBJECTIVES, Scoring


def domain_worth(source: Source, record: Record) -> DomainWorth | None:
    """Compare the three on held-out rows, with the features of the best trial of ridge, if the search has one.

    Only the rows of domains that have a part count, since the others could not have a model of their own.
    """
    trials = [run for run in record.runs["trial"] if run.state == "COMPLETE" and HELD_OUT in record.files(run)]
    trials = [run for run in trials if record.settings_of(run)["method"] == "ridge"]
    if not trials or len(source.corpus.domains) < 2:
        return None
    best = max(trials, key=record.merit)
    settings = own_settings(record, best)
    settings["domain_weight"] = weight = settings.get("domain_weight") or 1.0
    if not (parts := (examples := source.examples(settings)).featurizer.parts):
        return None
    corpus, objective, blocks = source.corpus, OBJECTIVES[settings["objective"]], RowBlocks.of(source.corpus)
    each = [
        _held_out(source, record, trials, settings | {"domain_weight": it}) for it in (weight, 0.0, MOST_DOMAIN_WEIGHT)
    ]
    if len(rows := each[0].rows[np.isin(corpus.codes("domain")[each[0].rows], parts.domains)]) < 2:
        return None

    def outcome(held: HeldOut) -> Outcome:
        score = Scoring.of(corpus, settings).score(
            corpus.codes("label")[rows], held.at(rows), corpus.codes("domain")[rows]
        )
        return {objective.metric: score, JACKKNIFE: blocks.jackknife(HeldOut(rows, held.at(rows)), examples, settings)}

    ours, pooled, separate = map(outcome, each)
    # The same rows have picked the best of those trials.
    rivals = max(sum(bool(record.settings_of(run).get("domain_weight")) for run in trials), 1)
    return DomainWorth(
        trial=best.number,
        domain_weight=weight,
        rows=len(rows),
        score=ours[objective.metric],
        over_pooled=held_out_gain(ours, pooled, objective, rivals),
        over_separate=held_out_gain(ours, separate, objective, rivals),
    )


def _held_out(source: Source, record: Record, trials: list[Run], settings: Settings) -> HeldOut:
    """Return the held-out probabilities of a trial that has these settings, or else train one in this process."""
    for run in trials:
        if own_settings(record, run) == settings:
            return HeldOut.from_bytes(record.files(run).read(HELD_OUT))
    held = start_fitting(source.data(settings), settings | {"threads": usable_cores()}).finish().held_out()
    assert held
    return held
