"""Tasks whose learning curves can be looked up. Higher scores are better, and a usual epoch takes one second."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from san_search.record.dimensions import Dimension, at_random, distribution
from san_search.search.sampling.cube import Cube
from san_search.support.settings import Settings

RECORDED = Path(__file__).with_name("recorded")
EPOCHS = 50
#: Each start or resumption takes as long as a usual epoch.
START_SECONDS = 1.0


@dataclass(frozen=True)
class Curve:
    scores: list[float]
    epoch_seconds: float = 1
    #: The values that were really trained, if they are not those that were asked for.
    values: Settings | None = None
    #: The best score as a mean over seeds, if it varies with them.
    expected: float | None = None

    @property
    def true_score(self) -> float:
        return max(self.scores) if self.expected is None else self.expected


@dataclass(frozen=True)
class Task:
    space: dict[str, Dimension]
    #: Returns the curve of some values and a seed.
    train: Callable[[Settings, int], Curve]
    #: The scores of regret 0 and 1, and the seconds of cost 1.
    best: float
    median: float
    seconds: float = EPOCHS
    defaults: Settings = field(default_factory=dict)
    grace_period: int = 0
    #: Returns the values that would be trained in the place of some, where a table has only its own.
    moved: Callable[[Settings], Settings] | None = None

    def regret(self, score: float) -> float:
        return min(max((self.best - score) / (self.best - self.median), 0), 1)


class _Table:
    """Moves values to the nearest point that was measured and has not been tried."""

    def __init__(self, space: dict[str, Dimension], points: list[Settings]) -> None:
        self._cube = cube = Cube({key: distribution(it) for key, it in space.items()})
        self._features = cube.features(np.array([cube.point(it) for it in points]))
        self._rows: dict[str, int] = {}

    def nearest(self, values: Settings) -> int:
        if (key := self._key(values)) in self._rows:
            return self._rows[key]
        gaps = np.square(self._features - self._cube.features(self._cube.point(values)[None])).sum(1)
        tried = list(self._rows.values())
        gaps[tried] += 100 * (gaps[tried] > 0)
        return int(gaps.argmin())

    def row(self, values: Settings) -> int:
        """Return the row that is trained for these values, which then counts as tried."""
        return self._rows.setdefault(self._key(values), self.nearest(values))

    def _key(self, values: Settings) -> str:
        return repr([values[name] for name in self._cube.space])


def _curves() -> Path:
    return Path(os.environ["SAN_SEARCH_DATA"], "curves")


@cache
def _public(benchmark: str) -> tuple[dict[str, Dimension], dict[str, Any], Any]:
    listed = json.loads((_curves() / "benchmarks.json").read_text())[benchmark]
    space = {name: Dimension(low=low, high=high, log=log) for name, low, high, log in listed["space"]}
    if benchmark == "taskset":
        return space, listed["tasks"], dict(np.load(_curves() / "taskset.npz"))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return space, listed["tasks"], onnxruntime.InferenceSession(_curves() / "lcbench.onnx", options)


def portfolio(benchmark: str) -> list[Settings]:
    """Return five points that have won on other tasks."""
    cube = Cube({key: distribution(it) for key, it in _public(benchmark)[0].items()})
    points = json.loads((_curves() / "benchmarks.json").read_text())[benchmark]["portfolio"]
    return [cube.values(point) for point in np.array(points)]


def lcbench(name: str) -> Task:
    space, tasks, model = _public("lcbench")
    facts = tasks[name]

    def train(values: Settings, seed: int) -> Curve:
        # The surrogate's first epoch is the untrained network.
        rows = np.array([[epoch + 2, *(values[key] for key in space)] for epoch in range(EPOCHS)], np.float32)
        (found,) = model.run(None, {"x_cat": np.full((EPOCHS, 1), facts["code"], np.int32), "x_cont": rows})
        return Curve(found[:, 1].tolist(), max(float(found[-1, 0]) / facts["mean_seconds"], 0.02))

    return Task(space, train, facts["best"], facts["median"])


def taskset(name: str) -> Task:
    space, tasks, data = _public("taskset")
    points = [dict(zip(space, row, strict=True)) for row in data["configs"].tolist()]
    facts, table = tasks[name], _Table(space, points)

    def train(values: Settings, seed: int) -> Curve:
        row = table.row(values)
        return Curve((-data["valid_loss"][facts["code"], row]).tolist(), values=points[row])

    return Task(space, train, facts["best"], facts["median"], moved=lambda values: points[table.nearest(values)])


def recorded(name: str) -> Task:
    """Return curves of our own text models. A point's true score is its mean over the recorded seeds."""
    stored = json.loads((RECORDED / f"{name}.json").read_text())
    points, curves, table = stored["points"], stored["curves"], _Table(stored["space"], stored["points"])
    means = [float(np.mean([max(curve) for curve in each])) for each in curves]

    def train(values: Settings, seed: int) -> Curve:
        row = table.row(values)
        return Curve(curves[row][seed % len(curves[row])], expected=means[row])

    best, median, epochs = max(means), float(np.median(means)), len(curves[0][0])
    return Task(stored["space"], train, best, median, epochs, points[0], stored["warmup_epochs"])


