"""MLflow's copy of one record: a parent run, and a child for each training. It can be made again from nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import filelock
import mlflow
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from san_search.record.files import CODE_CHANGES
from san_search.record.mlflow_copy import write_links
from san_search.record.record import Record, Run
from san_search.record.spec import Spec
from san_search.record.store import Store
from san_search.reports.sharing import has_texts, run_without_texts
from san_search.tracking import entries, old_runs
from san_search.tracking.artifacts import artifact_root, experiment_name, follow_store
from san_search.tracking.connection import given_uri, is_server, own_uri, tracking_uri, uploads_texts
from san_search.tracking.empty import start_empty
from san_search.tracking.identity import FOLDER, PARENT, as_logged
from san_search.tracking.results import log_results, upload_results
from san_search.tracking.view import view_link, view_tag

STATUS = {"RUNNING": "RUNNING", "COMPLETE": "FINISHED", "PRUNED": "FINISHED", "FAIL": "FAILED"}
PARENT_STATUS = {"finished": "FINISHED", "failed": "FAILED", "stopped": "KILLED"}
#: The artifacts that hold what a training printed, and the versions of the packages.
OUTPUT, PACKAGES = "output.log", "packages.txt"
#: The parent run has this tag until those have been uploaded, so that the next copy makes up for a failure.
FILES_DUE = "files_due"


@dataclass
class _Copied:
    id: str
    status: str
    #: When the first epoch that it holds was recorded. That changes if the training starts over.
    begun: str | None = None
    epochs: int | None = None
    #: This is False once the user has deleted the run.
    active: bool = True


def runs_of(client: MlflowClient, experiment: str, spec: Spec) -> list[mlflow.entities.Run]:
    """Return all of a record's runs, including the deleted ones."""
    query, everything = f"tags.search_id = '{spec.id}'", mlflow.entities.ViewType.ALL
    runs = list(page := client.search_runs([experiment], query, everything))
    while page.token:
        runs += (page := client.search_runs([experiment], query, everything, page_token=page.token))
    return runs


