"""The plots of trainings that searches and sweeps both have."""

from collections.abc import Callable, Sequence
from functools import partial

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from san_search.record.dimensions import Dimension, is_number
from san_search.record.record import Record, Run
from san_search.reports.figures import BLUE, GREY, ORANGE, scaled, short
from san_search.reports.rows import common_space
from san_search.reports.views.view import Drawing
from san_search.reports.words import axis_label, training
from san_search.support.objective import Objective

#: Of more trainings than this, the best are drawn.
MOST_LINES = 300


def ranked(record: Record) -> list[Run]:
    """Return the trials or points that have a score, from worst to best. Pruned ones count as the worst."""
    scored = (run for run in record.runs[record.main_role] if run.score is not None)
    return sorted(scored, key=lambda run: (run.state == "COMPLETE", record.merit(run)))


def of_trainings(record: Record, chosen: Run) -> dict[str, Drawing]:
    """Draw what a search and a sweep both show of their trainings, with the `chosen` one marked."""
    objective, runs = record.spec.objective, ranked(record)
    best = runs[-MOST_LINES:]
    figures: dict[str, Drawing] = {"progress": partial(progress, runs=runs, objective=objective)}
    if any(len(run.history) > 1 for run in best):
        figures["learning-curves"] = partial(curves, runs=best, chosen=chosen, shown=objective)
    if space := common_space(record.spec.space, best):
        figures["parallel-coordinates"] = partial(parallel, space=space, runs=best, objective=objective)
    return figures


def progress(axes: Axes, runs: Sequence[Run], objective: Objective) -> None:
    """Draw the scores over time, without the time in which nothing trained, as between a stop and a resume."""
    ended = sorted(runs, key=lambda run: run.ended or 0)
    busy = [run.seconds for run in ended]
    gaps = np.diff([ended[0].started, *(run.ended or 0 for run in ended)])
    minutes, scores = np.cumsum(np.minimum(gaps, busy)) / 60, whole_scores(objective, ended)
    axes.plot(minutes, scores, "o", color=GREY, markersize=3, label="a training")
    best = objective.sign * np.fmax.accumulate(objective.sign * scores)
    axes.step(minutes, best, where="post", color=BLUE, label="best so far")
    axes.set(xlabel="minutes", ylabel=axis_label(objective))


def parallel(axes: Axes, space: dict[str, Dimension], runs: Sequence[Run], objective: Objective) -> None:
    """Draw parallel coordinates of runs given from worst to best. A pruned one is grey and reaches no score."""
    scales, scores = [_scale(key, dimension, runs) for key, dimension in space.items()], whole_scores(objective, runs)
    least, most = np.nanmin(scores), np.nanmax(scores)
    heights = (scores - least) / (most - least or 1)
    # The axes lie across, which leaves room for their names.
    lines = [
        [(at, row) for row, at in enumerate([*(place(run) for place, _ in scales), top])]
        for run, top in zip(runs, heights, strict=True)
    ]
    # Coloured by rank, or one collapsed trial would give all the others one colour.
    ranks = np.ma.masked_where(np.isnan(scores), np.arange(len(runs)))
    colours = matplotlib.colormaps["viridis_r"].with_extremes(bad=GREY)
    axes.add_collection(LineCollection(lines, array=ranks, cmap=colours, linewidths=0.9, alpha=0.8))
    backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.6}
    score_ticks = {0.0: f"{least:.3g}", 1.0: f"{most:.3g}"}
    named = zip([*space, objective.label], [*(ticks for _, ticks in scales), score_ticks], strict=True)
    for row, (name, ticks) in enumerate(named):
        axes.axhline(row, color=GREY, linewidth=0.8)
        axes.text(0.5, row - 0.06, name, ha="center", va="bottom", weight="bold", bbox=backing)
        for at, label in ticks.items():
            if at in (0, 1) or len(ticks) == 3:
                axes.text(
                    at, row + 0.06, label, ha={0.0: "left", 1.0: "right"}.get(at, "center"), va="top", bbox=backing
                )
    axes.set(xlim=(-0.02, 1.02), ylim=(len(space) + 0.4, -0.45))
    axes.set_axis_off()
    axes.figure.set_figheight(max(2.9, 0.55 * (len(space) + 1)))  # type: ignore[union-attr]


def curves(axes: Axes, runs: Sequence[Run], chosen: Run, shown: Objective) -> None:
    """Draw one metric by epoch for every training that has it, with the `chosen` one in front."""

    def line(run: Run) -> list[tuple[int, float]]:
        return [(epoch["epoch"], shown.scale * epoch[shown.metric]) for epoch in run.history if shown.metric in epoch]

    others = filter(None, map(line, runs))
    axes.add_collection(LineCollection(list(others), colors=GREY, linewidths=0.6, alpha=0.6))
    if own := line(chosen):
        axes.plot(*zip(*own, strict=True), "o-", color=ORANGE, markersize=3, label=training(chosen))
    axes.autoscale()
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="epoch", ylabel=axis_label(shown))


def whole_scores(objective: Objective, runs: Sequence[Run]) -> np.ndarray:
    """Return the scaled scores, with NaN for a pruned trial so that it is not drawn."""
    return scaled(objective, [run.score if run.state == "COMPLETE" else None for run in runs])


def _scale(key: str, dimension: Dimension, runs: Sequence[Run]) -> tuple[Callable[[Run], float], dict[float, str]]:
    """Return a function that places a run from 0 to 1 along a hyperparameter, or at NaN, and the ticks' labels."""
    seen = dict.fromkeys(run.params[key] for run in runs if key in run.params)
    # A range may have taken the place of choices that were words.
    if "choices" in dimension or not all(map(is_number, seen)):
        values = list(dict.fromkeys([*dimension.get("choices", ()), *seen]))
        values = sorted(values) if all(map(is_number, values)) else values
        places = dict(zip(values, np.linspace(0, 1, len(values)).tolist(), strict=True))
        return lambda run: places[run.params[key]] if key in run.params else np.nan, {
            place: short(each) for each, place in places.items()
        }
    ends = min([*seen, dimension["low"]]), max([*seen, dimension["high"]])
    warp, spaced = (np.log, np.geomspace) if dimension["log"] and ends[0] > 0 else (np.asarray, np.linspace)
    low, high = warp(ends)
    ticks = dict(zip((0, 0.5, 1), map(short, spaced(*ends, 3).tolist()), strict=True))
    return lambda run: float((warp(run.params.get(key, np.nan)) - low) / (high - low or 1)), ticks
