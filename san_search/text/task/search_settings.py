"""The settings of each training in a search, whose trials may differ in method and in whether they fine-tune."""

from collections.abc import Sequence
from functools import cache

from san_search.support.settings import Settings
from san_search.text.data.corpus import Corpus
from san_search.text.data.pretrained import full_name, pinned
from san_search.text.task.rules import BLEND_RULES, preset_for
from san_search.text.training import settings as training
from san_search.text.training.fine_tuning import check_fine_tuning
from san_search.text.training.resolution import Facts, Layers, resolve_settings


class SearchSettings:
    def __init__(
        self,
        corpus: Corpus,
        settings: Settings,
        preset: str = training.DEFAULT_PRESET,
        given: Settings | None = None,
        methods: Sequence[str] = (),
    ) -> None:
        """Resolve the defaults of each of the `methods` in a search whose own defaults are `settings`.

        `given` holds the values that the user or the space gave. Each method takes those that it has.
        """
        self.defaults, self._corpus, self._preset, self._given = settings, corpus, preset, given or {}
        self._shared = {key: it for key, it in settings.items() if key in training.LOOP_AND_SPLIT or key in BLEND_RULES}
        self._resolve, self.pin = cache(self._resolve_method), cache(_pin)
        #: Each method's defaults, with those of the search's own method first.
        self.by_method = {settings["method"]: settings}
        self.by_method |= {name: self._resolve(name) for name in methods if name != settings["method"]}

    def of_trial(self, values: Settings) -> Settings:
        """Return all settings of a trial with these hyperparameters, or raise an `InputError` if they conflict."""
        method: str = values.get("method") or self.defaults["method"]
        base, changes = self.by_method[method], training.check_settings(method, training.of_method(method, values))
        wanted = base | changes
        if bool(wanted.get("tuned_layers")) != bool(base.get("tuned_layers")):
            # Fine-tuning has other defaults than the same method without it.
            base = self._resolve(method, pretrained=wanted["pretrained"], tuned_layers=wanted["tuned_layers"])
        encoder = self.pin(wanted["pretrained"]) if wanted.get("pretrained") != base.get("pretrained") else {}
        settings = resolve_settings(Layers(base, given=changes), Facts(self._corpus.is_text, encoder=encoder))
        check_fine_tuning(settings)
        return settings

    def _resolve_method(self, method: str, **changes: object) -> Settings:
        given = training.of_method(method, self._given | changes)
        return training.resolve(method, preset_for(method, self._preset), self._corpus, given, shared=self._shared)


def _pin(name: str) -> Settings:
    """Return an encoder's full name, its revision and its prompt. This may ask the Hub."""
    named = {"pretrained": full_name(name), "pretrained_revision": "", "pretrained_prompt": ""}
    return named | pinned(named) if named["pretrained"] else named
