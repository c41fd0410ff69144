"""The plots that only a search has: its best score against its cost, and its objectives against each other."""

import numpy as np
from matplotlib.axes import Axes

from san_search.analysis.cost import costs_at_end
from san_search.analysis.front import front_of
from san_search.record.record import Record, Run
from san_search.reports.plots import BLUE, GREY, ORANGE, RED, png
from san_search.reports.words import axis_label
from san_search.support.objective import Objective, metric_of


def of_search(record: Record, chosen: Run) -> dict[str, bytes]:
    objective = record.spec.objective
    limited = {key: Objective(key, label=key) for key in objective.further_metrics}
    others = limited | {each.metric: each for each in objective.others}
    fronts = {f"front-{at}": png(front, record, chosen, other) for at, other in enumerate(others.values(), 1)}
    return {"cost": png(against_cost, record)} | fronts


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
