"""The plots that only a search has: its trials along each hyperparameter, its cost, and its front."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from san_search.analysis.cost import costs_at_end
from san_search.analysis.front import front_of
from san_search.record.dimensions import Dimension
from san_search.record.record import Record, Run
from san_search.reports.figures import BLUE, GREY, ORANGE, RED, along, scaled
from san_search.reports.plots import whole_scores
from san_search.reports.views.view import Drawing
from san_search.reports.words import axis_label
from san_search.support.objective import Objective, metric_of


def of_search(record: Record, chosen: Run) -> dict[str, Drawing]:
    objective, figures = record.spec.objective, dict[str, Drawing]()
    runs = [run for run in record.runs["trial"] if run.score is not None]
    for key, dimension in record.spec.space.items():
        # In a space with conditions, most hyperparameters belong to a few trials.
        having = [run for run in runs if key in run.params]
        if len(having) == len(runs) or len({run.params[key] for run in having}) > 2:
            figures[f"sensitivity-{key}"] = partial(
                against_value, key=key, dimension=dimension, runs=having, best=chosen, objective=objective
            )
    figures["cost"] = partial(against_cost, record=record)
    limited = {key: Objective(key, label=key) for key in objective.further_metrics}
    for at, other in enumerate((limited | {each.metric: each for each in objective.others}).values(), 1):
        figures[f"front-{at}"] = partial(front, record=record, chosen=chosen, other=other)
    return figures


def against_value(
    axes: Axes, key: str, dimension: Dimension, runs: Sequence[Run], best: Run, objective: Objective
) -> None:
    """Draw a search's trials along one hyperparameter. The others vary too, so there is no band.

    A pruned trial has no whole score, so it is marked below the scale.
    """
    values = [run.params[key] for run in runs]
    known = dimension.get("choices") or [dimension["low"], dimension["high"]]
    place = along(axes, key, [*known, *values], dimension.get("log"))
    axes.plot(list(map(place, values)), whole_scores(objective, runs), "o", color=BLUE, markersize=4, label="complete")
    if pruned := [place(run.params[key]) for run in runs if run.state == "PRUNED"]:
        strip = axes.get_xaxis_transform()
        axes.plot(pruned, [0] * len(pruned), "x", color=RED, transform=strip, clip_on=False, label="pruned")
    if key in best.params:
        axes.plot(place(best.params[key]), scaled(objective, [best.score]), "D", color=ORANGE, label="best trial")
    axes.update_datalim([(place(it), 0) for it in known], updatey=False)
    axes.autoscale_view()
    axes.set_ylabel(axis_label(objective))


def against_cost(axes: Axes, record: Record) -> None:
    objective, at_end = record.spec.objective, costs_at_end(record)
    trials = sorted(filter(record.may_win, record.runs["trial"]), key=lambda run: at_end[run.key])
    costs, scores = [at_end[run.key] for run in trials], objective.scale * np.array([run.score for run in trials])
    best = objective.sign * np.maximum.accumulate(objective.sign * scores)
    axes.plot(costs, scores, "o", color=GREY, markersize=3, label="a complete trial")
    axes.step([*costs, max(at_end.values())], [*best, best[-1]], where="post", color=BLUE, label="best so far")
    axes.set(xlabel="cost, in trainings of the defaults", ylabel=axis_label(objective))
    axes.set_xlim(left=0)


def front(axes: Axes, record: Record, chosen: Run, other: Objective) -> None:
    """Draw the complete trials on the first objective and another metric, with the front and that metric's limits."""
    objective = record.spec.objective

    def draw(runs: list[Run], marker: str, colour: str, label: str) -> None:
        if runs:
            across = other.scale * np.array([metric_of(run.outcome, other.metric) for run in runs], float)
            up = objective.scale * np.array([run.score for run in runs])
            axes.plot(across, up, marker, color=colour, markersize=4, label=label)

    complete = [run for run in record.runs["trial"] if run.state == "COMPLETE"]
    draw(list(filter(record.may_win, complete)), "o", GREY, "a trial")
    draw([run for run in complete if not record.may_win(run)], "x", RED, "ruled out")
    draw(front_of(record) if objective.others else [], "o-" if len(objective.others) == 1 else "o", BLUE, "the front")
    draw([chosen], "D", ORANGE, "best trial")
    for limit in objective.constraints.get(other.metric, {}).values():
        axes.axvline(other.scale * limit, color=RED, linewidth=0.8, linestyle="--")
    axes.set(xlabel=axis_label(other), ylabel=axis_label(objective))
