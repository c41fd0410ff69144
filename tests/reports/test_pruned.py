"""A pruned trial's part score is never shown as a whole one."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from san_search.analysis.importance import importances
from san_search.reports import plots, search_plots
from tests.playing import planned

SPACE = {"gamma": {"low": 0.01, "high": 1}, "dropout": {"low": 0, "high": 0.9}}


def searched(store, name, part_score):
    """Trials with a gamma under 0.4 are pruned. The others score from 89% to 90%, by their dropout."""
    with planned(store, SPACE, name=name) as plan:
        for gamma, dropout in np.random.default_rng(0).uniform(0.01, 0.9, (30, 2)).tolist():
            run = plan.record.add("trial", {"gamma": gamma, "dropout": dropout})
            score = part_score(dropout) if gamma < 0.4 else 0.89 + dropout / 100
            plan.record.add_epochs(run, {"epoch": 0, "seconds": 1.0, "dev_accuracy": score})
            plan.record.finish(run, "PRUNED" if gamma < 0.4 else "COMPLETE", {"dev_accuracy": score})
    return plan.record


def test_importances_ignore_part_scores_and_still_find_the_harmful_values(store):
    low, varied = searched(store, "low", lambda _: 0.725), searched(store, "varied", lambda dropout: 0.9 - dropout)
    assert importances(low) == importances(varied) and importances(low)["gamma"] > 0.5


def test_plots_mark_pruned_trials_off_the_scale_of_scores(store):
    record = searched(store, "made", lambda _: 0.725)
    runs, objective, space = sorted(record.runs["trial"], key=record.merit), record.spec.objective, record.spec.space
    along, over_time, parallel = Figure().subplots(3)
    search_plots.against_value(along, "gamma", space["gamma"], runs, runs[-1], objective)
    plots.progress(over_time, runs, objective)
    plots.parallel(parallel, space, runs, objective)
    assert along.get_ylim()[0] > 88 and over_time.get_ylim()[0] > 88
    (marks,) = (line for line in along.lines if line.get_label() == "pruned")
    pruned = [run.params["gamma"] for run in runs if run.state == "PRUNED"]
    assert marks.get_xdata() == pytest.approx(pruned)
    assert "72.5" not in [text.get_text() for text in parallel.texts]
