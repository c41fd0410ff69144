"""Calibration: weights that turn one or more models' scores into probabilities that match their accuracy."""

from dataclasses import dataclass, replace

import numpy as np

from san_search.text.data.target import SeveralLabels, Target

#: No weight is larger, however well the scores tell the classes apart.
MOST_WEIGHT = 100.0
#: Scores are never scaled to a smaller spread than this, so that rounding does not decide which is the highest.
LEAST_SPREAD = 0.001
#: A smaller probability counts as this one.
LEAST_PROBABILITY = 1e-30
#: Where each label has its own probability, one that is nearer than this to 0 or to 1 counts as that near.
LEAST_ODDS = 1e-12
#: A further parameter is used if it raises the held-out log likelihood by this much, which chance seldom does.
LEAST_GAIN = 1.5
#: The predicted class keeps at least this share of its lead over the next, so that rows can still be ranked.
LEAST_LEAD = 0.001
BINS = 10


@dataclass(frozen=True)
class Calibration:
    """A map from a model's probabilities to calibrated ones. It never changes which class is predicted.

    The log probabilities are multiplied by `scale`, which is temperature scaling, and `bias` is added, which gives
    the classes their shares back where a model overstates the rare ones. Then the log odds of the predicted class are
    multiplied by `slope`, and `shift` is added, which is Platt's method. That step matters with many classes, where no
    one temperature suits both the sure rows and the unsure ones.
    """

    scale: float = 1.0
    #: A number for each class, or none.
    bias: tuple[float, ...] = ()
    slope: float = 1.0
    shift: float = 0.0

    @staticmethod
    def fit(probabilities: np.ndarray, truth: np.ndarray, known: np.ndarray, target: Target) -> "Calibration":
        """Fit it to held-out rows. `known` are the training rows' labels."""
        logs, counts = _logs(probabilities), np.bincount(known, minlength=probabilities.shape[1])
        # A class without training rows is ruled out whatever the temperature, and its rows would only flatten the rest.
        if not (usable := counts[truth] > 0).any():
            return Calibration()
        right = probabilities.argmax(1) == truth

        def of_labels(calibration: Calibration) -> float:
            return float(_logs(calibration.apply(probabilities)[usable, truth[usable]]).sum())

        def of_being_right(calibration: Calibration) -> float:
            confidence = calibration.apply(probabilities).max(1)
            return float(_logs(np.where(right, confidence, 1 - confidence)).sum())

        spread, shares = _spread(logs), np.log(counts.clip(1) / counts.max())
        terms = np.stack(np.broadcast_arrays(logs[usable] / spread, shares))
        (scale, power), _ = fit_pool(target, terms, truth[usable], LEAST_SPREAD)
        chosen = Calibration(fit_line(target, logs[usable], truth[usable])[0])
        with_shares = Calibration(float(scale / spread), tuple((power * shares).tolist()))
        if of_labels(with_shares) > of_labels(chosen) + LEAST_GAIN:
            chosen = with_shares
        _, own, rest = chosen._parts(logs)
        slope, shift = _platt(own - rest, right)
        with_line = replace(chosen, slope=slope, shift=shift)
        return with_line if of_being_right(with_line) > of_being_right(chosen) + 2 * LEAST_GAIN else chosen

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        logs = _logs(probabilities)
        scores, own, rest = self._parts(logs)
        second, first = np.partition(logs, -2, axis=1)[:, -2:].T
        least = scores.max(1) + LEAST_LEAD * self.scale * (first - second) + 1e-9
        scores[np.arange(len(logs)), logs.argmax(1)] = np.maximum(rest + self.slope * (own - rest) + self.shift, least)
        return softmax(scores, axis=1)

    def _parts(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the scaled scores without the predicted class's, that score, and the others' pooled score."""
        from scipy.special import logsumexp

        scores, places = self.scale * logs + np.array(self.bias or 0), (np.arange(len(logs)), logs.argmax(1))
        own, scores[places] = scores[places], -np.inf
        return scores, own, logsumexp(scores, axis=1)


@dataclass(frozen=True)
class LabelCalibration(Calibration):
    """Platt's method for several labels to a row: one line from every label's log odds to calibrated ones."""

    @staticmethod
    def fit(probabilities: np.ndarray, truth: np.ndarray, known: np.ndarray, target: Target) -> "LabelCalibration":
        scale, shift = fit_line(target, target.unlink(probabilities, LEAST_ODDS), truth)
        return LabelCalibration(scale, shift=shift)

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        target = SeveralLabels(())
        return target.link(self.scale * target.unlink(probabilities, LEAST_ODDS) + self.shift)


def calibration_for(target: Target) -> type[Calibration]:
    return LabelCalibration if target.several else Calibration


def fit_line(target: Target, scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Return the factor and the shift under which one model's scores have the lowest log loss.

    The factor's bounds follow the scores' spread, since ridge's scores shrink as the classes and the penalty grow.
    """
    spread = _spread(scores)
    (weight,), shift = fit_pool(target, scores[None] / spread, truth, LEAST_SPREAD)
    return float(weight) / spread, shift


def fit_pool(target: Target, scores: np.ndarray, truth: np.ndarray, least: float = 0.0) -> tuple[np.ndarray, float]:
    """Return the weights, none below `least`, and the shift that minimise the log loss of the weighted scores.

    `scores` is [model, row, label]. For one model and one label to a row this is temperature scaling, and the shift
    is 0, since a softmax ignores it. As in Platt's method the labels are softened by one answer's worth, so that a few
    rows that are all predicted correctly do not lead to certainty.
    """
    from scipy.optimize import minimize

    models, rows, labels = scores.shape
    marks, decisions = target.marks(truth).toarray().astype(float), rows * (labels if target.several else 1)
    wanted = ((decisions * marks + target.link(np.zeros(labels))) / (decisions + 1)).ravel()
    flat = scores.reshape(models, -1).astype(np.float64)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = (point[:-1] @ flat + point[-1]).reshape(rows, labels)
        errors = target.link(pooled).ravel() - wanted
        total = target.normaliser(pooled).sum() - wanted @ pooled.ravel()
        return total / rows, np.r_[flat @ errors, errors.sum()] / rows

    bounds = [(least, MOST_WEIGHT)] * models + [(None, None) if target.several else (0, 0)]
    found = minimize(loss, np.r_[np.full(models, 1 / models), 0], jac=True, bounds=bounds, options={"ftol": 1e-7}).x
    return found[:-1], float(found[-1])


def _platt(odds: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Return the slope and the shift of a rising line from the given log odds to those that a row is right."""
    zeros, ones = np.zeros(len(odds)), np.ones(len(odds))
    # Weights are never negative, so the shift is the difference of two.
    scores = np.stack([np.c_[zeros, term] for term in (odds, ones, -ones)])
    (slope, up, down), _ = fit_pool(Target((False, True)), scores, right.astype(np.int64), LEAST_SPREAD)
    return float(slope), float(up - down)


def _spread(scores: np.ndarray) -> float:
    """Return the mean lead of a row's highest score over its median one."""
    return max(float(np.mean(scores.max(1) - np.median(scores, axis=1))), 1e-6)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.astype(np.float64).clip(LEAST_PROBABILITY))


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Return each row's bin. The bins are equally wide, and include their upper edge."""
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)


def confidence_gap(confidence: np.ndarray, right: np.ndarray) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy over the bins."""
    return float(np.abs(np.bincount(confidence_bins(confidence), confidence - right)).sum() / len(right))