class Mirror:
    def __init__(self, record: Record, store: Store) -> None:
        self.record, self.spec, uri = record, record.spec, tracking_uri(store)
        self.stays_in_store = uri == own_uri(store)
        # Two processes that first open one database would both create its tables.
        with filelock.FileLock(store.database_lock):
            if not given_uri() and not store.database.exists():
                start_empty(store.database)
            self.client = MlflowClient(uri)
            mlflow.set_tracking_uri(uri)
            follow_store(store)
            name = experiment_name(self.client, self.spec, store)
            self.experiment = self._experiment(name, None if is_server(uri) else artifact_root(store))
        self.spec = as_logged(self.client, self.experiment, self.spec, record.folder)
        #: Why MLflow did not get the winner as a model. All else is copied without it.
        self.refusal: str | None = None
        self.copied = self._existing_runs()
        if PARENT not in self.copied:
            self._create(PARENT, self.spec.name, self.spec.created, {"role": self.spec.kind})
        self.parent = self.copied[PARENT].id
        if not self.copied[PARENT].active:
            # The results and the link to the search belong to this run.
            self.client.restore_run(self.parent)
            self.copied[PARENT] = _Copied(self.parent, "")
        fixed = {
            entries.param_name(key): value for key, value in self.spec.settings.items() if key not in self.spec.space
        }
        fixed |= {"preset": self.spec.preset} if self.spec.preset else {}
        had = self.client.get_run(self.parent).data.tags
        self._log(self.parent, params=fixed, tags=old_runs.missing_tags(had) | {FOLDER: str(record.folder.resolve())})
        #: Whether the parent has the tag `FILES_DUE`, and the keys of the runs whose files are still to be uploaded.
        self._is_marked, self._due = FILES_DUE in had, set(self.copied if FILES_DUE in had else ())
        if self.copied[PARENT].status != "FINISHED":
            self._due.add(PARENT)
        self.view: tuple[str, str] | None = None
        self._set_view()
        # Without this, the UI guesses whether the experiment is one of generative AI.
        self.client.set_experiment_tag(self.experiment, "mlflow.experimentKind", "custom_model_development")
        write_links(record.folder, {"link": view_link(uri, self.spec, self.experiment), "mlflow_run": self.parent})

    def copy(self, live: bool) -> None:
        """Send MLflow what it lacks. Unless the search is `live`, its unfinished runs are marked KILLED."""
        self.record.refresh()
        self.spec = replace(self.record.spec, id=self.spec.id)
        for run in self.record:
            copied = self.copied.get(run.key)
            if (copied.status not in ("FINISHED", "FAILED")) if copied else (run.history or run.ended):
                self._copy_run(run, "KILLED" if run.state == "RUNNING" and not live else STATUS[run.state])
        self._set_view()
        state = self.record.facts.get("state", "stopped")
        is_done = state == "finished" and not live
        children = {key: it.id for key, it in self.copied.items() if it.active}
        # Files may go to another service than the scores, and its failure must not hold those back.
        try:
            winners = log_results(self.client, self.parent, self.record, children) if is_done else []
            self._upload_due()
            if is_done:
                self.refusal = upload_results(self.client, self.parent, self.record, winners, self.stays_in_store)
        finally:
            ended = max((run.ended or 0 for run in self.record), default=0)
            self._set_status(self.copied[PARENT], "RUNNING" if live else PARENT_STATUS[state], ended)

    def _set_view(self) -> None:
        if self.view != (view := view_tag(self.record, self.spec, self.parent)):
            self.client.set_experiment_tag(self.experiment, *view)
            self.view = view

    def _copy_run(self, run: Run, status: str) -> None:
        begun = str(run.history[0]["time"]) if run.history else ""
        if (earlier := self.copied.get(run.key)) and earlier.begun not in (None, begun):
            self.client.delete_run(self.copied.pop(run.key).id)
        name = entries.run_name(run, spec=self.spec)
        if run.key not in self.copied:
            tags = {"role": run.role, "mlflow.parentRunId": self.parent, "seed": self.record.settings_of(run)["seed"]}
            self._create(run.key, name, run.started, {**tags, **run.place, "begun": begun})
        copied, is_whole = self.copied[run.key], uploads_texts() or not has_texts(self.record)
        if copied.epochs != len(run.history) or copied.status != status:
            tags = {"state": run.state}
            if run.state == "FAIL":
                tags["reason"] = (run if is_whole else run_without_texts(run)).outcome["reason"]
            tags |= entries.user_tags(run)
            # An objective may ask for more values as it goes on.
            params = entries.params(self.spec, run) if copied.epochs is None or self.spec.learns_space else {}
            metrics = [
                *entries.epoch_metrics(self.spec, run, copied.epochs or 0),
                *entries.best_metrics(self.spec, run),
            ]
            self._log(copied.id, metrics, params, tags | {"mlflow.runName": name})
            copied.epochs = len(run.history)
        if status not in ("RUNNING", copied.status) and self.record.files(run).output:
            self._mark(True)
            self._due.add(run.key)
        self._set_status(copied, status, run.ended)

    def _upload_due(self) -> None:
        if PARENT in self._due:
            self._mark(True)
            self._log_provenance()
        for run in self.record if uploads_texts() or not has_texts(self.record) else ():
            if run.key in self._due and self.copied[run.key].active and (output := self.record.files(run).output):
                self.client.log_text(self.copied[run.key].id, output.read(), OUTPUT)
        self._due.clear()
        self._mark(False)

    def _mark(self, are_files_due: bool) -> None:
        if are_files_due and not self._is_marked:
            self.client.set_tag(self.parent, FILES_DUE, "true")
        elif self._is_marked and not are_files_due:
            self.client.delete_tag(self.parent, FILES_DUE)
        self._is_marked = are_files_due

    def _log_provenance(self) -> None:
        if packages := self.spec.provenance.get("packages"):
            self.client.log_text(self.parent, "".join(f"{name}=={it}\n" for name, it in packages.items()), PACKAGES)
        if CODE_CHANGES in self.record.outputs:
            self.client.log_artifact(self.parent, str(self.record.outputs.path(CODE_CHANGES)))

    def _experiment(self, name: str, artifacts: str | None) -> str:
        found = self.client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return found.experiment_id if found else self.client.create_experiment(name, artifacts)

    def _existing_runs(self) -> dict[str, _Copied]:
        """Return the runs that MLflow has, by key. One that the user deleted counts as finished and stays deleted."""
        runs = runs_of(self.client, self.experiment, self.spec)
        found: dict[str, _Copied] = {}
        for run in sorted(runs, key=lambda run: (run.info.lifecycle_stage != "active", not run.data.params)):
            key, active = run.data.tags["key"], run.info.lifecycle_stage == "active"
            if key not in found:
                found[key] = _Copied(
                    run.info.run_id,
                    run.info.status if active else "FINISHED",
                    run.data.tags.get("begun"),
                    active=active,
                )
            elif active:
                # This is an empty duplicate, which a slow server made after we had given up waiting for it.
                self.client.delete_run(run.info.run_id)
        return found

    def _create(self, key: str, name: str, started: float, tags: dict[str, object]) -> None:
        spec = self.spec
        tags = {
            "search_id": spec.id,
            "key": key,
            "data": spec.data["name"],
            "data_checksum": spec.data["checksum"],
        } | tags
        if key == PARENT:
            tags |= {"seed": spec.settings["seed"]} | {f"version.{part}": it for part, it in spec.versions.items()}
        origin = {"mlflow.user": spec.provenance.get("user"), "mlflow.source.git.commit": spec.provenance.get("commit")}
        tags |= {tag: value for tag, value in origin.items() if value}
        texts = {tag: str(value) for tag, value in tags.items()}
        run = self.client.create_run(self.experiment, int(started * 1000), texts, name)
        self.copied[key] = _Copied(run.info.run_id, "RUNNING", texts.get("begun"))

    def _log(
        self, run: str, metrics: Iterable[Metric] = (), params: Mapping[str, Any] = {}, tags: Mapping[str, Any] = {}
    ) -> None:
        """Log everything as one batch, which the client splits if it is over MLflow's limits."""
        as_params = [Param(key, str(value)) for key, value in params.items()]
        self.client.log_batch(run, list(metrics), as_params, [RunTag(key, str(it)) for key, it in tags.items()])

    def _set_status(self, copied: _Copied, status: str, ended: float | None) -> None:
        if copied.status == status:
            return
        if status == "RUNNING":
            self.client.update_run(copied.id, status)
        else:
            self.client.set_terminated(copied.id, status, int(ended * 1000) if ended else None)
        copied.status = status
