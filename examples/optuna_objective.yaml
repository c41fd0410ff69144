trainable: optuna_objective:objective
mode: max
