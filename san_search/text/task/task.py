"""Text classification as a task: a corpus, its methods and their preset."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from san_search.execution.capabilities import Preparation, Spread
from san_search.execution.task import OnGpu, Recipe, Resources, Setup, Start, Task, as_flags
from san_search.record.dimensions import Dimension
from san_search.record.spec import Spec
from san_search.record.store import ON_HEAD
from san_search.support import user_code
from san_search.support.errors import InputError
from san_search.support.objective import Epoch, Outcome
from san_search.support.progress import Progress
from san_search.support.settings import Rule, Settings, pick, plain_name
from san_search.text.data.backbone import Backbone
from san_search.text.data.embeddings import Embeddings
from san_search.text.data.examples import encoder_cache, rows_to_encode, without_embeddings
from san_search.text.data.features import FeatureSettings
from san_search.text.data.pretrained import full_name, pinned
from san_search.text.data.readers import ReadOptions
from san_search.text.data.sources import is_built_in
from san_search.text.data.splits import SplitSettings, given_dev_rows, split_corpus
from san_search.text.methods.registry import check_allowed, method_class
from san_search.text.task import rules
from san_search.text.task.baseline import LinearBaseline
from san_search.text.task.blending import TextBlending, blend_settings
from san_search.text.task.jackknife import RowBlocks
from san_search.text.task.narrowing import with_encoders, without_idle
from san_search.text.task.publishing import TextPublishing
from san_search.text.task.resources import Kind, training_resources
from san_search.text.task.source import Source
from san_search.text.task.time_allowed import with_time_allowed
from san_search.text.task.trainer import embed
from san_search.text.training import settings as training
from san_search.text.training.fine_tuning import (
    backbone_of,
    check_encoder_found,
    check_fine_tuning,
    fine_tuning_notes,
    replaced_by_fine_tuning,
)
from san_search.text.training.idle import RowFacts, idle_settings
from san_search.text.training.notes import training_notes, tuned_notes
from san_search.text.training.scores import OBJECTIVES, best_of
from trainables.trainer import Work

TRAINER = "san_search.text.task.trainer:TextTrainer"
#: The parts of a training's outcome that its row in a result shows.
REPORTED = [*(objective.metric for objective in OBJECTIVES.values()), "dev_accuracy_over_rows", "device", "learnt"]


class TextTask(Task, Preparation):
    MACHINE_SETTINGS = training.MACHINE_SETTINGS
    SCHEDULE = (
        "method", "tuned_layers", "epochs", "warmup_epochs", "rplr_epochs", "transfer_epochs", "rplr_start",
        "linear_start", "learning_rate_warmup",
    )  # fmt: skip
    CLOSING_SECONDS, STARTING_SECONDS, FIRST_RESULT_SECONDS = 10, 8, 60
    WITHOUT_GPU = "with --set device=cpu"

    def __init__(
        self, source: Source, settings: Settings, given: Mapping[str, Any] = {}, others: Sequence[Settings] = ()
    ) -> None:
        """`settings` are those of a typical training, and `others` those of the other methods that are searched.

        Of the `given` settings, those of the machine overrule a record's.
        """
        self.machine = {key: value for key, value in given.items() if key in self.MACHINE_SETTINGS}
        self.source, self.settings = source, settings | self.machine
        self.by_method = {each["method"]: each for each in (settings, *others)}
        self.checkpoint_storage = self.settings.get("checkpoint_storage", "")
        self.preparation, self.baseline = self, LinearBaseline(source.corpus)
        self.publishing = TextPublishing(source, self.settings)
        self.blending = TextBlending(source) if settings.get("blend") else None
        self.cpus = self.settings["threads"]
        self.seeks_gpu = self.settings["device"] != "cpu"
        self.has_own_dev = given_dev_rows(source.corpus) > 0 and not self.settings.get("dev_seed")
        own = list(filter(user_code.is_name, self.by_method))
        self._own_methods = {name: (user_code.UserCode.of(name, method_class(name)),) for name in own}
        self.code = list(dict.fromkeys(path for name in own for path in user_code.sources(name)))
        self._encoder = cache(_encoder_settings)
        #: The preset, and the settings that the user or the space gave.
        self.preset, self.given = training.DEFAULT_PRESET, Settings()
        #: Values of hyperparameters with which a training may fine-tune an encoder.
        self.tunings: list[Settings] = []
        self._retuned: dict[tuple[object, ...], Settings] = {}

    def _searching(
        self, preset: str, given: Settings, space: Mapping[str, Dimension], points: Sequence[Settings]
    ) -> Self:
        most = _most_layers(space)
        self.preset, self.given = preset, given
        self.tunings = [*(it for it in points if it.get("tuned_layers")), *({"tuned_layers": it} for it in most if it)]
        return self

    setting_name = staticmethod(plain_name)

    @classmethod
    def check(cls, written: Recipe, asked: Recipe, space: Mapping[str, Any]) -> tuple[Recipe, dict[str, Rule]]:
        if written.mode or written.resources:
            raise InputError("mode and resources go with trainable; a text model takes threads and trials_per_gpu")
        searched = rules.searched_methods(space)
        default = searched[0] if searched and rules.DEFAULT_METHOD not in searched else rules.DEFAULT_METHOD
        method, preset = rules.method_name(written.method or default), written.preset or training.DEFAULT_PRESET
        flagged = [rules.method_name(asked.method)] if asked.method else []
        methods = list(dict.fromkeys([*flagged, method, *searched]))
        rules.check_preset(methods, preset.lower())
        settings = dict(written.settings) | ({"objective": written.metric} if written.metric else {})
        data = written.data
        if data and written.folder and not is_built_in(data) and not data.startswith(ON_HEAD):
            data = str((written.folder / Path(data).expanduser()).resolve())
        checked = rules.check_settings(methods, settings)
        return Recipe(data, method=method, preset=preset.lower(), settings=checked), rules.rules_for(methods)

    @classmethod
    def check_changes(
        cls, written: Recipe, asked: Recipe, space: Mapping[str, Dimension], stored: Settings
    ) -> Settings:
        if stored and (method := stored["method"]) != asked.method:
            check_allowed(method, "the stored search", "name it with --method, or under method in the space")
        method = stored.get("method") or asked.method or written.method or ""
        methods = [method] if asked.method else [method, *rules.searched_methods(space)]
        return rules.check_settings(methods, {plain_name(key): value for key, value in asked.settings.items()})

    @classmethod
    def begin(cls, start: Start, cache: Path) -> tuple[Self, Setup]:
        written, asked, inherited = start.written, start.asked, dict(start.inherited or {})
        base = start.earlier if inherited else None
        method = asked.method or inherited.get("method") or written.method or ""
        methods = _methods(method, start.space, ())
        preset = asked.preset or (base.preset if base else written.preset) or ""
        own = {**written.settings, **asked.settings}
        # A method that was picked from a space of several need not have that space's preset.
        if asked.preset or not (base or "method" in start.fixed):
            rules.check_preset(methods, preset)
        if "pretrained" in own:
            inherited |= {"pretrained_revision": "", "pretrained_prompt": ""}
        if own.get("tuned_layers") and not inherited.get("tuned_layers"):
            inherited = {key: it for key, it in inherited.items() if key not in replaced_by_fine_tuning(method)}
        earlier = start.earlier.data if start.earlier and (base or not written.data) else None
        data = written.data if asked.data is None and not earlier else asked.data
        if data is None and not earlier:
            raise InputError(f"{start.source} names no data; add --data FILE, or --data demo")
        source = Source.read(data, ReadOptions(**asked.reading), cache, start.earlier.data if start.earlier else None)
        if start.earlier:
            inherited = {key: it for key, it in inherited.items() if key not in ("near_copies", "numeric_labels")}
            own = source.kept_split(start.earlier) | own
        corpus = source.corpus
        start, own, of_encoders = with_encoders(start, own, corpus)
        check_encoder_found(own | {"method": method}, of_encoders)
        start, of_time = with_time_allowed(start, own, method, corpus)
        methods = _methods(method, start.space, start.points)
        by_method = {method: _resolve(source, method, rules.preset_for(method, preset), inherited | own)}
        layers = [it.get("tuned_layers") for it in (by_method[method], *start.points)]
        is_costly = "ridge" in methods or any([*layers, *_most_layers(start.space)])
        shared = blend_settings(own, is_costly, corpus, by_method[method]) if start.searches else {}
        settings = by_method[method] = by_method[method] | shared
        by_method |= {name: _beside(source, name, preset, settings, own) for name in methods[1:]}
        space, of_space = without_idle(start, by_method, corpus)
        points = [{key: value for key, value in point.items() if key in space} for point in start.points]
        task = cls(source, settings, others=list(by_method.values())[1:])._searching(preset, own, space, points)
        for name in space.get("pretrained", {}).get("choices", ()):
            task._encoder(name)
        examples = source.examples(without_embeddings(settings) | {"validation": "dev"})
        notes = [*corpus.notes, *training_notes(examples, settings), *tuned_notes(corpus, preset, settings)]
        flags = as_flags(source.flags | ({"data": None} if source.flags["data"] == written.data else {}))
        of_tuning = of_time + [note for it in task._fine_tunings()[:1] for note in fine_tuning_notes(corpus, it)]
        if not start.searches and 0 in _most_layers(space) and any(_most_layers(space)):
            of_tuning.append("a fine-tuning has its own learning rates, epochs and batches, which change with it")
        notes, objective = [*notes, *of_encoders, *of_tuning, *of_space], OBJECTIVES[settings["objective"]]
        objective = replace(objective, label=objective.label.replace("dev", "held-out")) if shared else objective
        return task, Setup(objective, REPORTED, source.facts, preset, settings, space, notes, flags, points, own)

    @classmethod
    def resume(cls, written: Recipe, asked: Recipe, spec: Spec, cache: Path) -> tuple[Self, list[str]]:
        if asked.data is None and written.data and written.data != spec.space_content["data"]:
            asked = replace(asked, data=written.data)
        source = Source.read(asked.data, ReadOptions(**asked.reading), cache, spec.data)
        was, now = (
            f"{it['name']}, {it['rows']:,} rows, checksum {it['checksum'][:8]}" for it in (spec.data, source.facts)
        )
        same = source.facts["checksum"] == spec.data["checksum"]
        methods = _methods(spec.settings["method"], spec.space, spec.seeded_trials)[1:]
        for name in methods:
            check_allowed(name, spec.name, "name it under method in the space")
        others = [_beside(source, name, spec.preset, spec.settings, spec.given) for name in methods]
        task = cls(source, spec.settings, {**written.settings, **asked.settings}, others)
        task._searching(spec.preset, spec.given, spec.space, spec.seeded_trials)
        return task, [] if same else [f"the data was {was}, and is now {now}"]

    def resources(self, machines: list[Resources], on_gpu: OnGpu) -> Resources:
        """Those of the method that needs the most."""
        frozen = [without_embeddings(it) for it in self.by_method.values() if not it.get("tuned_layers")]
        each = [it | self.machine for it in (*frozen, *self._fine_tunings())]
        kinds = [Kind(it, partial(self.source.examples, without_embeddings(it)), self._sent(it)) for it in each]
        return training_resources(kinds, machines, on_gpu)

    def _sent(self, settings: Settings) -> tuple[user_code.UserCode | Backbone, ...]:
        """What a worker may lack: a user's method, and the encoder to fine-tune."""
        return *self._own_methods.get(settings["method"], ()), *filter(None, [backbone_of(settings)])

    def _fine_tunings(self) -> list[Settings]:
        """The settings of the kinds of fine-tuning that are known to come."""
        found = []
        for values in [{}, *self.tunings]:
            with contextlib.suppress(InputError):
                found.append(self._settings_for(values))
        return [settings for settings in found if settings.get("tuned_layers")]

    def prepare(self, foreseen: Sequence[Settings], spread: Spread, progress: Progress) -> None:
        """Embed the texts that the first trials read. Workers get the encoder from the driver, so they need no Hub.

        Unlabeled texts that only a later trial reads are embedded when it starts.
        """
        corpus, wanted = self.source.corpus, dict[str, tuple[Embeddings, np.ndarray]]()
        for values in foreseen:
            with contextlib.suppress(InputError):
                settings = self._settings_for(values)
                if kept := encoder_cache(corpus, settings, self.source.cache):
                    rows = rows_to_encode(corpus, settings)
                    wanted[kept.identity] = kept, np.union1d(rows, wanted.get(kept.identity, (kept, rows))[1])
        for kept, rows in wanted.values():
            progress.status(f"embedding the texts with {kept.encoder.name}")
            texts = corpus.table["text"].take(rows).to_pylist()
            kept.fill(texts, lambda maker, batches: spread(partial(embed, maker), batches), progress)

    def settings_for(self, spec: Spec, values: Settings) -> Settings:
        return self._settings_for(values)

    def _settings_for(self, values: Settings) -> Settings:
        method = (self.settings | values)["method"]
        base, known = self.by_method[method], training.rules(method)
        changes = training.check_settings(method, {key: it for key, it in values.items() if key in known})
        if bool((base | changes).get("tuned_layers")) != bool(base.get("tuned_layers")):
            # A fine-tuning has other defaults than the same method without one.
            own = {key: (base | changes)[key] for key in ("pretrained", "tuned_layers")}
            if (key := (method, *own.values())) not in self._retuned:
                self._retuned[key] = _beside(self.source, method, self.preset, base, self.given | own)
            base = self._retuned[key]
        settings = base | changes
        if settings.get("pretrained") != base.get("pretrained"):
            settings |= self._encoder(settings["pretrained"])
        pick(FeatureSettings, settings).check(self.source.corpus.is_text)
        check_fine_tuning(settings)
        return settings

    def as_chosen(self, key: str, dimension: Dimension, value: Any) -> Any:
        names = dimension["choices"] if key == "pretrained" else ()
        return next((name for name in names if full_name(name) == value), value)

    def idle(self, settings: Settings) -> Collection[str]:
        return idle_settings(settings, self._row_facts)

    @cached_property
    def _row_facts(self) -> RowFacts:
        return RowFacts.of(self.source.corpus, split_corpus(self.source.corpus, pick(SplitSettings, self.settings)))

    @cached_property
    def _blocks(self) -> RowBlocks:
        return RowBlocks.of(self.source.corpus)

    def work(self, settings: Settings) -> Work:
        return Work(TRAINER, settings | self.machine, (self.source.data(settings), self._blocks, *self._sent(settings)))

    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        return dict(best_of(history, OBJECTIVES[self.settings["objective"]].metric))


