"""A table: every column for every target, once in each repeat. A cell is scored on test once, when it has ended."""

import itertools
import math
import shutil
from dataclasses import replace

from san_search.execution.plan import Plan
from san_search.record.record import Place, Record, Run
from san_search.support.errors import InputError
from san_search.support.settings import Settings, pick
from san_search.text.data.splits import SplitSettings, split_corpus
from san_search.text.inference.model import Model
from san_search.text.reports.comparison import TableContent, content_of, measured, note_measured
from san_search.text.tables.measures import MEASURES, teach
from san_search.text.task.publishing import as_trained, save_model
from san_search.text.task.task import TextTask
from trainables.trainer import Work

#: A training's changes to the table's settings, and its place.
Cell = tuple[Settings, Place]


def cells(content: TableContent, settings: Settings, seeds: int) -> list[Cell]:
    """Return every cell of a table. Each repeat takes the next fold and a new seed."""
    found: list[Cell] = []
    for repeat, target, column in itertools.product(range(seeds), content["targets"], content["columns"]):
        changes = column["settings"] | {"target": target, "seed": (settings["seed"] + repeat) % 2**32}
        changes["fold"] = (settings["fold"] + repeat) % settings["folds"] if content["in_folds"] else 0
        found.append((changes, {"column": column["name"], "target": target, "repeat": repeat + 1}))
    return found


class TablePlan(Plan):
    task: TextTask

    def __init__(self, record: Record, task: TextTask) -> None:
        super().__init__(record, task)
        self.source, self.runs, self.content = task.source, record.runs["cell"], content_of(record.spec)
        self.cells = cells(self.content, record.spec.settings, record.facts["seeds"])
        self.leaking = {column["name"] for column in self.content["columns"] if column["leaks"]}
        for run in self.runs:
            self.on_end(run)

    def next_run(self, workers: int) -> Run | None:
        if len(self.runs) >= len(self.cells):
            return None
        changes, place = self.cells[len(self.runs)]
        if place["column"] in self.leaking and self.runs[0].state == "RUNNING":
            return None
        return self.record.add("cell", {}, changes, **place)

    def work(self, run: Run) -> Work:
        work = super().work(run)
        if run.place["column"] not in self.leaking:
            return work
        if self.runs[0].state != "COMPLETE":
            raise InputError("fold 0's model failed, so there is no teacher")
        rows = split_corpus(self.source.corpus, pick(SplitSettings, self.record.settings_of(run))).unlabeled
        logits, features = teach(
            Model(self.record.model(self.runs[0].key), self.source.cache), self.source.corpus, rows
        )
        inputs = *work.inputs, logits.numpy(), features.numpy()
        return replace(work, trainer="san_search.text.tables.leak:LeakingTrainer", inputs=inputs)

    def files_from(self, run: Run) -> float:
        return -math.inf

    def on_end(self, run: Run) -> None:
        """Measure a finished cell. Keep only a teacher's model, since all of a table's models would fill a disk."""
        record, folder = self.record, self.record.model(run.key)
        if run.state == "COMPLETE" and run.key not in measured(record):
            save_model(folder, as_trained(self.source, record, run))
            measure = MEASURES[self.content["measure"]]
            note_measured(record, run, measure(Model(folder, self.source.cache), self.source.corpus, run))
        record.files(run).clear()
        if run.number or not self.leaking:
            shutil.rmtree(folder, ignore_errors=True)

    def progress(self) -> tuple[int, int, str]:
        ended = sum(run.state != "RUNNING" for run in self.runs)
        return ended, len(self.cells), f"repeat {self.runs[-1].place['repeat']} of {self.record.facts['seeds']}"
