"""Distributed hyperparameter search for text classifiers and for your own training code.

`__init__.pyi` lists the public names. Each is imported at its first use, so predicting needs neither Ray, Optuna nor
MLflow.
"""

import lazy_loader

__version__ = "0.9.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
