"""Text classification as a task: a corpus, a method and its preset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from san_search import user_code
from san_search.data.embeddings import Embeddings
from san_search.data.examples import without_embeddings
from san_search.data.features import FeatureSettings
from san_search.data.readers import ReadOptions
from san_search.data.sources import is_built_in
from san_search.errors import InputError
from san_search.inference.final_score import score_on_test
from san_search.inference.model import Model, save
from san_search.methods.registry import check_allowed, method_class
from san_search.objective import Epoch, Outcome
from san_search.progress import Progress
from san_search.record.record import Record, Run
from san_search.record.spec import Spec
from san_search.record.store import ON_HEAD
from san_search.settings import Rule, Settings, pick, plain_name
from san_search.tasks.task import Recipe, Resources, Setup, Spread, Start, Task, as_flags
from san_search.tasks.text.resources import training_resources
from san_search.tasks.text.source import Source
from san_search.tasks.text.trainer import embed
from san_search.tasks.trainer import Work
from san_search.training import settings as training
from san_search.training.notes import training_notes
from san_search.training.scores import OBJECTIVES, best_of

TRAINER = "san_search.tasks.text.trainer:TextTrainer"
#: The parts of a training's outcome that its row in a result shows.
REPORTED = [*(objective.metric for objective in OBJECTIVES.values()), "device"]


class TextTask(Task):
    MACHINE_SETTINGS = training.MACHINE_SETTINGS
    WITHOUT_GPU = "with --set device=cpu"

    def __init__(self, source: Source, settings: Settings, given: Mapping[str, Any] = {}) -> None:
        """`settings` are those of a typical training. Of the `given` ones, those of the machine overrule a record's."""
        self.machine = {key: value for key, value in given.items() if key in self.MACHINE_SETTINGS}
        self.source, self.settings = source, settings | self.machine
        self.checkpoint_storage = self.settings.get("checkpoint_storage", "")
        self.seeks_gpu = self.settings["device"] != "cpu"
        self._own_method: tuple[user_code.UserCode, ...] = ()
        if user_code.is_name(method := settings["method"]):
            self._own_method = (user_code.UserCode.of(method, method_class(method)),)
            self.code = user_code.sources(method)

    setting_name = staticmethod(plain_name)

    @classmethod
    def check(cls, written: Recipe, asked: Recipe, space: Mapping[str, Any]) -> tuple[Recipe, dict[str, Rule]]:
        if written.mode or written.resources:
            raise InputError("mode and resources go with trainable; a text model takes threads and trials_per_gpu")
        method, preset = written.method or "san", (written.preset or training.DEFAULT_PRESET).lower()
        method = method if user_code.is_name(method) else method.lower()
        training.check_preset(method, preset)
        settings = dict(written.settings) | ({"objective": written.metric} if written.metric else {})
        data = written.data
        if data and written.folder and not is_built_in(data) and not data.startswith(ON_HEAD):
            data = str((written.folder / Path(data).expanduser()).resolve())
        checked = Recipe(data, method=method, preset=preset, settings=training.check_settings(method, settings))
        return checked, training.rules(method)

    @classmethod
    def check_changes(cls, written: Recipe, asked: Recipe, stored: Spec | None) -> Settings:
        if stored and (method := stored.settings["method"]) != asked.method:
            check_allowed(method, stored.name, "name it with --method, or under method in the space")
        method = stored.settings["method"] if stored else asked.method or written.method
        return training.check_settings(method, {plain_name(key): value for key, value in asked.settings.items()})

    @classmethod
    def begin(cls, start: Start, cache: Path) -> tuple[Self, Setup]:
        written, asked, inherited = start.written, start.asked, dict(start.inherited or {})
        base = start.earlier if inherited else None
        method = asked.method or inherited.get("method") or written.method or ""
        preset = asked.preset or (base.preset if base else written.preset) or ""
        known, own = training.rules(method), {**written.settings, **asked.settings}
        space = {key: dimension for key, dimension in start.space.items() if key in known}
        lacking = [key for key in start.space if key not in known]
        notes = [f"the method {method} has no {', '.join(lacking)} to vary"] if lacking else []
        if "pretrained" in own:
            inherited |= {"pretrained_revision": "", "pretrained_prompt": ""}
        earlier = start.earlier.data if start.earlier and (base or not written.data) else None
        data = written.data if asked.data is None and not earlier else asked.data
        if data is None and not earlier:
            raise InputError(f"{start.source} names no data; add --data FILE, or --data demo")
        source = Source.read(data, ReadOptions(**asked.reading), cache, earlier)
        given = {key: value for key, value in (inherited | own).items() if key in known}
        settings = training.resolve(method, preset, source.corpus, given)
        if not settings["pretrained"] and len(space) > 1 and space.pop("pretrained_weight", None):
            notes.append("there is no pretrained encoder, so pretrained_weight is not searched")
        notes = [*source.corpus.notes, *training_notes(source.examples(without_embeddings(settings)), settings), *notes]
        flags = as_flags(source.flags | ({"data": None} if source.flags["data"] == written.data else {}))
        objective = OBJECTIVES[settings["objective"]]
        return cls(source, settings), Setup(objective, REPORTED, source.facts, preset, settings, space, notes, flags)

    @classmethod
    def resume(cls, written: Recipe, asked: Recipe, spec: Spec, cache: Path) -> tuple[Self, list[str]]:
        if asked.data is None and written.data and written.data != spec.space_content["data"]:
            asked = replace(asked, data=written.data)
        source = Source.read(asked.data, ReadOptions(**asked.reading), cache, spec.data)
        was, now = (
            f"{it['name']}, {it['rows']:,} rows, checksum {it['checksum'][:8]}" for it in (spec.data, source.facts)
        )
        same = source.facts["checksum"] == spec.data["checksum"]
        task = cls(source, spec.settings, {**written.settings, **asked.settings})
        return task, [] if same else [f"the data was {was}, and is now {now}"]

    def needs(self, machines: list[Resources]) -> Resources:
        return training_resources(self.source.examples(without_embeddings(self.settings)), self.settings, machines)

    def prepare(self, spread: Spread, progress: Progress) -> None:
        """Workers get the encoder from the driver, and so need no access to the Hub."""
        if encoder := pick(FeatureSettings, self.settings).frozen_encoder:
            progress.status("embedding the texts")
            Embeddings(encoder, self.source.cache).fill(
                self.source.corpus.table["text"].to_pylist(),
                lambda embedder, batches: spread(partial(embed, embedder), batches),
                progress,
            )

    def work(self, settings: Settings) -> Work:
        needs = self.source.examples(settings), *self._own_method
        return Work(TRAINER, settings | self.machine, needs)

    def best_of(self, history: Sequence[Epoch]) -> Outcome:
        return dict(best_of(history, OBJECTIVES[self.settings["objective"]].metric))

    def baseline(self) -> Settings | None:
        """The linear method, on the search's own split and objective."""
        if self.settings["method"] == "linear":
            return None
        shared = {key: self.settings[key] for key in training.LOOP_AND_SPLIT if key in self.settings}
        return training.resolve("linear", training.DEFAULT_PRESET, self.source.corpus, shared)

    def publish(self, record: Record, run: Run) -> None:
        """Save its model, and score that on test once."""
        tests = record.facts.get("test", {})
        if not record.model(run).exists():
            self.save(record, run)
        if run.key not in tests:
            scores = score_on_test(Model(record.model(run), self.source.cache), self.source.corpus)
            record.note(test=tests | {run.key: scores})

    def save(self, record: Record, run: Run) -> None:
        settings, text_column = record.settings_of(run), self.source.facts["options"]["text"]
        save(record.model(run), record.weights(run).read_bytes(), self.source.examples(settings), settings, text_column)
