"""Each example, run as its first line says, and public examples of Ray's as they are installed."""

import re
import runpy
from pathlib import Path

import pytest
from ray import tune

import san_search
from tests.helpers import ROOT

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    "space", sorted(set(EXAMPLES.glob("*.yaml")) - {EXAMPLES / "sweep.yaml"}), ids=lambda path: path.stem
)
def test_each_space_gives_a_winner(space):
    trials = 1 if space.stem == "distributed" else 3
    result = san_search.run(space, trials=trials, repeats=0)
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE"] * trials
    assert len({trial["score"] for trial in result["trials"]}) > 1 or space.stem in ("distributed", "optuna_objective")
    assert {trial["epochs"] for trial in result["trials"]} <= {5, 6, 10}
    if space.stem == "distributed":
        assert result["best"]["metrics"] == {"slope": pytest.approx(3 * 0.8**4), "processes": 2}
    if space.stem in ("tune_function", "tune_class"):
        assert list(Path(result["best"]["folder"], "checkpoint_last").iterdir())


def test_tunes_callback_for_xgboost_reports_and_leaves_the_winners_model():
    result, model = runpy.run_path(str(EXAMPLES / "tune_xgboost.py"))["search"](trials=4, repeats=0)
    assert model.num_boosted_rounds() == result["best"]["epochs"] == 10 and result["best"]["score"] < 0.5
    assert result["space"]["max_depth"] == {"low": 1, "high": 6, "log": False}


def test_rays_own_examples_run_unchanged():
    from ray.tune.examples import hyperband_function_example, xgboost_example

    space = {"height": tune.uniform(0, 100)}
    asked = {"mode": "max", "trials": 2, "repeats": 0}
    result = san_search.run(
        space, trainable=hyperband_function_example.train_func, metric="episode_reward_mean", **asked
    )
    assert result["trials"][0]["score"] == pytest.approx(50) and result["trials"][0]["epochs"] == 100

    from ray.tune.utils.mock_trainable import MyTrainableClass

    space = {"width": tune.randint(10, 90), "height": tune.grid_search([1, 2])}
    result = san_search.run(
        space, trainable=MyTrainableClass, metric="episode_reward_mean", stop={"training_iteration": 3}, **asked
    )
    assert [trial["epochs"] for trial in result["trials"]] == [3, 3]

    space = {"objective": "binary:logistic", "eval_metric": ["logloss", "error"], "eta": tune.loguniform(1e-4, 0.1)}
    trainable = tune.with_resources(xgboost_example.train_breast_cancer, {"cpu": 1})
    result = san_search.run(space, trainable=trainable, metric="test-logloss", **asked | {"mode": "min"})
    assert Path(result["best"]["folder"], "checkpoint_last", xgboost_example.CHECKPOINT_FILENAME).exists()


@pytest.mark.parametrize("page", ["ray-tune.md", "optuna.md"])
def test_the_first_example_of_each_tools_page(page, tmp_path):
    (script := tmp_path / "first.py").write_text(
        re.search("```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]
    )
    result = runpy.run_path(str(script))["result"]
    assert result["state"] == "finished" and result["best"]["score"] <= result["trials"][0]["score"]
