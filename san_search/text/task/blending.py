"""A search's blend: chosen from its trials' held-out probabilities, and saved from their refits."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from san_search.analysis.row_noise import JACKKNIFE
from san_search.analysis.winner import held_out_gain
from san_search.execution.capabilities import Blending
from san_search.record.facts import BlendChoice, Gain
from san_search.record.record import Record, Run
from san_search.record.winner import Member, Winner, winner_of
from san_search.support.errors import InputError
from san_search.support.objective import Outcome
from san_search.support.settings import Settings
from san_search.text.data.corpus import Corpus
from san_search.text.inference.saving import save_blend
from san_search.text.task.goals import COSTS
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.meter import Meter
from san_search.text.task.publishing import as_published, note_test_scores
from san_search.text.task.rules import BLEND_RULES, own_settings
from san_search.text.task.source import Source
from san_search.text.task.trainer import HELD_OUT
from san_search.text.training.blend import Blend, choose_blend
from san_search.text.training.fitting import refit_settings
from san_search.text.training.held_out import HeldOut
from san_search.text.training.scores import SIGNIFICANCE, Scoring
from san_search.text.training.validation import choose_validation, enough_folds

LINEAR = ("linear", "ridge")


def blend_settings(given: Settings, is_costly: bool, corpus: Corpus, settings: Settings) -> Settings:
    """Return the values of `BLEND_RULES` for this corpus, or none for a search without a blend.

    `is_costly` says that some trials take far longer than others, or fine-tune. Those then train only a few folds.
    """
    own = {key: given.get(key, rule.default) for key, rule in BLEND_RULES.items()}
    if not own["blend"]:
        if "blend" not in given and (needless := [key for key in own if key in given]):
            raise InputError(f"{needless[0]} goes with a blend; add --set blend=4, or blend=1 for the best trial alone")
        return {}
    if own["validation"] == "auto":
        own["validation"] = choose_validation(corpus, settings | own)
    if not own["scored_folds"] and is_costly:
        own["scored_folds"] = enough_folds(corpus, settings | own)
    return own


class TextBlending(Blending):
    def __init__(self, source: Source, meter: Meter) -> None:
        self.source, self._meter = source, meter

    def family(self, trial: Run) -> str | None:
        return trial.params.get("method")

    def choose_blend(self, record: Record, candidates: Sequence[Run]) -> BlendChoice:
        settings, numbers = record.spec.settings, {run.key: run.number for run in candidates}
        held_out = {run.key: _held_out(record, run) for run in candidates}
        learnt = {run.key: held_out[run.key] for run in candidates if run.outcome["learnt"]}
        # Of many trials, one may pass its own test by chance.
        labels, level = self.source.corpus.codes("label"), SIGNIFICANCE / len(record.runs["trial"])
        scoring = Scoring.of(self.source.corpus, settings)
        if all(scoring.p_value(labels[held.rows], held.probabilities) > level for held in learnt.values()):
            learnt = {}
        # If no trial beats chance, use only linear models.
        linear = {run.key: held_out[run.key] for run in candidates if record.settings_of(run)["method"] in LINEAR}
        eligible, least_rows = learnt or linear or held_out, settings["least_domain_rows"]
        blend = choose_blend(eligible, self.source.corpus, settings["objective"], settings["blend"], least_rows)
        trials = [numbers[member.name] for member in blend.members]
        key = "-".join(map(str, ["blend", *trials]))
        return BlendChoice(
            key=key, trials=trials, candidates=list(numbers.values()), learnt=bool(learnt), blend=blend.to_json()
        )

    def refit(self, trial: Run) -> Settings:
        return refit_settings({}, trial.outcome)

    def publish_blend(self, record: Record, choice: BlendChoice, refits: Sequence[Run]) -> Winner:
        corpus, blend, key = self.source.corpus, Blend.from_json(choice["blend"]), choice["key"]
        held_out = [_held_out(record, record.runs["trial"][number]) for number in choice["trials"]]
        if not record.model(key).exists():
            models = [as_published(self.source, record, run) for run in refits]
            save_blend(record.model(key), blend, models, held_out, corpus.codes("label"))
        note_test_scores(self.source, record, key)
        whole = sum(member.weight for member in blend.members)
        members = (
            Member(number, it.weight / whole, it.added)
            for number, it in zip(choice["trials"], blend.members, strict=True)
        )
        rows = reduce(np.intersect1d, (held.rows for held in held_out))
        blended = HeldOut(rows, blend.combine(corpus.target, [held.at(rows) for held in held_out]))
        # Of very many rows, the blend's own score is that of the sample that chose it.
        outcome = self._scores(record, blended) | {
            record.spec.objective.metric: blend.score,
            "learnt": choice["learnt"],
        }
        trials = (record.runs["trial"][number] for number in choice["trials"])
        each = [
            self._meter.measures(record.settings_of(refit), trial.outcome | refit.outcome)
            for trial, refit in zip(trials, refits, strict=True)
        ]
        outcome |= {name: sum(it[name] for it in each) for name in COSTS if all(it.get(name) for it in each)}
        if (earlier := winner_of(record)) and earlier.key == key:
            # A timing would come out a little otherwise each time.
            outcome |= {name: it for name, it in earlier.blend_outcome.items() if name in COSTS}
        return Winner("blend", key, self._gain(record, blended, refits), tuple(members), outcome)

    def _gain(self, record: Record, blended: HeldOut, refits: Sequence[Run]) -> Gain | None:
        """Compare the blend with trial 0 on the rows that both held out."""
        trials = record.runs["trial"]
        if trials[0].state != "COMPLETE" or HELD_OUT not in record.files(trials[0]):
            return None
        defaults = _held_out(record, trials[0])
        if not len(rows := np.intersect1d(blended.rows, defaults.rows)):
            return None
        # A refit's examples hold the labels of all the rows that were held out.
        settings, blocks = own_settings(record, refits[0]), RowBlocks.of(self.source.corpus)
        examples = self.source.examples(settings)
        ours, theirs = (
            self._scores(record, held) | {JACKKNIFE: blocks.jackknife(held, examples, settings)}
            for held in (HeldOut(rows, each.at(rows)) for each in (blended, defaults))
        )
        # Each member was picked from all the trials.
        challengers = len(refits) * sum(trial.state == "COMPLETE" for trial in trials)
        # The weights were fitted to these rows' log loss. By Akaike's rule, each flatters its sum by about 1.
        optimism = len(refits) / len(rows) if settings["objective"] == "log_loss" else 0
        return held_out_gain(ours, theirs, record.spec.objective, challengers, optimism)

    def _scores(self, record: Record, held: HeldOut) -> Outcome:
        corpus = self.source.corpus
        truth, domain = corpus.codes("label")[held.rows], corpus.codes("domain")[held.rows]
        scores = Scoring.of(corpus, record.spec.settings).of_epoch(truth, held.probabilities, domain)
        return {"dev_per_domain": scores.pop("per_domain"), **scores}


def _held_out(record: Record, trial: Run) -> HeldOut:
    return HeldOut.from_bytes(record.files(trial).read(HELD_OUT))
