"""The store: each search's spec, Optuna studies, history and files. Only this package builds their paths."""
