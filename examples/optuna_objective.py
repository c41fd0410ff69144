"""An objective for Optuna, which needs no space: san-search run optuna_objective.yaml"""

import optuna
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split


def objective(trial):
    x, y = load_digits(return_X_y=True)
    x_train, x_dev, y_train, y_dev = train_test_split(x / 16, y)
    model = SGDClassifier(alpha=trial.suggest_float("alpha", 1e-6, 0.1, log=True))
    if trial.suggest_categorical("penalty", ["l2", "elasticnet"]) == "elasticnet":
        model.set_params(penalty="elasticnet", l1_ratio=trial.suggest_float("l1_ratio", 0, 1))
    for epoch in range(5):
        model.partial_fit(x_train, y_train, classes=range(10))
        trial.report(model.score(x_dev, y_dev), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    trial.set_user_attr("weights", (model.coef_ != 0).sum())
    return model.score(x_dev, y_dev)
