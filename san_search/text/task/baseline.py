"""The linear model that a search's best trial must beat."""

from san_search.execution.capabilities import Baseline
from san_search.record.record import Run
from san_search.support.settings import Settings
from san_search.text.data.corpus import Corpus
from san_search.text.training import settings as training

#: What the baseline takes over from the training that it is compared with. It weighs and counts terms in its own way.
FEATURES = (
    "ngrams", "characters", "character_weight",
    "pretrained", "pretrained_revision", "pretrained_prompt", "pretrained_weight", "pretrained_layers",
    "domain_weight", "pair_weight",
)  # fmt: skip


class LinearBaseline(Baseline):
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def settings(self, settings: Settings) -> Settings | None:
        """Return the linear method's settings for the same split, objective and features."""
        if settings["method"] == "linear":
            return None
        shared = {key: settings[key] for key in training.LOOP_AND_SPLIT if key in settings}
        # A CNN or an LSTM has no use for `ngrams`, so its value says nothing.
        shared |= {key: settings[key] for key in FEATURES if key in settings and settings["encoder"] == "mlp"}
        return training.resolve("linear", training.DEFAULT_PRESET, self._corpus, shared)

    def beats_chance(self, trial: Run) -> bool:
        return trial.outcome.get("learnt", True)
