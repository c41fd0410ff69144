"""What a new search takes from earlier ones: which they are, and which of their trials it tries first."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from san_search.record.dimensions import distribution, is_number, nearest, numbers_of
from san_search.record.files import REPORT
from san_search.record.record import Record
from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.record.winner import best_trial_of
from san_search.search.sampling.cube import Cube
from san_search.search.sampling.gaussian_process import squared_distances
from san_search.support.errors import InputError
from san_search.support.settings import Settings

#: In `--from`, this stands for all related searches, unless the store has a search of that name.
RELATED = "related"
#: A new search takes this many earlier trials, and reads at most this many related searches.
EARLIER_TRIALS, MOST_RELATED = 5, 50
#: A search that shares fewer than this share of the hyperparameters that the closest one does is left out.
LEAST_OVERLAP = 0.5


def related_names(store: Store, spec: Spec) -> list[str]:
    """Return the finished searches that share hyperparameters with a new one, the closest and newest first."""
    overlaps = {}
    for name in reversed(store.names()):
        with suppress(InputError, OSError):
            old = Spec.load(folder := store.folder_of(name))
            if (old.kind, old.task) == ("search", spec.task) and (folder / REPORT).exists():
                overlaps[name] = _overlap(spec, old, store)
    least = LEAST_OVERLAP * max(overlaps.values(), default=0)
    return sorted((name for name, it in overlaps.items() if it > least), key=lambda name: -overlaps[name])[
        :MOST_RELATED
    ]


def earlier_trials(earlier: Sequence[Record], spec: Spec) -> list[Settings]:
    """Return a few varied winners, moved into the new space. If there are too few, the runners-up follow."""
    best = [list(itertools.islice(_best_values(old, spec), EARLIER_TRIALS)) for old in earlier]
    found: list[Settings] = []
    for same_place in itertools.zip_longest(*best):
        new = [values for values in same_place if values and values not in found]
        found += _representatives(new, spec, EARLIER_TRIALS - len(found))
    return found


def _overlap(spec: Spec, old: Spec, store: Store) -> float:
    if spec.learns_space and not spec.space:
        # A new objective has not shown its hyperparameters yet.
        return 2 if old.data["name"] == spec.data["name"] else float(old.learns_space)
    space = Record(store.folder_of(old.name)).spec.space if old.learns_space else old.space
    return len(spec.space.keys() & space.keys())


def _best_values(old: Record, spec: Spec) -> Iterator[Settings]:
    """Yield the values of a search's best trials, from its winner on, without those that are the new defaults."""
    winner, seen = best.number if (best := best_trial_of(old)) else None, list[Settings]()
    trials = [run for run in old.runs["trial"] if run.state == "COMPLETE"]
    for run in sorted(trials, key=lambda run: (run.number != winner, not old.may_win(run), -old.merit(run))):
        values = dict(run.params) if spec.learns_space else {}
        for key, value in old.settings_of(run).items():
            dimension = spec.space.get(key)
            if dimension and (value in dimension.get("choices", ()) or (is_number(value) and numbers_of(dimension))):
                values[key] = nearest(dimension, value)
        values = {key: it for key, it in values.items() if key not in spec.fixed}
        if values not in [*seen, {key: spec.settings.get(key) for key in values}]:
            seen.append(values)
            yield values


def _representatives(points: list[Settings], spec: Spec, count: int) -> list[Settings]:
    """Pick points so that every other lies near one of them. An odd one out is thus picked last."""
    if not points:
        return []
    # A new objective has not shown its ranges yet, so the values that occur stand in.
    seen = {key: list({it[key]: 0 for it in points if key in it}) for point in points for key in point}
    cube = Cube({key: distribution(spec.space.get(key, {"choices": values})) for key, values in seen.items()})
    features = cube.features(np.nan_to_num(np.array([cube.point(spec.settings | it) for it in points]), nan=0.5))
    distances, chosen = np.sqrt(squared_distances(features, features)).round(6), list[int]()
    to_chosen = np.full(len(points), np.inf)
    while len(chosen) < count and to_chosen.any():
        chosen.append(int(np.minimum(distances, to_chosen).sum(1).argmin()))
        to_chosen = np.minimum(to_chosen, distances[chosen[-1]])
    return [points[at] for at in chosen]
