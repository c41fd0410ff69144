"""The plots that only text classifiers have."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from san_search.analysis.findings import are_numbers
from san_search.record.record import Record, Run
from san_search.reports import plots
from san_search.reports.figures import BLUE, GREY, ORANGE, along, scaled, short
from san_search.reports.views.view import Drawing
from san_search.reports.words import axis_label, training
from san_search.support.objective import Objective
from san_search.text.evaluation.assessment import Assessment
from san_search.text.evaluation.assessment_page import confusion_rows

KEPT = Objective("pseudo_labels_kept", label="pseudo-labels kept", percent=True)
#: A linear model has no epochs. Each entry of its history tries one value of such a setting.
PENALTIES = ("penalty", "inverse_penalty")


def with_those_of_methods(figures: dict[str, Drawing], record: Record, chosen: Run) -> dict[str, Drawing]:
    """Add SAN's pseudo-labels and σ, and take linear models out of the learning curves."""
    figures = {name: draw for name, draw in figures.items() if name != "learning-curves"}
    runs, objective = plots.ranked(record)[-plots.MOST_LINES :], record.spec.objective
    networks = [run for run in runs if not _penalty_of(run)]
    if any(len(run.history) > 1 for run in networks):
        marked = networks[-1] if _penalty_of(chosen) else chosen
        figures["learning-curves"] = partial(plots.curves, runs=networks, chosen=marked, shown=objective)
    if _penalty_of(chosen) and len(chosen.history) > 1:
        figures["penalty"] = partial(_penalties, run=chosen, objective=objective)
    if any(KEPT.metric in run.history[-1] for run in runs):
        figures["pseudo-labels"] = partial(plots.curves, runs=runs, chosen=chosen, shown=KEPT)
    if isinstance(histograms := chosen.outcome.get("sigma"), dict) and histograms and all(histograms.values()):
        figures["sigma"] = partial(_sigma, histograms=histograms)
    return figures


def of_assessment(found: Assessment) -> dict[str, Drawing]:
    """Draw what the page lays out in HTML."""
    draws = {"reliability": _reliability, "coverage": _coverage}
    draws |= {} if found.get("several_labels") else {"confusions": _confusions}
    return {name: partial(draw, found=found) for name, draw in draws.items()}


def by_domain(axes: Axes, key: str, runs: Sequence[Run], is_log: bool | None, objective: Objective) -> None:
    """Draw each domain's accuracy along a hyperparameter: each training faintly, and the mean at each value."""
    scores = defaultdict[str, dict[Any, list[float]]](lambda: defaultdict(list))
    for run in runs:
        for domain, accuracy in run.outcome.get("dev_per_domain", {}).items():
            scores[domain][run.params[key]].append(100 * accuracy)
    values = [run.params[key] for run in runs]
    place = along(axes, key, values, is_log)
    for (domain, own), marker in zip(scores.items(), cycle("os^vDPX"), strict=False):
        places, each = zip(*sorted((place(value), it) for value, it in own.items()), strict=True)
        style = marker + "-" * are_numbers(values)
        # A legend leaves out any label that begins with an underscore.
        (line,) = axes.plot(
            places, list(map(np.mean, each)), style, markersize=4, linewidth=1.2, label=f" {short(domain, 24)}"
        )
        singles = np.repeat(places, list(map(len, each))), np.concatenate(each)
        axes.plot(*singles, ".", color=line.get_color(), markersize=4, alpha=0.3, markeredgewidth=0)
    axes.set_ylabel(f"{objective.label.partition(' ')[0]} accuracy (%)")


def _penalty_of(run: Run) -> str | None:
    return next((key for key in PENALTIES if key in run.history[0]), None)


def _penalties(axes: Axes, run: Run, objective: Objective) -> None:
    key, epochs = str(_penalty_of(run)), list[Any](run.history)
    penalties, scores = [it[key] for it in epochs], scaled(objective, [it[objective.metric] for it in epochs])
    along(axes, key, penalties, is_log=True)
    axes.plot(penalties, scores, "o-", color=ORANGE, markersize=4, label=training(run))
    axes.set_ylabel(axis_label(objective))


def _sigma(axes: Axes, histograms: dict[str, list[tuple[float, int]]]) -> None:
    for (moment, bins), colour in zip(histograms.items(), (GREY, BLUE), strict=True):
        edges, counts = zip(*bins, strict=True)
        axes.bar(edges, counts, width=0.05, align="edge", color=colour, alpha=0.6, label=moment)
    axes.set(xlabel="log10 σ", ylabel="weights")


def _reliability(axes: Axes, found: Assessment) -> None:
    each = [(it["confidence"], it["accuracy"], *dict(it["accuracy_interval"]).values()) for it in found["reliability"]]
    confidence, accuracy, low, high = 100 * np.array(each).T
    axes.plot([0, 100], [0, 100], "--", color=GREY, linewidth=0.8)
    axes.vlines(confidence, low, high, color=BLUE, linewidth=1)
    axes.plot(confidence, accuracy, "o", color=BLUE, markersize=4)
    axes.set(xlabel="confidence (%)", ylabel="accuracy (%)")


def _coverage(axes: Axes, found: Assessment) -> None:
    axes.plot(*100 * np.array([(it["share"], it["accuracy"]) for it in found["coverage"]]).T, color=BLUE)
    axes.set(xlabel="rows kept, surest first (%)", ylabel="their accuracy (%)")


def _confusions(axes: Axes, found: Assessment) -> None:
    lines = confusion_rows(found)
    counts, names = np.array([it.counts[:-1] for it in lines]), [short(it.label) for it in lines]
    shares = counts / np.array([[max(it.rows, 1)] for it in lines])
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for row, column in zip(*counts.nonzero(), strict=True):
        ink = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, counts[row, column], ha="center", va="center", color=ink, fontsize="small")
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 if len(" ".join(names)) > 28 else 0)
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(names), 0))
    axes.figure.set_size_inches(max(3.6, 1.6 + 0.28 * len(names)), max(2.9, 1.4 + 0.24 * len(names)))  # type: ignore[union-attr]
