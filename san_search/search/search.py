"""A search, from its arguments to its plan."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

from san_search.execution.task import Task
from san_search.execution.time_limit import TimeLimit
from san_search.record.dimensions import Dimension, nearest
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store, check_name
from san_search.record.winner import best_trial_of
from san_search.reports.results import SearchSummary
from san_search.search.arguments import MAX_TRIALS, budget_start, check_search_budget, check_timeout
from san_search.search.flags import Flags
from san_search.search.lifecycle import carry_out
from san_search.search.provenance import code_digest, where_it_began
from san_search.search.ranges import from_text, range_text
from san_search.search.recipe import Start
from san_search.search.revision import Revision, revision_of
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

#: A new search takes this many of an old one's best trials.
SEEDED_TRIALS = 5


def run(
    space: SpaceLike | None = None,
    *,
    data: Any = None,
    trials: int | None = None,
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
    metric: str | None = None,
    mode: str | None = None,
    resources: Mapping[str, float] | None = None,
    stop: Mapping[str, float] | None = None,
    reuse_actors: bool | None = None,
    repeats: int | None = None,
    prune: bool | None = None,
    start_from: str | None = None,
    address: str | None = None,
    store: Location = None,
    progress: bool = False,
    **reading: "Unpack[ReadFlags]",
) -> SearchSummary:
    """Run, resume or extend a search, and return what `run --json` prints.

    `space` is a shipped name, a YAML file, or a dict with the content of such a file, with its ranges alone, or with a
    space of Ray Tune. Without it, a stored search of this `name` goes on with its own. `data` is a built-in corpus, a
    file, a folder or a table. `time` and `trial_timeout` are in seconds, or a text such as `1h30m`.

    For your own code, `settings` gives values and the defaults of hyperparameters, as it does in a space. `fixed` takes
    hyperparameters out of the space, as `--set` does, and for a text model `settings` does so too. `ranges` gives a
    hyperparameter other bounds as `(low, high)`, or a list of choices.

    The arguments from `trainable` to `reuse_actors` take the place of the space's keys of those names.
    `reading` says how to read the data, as in `text="review"`.
    """
    started, (trials, repeats, seconds) = budget_start(), check_search_budget(trials, repeats, time)
    name = name if name is None else check_name(name)
    check_keywords(run, reading)
    asked = Flags.of(
        settings, fixed, data=data, method=method, preset=preset, **reading,
        trainable=trainable, command=command, metric=metric, mode=mode, resources=resources, stop=stop,
        reuse_actors=reuse_actors,
    )  # fmt: skip
    home = Store.at(store)
    stored = Record(home.folder_of(name)) if space is None and name and home.has(name) else None
    if stored and stored.spec.kind != "search":
        raise InputError(f"{name} is a {stored.spec.kind}, not a search; give another --name")
    # The user's code is imported, and reads its files, from where the search began.
    with where_it_began(stored.spec) if stored and not asked.options else nullcontext():
        request = SearchRequest(
            store=home, name=name, space=space_of(stored, asked) if stored else load_space(space, asked), asked=asked,
            start_from=start_from, trials=trials, seconds=seconds, repeats=repeats, prune=prune, started=started,
            trial_timeout=check_timeout(trial_timeout),
            ranges={key: range_text(key, given) for key, given in (ranges or {}).items()},
        )  # fmt: skip
        return carry_out(request, address, progress)


@dataclass(frozen=True, kw_only=True)
class SearchRequest(SpaceRequest):
    KIND = "search"

    trials: int | None = None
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

    def complete(self, spec: Spec, old: Record | None) -> Spec:
        spec = replace(spec, ranges={self.space.recipe.setting_name(key): it for key, it in self.ranges.items()})
        return replace(spec, seeded_trials=[*_best_values(old, spec), *spec.seeded_trials]) if old else spec

    def plan(self, record: Record, task: Task, progress: Progress) -> SearchPlan:
        space, facts, trials, seconds = self.space, record.facts, self.trials, self.seconds
        if trials is None and seconds is None:
            seconds = facts.get("seconds") if facts.get("state") != "finished" else None
            trials = facts.get("trials", space.trials)
            if not space.shipped and space.trials != facts.get("space_trials", space.trials):
                trials = space.trials
        if task.blending and self.repeats:
            progress.warn("a blend is chosen on held-out predictions, so --repeats has no effect")
        repeats = facts.get("repeats", space.repeats) if self.repeats is None else self.repeats
        record.note(
            trials=max(
                (trials or MAX_TRIALS) if record.spec.space or record.spec.learns_space else 1,
                len(record.runs["trial"]),
            ),
            space_trials=space.trials,
            seconds=seconds,
            repeats=0 if task.blending else repeats,
            prune=facts.get("prune", True) if self.prune is None else self.prune,
        )
        self.note_timeout(record)
        return SearchPlan(record, task, TimeLimit(self.started, seconds or math.inf, self.clock))


def _best_values(old: Record, spec: Spec) -> list[Settings]:
    """Return the values of the old search's best trials, each moved to the nearest point of the new space."""
    winner, space = best.number if (best := best_trial_of(old)) else None, spec.space
    scored = [run for run in old.runs.get("trial", []) if run.state == "COMPLETE"]
    if not scored:
        raise InputError(f"{old.spec.name} has no completed trials; --from needs a search that has")
    seeded: list[Settings] = []
    for run in sorted(scored, key=lambda run: (run.number != winner, -old.merit(run))):
        settings = spec.settings | old.settings_of(run)
        values = {key: nearest(space[key], settings[key]) for key in space if key in settings}
        if values not in [*seeded, {key: spec.settings.get(key) for key in values}]:
            seeded.append(values)
    return seeded[:SEEDED_TRIALS]
