"""A table, from its arguments to its figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict, Unpack

import numpy as np

from san_search.execution.task import Task
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store
from san_search.reports.results import TableSummary
from san_search.search.arguments import MAX_REPEATS, check_count
from san_search.search.flags import as_flags
from san_search.search.lifecycle import Request, carry_out
from san_search.support.errors import InputError, unknown
from san_search.support.machine import usable_cores
from san_search.support.progress import Progress
from san_search.support.settings import Settings, pick, plain_name
from san_search.text.data.corpus import NONE, Corpus
from san_search.text.data.examples import without_embeddings
from san_search.text.data.read_flags import ReadFlags
from san_search.text.data.readers import ReadOptions
from san_search.text.data.splits import SplitSettings, check_target, split_corpus
from san_search.text.reports.comparison import ColumnContent, TableContent, content_of
from san_search.text.tables.catalogue import Design, published, table_named
from san_search.text.tables.estimate import training_seconds
from san_search.text.tables.plan import Cell, TablePlan, cells
from san_search.text.task.search_settings import SearchSettings
from san_search.text.task.source import Source
from san_search.text.task.task import REPORTED, TextTask
from san_search.text.training.scores import OBJECTIVES
from san_search.text.training.settings import (
    LOOP_AND_SPLIT,
    MACHINE_SETTINGS,
    check_settings,
    of_method,
    resolve,
    rules,
)

SEEDS_ON_A_GIVEN_SPLIT = 3


class Estimate(TypedDict):
    trainings: int
    cpu_seconds: float


def reproduce(
    table: str,
    *,
    data: Any = None,
    seeds: int | None = None,
    methods: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    name: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    estimate: bool = False,
    address: str | None = None,
    store: Location = None,
    progress: bool = False,
    **reading: Unpack[ReadFlags],
) -> TableSummary | Estimate:
    """Run, resume or extend one of the papers' tables, and return what `reproduce --json` prints.

    With `estimate`, nothing is trained or stored, and the result has only `trainings` and `cpu_seconds`.
    """
    request = TableRequest(
        store=Store.at(store), name=name, table=table.lower(), design=table_named(table), data=data,
        options=ReadOptions.of(reading),
        preset=(preset or "paper").lower(), given={plain_name(key): it for key, it in (settings or {}).items()},
        methods=methods, targets=targets, seeds=check_count("seeds", seeds, 1, MAX_REPEATS),
    )  # fmt: skip
    if not estimate:
        return carry_out(request, address, progress)
    with Progress(progress, "trainings") as bar:
        bar.status("preparing")
        old = request.stored()
        spec, task = (old.spec, request.resume(old.spec)) if old else request.describe()
        return _announce(request.left(spec, old)[1], spec.settings, task, bar)


@dataclass(frozen=True, kw_only=True)
class TableRequest(Request):
    KIND = "table"

    table: str
    design: Design
    data: Any
    options: ReadOptions
    preset: str
    given: Settings
    methods: Sequence[str] | None
    targets: Sequence[str] | None
    seeds: int | None

    @property
    def stem(self) -> str:
        return self.table

    def describe(self, earlier: Spec | None = None) -> tuple[Spec, TextTask]:
        """Describe the table. If it is being resumed, group and split the rows as its `earlier` spec did."""
        data = self.design.data if self.data is None else self.data
        source = Source.read(data, self.options, self.store.cache, earlier.data if earlier else None)
        given = (source.kept_split(earlier) if earlier else {}) | self.given
        common, content = _describe(self.design, source.corpus, self.preset, given, self.methods, self.targets)
        lasting = {key: it for key, it in sorted(self.given.items()) if key not in MACHINE_SETTINGS}
        methods, targets = (names and ",".join(names) for names in (self.methods, self.targets))
        flags = source.flags | {"preset": self.preset, "methods": methods or None, "targets": targets or None}
        spec = Spec(
            kind=self.KIND,
            space_source=self.table,
            space_content=dict(content),
            task="text",
            objective=OBJECTIVES[common["objective"]],
            reported=REPORTED,
            data=source.facts,
            preset=self.preset,
            settings=common,
            space={},
            arguments=["reproduce", self.table, *as_flags(flags, lasting)],
            notes=list(source.corpus.notes),
        )
        first_cell = SearchSettings(source.corpus, common | cells(content, common, 1)[0][0])
        return spec, TextTask(source, first_cell, {key: common[key] for key in self.given if key in common})

    def differences(self, spec: Spec) -> tuple[list[str], Task]:
        """Compare the data and the command. The words' order is ignored, since format 1 stored `--header` last."""
        new, task = self.describe(spec)
        same = sorted(new.arguments) == sorted(spec.arguments) and new.data["checksum"] == spec.data["checksum"]
        return [] if same else [f"it is of other data or another command ({' '.join(spec.arguments)})"], task

    def left(self, spec: Spec, record: Record | None) -> tuple[int, list[Cell]]:
        """Return the number of repeats, and the cells that have not ended."""
        content, runs = content_of(spec), list(record or ())
        usual = self.design.seeds or (spec.settings["folds"] if content["in_folds"] else SEEDS_ON_A_GIVEN_SPLIT)
        seeds = self.seeds or (record.facts.get("seeds", usual) if record else usual)
        seeds = max([seeds, *(run.place["repeat"] for run in runs)])
        return seeds, cells(content, spec.settings, seeds)[sum(run.state != "RUNNING" for run in runs) :]

    def plan(self, record: Record, task: Task, progress: Progress) -> TablePlan:
        assert isinstance(task, TextTask)
        seeds, left = self.left(record.spec, record)
        record.note(seeds=seeds)
        if progress.shown:
            _announce(left, record.spec.settings, task, progress)
        return TablePlan(record, task)


