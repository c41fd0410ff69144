"""The plots that only a sweep has: its means, its pairs' heat maps, and its schedule's earlier results."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import eq
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import offset_copy

from san_search.analysis.findings import Finding, PairFinding, are_numbers
from san_search.record.facts import Occasion
from san_search.record.record import Run
from san_search.reports.figures import BLUE, GREY, ORANGE, RED, along, scaled, tick_labels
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
    own = scaled(objective, [np.mean([run.score or 0 for run in each]) if each else None for each in runs])
    # A value stands at its paired difference from the base. That is its own mean unless a training has no score.
    paired = own[base] + scaled(objective, [it["mean"] if (it := each["versus_base"]) else None for each in points])
    means = np.where(np.isnan(paired), own, paired)
    margins = scaled(objective, [it["high"] - it["mean"] if (it := each["versus_base"]) else None for each in points])
    style = "o-" if are_numbers(values) else "o"
    axes.errorbar(
        places,
        means,
        margins,
        fmt=style,
        color=BLUE,
        markersize=4,
        linewidth=1.2,
        capsize=2,
        label="mean ± paired 95% CI",
    )
    axes.plot(places[base], means[base], "D", color=ORANGE, label="base", zorder=3)
    if marked := [at for at, point in enumerate(points) if point["collapsed"]]:
        axes.plot(places[marked], means[marked], "o", color=RED, markersize=11, fillstyle="none", label="has collapses")
    axes.set_ylabel(axis_label(objective))
    axes.margins(x=0.08)
    if objective.percent:
        axes.set_ylim(*np.clip(axes.get_ylim(), -2, 102))


def pair_scores(axes: Axes, found: PairFinding, objective: Objective) -> None:
    """Draw a pair's mean scores, the better the darker.

    The colours span a few tolerances at least, so that noise looks even. Cells with collapses have none.
    """
    means = scaled(objective, [cell["mean"] for cell in found["points"]])
    shades = np.ma.masked_where([bool(cell["collapsed"]) for cell in found["points"]] | np.isnan(means), means)
    low, high = min(shades.compressed(), default=0), max(shades.compressed(), default=1)
    room = max(4 * objective.scale * found["tolerance"] - (high - low), 0) / 2
    mesh = axes.pcolormesh(
        shades.reshape(len(found["values"][0]), -1), cmap="Blues" if objective.sign > 0 else "Blues_r"
    )
    mesh.set_clim(low - room, high + room)
    _label(axes, mesh, found, [_number(it, found, objective) for it in means], axis_label(objective))


def pair_interactions(axes: Axes, found: PairFinding, objective: Objective) -> None:
    """Draw each cell's interaction. Colours are pale unless it is large beside both its margin and the tolerance."""
    means = scaled(objective, [it["mean"] if (it := cell["interaction"]) else None for cell in found["points"]])
    # In the base's row and column only one value changes.
    is_single = [any(map(eq, cell["value"], found["base"])) for cell in found["points"]]
    means[is_single], end = 0, objective.scale * max(found["effect_at_most"] or 0, 2 * found["tolerance"])
    mesh = axes.pcolormesh(means.reshape(len(found["values"][0]), -1), cmap="RdBu" if objective.sign > 0 else "RdBu_r")
    mesh.set_clim(-end, end)
    labels = ["" if single else _number(it, found, objective, "+") for it, single in zip(means, is_single, strict=True)]
    _label(axes, mesh, found, labels, "interaction (points)" if objective.percent else "interaction")


def _number(number: float, found: PairFinding, objective: Objective, sign: str = "") -> str:
    """Write a cell's number to the first decimal place of the tolerance."""
    places = 1 if objective.percent else math.ceil(-math.log10(found["tolerance"]))
    shape = f"{sign}z.{max(places, 0)}f" if -4 < places < 6 and abs(number) < 1e6 else f"{sign}z.3g"
    return f"{round(number, places):{shape}}".replace("-", "−") if np.isfinite(number) else "–"


def _label(axes: Axes, mesh: QuadMesh, found: PairFinding, labels: list[str], name: str) -> None:
    """Write each cell's label, with the first hyperparameter upwards. Frame the base, and star the cells that break."""
    (rows, columns), (first, second), figure = found["values"], found["hyperparameters"], cast(Figure, axes.figure)
    mesh.set(edgecolor="white", linewidth=0.5)
    shades = mesh.to_rgba(np.ma.ravel(cast(np.ndarray, mesh.get_array())))
    are_dark = [alpha and np.dot(rgb, [0.3, 0.6, 0.1]) < 0.5 for *rgb, alpha in shades]
    for at, (cell, label) in enumerate(zip(found["points"], labels, strict=True)):
        if label and (cell["collapsed"] or cell["failed"]):
            label += "*"
            axes.set_title("* trainings collapsed or failed", fontsize="small")
        place, ink = (at % len(columns) + 0.5, at // len(columns) + 0.5), "white" if are_dark[at] else "black"
        axes.text(*place, label, ha="center", va="center", color=ink, fontsize="small")
    corner = columns.index(found["base"][1]), rows.index(found["base"][0])
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=ORANGE, linewidth=2, clip_on=False))
    across = tick_labels(columns)
    axes.set_xticks(np.arange(len(columns)) + 0.5, across, rotation=60 if len(" ".join(across)) > 20 else 0)
    axes.set_yticks(np.arange(len(rows)) + 0.5, tick_labels(rows))
    axes.set(xlabel=second, ylabel=first, facecolor="lightgrey")
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, label=name, aspect=25, pad=0.03)
    width = 1.7 + len(columns) * 0.085 * (max(map(len, labels)) + 1)
    figure.set_size_inches(max(3.6, width), max(2.9, 1.2 + 0.22 * len(rows)))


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
    axes.set(ylabel=f"effect of {name}" + " (points)" * objective.percent, ylim=(0, None))


def _occurrences(axes: Axes, history: Sequence[Occasion]) -> np.ndarray:
    """Space the occurrences evenly, name a few by when they began, and return their places."""
    times = [datetime.fromtimestamp(it["created"], UTC) for it in history]
    ticks = np.unique(np.linspace(0, len(times) - 1, 4).round().astype(int))
    shape = "%d %b\n%H:%M" if len({times[at].date() for at in ticks}) < len(ticks) else "%d %b\n%Y"
    axes.set_xticks(ticks, [f"{times[at]:{shape}}" for at in ticks])
    axes.set(xlabel="occurrence (UTC)", xlim=(-0.5, len(times) - 0.5))
    return np.arange(len(times))
