"""What the head needs in order to log to the user's MLflow server."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from san_search.cluster.uploads import digest_of
from san_search.support.errors import InputError
from san_search.support.files import write_bytes
from san_search.tracking.connection import ONLY_FOR_MLFLOW, SECRETS, SETTINGS, given_uri, is_server

#: The variables that name certificates. On the head only MLflow uses them.
SERVER, CLIENT = "MLFLOW_TRACKING_SERVER_CERT_PATH", "MLFLOW_TRACKING_CLIENT_CERT_PATH"
CERTIFICATES = (SERVER, CLIENT, "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
#: These go along only with an S3 endpoint of MLflow's own, so that a head on AWS otherwise keeps to its role.
S3_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_DEFAULT_REGION")


def is_reachable() -> bool:
    """Return whether the user has named a server or a database that is not just this machine's."""
    uri, host = given_uri(), urlsplit(given_uri() or "").hostname
    return bool(uri and (host or is_server(uri))) and host not in ("localhost", "127.0.0.1", "::1")


def variables() -> dict[str, str]:
    found = {name: os.environ[name] for name in f"{SETTINGS} {SECRETS}".split() if name in os.environ}
    if "MLFLOW_S3_ENDPOINT_URL" in found:
        found[ONLY_FOR_MLFLOW] = json.dumps({name: os.environ[name] for name in S3_KEYS if name in os.environ})
    return found | {"MLFLOW_TRACKING_URI": given_uri() or ""}


def certificates(with_private_key: bool) -> dict[str, str]:
    """Return the content of each certificate's file, by its variable."""
    found = {}
    for name in CERTIFICATES:
        if (path := os.environ.get(name)) and (with_private_key or name != CLIENT) and not Path(path).is_dir():
            try:
                found[name] = Path(path).read_text("latin-1")
            except OSError as error:
                raise InputError(f"{name} names {path}, which cannot be read: {error.strerror}") from error
    return found


@contextmanager
def installed(sent: Mapping[str, str], uploads: Path) -> Iterator[None]:
    """Write the certificates on the head. Schedules keep the public ones, and a private key ends with the job."""
    own = json.loads(os.environ.get(ONLY_FOR_MLFLOW, "{}"))
    with tempfile.TemporaryDirectory() as private:
        for name, content in sent.items():
            path = (Path(private) if name == CLIENT else uploads / digest_of(content)) / "certificate.pem"
            write_bytes(path, content.encode("latin-1"))
            (os.environ if name in (SERVER, CLIENT) else own)[name] = str(path)
        if own:
            os.environ[ONLY_FOR_MLFLOW] = json.dumps(own)
        yield
