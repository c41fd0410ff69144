"""A search's blend: chosen from its trials' held-out probabilities, and saved from their refits."""

from collections.abc import Sequence

from san_search.execution.capabilities import Blending
from san_search.record.facts import BlendChoice
from san_search.record.record import Record, Run
from san_search.support.errors import InputError
from san_search.support.settings import Settings
from san_search.text.data.corpus import Corpus
from san_search.text.inference.model import save_blend
from san_search.text.task.publishing import as_published, note_test_scores
from san_search.text.task.rules import BLEND_RULES
from san_search.text.task.source import Source
from san_search.text.task.trainer import HELD_OUT
from san_search.text.training.blend import Blend, choose_blend
from san_search.text.training.fitting import refit_settings
from san_search.text.training.held_out import HeldOut
from san_search.text.training.scores import SIGNIFICANCE, p_value
from san_search.text.training.validation import choose_validation, enough_folds

LINEAR = ("linear", "ridge")


def blend_settings(given: Settings, is_costly: bool, corpus: Corpus, settings: Settings) -> Settings:
    """The values of `BLEND_RULES` for this corpus, or none for a search without a blend.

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
    def __init__(self, source: Source) -> None:
        self.source = source

    def family(self, trial: Run) -> str | None:
        return trial.params.get("method")

    def choose_blend(self, record: Record, candidates: Sequence[Run]) -> BlendChoice:
        settings, numbers = record.spec.settings, {run.key: run.number for run in candidates}
        held_out = {run.key: HeldOut.from_bytes(record.files(run).read(HELD_OUT)) for run in candidates}
        learnt = {run.key: held_out[run.key] for run in candidates if run.outcome["learnt"]}
        # Of many trials, one may pass its own test by luck.
        labels, level = self.source.corpus.codes("label"), SIGNIFICANCE / len(record.runs["trial"])
        if all(p_value(labels[held.rows], held.probabilities) > level for held in learnt.values()):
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

    def publish_blend(self, record: Record, choice: BlendChoice, refits: Sequence[Run]) -> None:
        if not (folder := record.model(choice["key"])).exists():
            corpus, trials = self.source.corpus, [record.runs["trial"][number] for number in choice["trials"]]
            held_out = [HeldOut.from_bytes(record.files(run).read(HELD_OUT)) for run in trials]
            blend = Blend.from_json(choice["blend"])
            members = [as_published(self.source, record, run) for run in refits]
            save_blend(folder, blend, members, held_out, corpus.codes("label"), corpus.text_column)
        note_test_scores(self.source, record, choice["key"])
