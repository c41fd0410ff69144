"""Permanent deletion in MLflow and questions to a Databricks workspace, for which it has no public API.

MLflow's calls only mark things as deleted. Its command `gc` removes them, but also whatever else the user has deleted.
"""

from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.databricks_utils import get_databricks_host_creds


def delete_files(client: MlflowClient, uri: str, path: str | None = None) -> None:
    """Remove the artifacts of a run or of a logged model, or one `path` among them, wherever they lie."""
    get_artifact_repository(uri, tracking_uri=client.tracking_uri).delete_artifacts(path)


def remove_for_good(client: MlflowClient, runs: Iterable[str], models: Iterable[str]) -> None:
    """Remove runs and logged models from a database or a folder. A server has no call for this, and keeps them."""
    if hasattr(store := client._tracking_client.store, "_hard_delete_run"):
        for model in models:
            store._hard_delete_logged_model(model)
        for run in runs:
            store._hard_delete_run(run)


def remove_experiment_for_good(client: MlflowClient, experiment: str) -> None:
    """Remove an experiment that is marked as deleted. A server has no call for this, and keeps it."""
    if hasattr(store := client._tracking_client.store, "_hard_delete_experiment"):
        store._hard_delete_experiment(experiment)


def compact(client: MlflowClient) -> None:
    """Rewrite an SQLite database, whose free pages and write-ahead log still hold what was removed."""
    engine = getattr(client._tracking_client.store, "engine", None)
    if engine and engine.dialect.name == "sqlite":
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in ("PRAGMA busy_timeout = 60000", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
                connection.exec_driver_sql(statement).close()


def databricks_host(uri: str) -> str:
    return get_databricks_host_creds(uri).host.rstrip("/")


def databricks_user(uri: str) -> str | None:
    """Return whose credentials these are, or None if the workspace does not tell them."""
    from databricks.sdk import WorkspaceClient, errors

    given = get_databricks_host_creds(uri)
    access = {"host": given.host, "token": given.token} if given.token else {"profile": given.databricks_auth_profile}
    try:
        return WorkspaceClient(**access).current_user.me().user_name
    except (errors.NotFound, errors.PermissionDenied):
        return None
