"""Tune's callback for XGBoost, and a space of Tune's: python tune_xgboost.py"""

import xgboost
from ray import tune
from ray.tune.integration.xgboost import TuneReportCheckpointCallback
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import san_search

SPACE = {"objective": "binary:logistic", "nthread": 1, "eta": tune.loguniform(0.01, 1), "max_depth": tune.randint(1, 7)}


def train(config):
    x, x_dev, y, y_dev = train_test_split(*load_breast_cancer(return_X_y=True), random_state=config["seed"])
    dev, callback = [(xgboost.DMatrix(x_dev, y_dev), "dev")], TuneReportCheckpointCallback(frequency=1)
    xgboost.train(config, xgboost.DMatrix(x, y), 10, evals=dev, callbacks=[callback])


def search(**budget):
    """Return the result, and the winner's model."""
    result = san_search.run(SPACE, trainable=train, metric="dev-logloss", mode="min", **budget)
    checkpoint = tune.Checkpoint.from_directory(f"{result['best']['folder']}/checkpoint_last")
    return result, TuneReportCheckpointCallback.get_model(checkpoint)


if __name__ == "__main__":
    result, model = search(trials=20, progress=True)
    print(result["best"]["params"], model.num_boosted_rounds())