def _most_layers(space: Mapping[str, Dimension]) -> list[Any]:
    """The choices of `tuned_layers`, or the top of its range."""
    layers = space.get("tuned_layers", Dimension())
    return layers.get("choices") or ([layers["high"]] if layers else [])


def _methods(default: str, space: Mapping[str, Dimension], points: Sequence[Settings]) -> list[str]:
    """The default first. A start list may name a method that the sampler does not choose."""
    listed = [point["method"] for point in points if "method" in point and "method" in space]
    return list(dict.fromkeys([default, *rules.searched_methods(space), *listed]))


def _resolve(source: Source, method: str, preset: str, given: Settings) -> Settings:
    known = training.rules(method)
    return training.resolve(method, preset, source.corpus, {key: it for key, it in given.items() if key in known})


def _beside(source: Source, method: str, preset: str, settings: Settings, given: Settings) -> Settings:
    """Another method's settings in a search that has these."""
    shared = {key: it for key, it in settings.items() if key in training.LOOP_AND_SPLIT or key in rules.BLEND_RULES}
    return _resolve(source, method, rules.preset_for(method, preset), given | shared) | shared


def _encoder_settings(name: str) -> Settings:
    named = {"pretrained": full_name(name), "pretrained_revision": "", "pretrained_prompt": ""}
    return named | pinned(named) if named["pretrained"] else named
