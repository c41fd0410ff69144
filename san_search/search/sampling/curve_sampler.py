"""Our own Optuna sampler. docs/search-quality.md describes it, and benchmarks/regret measures it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study
from optuna.trial import FrozenTrial
from scipy.special import log_ndtr, ndtr
from threadpoolctl import ThreadpoolController

from san_search.search.sampling.cube import Cube
from san_search.search.sampling.gaussian_process import GaussianProcess, squared_distances
from san_search.search.sampling.observations import Observations, scalarised, warped
from san_search.support.settings import Settings

#: The model is used once so many trials have a score, or two more than there are hyperparameters.
FIRST_TRIALS = 10
#: The shares of the later draws that ignore the model: as the first ones do, and near the best trial.
BLIND_SHARE, NEAR_BEST_SHARE = 0.15, 0.15
#: Of the blind draws this share is uniform. The others lie near a starting point, with this standard deviation.
UNIFORM_SHARE, START_SPREAD = 0.4, 0.35
#: The model's candidates lie around so many of the best trials, with this spread, and are then refined in steps.
CENTRES, CANDIDATES, SPREAD, REFINEMENTS = 5, 80, 0.25, (0.1, 0.03)
#: The weight of the distance from the starting points, which is divided by the number of scores.
PULL = 32
#: The further variance of a score after the first step. It falls to 0 at the end.
EARLY_NOISE = 0.05
#: The model takes at most so many trials: the best, and a random sample of the others.
MODELLED_TRIALS = 96


class CurveSampler(BaseSampler):
    """Maximises the expected improvement under a Gaussian process of each trial's best score so far.

    It learns from pruned and running trials by their intermediate values, keeps away from failures and from broken
    constraints, and spreads out parallel trials. Its first draws lie mostly near the `starts`.
    """

    def __init__(
        self,
        seed: int | None = None,
        space: Mapping[str, BaseDistribution] | None = None,
        starts: Sequence[Settings] = ({},),
        accepts: Callable[[Settings], bool] = lambda values: True,
    ) -> None:
        """Without a `space`, take what all complete trials have. A draw that `accepts` refuses is a last resort."""
        self._random, self._independent = np.random.default_rng(seed), RandomSampler(seed)
        self._space, self._given_starts, self._accepts = space, starts, accepts
        self._cube = Cube({})
        #: An unfinished trial's score counts only if it has reported this step or a later one.
        self.first_step = 0

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        space = intersection_search_space(study.get_trials(deepcopy=False)) if self._space is None else self._space
        return {key: each for key, each in space.items() if not each.single()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Settings:
        if not search_space:
            return {}
        if search_space != self._cube.space:
            self._start(search_space, len(study.directions))
        self._seen.update(study, trial.number)
        # On matrices as small as these, more threads only wait for each other.
        with _thread_pools().limit(limits=1, user_api="blas"):
            points = self._without_failures(self._candidates())
        return next(filter(self._accepts, map(self._cube.values, points)), None) or self._cube.values(points[0])

    def _start(self, space: dict[str, BaseDistribution], objectives: int) -> None:
        cube = self._cube = Cube(space)
        starts = np.array([cube.point(values) for values in self._given_starts])
        self._starts = np.where(np.isnan(starts), np.nan_to_num(starts[0], nan=0.5), starts)
        self._seen = Observations(cube, objectives, self._starts[0])
        columns = cube.features(self._starts).shape[1]
        self._model, self._excess_model = GaussianProcess(columns), GaussianProcess(columns)

    def _candidates(self) -> np.ndarray:
        """Return points from the most promising to the least."""
        seen, chance = self._seen, self._random.random()
        scored = np.flatnonzero(np.isfinite(seen.merits).all(1) & (seen.steps >= self.first_step))
        if len(scored) < min(FIRST_TRIALS, self._starts.shape[1] + 2) or chance < BLIND_SHARE:
            return self._blind(CANDIDATES)
        targets = warped(scalarised(seen.merits[scored], self._random))
        order = np.lexsort([-targets, np.nan_to_num(seen.excesses[scored]).clip(0)])
        scored, targets = scored[order], targets[order]
        if chance < BLIND_SHARE + NEAR_BEST_SHARE:
            return self._near(seen.points[scored[:1]], CANDIDATES, SPREAD, moved=0.5)
        worth = self._acquisition(scored, targets)
        points = np.vstack(
            [self._blind(CANDIDATES // 3), self._near(seen.points[scored[:CENTRES]], CANDIDATES, SPREAD)]
        )
        values = worth(points)
        for spread in REFINEMENTS:
            closer = self._near(points[np.argsort(-values)[:3]], CANDIDATES // 2, spread)
            points, values = np.vstack([points, closer]), np.hstack([values, worth(closer)])
        return points[np.argsort(-values)]

    def _blind(self, count: int) -> np.ndarray:
        near, is_uniform = self._near(self._starts, count, START_SPREAD), self._random.random(count) < UNIFORM_SHARE
        return np.where(is_uniform[:, None], self._random.random(near.shape), near)

    def _near(self, centres: np.ndarray, count: int, spread: float, moved: float = 1) -> np.ndarray:
        """Draw around the centres, in this share of the coordinates. A choice without order is kept or drawn anew."""
        random, around = self._random, centres[self._random.integers(len(centres), size=count)]
        stepped = np.clip(around + spread * random.normal(size=around.shape), 0, 1)
        swapped = np.where(random.random(around.shape) < 2 * spread, random.random(around.shape), around)
        return np.where(random.random(around.shape) < moved, np.where(self._cube.unordered, swapped, stepped), around)

    def _acquisition(self, scored: np.ndarray, targets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Fit the models to these trials, best first, and return the logarithm of what a point is worth."""
        seen, features, count = self._seen, self._cube.features, len(scored)
        kept, failed = self._sample(count, MODELLED_TRIALS), np.flatnonzero(seen.has_failed)
        failed = failed[self._sample(len(failed), MODELLED_TRIALS // 4)]
        scored, known = scored[kept], features(seen.points[np.hstack([scored[kept], failed])])
        noises = EARLY_NOISE * (1 - np.log(seen.steps[scored].clip(1)) / np.log(seen.last_step + 1)).clip(0)
        worst = np.full(len(failed), min(targets.min(), -1))
        self._model.fit(known, np.hstack([targets[kept], worst]), np.hstack([noises, 0.1 + 0 * worst]), count)

        excesses = seen.excesses[scored]
        means, is_feasible = self._model.predict(known[: len(scored)])[0], ~(excesses > 0)
        best = means[is_feasible].max(initial=means.min())
        if seen.is_pending.any():
            self._model.expect(features(seen.points[seen.is_pending][-MODELLED_TRIALS:]), best)
        if is_constrained := not is_feasible.all():
            measured = np.flatnonzero(~np.isnan(excesses))
            signed = np.arcsinh(excesses[measured] / (np.median(np.abs(excesses[measured])) or 1))
            self._excess_model.fit(known[measured], signed, 0 * signed, count)
        starts = features(self._starts)

        def worth(points: np.ndarray) -> np.ndarray:
            mean, spread = self._model.predict(columns := features(points))
            lead = (mean - best) / spread
            improvement = spread * (lead * ndtr(lead) + np.exp(-lead * lead / 2) / np.sqrt(2 * np.pi))
            found = np.log(improvement.clip(1e-300)) - PULL / count * squared_distances(columns, starts).min(1)
            if is_constrained:
                excess, spread = self._excess_model.predict(columns)
                found += log_ndtr(-excess / spread)
            return found

        return worth

    def _sample(self, count: int, most: int) -> np.ndarray:
        """Return at most so many places: the first half, and random ones of the rest."""
        if count <= most:
            return np.arange(count)
        return np.hstack([np.arange(most // 2), most // 2 + self._random.choice(count - most // 2, most // 2, False)])

    def _without_failures(self, points: np.ndarray) -> np.ndarray:
        """Move the points whose nearest trial has failed to the end."""
        seen, is_scored = self._seen, np.isfinite(self._seen.merits).all(1)
        if not seen.has_failed.any() or not is_scored.any():
            return points
        ended = np.flatnonzero(seen.has_failed | is_scored)
        nearest = squared_distances(self._cube.features(points), self._cube.features(seen.points[ended])).argmin(1)
        return points[np.argsort(seen.has_failed[ended[nearest]], kind="stable")]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
