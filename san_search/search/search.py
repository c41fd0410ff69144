"""A search, from its arguments to its plan."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from san_search.analysis.racing import MOST_REPEATS
from san_search.execution.task import Task
from san_search.execution.time_limit import TimeLimit
from san_search.record.dimensions import Dimension
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store, check_name
from san_search.reports.results import SearchSummary
from san_search.search.arguments import (
    MAX_REPEATS,
    MAX_TRIALS,
    budget_start,
    check_cost,
    check_search_budget,
    check_timeout,
)
from san_search.search.earlier import RELATED, earlier_trials, related_names
from san_search.search.flags import Flags
from san_search.search.lifecycle import carry_out
from san_search.search.provenance import code_digest, where_it_began
from san_search.search.race import most_repeats
from san_search.search.ranges import from_text, range_text
from san_search.search.recipe import Start
from san_search.search.revision import Revision, revision_of
from san_search.search.sampling.optunas import DEFAULT, try_sampler
from san_search.search.search_plan import SearchPlan
from san_search.search.space_request import SpaceRequest
from san_search.search.spaces import SpaceLike, load_space, space_of
from san_search.search.task_kinds import check_keywords
from san_search.support.errors import InputError, unknown
from san_search.support.nesting import hoisted
from san_search.support.progress import Progress
from san_search.support.settings import Settings

if TYPE_CHECKING:
    from san_search.text.data.read_flags import ReadFlags


def run(
    space: SpaceLike | None = None,
    *,
    data: Any = None,
    trials: int | None = None,
    budget: float | None = None,
    time: str | float | None = None,
    trial_timeout: str | float | None = None,
    name: str | None = None,
    method: str | type | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    ranges: Mapping[str, str | tuple[Any, ...] | list[Any]] | None = None,
    trainable: str | Callable[[Any], Any] | None = None,
    command: str | Sequence[str] | None = None,
    metric: str | Sequence[str] | None = None,
    mode: str | Sequence[str] | None = None,
    constraints: Mapping[str, Mapping[str, float]] | None = None,
    sampler: str | Mapping[str, Any] | None = None,
    grace_period: int | str | None = None,
    resources: Mapping[str, float] | None = None,
    stop: Mapping[str, float] | None = None,
    reuse_actors: bool | None = None,
    repeats: int | None = None,
    prune: bool | None = None,
    start_from: str | Sequence[str] | None = None,
    address: str | None = None,
    store: Location = None,
    progress: bool = False,
    **reading: "Unpack[ReadFlags]",
) -> SearchSummary:
    """Run, resume or extend a search, and return what `run --json` prints.

    `space` is a shipped name, a YAML file, or a dict with the content of such a file, with its ranges alone, or with a
    space of Ray Tune. Without it, a stored search of this `name` goes on with its own. `data` is a built-in corpus, a
    file, a folder or a table. `time` and `trial_timeout` are in seconds, or a text such as `1h30m`. `budget` is the
    cost of so many trainings of the defaults. `start_from` names earlier searches, or is `related`.

    For your own code, `settings` gives values and the defaults of hyperparameters, as it does in a space. `fixed` takes
    hyperparameters out of the space, as `--set` does, and for a text model `settings` does so too. `ranges` gives a
    hyperparameter other bounds as `(low, high)`, or a list of choices.

    The arguments from `trainable` to `reuse_actors` take the place of the space's keys of those names.
    `reading` says how to read the data, as in `text="review"`.
    """
    started, (trials, repeats, seconds) = budget_start(), check_search_budget(trials, repeats, time)
    name = name if name is None else check_name(name)
    check_keywords(run, reading)
    if not isinstance(sampler, str | Mapping | None):
        raise InputError("a search stores its sampler, so give it by name, as in sampler='tpe'")
    asked = Flags.of(
        settings, fixed, data=data, method=method, preset=preset, **reading,
        trainable=trainable, command=command, metric=metric, mode=mode, resources=resources, stop=stop,
        reuse_actors=reuse_actors, constraints=constraints, sampler=sampler, grace_period=grace_period,
    )  # fmt: skip
    home = Store.at(store)
    stored = Record(home.folder_of(name)) if space is None and name and home.has(name) else None
    if stored and stored.spec.kind != "search":
        raise InputError(f"{name} is a {stored.spec.kind}, not a search; give another --name")
    # The user's code is imported, and reads its files, from where the search began.
    with where_it_began(stored.spec) if stored and not asked.options else nullcontext():
        request = SearchRequest(
            store=home, name=name, space=space_of(stored, asked) if stored else load_space(space, asked), asked=asked,
            start_from=[start_from] if isinstance(start_from, str) else list(start_from or ()), trials=trials,
            budget=check_cost(budget), seconds=seconds, repeats=repeats, prune=prune, started=started,
            trial_timeout=check_timeout(trial_timeout),
            ranges={key: range_text(key, given) for key, given in (ranges or {}).items()},
        )  # fmt: skip
        return carry_out(request, address, progress)


@dataclass(frozen=True, kw_only=True)
class SearchRequest(SpaceRequest):
    KIND = "search"

    trials: int | None = None
    budget: float | None = None
    seconds: float | None = None
    repeats: int | None = None
    prune: bool | None = None
    #: The values of `--range`.
    ranges: Mapping[str, str] = field(default_factory=dict)

    def fixed(self, space: dict[str, Dimension], changes: Settings) -> list[str]:
        return [key for key in space if key in (changes if self.space.recipe.SETTINGS_FIX else self.asked.fixed)]

    def with_ranges(self, space: dict[str, Dimension], settings: Settings) -> dict[str, Dimension]:
        named = {self.space.recipe.setting_name(key): text for key, text in self.ranges.items()}
        # Without rules, a misspelt name would become a hyperparameter. A new objective has shown none yet.
        for key in named if space and self.space.rules is None else ():
            if key not in space and key not in hoisted(settings, [key]):
                raise InputError(
                    f"--range: {unknown('hyperparameter', key, space)} (a new one needs a default under settings)"
                )
        return space | {key: from_text(key, text, space.get(key), self.space.rules) for key, text in named.items()}

    def revision(self, spec: Spec) -> Revision:
        return revision_of(self, spec) if (spec.kind, spec.task) == (self.KIND, self.space.task) else Revision()

    def steer(self, record: Record) -> bool:
        if not (revision := self.revision(record.spec)).fields:
            return False
        task = self.resume(replace(record.spec, **revision.fields))
        if code_digest(task) != record.facts.get("code"):
            advice = f"run san-search stop '{record.spec.name}', and then this command again"
            raise InputError(f"{record.spec.name} is running with other code than you have now; {advice}")
        space = revision.fields.get("space", {})
        changed = [key for key, it in space.items() if "choices" in it and it != record.spec.space.get(key)]
        if changed and self.space.recipe.PREPARES_CHOICES:
            raise InputError(f"the choices of {changed[0]} cannot change while it runs; stop it first")
        revision.send(record, self.trials)
        return True

    def start(self, start: Start) -> Start:
        return replace(start, points=self.space.start, is_search=True, seconds=self.seconds)

    def earlier(self) -> Record | None:
        return next(map(self.named_record, self._named), None)

    def complete(self, spec: Spec, old: Record | None) -> Spec:
        spec = replace(spec, ranges={self.space.recipe.setting_name(key): it for key, it in self.ranges.items()})
        if (sampler := self.space.sampler) and sampler["name"] != DEFAULT and spec.space:
            try_sampler(sampler, spec)
        related = [] if self.start_from and self._named == list(self.start_from) else related_names(self.store, spec)
        if not self.start_from:
            some = ", ".join(related[:3]) + (f" and {len(related) - 3} more" if len(related) > 3 else "")
            hint = (
                f"hyperparameters of this search were also searched in {some}; --from related starts from the winners"
            )
            return replace(spec, notes=[*spec.notes, hint]) if related else spec
        earlier = list(map(self.named_record, dict.fromkeys([*self._named, *related])))
        for each in earlier[: len(set(self._named))]:
            if not any(run.state == "COMPLETE" for run in each.runs.get("trial", [])):
                raise InputError(f"{each.spec.name} has no completed trials; --from needs a search that has")
        names, trials = [it.spec.name for it in earlier], earlier_trials(earlier, spec)
        note = f"it first tries {len(trials)} of the best trials of {', '.join(names)}"
        return replace(
            spec,
            earlier=names,
            earlier_trials=trials,
            arguments=[*spec.arguments, *(word for name in names for word in ("--from", name))],
            notes=[
                *spec.notes,
                note if names else "--from related has found no finished search with these hyperparameters",
            ],
            seeds_used=max((it.spec.seeds_used + MAX_REPEATS for it in earlier), default=0),
        )

    def plan(self, record: Record, task: Task, progress: Progress) -> SearchPlan:
        space, facts = self.space, record.facts
        trials, cost, seconds = self._limits(record)
        if task.blending and self.repeats:
            progress.warn("a blend is chosen on held-out predictions, so --repeats has no effect")
        kept = None if facts.get("racing") else facts.get("repeats")
        repeats = next((it for it in (self.repeats, kept, space.repeats) if it is not None), None)
        # The repeats that a race has had stay valid under any later budget.
        most = max(most_repeats(cost), *(run.place["repeat"] for run in record.runs["confirmation"]), 0)
        sampler = space.sampler or facts.get("sampler")
        record.note(
            trials=max(trials if record.spec.space or record.spec.learns_space else 1, len(record.runs["trial"])),
            space_trials=space.trials,
            space_budget=space.budget,
            budget=cost,
            seconds=seconds,
            repeats=0 if task.blending else min(most, MOST_REPEATS) if repeats is None else repeats,
            racing=repeats is None and not task.blending,
            prune=facts.get("prune", True) if self.prune is None else self.prune,
            sampler=None if sampler and sampler["name"] == DEFAULT else sampler,
            grace_period=facts.get("grace_period") if space.grace_period is None else space.grace_period,
        )
        self.note_timeout(record)
        if task.publishing and record.spec.earlier:
            task.publishing.keep_out(record, partial(self._stored, record.spec.earlier))
        return SearchPlan(record, task, TimeLimit(self.started, seconds or math.inf, self.clock))

    @property
    def _named(self) -> list[str]:
        return [name for name in self.start_from if name != RELATED or self.store.has(RELATED)]

    def _stored(self, names: Sequence[str]) -> dict[str, Record | None]:
        return {name: Record(self.store.folder_of(name)) if self.store.has(name) else None for name in names}

    def _limits(self, record: Record) -> tuple[int, float | None, float | None]:
        """Return the trials, the cost and the seconds: those of the flags, or else of the record, or of the space."""
        space, facts = self.space, record.facts
        is_finished = facts.get("state") == "finished"
        if self.trials or self.budget or self.seconds:
            # A budget that a finished search has had buys no more trials, even if its race has left some over.
            is_spent = is_finished and not self.seconds and self.budget == facts.get("budget")
            return self.trials or (facts["trials"] if is_spent else MAX_TRIALS), self.budget, self.seconds
        seconds, had = (
            None if is_finished else facts.get("seconds"),
            (facts.get("space_trials"), facts.get("space_budget")),
        )
        if "trials" not in facts or (not space.shipped and had[0] and had != (space.trials, space.budget)):
            return space.trials, space.budget, seconds
        return facts["trials"], facts.get("budget"), seconds
