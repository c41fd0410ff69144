"""Where MLflow is, and the environment that keeps it from calling anywhere else."""

import json
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from san_search.record.store import Store
from san_search.support import patching
from san_search.support.ports import past_the_proxy

DEFAULT_PORT = 5000
#: The variables that say how to reach a tracking server and its files, beside its address. None is a secret.
SETTINGS = (
    "MLFLOW_WORKSPACE MLFLOW_REGISTRY_URI MLFLOW_TRACKING_USERNAME MLFLOW_TRACKING_AUTH MLFLOW_TRACKING_AWS_SIGV4 "
    "MLFLOW_TRACKING_INSECURE_TLS MLFLOW_S3_ENDPOINT_URL MLFLOW_S3_IGNORE_TLS MLFLOW_S3_UPLOAD_EXTRA_ARGS "
    "MLFLOW_S3_EXPECTED_BUCKET_OWNER MLFLOW_BOTO_CLIENT_ADDRESSING_STYLE MLFLOW_HTTP_REQUEST_TIMEOUT "
    "DATABRICKS_HOST DATABRICKS_CLIENT_ID DATABRICKS_CONFIG_PROFILE"
)
SECRETS = "MLFLOW_TRACKING_PASSWORD MLFLOW_TRACKING_TOKEN DATABRICKS_TOKEN DATABRICKS_CLIENT_SECRET"
#: Holds, as JSON, further variables that only MLflow's processes get.
ONLY_FOR_MLFLOW = "SAN_SEARCH_MLFLOW_VARIABLES"


def tracking_uri(store: Store) -> str:
    return given_uri() or own_uri(store)


def own_uri(store: Store) -> str:
    return f"sqlite:///{quote(str(store.database))}"


def given_uri() -> str | None:
    """Return `MLFLOW_TRACKING_URI` in a form that means the same from any working folder."""
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return None
    if re.fullmatch(r"[\w.-]+:\d+/?", uri):
        return f"http://{uri}"
    if relative := re.fullmatch(r"(sqlite[+\w]*:///)(?![/:]|file:)(.+)", uri):
        return f"{relative[1]}{quote(str(Path.cwd()))}/{relative[2]}"
    parts = urlsplit(uri)
    if parts.scheme == "file" and not parts.netloc:
        return Path(unquote(parts.path)).absolute().as_uri()
    return uri if parts.scheme or uri.startswith("databricks") else Path(uri).expanduser().absolute().as_uri()


def is_tracking() -> bool:
    """Return whether searches copy themselves to MLflow as they run. `sync` and `ui` copy them in any case."""
    return os.environ.get("SAN_SEARCH_TRACKING", "").lower() not in ("0", "false", "no", "off")


def uploads_texts() -> bool:
    """Return whether the user has asked that MLflow's copy may quote the data."""
    return os.environ.get("SAN_SEARCH_UPLOAD_TEXTS", "").lower() in ("1", "true", "yes")


def server_version(uri: str) -> str:
    """Ask a tracking server for its version. Raise OSError if it does not answer."""
    import requests

    with patching.environment(past_the_proxy()):
        response = requests.get(f"{uri.rstrip('/')}/version", timeout=10)
    return response.text.strip()[:20] if response.ok else f"unknown (HTTP {response.status_code})"


def is_server(uri: str) -> bool:
    """Return whether something else keeps the runs and decides where their files go, unlike a database or a folder."""
    return urlsplit(uri).scheme.partition("+")[0] not in ("file", "sqlite", "postgresql", "mysql", "mssql")


def is_databricks(uri: str) -> bool:
    return uri.partition("://")[0] == "databricks"


def web_address(uri: str) -> str | None:
    """Return the address of a tracking server without its credentials, or None if it is not given by HTTP."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def environment() -> dict[str, str]:
    """Return the environment for a process that imports MLflow.

    By default MLflow would wait eight minutes for a server that is down. A request is never retried, since a slow
    server may have carried out the first.
    """
    timeouts = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
    no_telemetry = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    # MLflow takes a plain folder for its runs only when it is told to.
    given = {"MLFLOW_ALLOW_FILE_STORE": "true"} | ({"MLFLOW_TRACKING_URI": uri} if (uri := given_uri()) else {})
    given |= json.loads(os.environ.get(ONLY_FOR_MLFLOW, "{}"))
    return timeouts | dict(os.environ) | given | no_telemetry | past_the_proxy()