def _describe(
    table: Design,
    corpus: Corpus,
    preset: str,
    given: Settings,
    methods: Sequence[str] | None,
    targets: Sequence[str] | None,
) -> tuple[Settings, TableContent]:
    """Return the settings that all cells share, and the columns and targets with every other setting resolved."""
    leaks = any(column.leaks for column in table.columns)
    if leaks and methods:
        raise InputError("teacher-leak always has both of its columns; drop --methods")
    wanted = _pick("method", methods, [column.name for column in table.columns])
    columns = [column for column in table.columns if column.name in wanted]
    known = {key for column in columns for key in rules(column.method)} - {"protocol", "target"}
    if unknown_keys := [key for key in given if key not in known]:
        raise InputError(unknown("setting", unknown_keys[0], known))
    if corpus.target.several:
        raise InputError(f"the papers' tables are of one label to a row, and {corpus.name} has several")
    in_folds = bool((corpus.codes("split")[corpus.codes("label") != NONE] == NONE).all())
    if leaks and not in_folds:
        raise InputError(f"{corpus.name} has a split of its own, so no fold could teach another")
    if targets and table.protocol == "multi-domain":
        raise InputError("--targets is for the tables adaptation and leave-one-out")
    common = {key: rule.default for key, rule in LOOP_AND_SPLIT.items()} | {"method": columns[0].method}
    # The columns' networks differ in size, so no share of a GPU would suit them all.
    common |= {"protocol": table.protocol, "trials_per_gpu": 1}
    common |= check_settings(columns[0].method, {key: it for key, it in given.items() if key in LOOP_AND_SPLIT})
    targets = [""] if table.protocol == "multi-domain" else _pick("target", targets, _labelled_domains(corpus))
    _check_rows(table, corpus, common, targets)
    resolved: list[ColumnContent] = []
    for column in columns:
        every = resolve(column.method, preset, corpus, of_method(column.method, given) | column.settings)
        own = {key: it for key, it in every.items() if key not in LOOP_AND_SPLIT}
        resolved.append({"name": column.name, "settings": own, "leaks": column.leaks})
    figures = published(table, corpus.name)
    cited = [name for name in figures if table.cites and name not in {column.name for column in table.columns}]
    return common, {
        "columns": resolved,
        "targets": targets,
        "in_folds": in_folds,
        "measure": table.measure,
        "published": {name: figures[name] for name in (*cited, *wanted) if name in figures},
    }


def _labelled_domains(corpus: Corpus) -> list[str]:
    return [corpus.domains[code] for code in np.unique(corpus.codes("domain")[corpus.codes("label") != NONE])]


def _check_rows(table: Design, corpus: Corpus, common: Settings, targets: Sequence[str]) -> None:
    """Refuse what would fail, or leave the table empty, only after its trainings."""
    for target in targets:
        settings = pick(SplitSettings, common | {"target": target})
        split = split_corpus(corpus, settings)
        if table.protocol == "leave-one-out":
            check_target(corpus, split, corpus.domains.index(target))
        if table.measure == "accuracy" and not len(split.test):
            raise InputError(f"{target or corpus.name} has no test rows to score; mark some, or drop the split column")
    if any(column.leaks for column in table.columns) and (common["fold"] or not len(split.unlabeled)):
        raise InputError("teacher-leak starts at fold 0, and needs unlabeled rows for its teacher to label")


def _pick(kind: str, wanted: Iterable[str] | None, names: list[str]) -> list[str]:
    """Return the wanted names, or all if none is. They may be typed in any letter case, and with `-plus` for `+`."""

    def fold(name: str) -> str:
        return name.strip().casefold().replace("+", "-plus")

    for name in wanted or ():
        if fold(name) not in map(fold, names):
            raise InputError(unknown(kind, name, names))
    return [name for name in names if not wanted or fold(name) in map(fold, wanted)]


def _announce(left: list[Cell], common: Settings, task: Task, bar: Progress) -> Estimate:
    """Estimate and print the time that these cells take. Only the first cell of each column is timed."""
    assert isinstance(task, TextTask)
    bar.status("timing a few steps of each method")
    each: dict[str, float] = {}
    for changes, place in left:
        if place["column"] not in each:
            settings = common | changes
            settings = settings if settings.get("tuned_layers") else without_embeddings(settings)
            each[place["column"]] = training_seconds(task.source.examples(settings), settings)
    seconds, cores = sum(each[place["column"]] for _, place in left), min(usable_cores(), max(len(left), 1))
    alone, here = (timedelta(seconds=round(seconds / count)) for count in (1, cores))
    bar.say(f"{len(left)} trainings, roughly {alone} on one CPU core, or {here} on {cores}")
    return {"trainings": len(left), "cpu_seconds": seconds}