def _longer(values: Settings) -> list[float]:
    """The rate decays over the whole training, so a longer one looks worse at first and ends better."""
    length, final = values["epochs"], 0.8 + 0.001 * values["epochs"] - 0.01 * (values["x"] - 0.5) ** 2
    return [final * (0.75 - 0.25 * math.cos(math.pi * epoch / length)) for epoch in range(1, length + 1)]


def _small_rate(values: Settings) -> list[float]:
    """A high rate rises fast and stalls low."""
    final = 0.9 - 0.05 * math.log10(values["lr"] / 1e-4) - 0.2 * (values["x"] - 0.3) ** 2
    return [final * (1 - math.exp(-epoch * 4 * values["lr"] ** 0.5)) for epoch in range(1, EPOCHS + 1)]


def _schedule(values: Settings) -> list[float]:
    """One choice of schedule lags until late, and then wins."""
    quality = 0.1 + 0.9 * math.exp(-((math.log10(values["lr"]) + 3) ** 2)) - 0.05 * values["x"]
    if values["schedule"] == "constant":
        return [quality * 0.85 * (1 - math.exp(-epoch / 2)) for epoch in range(1, EPOCHS + 1)]
    return [quality * 0.98 * (0.6 - 0.4 * math.cos(math.pi * epoch / EPOCHS)) for epoch in range(1, EPOCHS + 1)]


def _late_rise(values: Settings) -> list[float]:
    """The later the rise begins, the higher it ends."""
    rise = 0.2 + 0.2 * values["late"] - 0.05 * values["x"]
    return [0.5 + rise * (epoch / EPOCHS > values["late"]) for epoch in range(1, EPOCHS + 1)]


_X, _RATE = Dimension(low=0.0, high=1.0, log=False), Dimension(low=1e-5, high=1.0, log=True)
MISLEADING: dict[str, tuple[Callable[[Settings], list[float]], dict[str, Dimension]]] = {
    "longer": (_longer, {"epochs": Dimension(low=5, high=200, log=True)}),
    "small-rate": (_small_rate, {"lr": _RATE}),
    "schedule": (_schedule, {"lr": _RATE, "schedule": Dimension(choices=["constant", "cosine"])}),
    "late-rise": (_late_rise, {"late": Dimension(low=0.0, high=0.95, log=False)}),
}


@cache
def misleading(name: str) -> Task:
    """Return a made-up task on which the early ranks point the wrong way."""
    scores, space = MISLEADING[name][0], MISLEADING[name][1] | {"x": _X}
    random = np.random.default_rng(0)
    curves = [scores({key: at_random(it, random) for key, it in space.items()}) for _ in range(1000)]
    finals, seconds = list(map(max, curves)), float(np.mean(list(map(len, curves))))
    return Task(space, lambda values, seed: Curve(scores(values)), max(finals), float(np.median(finals)), seconds)


def tasks_of(benchmark: str, split: str) -> dict[str, Callable[[], Task]]:
    """Return a maker of each task, since a task remembers what one search has tried. Only public ones have splits."""
    if benchmark == "misleading":
        return {name: partial(misleading, name) for name in MISLEADING}
    if benchmark == "recorded":
        return {name: partial(recorded, name) for name in ("amazon-amazon", "default-sentences", "finetune-questions")}
    make = {"lcbench": lcbench, "taskset": taskset}[benchmark]
    return {name: partial(make, name) for name, facts in _public(benchmark)[1].items() if facts["split"] == split}
