"""Several objectives, and constraints."""

import pytest
from mlflow import MlflowClient

import san_search
from san_search.record.store import Store
from san_search.tracking.connection import tracking_uri
from tests.helpers import TINY, reviews
from tests.search.replayed import X

SPACE = {"x": X, "y": X}


def trade_off(config):
    """Accuracy rises with x, and so does the latency, which is measured only at the end. y only does harm."""
    for epoch in range(1, 10):
        yield {"accuracy": config["x"] - config["y"] / 2 - 1 / epoch}
    yield {"latency_ms": 10 * config["x"]}


@pytest.mark.mlflow
def test_the_front_holds_the_trials_that_none_beats_and_mlflow_has_it(store):
    asked = {"metric": ["accuracy", "latency_ms"], "mode": ["max", "min"], "trials": 20, "repeats": 0}
    result = san_search.run(SPACE, trainable=trade_off, name="a", **asked)
    points = {it["number"]: (it["metrics"]["accuracy"], -it["metrics"]["latency_ms"]) for it in result["trials"]}
    unbeaten = {
        n
        for n, own in points.items()
        if not any(a >= own[0] and b >= own[1] and (a, b) != own for a, b in points.values())
    }
    assert {it["number"] for it in result["front"]} == unbeaten and 4 <= len(unbeaten) < 20
    assert (
        result["best"]["number"] == result["front"][0]["number"]
        and "The front" in (store / "searches/a/report.html").read_text()
    )
    client = MlflowClient(tracking_uri(Store(store)))
    assert "plots/front-1.png" in [it.path for it in client.list_artifacts(result["mlflow_run"], "plots")]
    children = client.search_runs([client.get_experiment_by_name("a").experiment_id], "tags.role = 'trial'")
    assert {run.data.metrics["best_latency_ms"] for run in children} == {-it[1] for it in points.values()}


@pytest.mark.parametrize("limit", [{"trials": 25}, {"budget": 25}])
def test_a_constraint_rules_trials_out_and_the_winner_lies_near_it(limit):
    asked = {"metric": "accuracy", "mode": "max", "constraints": {"latency_ms": {"max": 4}}, "repeats": 0}
    result = san_search.run(SPACE, trainable=trade_off, **asked, **limit)
    assert 0.3 < result["best"]["params"]["x"] <= 0.4 and result["best"]["feasible"]
    assert result["trials"][0]["feasible"] is False and result["gain"] is None


def test_an_objective_returns_a_value_for_each_mode():
    def objective(trial):
        return (x := trial.suggest_float("x", 0, 1)), x**2

    result = san_search.run(trainable=objective, mode=["maximize", "minimize"], trials=5, repeats=0)
    assert all(
        it["scores"] == {"score": it["params"]["x"], "score_2": it["params"]["x"] ** 2} for it in result["front"]
    )
    assert len(result["front"]) == len(result["trials"])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"constraints": {"latency_ms": {"max": -1}}}, "no trial keeps to the constraints; trial . has latency_ms="),
        ({"constraints": {"latency": {"max": 1}}}, "it gave no finite latency, only accuracy"),
        ({"constraints": {"latency_ms": 5}}, "needs a min or a max"),
        ({"metric": ["accuracy", "latency_ms"]}, "mode needs min or max for each"),
    ],
)
def test_a_goal_that_cannot_be_met_is_named(asked, message):
    with pytest.raises(san_search.SanSearchError, match=message):
        san_search.run(SPACE, trainable=trade_off, trials=4, **{"metric": "accuracy", "mode": "max"} | asked)


def test_the_best_text_model_under_a_size_limit_is_that_small_on_disk(store):
    space = {"settings": TINY | {"blend": 2}, "space": {"first_hidden": {"choices": [8, 2000]}}}
    result = san_search.run(space, data=reviews(), constraints={"size_mb": {"max": 0.1}}, trials=2, repeats=0)
    best, sizes = result["best"], [trial["size_mb"] for trial in result["trials"]]
    on_disk = sum(path.stat().st_size for path in (store / best["model"]).iterdir()) / 1e6
    assert min(sizes) < 0.1 < max(sizes) and result["blend"] is None and "--at-most size_mb=0.1" in result["command"]
    assert best["size_mb"] == pytest.approx(on_disk, abs=0.01) and best["size_mb"] <= 0.1 and best["latency_ms"] > 0


def test_the_budget_is_used_although_the_defaults_break_a_constraint():
    asked = {"metric": "accuracy", "mode": "max", "constraints": {"latency_ms": {"max": 4}}}
    assert 10 < san_search.run(SPACE, trainable=trade_off, budget=12, **asked)["cost"] <= 12
