"""MLflow's copy holds only what happened."""

import json
import shutil

import pytest

from san_search.record.store import Store
from san_search.tracking.mirror import Mirror
from tests.helpers import ROOT
from tests.playing import planned
from tests.tracking.copies import copied


def train(config):
    return 0


def mirrored(plan, store):
    (mirror := Mirror(plan.record, Store(store))).copy(live=True)
    return mirror


def trained(plan, epochs, state=None):
    record, run = plan.record, plan.next_run(1)
    for number, metrics in enumerate(epochs):
        record.add_epochs(run, {"epoch": number, "seconds": 1.0, **metrics})
    if state:
        record.finish(run, state, {"reason": "it broke"} if state == "FAIL" else plan.task.best_of(run.history))
    return run


def curve(mirror, run, name):
    return sorted((it.step, it.value) for it in mirror.client.get_metric_history(mirror.copied[run.key].id, name))


def scores(*values):
    return [{"dev_accuracy": it, "dev_macro_f1": 1 - it, "per_domain": {"shop": it}} for it in values]


def of_function(store):
    space = {"trainable": f"{__name__}:train", "metric": "loss", "mode": "min", "space": {"x": {"low": 0.1, "high": 1}}}
    return planned(store, space, data=False, repeats=0)


def test_curves_end_with_the_last_epoch_and_the_view_ranks_only_whole_scores(store):
    with planned(store, repeats=0) as plan:
        fallen = trained(plan, scores(0.5, 0.75, 0.25), "COMPLETE")
        steady = trained(plan, scores(0.5, 0.5, 0.625), "COMPLETE")
        pruned, failed = trained(plan, scores(0.875, 0.5), "PRUNED"), trained(plan, scores(1.0), "FAIL")
        mirror = mirrored(plan, store)
    assert curve(mirror, fallen, "dev_accuracy") == [(0, 0.5), (1, 0.75), (2, 0.25)]
    assert curve(mirror, pruned, "dev_accuracy") == [(0, 0.875), (1, 0.5)]
    at_best = {"dev_accuracy": 0.75, "dev_macro_f1": 0.25, "dev_accuracy_by_domain/shop": 0.75, "epoch": 1}
    assert all(curve(mirror, fallen, f"best_{name}") == [(1, value)] for name, value in at_best.items())
    assert curve(mirror, pruned, "best_before_pruning_dev_accuracy") == [(0, 0.875)]
    assert not curve(mirror, pruned, "best_dev_accuracy") and not curve(mirror, failed, "best_dev_accuracy")

    view = json.loads(mirror.view[1])
    ranked = mirror.client.search_runs(
        [mirror.experiment], view["searchFilter"], order_by=[f"{view['orderByKey']} DESC"]
    )
    assert [run.data.tags["key"] for run in ranked[:2]] == [fallen.key, steady.key] and len(ranked) == 4
    assert view["compareRunCharts"][0]["selectedMetrics"] == ["best_dev_accuracy"]


def test_a_functions_own_best_value_is_not_mixed_with_ours(store):
    with of_function(store) as plan:
        run = trained(plan, [{"loss": 1.0, "best_loss": 7.0}, {"loss": 2.0, "best_loss": 8.0}], "COMPLETE")
        mirror = mirrored(plan, store)
    assert curve(mirror, run, "best_loss") == [(0, 1)] and curve(mirror, run, "reported_best_loss") == [(0, 7), (1, 8)]


def test_a_training_that_starts_over_shows_only_its_last_try(store):
    with of_function(store) as plan:
        run = trained(plan, [{"loss": 1.0}] * 3)
        mirror = mirrored(plan, store)
        plan.record.start_over(run)
        mirror.copy(live=True)
        assert not curve(mirror, run, "loss")
        plan.record.add_epochs(run, {"epoch": 0, "seconds": 1.0, "loss": 5.0})
        plan.record.finish(run, "COMPLETE", plan.task.best_of(run.history))
        mirror = mirrored(plan, store)
    assert curve(mirror, run, "loss") == curve(mirror, run, "best_loss") == [(0, 5)]
    assert len(mirror.client.search_runs([mirror.experiment], f"tags.key = '{run.key}'")) == 1


@pytest.mark.parametrize(
    ("stored", "name"), [("format-1", "finished"), ("format-2-store", "finished"), ("format-3-store", "blend")]
)
def test_an_older_search_gets_its_scores_under_the_same_names(stored, name, store):
    shutil.copytree(ROOT / "tests/fixtures" / stored / "store", store)
    mirror = copied(store, name)
    for run in (run for run in mirror.record if run.state == "COMPLETE" and run.score is not None):
        assert curve(mirror, run, "best_dev_accuracy") == [(run.outcome["best_epoch"], run.score)]
        assert len(curve(mirror, run, "dev_accuracy")) == len(run.history)
