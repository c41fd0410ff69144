"""An empty MLflow database for a new store. MLflow takes seconds to make one, so the user's cache keeps a copy."""

import contextlib
import shutil
from pathlib import Path
from urllib.parse import quote

import mlflow
from mlflow import MlflowClient

from san_search.support.files import atomic
from san_search.support.machine import cache_home


def start_empty(database: Path) -> None:
    """Copy the cached database into place. If the cache cannot be written, MLflow makes one when it is opened."""
    kept = cache_home() / f"mlflow-{mlflow.__version__}.db"
    with contextlib.suppress(OSError):
        if not kept.exists():
            with atomic(kept) as draft:
                MlflowClient(f"sqlite:///{quote(str(draft))}").search_experiments()
        with atomic(database) as draft:
            shutil.copyfile(kept, draft)
