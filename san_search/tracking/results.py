"""What the parent run gets when a record ends: scores, verdicts, files, and the winner as a model."""

import json
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, RunTag

from san_search.record.record import Record
from san_search.reports.report import write_report_without_texts
from san_search.reports.sharing import without_texts
from san_search.reports.summary import PLOTS, REPORT, REPORT_WITHOUT_TEXTS, summarize
from san_search.reports.trials_file import write_trials
from san_search.reports.views import view_of
from san_search.text.inference.folder import may_hold_texts
from san_search.tracking.connection import uploads_texts
from san_search.tracking.entries import metric_names, run_name
from san_search.tracking.logged_model import log_model


def log_results(
    client: MlflowClient, parent: str, record: Record, children: Mapping[str, str], stays_in_store: bool
) -> str | None:
    """`children` holds MLflow's id of each training, by its key. Return a warning if MLflow did not get the model."""
    record = record if uploads_texts() else without_texts(record)
    view = view_of(summarize(record))
    logged = view.logged(record)
    tags = logged.tags | {"mlflow.note.content": "\n\n".join(map(_as_text, view.answer()))}
    had = client.get_run(parent).data.tags
    # Release 0.1.0 named the model only by its trial. The key is set last, once MLflow has the model.
    logged_key = had.get("model_key", f"trial-{had.get('best_trial')}")
    key = tags.pop("model_key", None)
    tags |= {"model_key": had.get("model_key", "none yet")} if key and key != logged_key else {}
    ended = int(max((run.ended or 0 for run in record), default=time.time()) * 1000)
    metrics = [Metric(name, it, ended, 0) for name, it in metric_names(logged.metrics).items() if it is not None]
    client.log_batch(parent, metrics, tags=[RunTag(key, value) for key, value in tags.items()])
    pointers = {"parent_run": parent} | (
        {"model": logged.model, "model_uri": f"runs:/{parent}/model"} if logged.model else {}
    )
    for tag in {tag for tag in had if tag.startswith("best.")} - tags.keys():
        # An earlier winner had this hyperparameter, and the present one does not.
        client.delete_tag(parent, tag)
    # No member of a blend has earned the blend's test scores by itself.
    on_test = [metric for metric in metrics if metric.key.startswith("test_") and len(logged.marks) == 1]
    for run in (run for run in record if run.key in children):
        if mark := logged.marks.get(run.key):
            own = pointers | {"winner": "true", "mlflow.runName": run_name(run, mark)}
            client.log_batch(children[run.key], on_test, tags=[RunTag(key, value) for key, value in own.items()])
        elif run.key in had.get("winners", "").split():
            # The search has been extended since this one won.
            for tag in {*pointers, "winner"} & client.get_run(children[run.key]).data.tags.keys():
                client.delete_tag(children[run.key], tag)
            client.update_run(children[run.key], name=run_name(run, "earlier winner"))
    if logged.marks:
        client.set_tag(parent, "winners", " ".join(logged.marks))
    for name, text in (logged.files | {"settings.json": json.dumps(record.spec.settings, indent=2)}).items():
        client.log_text(parent, text, name)
    _log_report(client, parent, record)
    if logged.model and key != logged_key:
        if not stays_in_store and not uploads_texts() and may_hold_texts(Path(logged.model)):
            return (
                f"MLflow has the scores of {record.spec.name} but not its model, which an earlier release saved and "
                "which can give away training texts. Train one that you can share with `san-search train --from "
                f"{shlex.quote(logged.model)} --data FILE`, or upload this one with SAN_SEARCH_UPLOAD_TEXTS=1"
            )
        try:
            client.log_artifacts(parent, logged.model, "best_model")
            log_model(client, parent, Path(logged.model))
        except MlflowException as error:
            cause = str(error).partition("\n")[0][:150]
            return (
                f"MLflow has the scores but refused the model ({cause}). A server needs MLflow 3 for that; the "
                "model's folder works without it"
            )
    if key:
        client.set_tag(parent, "model_key", key)
    return None


def _log_report(client: MlflowClient, parent: str, record: Record) -> None:
    """Upload the table of trials, the report and its plots, if the record has got as far as writing them."""
    folder = record.folder
    if not (folder / REPORT).exists():
        return
    report = folder / (REPORT if uploads_texts() else REPORT_WITHOUT_TEXTS)
    if not report.exists():
        # A record of format 1 or 2 has only the report with texts.
        write_report_without_texts(record)
    with tempfile.TemporaryDirectory() as scratch:
        write_trials(record, Path(scratch))
        shutil.copyfile(report, Path(scratch) / REPORT)
        client.log_artifacts(parent, scratch)
    if (folder / PLOTS).exists():
        client.log_artifact(parent, str(folder / PLOTS))


def _as_text(sentence: str) -> str:
    """MLflow reads a description as Markdown, where a user's names could be markup or links."""
    return re.sub(r"[^\w\s,%+=;-]|_", lambda found: f"&#{ord(found[0])};", sentence)
