"""What the parent run gets when a record ends: scores, verdicts, files, and the winner as a model."""

import json
import time
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, RunTag

from san_search.analysis.summary import PLOTS, REPORT, TRIALS, summarize
from san_search.analysis.views import view_of
from san_search.record.record import Record
from san_search.tracking.entries import metric_names
from san_search.tracking.logged_model import log_model


def log_results(client: MlflowClient, parent: str, record: Record) -> None:
    view = view_of(summarize(record))
    logged = view.logged(record)
    tags = logged.tags | {"mlflow.note.content": "```\n" + "\n".join(view.answer()).replace("`", "'") + "\n```"}
    had = client.get_run(parent).data.tags
    # Release 0.1.0 named the model only by its trial.
    if logged.model and had.get("model", f"trial-{had.get('best_trial')}") != tags["model"]:
        client.log_artifacts(parent, logged.model, "best_model")
        log_model(parent, Path(logged.model))
    for name, text in (logged.files | {"settings.json": json.dumps(record.spec.settings, indent=2)}).items():
        client.log_text(parent, text, name)
    for name in (TRIALS, REPORT, PLOTS):
        if (record.folder / name).exists():
            client.log_artifact(parent, str(record.folder / name))
    ended = int(max((run.ended or 0 for run in record), default=time.time()) * 1000)
    metrics = [Metric(name, it, ended, 0) for name, it in metric_names(logged.metrics).items() if it is not None]
    client.log_batch(parent, metrics, tags=[RunTag(key, value) for key, value in tags.items()])
