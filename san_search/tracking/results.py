"""What the parent run gets when a record ends: scores, verdicts, files, and the winner as a model."""

import contextlib
import json
import math
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, RunTag

from san_search.record.files import PLOTS, REPORT, REPORT_WITHOUT_TEXTS, TRIALS_TABLE
from san_search.record.record import Record
from san_search.reports.report import write_report
from san_search.reports.sharing import without_texts
from san_search.reports.summary import summarize
from san_search.reports.trials_file import trials_table
from san_search.reports.views import view_of
from san_search.support.internals import of_mlflow
from san_search.tracking.connection import uploads_texts
from san_search.tracking.entries import metric_names, param_name, run_name
from san_search.tracking.model_upload import show_model_on, upload_model

#: The tag that MLflow shows at the top of a run's page.
DESCRIPTION = "mlflow.note.content"


def log_results(client: MlflowClient, parent: str, record: Record, children: Mapping[str, str]) -> list[str]:
    """Log a finished record's scores and verdicts, and return MLflow's ids of the trainings that won.

    `children` holds MLflow's id of each training, by its key.
    """
    record = _as_shared(record)
    view = view_of(summarize(record))
    logged, had = view.logged(record), client.get_run(parent).data.tags
    model = record.model(logged.model_key) if logged.model_key else None
    tags = {param_name(name): it for name, it in logged.tags.items()}
    tags[DESCRIPTION] = "\n\n".join(map(_as_text, view.answer()))
    part = "This training won its search." if len(logged.marks) == 1 else "This trial is in the winning blend."
    pointers = {"parent_run": parent, DESCRIPTION: f"{part}\n\n{tags[DESCRIPTION]}"}
    if model:
        tags["model"] = str(model)
        pointers |= {"model": str(model), "model_uri": f"runs:/{parent}/model"}
    _log(client, parent, record, logged.metrics | logged.model_metrics, tags)
    for tag in {tag for tag in had if tag.startswith("best.") or tag == "best_trial"} - tags.keys():
        # It describes an earlier winner, and does not apply to the present one.
        client.delete_tag(parent, tag)
    # No member of a blend has earned the blend's scores by itself.
    own_metrics = logged.model_metrics if len(logged.marks) == 1 else dict.fromkeys(logged.model_metrics)
    for run in (run for run in record if run.key in children):
        if mark := logged.marks.get(run.key):
            own_tags = pointers | {"winner": "true", "mlflow.runName": run_name(run, mark, spec=record.spec)}
            _log(client, children[run.key], record, own_metrics, own_tags)
        elif run.key in had.get("winners", "").split():
            # The search has been extended since this one won.
            for tag in {*pointers, "winner"} & client.get_run(children[run.key]).data.tags.keys():
                client.delete_tag(children[run.key], tag)
            _drop_report(client, children[run.key])
            client.update_run(children[run.key], name=run_name(run, "earlier winner", spec=record.spec))
    if logged.marks:
        client.set_tag(parent, "winners", " ".join(logged.marks))
    return [children[key] for key in logged.marks if key in children]


def upload_results(
    client: MlflowClient, parent: str, record: Record, winners: Sequence[str], stays_in_store: bool
) -> str | None:
    """Upload a finished record's files and its model, and return a warning if MLflow did not get the model."""
    record = _as_shared(record)
    view = view_of(summarize(record))
    logged, settings = view.logged(record), view.settings(record)
    won = settings if len(settings) > 1 else next(iter(settings.values()))
    for name, text in (logged.files | {"settings.json": json.dumps(won, indent=2)}).items():
        client.log_text(parent, text, name)
    _log_report(client, parent, record, winners)
    if not logged.model_key:
        return None
    if refusal := upload_model(client, parent, record.spec, record.model(logged.model_key), stays_in_store):
        return refusal
    show_model_on(client, parent, winners)
    return None


def _as_shared(record: Record) -> Record:
    return record if uploads_texts() else without_texts(record)


def _log(
    client: MlflowClient, run_id: str, record: Record, scores: dict[tuple[str, ...], float | None], tags: dict[str, str]
) -> None:
    """Log the scores that have changed, each as the next step of its metric, since MLflow shows the last step.

    MLflow cannot remove a metric, so one that no longer applies becomes NaN.
    """
    ended = int(max((run.ended or 0 for run in record), default=time.time()) * 1000)
    had, metrics = client.get_run(run_id).data.metrics, []
    for name, score in metric_names(scores).items():
        if score != (None if math.isnan(shown := had.get(name, math.nan)) else shown):
            step = len(client.get_metric_history(run_id, name)) if name in had else 0
            metrics.append(Metric(name, math.nan if score is None else score, ended, step))
    client.log_batch(run_id, metrics, tags=[RunTag(key, value) for key, value in tags.items()])


def _log_report(client: MlflowClient, parent: str, record: Record, winners: Sequence[str]) -> None:
    """Upload the table of trials, the report and its plots, if the record has got as far as writing them."""
    outputs, report = record.outputs, REPORT if uploads_texts() else REPORT_WITHOUT_TEXTS
    if REPORT not in outputs:
        return
    if report not in outputs:
        # A record of format 1 or 2 has only the report with texts.
        write_report(record)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, TRIALS_TABLE).write_bytes(trials_table(record))
        Path(scratch, REPORT).write_bytes(outputs.read(report))
        client.log_artifacts(parent, scratch)
        for winner in winners:
            client.log_artifact(winner, str(Path(scratch, REPORT)))
    if outputs.path(PLOTS).exists():
        client.log_artifact(parent, str(outputs.path(PLOTS)))


def _drop_report(client: MlflowClient, run: str) -> None:
    """Remove the report that calls an earlier winner the winner, where the files' service allows that."""
    with contextlib.suppress(Exception):
        of_mlflow.delete_files(client, client.get_run(run).info.artifact_uri, REPORT)


def _as_text(sentence: str) -> str:
    """Escape a sentence for MLflow's Markdown, in which a user's names could be markup or links."""
    return re.sub(r"[^\w\s,%+=;-]|_", lambda found: f"&#{ord(found[0])};", sentence)
