"""All that is needed only to go on with the MLflow runs that earlier releases logged."""

from collections.abc import Mapping

from mlflow import MlflowClient
from mlflow.entities import Run

from san_search.record.spec import Spec
from san_search.support.internals.of_mlflow import delete_files


def log_axis_name(spec: Spec, key: str) -> str:
    """Name the param that holds a hyperparameter's logarithm. Release 0.1.0 used a prefix, and its runs keep it."""
    return f"log10_{key}" if spec.versions.get("san-search") == "0.1.0" else f"{key}_log10"


def folder_name(parent: Run) -> str:
    """Return the name of the folder that logged a parent run which lacks the tag `folder`."""
    return parent.info.run_name


def missing_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return what to add to a parent run's tags. Release 0.1.0 named the model that it uploaded only by its trial."""
    is_old = "best_trial" in tags and not tags.keys() & {"folder", "model_key"}
    return {"model_key": f"trial-{tags['best_trial']}"} if is_old else {}


def drop_second_copy(client: MlflowClient, parent: str) -> None:
    """Remove `best_model`, in which releases up to 0.3.0 kept the winner too, once another model has won."""
    if any(artifact.path == "best_model" for artifact in client.list_artifacts(parent)):
        delete_files(client, f"{client.get_run(parent).info.artifact_uri}/best_model")
