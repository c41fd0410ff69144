"""The plots that only a sweep has: its means, its pairs' heat maps, and its schedule's earlier results."""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import eq

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.transforms import offset_copy

from san_search.analysis.findings import Finding, PairFinding, are_numbers, is_broken
from san_search.record.facts import Occasion
from san_search.record.record import Run
from san_search.reports.figures import BLUE, GREY, ORANGE, RED, along, scaled, short
from san_search.reports.words import axis_label
from san_search.support.objective import Objective

VERDICTS = {"matters": ("o", ORANGE), "flat": ("s", BLUE), "unclear": ("^", GREY)}


def sensitivity(axes: Axes, key: str, found: Finding, runs: Sequence[Sequence[Run]], objective: Objective) -> None:
    """Draw each value's trainings, and its mean with the interval of its difference from the base."""
    points = found["points"]
    values = [point["value"] for point in points]
    places, base = np.array(list(map(along(axes, key, values), values))), values.index(found["base"])
    singles = np.repeat(places, list(map(len, runs))), scaled(objective, [run.score for it in runs for run in it])
    (dots,) = axes.plot(*singles, "o", color="dimgrey", markersize=3, alpha=0.6, markeredgewidth=0, label="a training")
    # They stand beside the bars, which would hide them.
    dots.set_transform(offset_copy(axes.transData, axes.figure, x=-5, units="points"))  # type: ignore[arg-type]
    means = scaled(objective, [point["mean"] for point in points])
    margins = scaled(objective, [it["high"] - it["mean"] if (it := each["versus_base"]) else None for each in points])
    style = "o-" if are_numbers(values) else "o"
    axes.errorbar(places, means, margins, fmt=style, color=BLUE, markersize=4, linewidth=1.2, capsize=2, label="mean")
    axes.plot(places[base], means[base], "D", color=ORANGE, label="base", zorder=3)
    if marked := [at for at, point in enumerate(points) if point["collapsed"]]:
        axes.plot(places[marked], means[marked], "o", color=RED, markersize=11, fillstyle="none", label="has collapses")
    axes.set_ylabel(axis_label(objective))
    axes.margins(x=0.08)
    if objective.percent:
        axes.set_ylim(*np.clip(axes.get_ylim(), -2, 102))


def pair_scores(axes: Axes, found: PairFinding, objective: Objective) -> None:
    """Draw a pair's mean scores, the better the darker. Cells that mostly break do not stretch the colours."""
    means = scaled(objective, [cell["mean"] for cell in found["points"]])
    sound = [it for it, cell in zip(means, found["points"], strict=True) if np.isfinite(it) and not is_broken(cell)]
    scale = Normalize(min(sound, default=0), max(sound, default=1), clip=True)
    _heat_map(
        axes, found, means, "Blues" if objective.sign > 0 else "Blues_r", scale, ".1f" if objective.percent else ".3g"
    )
    axes.set_title(axis_label(objective), fontsize="medium")


def pair_interactions(axes: Axes, found: PairFinding, tolerance: float, objective: Objective) -> None:
    """Draw each cell's interaction. Colours are pale unless it is large beside both its margin and the tolerance."""
    each = [cell["interaction"] for cell in found["points"]]
    end = objective.scale * max(found["effect_at_most"] or 0, 2 * tolerance)
    means = scaled(objective, [it["mean"] if it else None for it in each])
    # In the base's row and column only one value changes.
    means[[any(map(eq, cell["value"], found["base"])) for cell in found["points"]]] = 0
    colours, shape = "RdBu" if objective.sign > 0 else "RdBu_r", "+.1f" if objective.percent else "+.2g"
    _heat_map(axes, found, means, colours, Normalize(-end, end), shape)
    axes.set_title("interaction (points)" if objective.percent else "interaction", fontsize="medium")


def _heat_map(axes: Axes, found: PairFinding, numbers: np.ndarray, colours: str, scale: Normalize, shape: str) -> None:
    """Write each number into its cell, with the first hyperparameter upwards, and frame the base."""
    (rows, columns), (first, second) = found["values"], found["hyperparameters"]
    grid = numbers.reshape(len(rows), len(columns))
    mesh = axes.pcolormesh(grid, cmap=colours, norm=scale, edgecolors="white", linewidth=0.5)
    labels = {at: f"{number:{shape}}".replace("-", "−") for at, number in np.ndenumerate(grid) if np.isfinite(number)}
    for (row, column), label in labels.items():
        label = label if grid[row, column] else "0"
        ink = "white" if np.dot(np.ravel(mesh.to_rgba(grid[row, column]))[:3], [0.3, 0.6, 0.1]) < 0.5 else "black"
        axes.text(column + 0.5, row + 0.5, label, ha="center", va="center", color=ink, fontsize="small")
    corner = columns.index(found["base"][1]), rows.index(found["base"][0])
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=ORANGE, linewidth=2, clip_on=False))
    across = list(map(short, columns))
    axes.set_xticks(np.arange(len(columns)) + 0.5, across, rotation=60 if len(" ".join(across)) > 28 else 0)
    axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(short, rows)))
    axes.set(xlabel=second, ylabel=first)
    axes.set_facecolor("lightgrey")
    axes.spines[:].set_visible(False)
    width = 1.1 + len(columns) * 0.085 * max(map(len, labels.values()), default=4)
    axes.figure.set_size_inches(max(3.6, width), max(2.9, 1.2 + 0.22 * len(rows)))  # type: ignore[union-attr]


def score_over_time(axes: Axes, history: Sequence[Occasion], objective: Objective) -> None:
    mean, low, high = scaled(objective, [it["score"] for it in history]).T
    places = _occurrences(axes, history)
    axes.errorbar(places, mean, (mean - low, high - mean), fmt="o-", color=BLUE, markersize=4, linewidth=1.2, capsize=2)
    axes.set_ylabel(axis_label(objective))


def effect_over_time(
    axes: Axes, name: str, history: Sequence[Occasion], tolerance: float, objective: Objective
) -> None:
    """Draw each occurrence's effect in the mark of its verdict, with a line up to its bound."""
    places, each = _occurrences(axes, history), [it["effects"].get(name, (None, None, "")) for it in history]
    effects, bounds = scaled(objective, [it[:2] for it in each]).T
    axes.plot(places, effects, color=GREY, linewidth=0.8)
    axes.vlines(places, effects, bounds, color=GREY, linewidth=0.8)
    for verdict, (marker, colour) in VERDICTS.items():
        if own := [at for at, it in enumerate(each) if it[2] == verdict]:
            axes.plot(places[own], effects[own], marker, color=colour, markersize=5, label=verdict, clip_on=False)
    axes.axhline(objective.scale * tolerance, color=BLUE, linewidth=0.8, linestyle="--", label="tolerance")
    axes.set(ylabel="effect (points)" if objective.percent else "effect", ylim=(0, None))


def _occurrences(axes: Axes, history: Sequence[Occasion]) -> np.ndarray:
    """Space the occurrences evenly, name a few by when they began, and return their places."""
    times = [datetime.fromtimestamp(it["created"], UTC) for it in history]
    ticks = np.unique(np.linspace(0, len(times) - 1, 4).round().astype(int))
    shape = "%d %b\n%H:%M" if len({times[at].date() for at in ticks}) < len(ticks) else "%d %b\n%Y"
    axes.set_xticks(ticks, [f"{times[at]:{shape}}" for at in ticks])
    axes.set(xlabel="occurrence (UTC)", xlim=(-0.5, len(times) - 0.5))
    return np.arange(len(times))
