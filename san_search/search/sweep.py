"""A sensitivity sweep, from its arguments to its plan."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

from san_search.analysis.looks import MOST_REPEATS, auto_looks
from san_search.analysis.sensitivity import grid, pair_name, repeats_begun
from san_search.execution.task import Task
from san_search.execution.time_limit import TimeLimit
from san_search.record.dimensions import in_effect
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Location, Store, check_name
from san_search.record.winner import best_trial_of
from san_search.reports.results import SweepSummary
from san_search.search.arguments import check_budget, check_timeout
from san_search.search.flags import Flags
from san_search.search.lifecycle import carry_out
from san_search.search.pairs import MOST_POINTS, Pairs, named_pairs, split_pairs
from san_search.search.provenance import where_it_began
from san_search.search.space_request import SpaceRequest
from san_search.search.spaces import SpaceLike, load_space, space_of
from san_search.search.sweep_plan import SweepPlan
from san_search.search.task_kinds import check_keywords
from san_search.support.errors import InputError, unknown
from san_search.support.progress import Progress
from san_search.support.settings import Rule, Settings

if TYPE_CHECKING:
    from san_search.text.data.read_flags import ReadFlags


def sweep(
    space: SpaceLike | None = None,
    *,
    data: Any = None,
    pairs: Pairs | None = None,
    seeds: int | str | None = None,
    max_seeds: int | None = None,
    time: str | float | None = None,
    trial_timeout: str | float | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    name: str | None = None,
    method: str | type | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    trainable: str | Callable[[Any], Any] | None = None,
    command: str | Sequence[str] | None = None,
    metric: str | None = None,
    mode: str | None = None,
    resources: Mapping[str, float] | None = None,
    stop: Mapping[str, float] | None = None,
    reuse_actors: bool | None = None,
    start_from: str | None = None,
    address: str | None = None,
    store: Location = None,
    progress: bool = False,
    **reading: "Unpack[ReadFlags]",
) -> SweepSummary:
    """Run, resume or extend a sweep, and return what `sweep --json` prints.

    The base is the defaults, or the winner of the search `start_from`. `tolerance` is in points for an accuracy, and
    otherwise in the metric's own unit. A dict gives one to single hyperparameters or pairs.

    With `seeds="auto"`, each hyperparameter is repeated until it has a verdict,
    up to `max_seeds` times. `pairs` lists the hyperparameters to vary together too, as in `[("lambda_adv", "gamma")]`.
    The other arguments are those of `run`.
    """
    budget = check_budget(seeds, max_seeds, time, tolerance)
    name = name if name is None else check_name(name)
    check_keywords(sweep, reading)
    asked = Flags.of(
        settings, data=data, method=method, preset=preset, **reading,
        trainable=trainable, command=command, metric=metric, mode=mode, resources=resources, stop=stop,
        reuse_actors=reuse_actors,
    )  # fmt: skip
    home = Store.at(store)
    is_named_alone = data is None and not (asked.options or start_from)
    stored = Record(home.existing(name)) if space is None and name and (is_named_alone or home.has(name)) else None
    with where_it_began(stored.spec) if stored and not asked.options else nullcontext():
        request = SweepRequest(
            store=home, name=name, space=space_of(stored, asked) if stored else load_space(space, asked), asked=asked,
            start_from=[start_from] if start_from else (), trial_timeout=check_timeout(trial_timeout),
            pairs=split_pairs(pairs), **budget,
        )  # fmt: skip
        return carry_out(request, address, progress)


@dataclass(frozen=True, kw_only=True)
class SweepRequest(SpaceRequest):
    KIND = "sweep"

    seeds: int | Literal["auto"] | None = None
    max_seeds: int | None = None
    seconds: float | None = None
    tolerance: float | None = None
    own_tolerances: Mapping[str, float] = field(default_factory=dict)
    #: The pairs that are asked for, beside those of the space and of the stored sweep.
    pairs: Sequence[Sequence[str]] = ()
    #: The name of an earlier sweep to compare it with.
    previous: str | None = None

    def earlier(self) -> Record | None:
        """Return the search in `--from`. Without that or a space, take the objective's newest finished one."""
        if self.start_from or self.space.dimensions:
            return super().earlier()
        same = self.space.recipe.as_written().get("trainable")
        for folder in map(self.store.folder_of, reversed(self.store.names())):
            spec = Spec.load(folder)
            if spec.learns_space and spec.data["name"] == same and best_trial_of(record := Record(folder)):
                return record
        raise InputError(f"a sweep of {same} takes its space from a search; run one first, or add a space")

    def inherited(self, old: Record) -> Settings:
        if self.setting_flags:
            flags = " and ".join(f"--{flag}" for flag in self.space.recipe.SETTING_FLAGS)
            raise InputError(f"a sweep --from a search varies that search's training; drop {flags}, or --from")
        if not (best := best_trial_of(old)):
            raise InputError(f"{old.spec.name} has no winner; --from needs a finished search")
        return old.settings_of(best)

    def complete(self, spec: Spec, old: Record | None) -> Spec:
        varied = [key for key in in_effect(spec.space, spec.settings) if key in spec.settings]
        if left := [key for key in spec.space if key not in varied]:
            note = f"the base's settings leave no effect to {', '.join(left)}"
            spec = replace(spec, space={key: spec.space[key] for key in varied}, notes=[*spec.notes, note])
        if not spec.space:
            raise InputError(f"{spec.notes[-1]}, so there is nothing to sweep")
        self._own_tolerances(spec, self._pairs(spec))
        return replace(spec, arguments=[*spec.arguments, "--from", old.spec.name]) if old else spec

    def plan(self, record: Record, task: Task, progress: Progress) -> SweepPlan:
        facts, begun = record.facts, repeats_begun(record)
        looks = facts.get("looks") if self.seeds in (None, "auto") else None
        if self.seeds == "auto" and (self.max_seeds or not looks):
            looks = list(auto_looks(max(self.max_seeds or MOST_REPEATS, begun)))
        fixed = self.seeds if isinstance(self.seeds, int) else facts.get("seeds", self.space.seeds)
        record.note(
            seeds=looks[-1] if looks else max(fixed, begun),
            looks=looks,
            pairs=(pairs := self._pairs(record.spec, facts.get("pairs", []))),
            own_tolerances=facts.get("own_tolerances", {}) | self._own_tolerances(record.spec, pairs),
            tolerance=self.tolerance / record.spec.objective.scale if self.tolerance else facts.get("tolerance"),
        )
        self.note_timeout(record)
        previous = self.store.folder_of(self.previous) if self.previous else None
        return SweepPlan(record, task, previous, TimeLimit(self.started, self.seconds or math.inf, self.clock))

    def _own_tolerances(self, spec: Spec, pairs: list[list[str]]) -> dict[str, float]:
        """Check all tolerances, and return those of single hyperparameters and pairs in the scores' unit."""
        for tolerance in filter(None, [self.tolerance, *self.own_tolerances.values()]):
            Rule(1.0, most=100 if spec.objective.percent else math.inf).check("tolerance", tolerance)
        names = {key: key for key in spec.space} | {
            pair_name(it[::way]): pair_name(it) for it in pairs for way in (1, -1)
        }
        found = {}
        for given, tolerance in self.own_tolerances.items():
            typed = pair_name([self.space.recipe.setting_name(key.strip()) for key in given.split(",")])
            if not (name := names.get(given, names.get(typed))):
                raise InputError(f"tolerance: {unknown('hyperparameter or pair', given, set(names.values()))}")
            found[name] = tolerance / spec.objective.scale
        return found

    def _pairs(self, spec: Spec, stored: Sequence[list[str]] = ()) -> list[list[str]]:
        """Return each pair once. One of the space's own is left out if the sweep does not vary both of its names."""
        sizes = {key: len(grid(dimension, spec.settings[key])) for key, dimension in spec.space.items()}
        own = [pair for pair in self.space.pairs if all(sizes.get(key, 0) > 1 for key in pair)]
        found: dict[frozenset[str], list[str]] = {}
        for pair in [*stored, *named_pairs(self.pairs, spec.space, self.space.recipe.setting_name), *own]:
            if single := [key for key in pair if sizes[key] == 1]:
                raise InputError(f"the pair {pair_name(pair)}: {single[0]} has only one value; give it another")
            if (size := sizes[pair[0]] * sizes[pair[1]]) > MOST_POINTS:
                raise InputError(
                    f"the pair {pair_name(pair)} has {size} points; list choices for {MOST_POINTS} at most"
                )
            found.setdefault(frozenset(pair), pair)
        return list(found.values())
