"""The one crontab entry of a store. The user's other lines are kept byte for byte."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import TypedDict

from san_search.record.secrets import stored_secrets
from san_search.record.store import Location, Store
from san_search.support.errors import InputError, SanSearchError
from san_search.tracking import connection

#: cron starts with a bare environment, so these go into the entry. None is a secret: cron logs its commands.
#: The values of `PATHS` are made absolute.
PATHS = (
    "SAN_SEARCH_DATA XDG_CACHE_HOME HF_HOME HF_HUB_CACHE SENTENCE_TRANSFORMERS_HOME AWS_CONFIG_FILE AWS_CA_BUNDLE "
    "AWS_SHARED_CREDENTIALS_FILE MLFLOW_TRACKING_SERVER_CERT_PATH MLFLOW_TRACKING_CLIENT_CERT_PATH "
    "REQUESTS_CA_BUNDLE DATABRICKS_CONFIG_FILE"
)
OTHERS = (
    "CUDA_VISIBLE_DEVICES HF_HUB_OFFLINE HF_ENDPOINT AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL "
    f"SAN_SEARCH_UPLOAD_TEXTS SAN_SEARCH_TRACKING {connection.SETTINGS}"
)
#: These variables stay out of the entry. The advice names the file from which the library can read each instead.
SECRETS = dict.fromkeys(connection.SECRETS.split()) | {
    "MLFLOW_TRACKING_PASSWORD": "put it and the user name into ~/.mlflow/credentials",
    "AWS_SECRET_ACCESS_KEY": "put the keys into ~/.aws/credentials",
    "HF_TOKEN": "store it with `hf auth login`",
    "RAY_AUTH_TOKEN": "put it into ~/.ray/auth_token",
}
#: The longest command that Debian's cron accepts, in bytes.
LONGEST_ENTRY = 998


class Installed(TypedDict):
    entry: str
    #: What to do about each secret that is set here, and that the entry lacks.
    notes: list[str]


def schedule_install(*, write: bool = True, store: Location = None) -> Installed:
    """Write the crontab entry that runs `tick` every minute, in place of this store's earlier one.

    The result holds the `entry`. With `write=False`, the crontab is not changed.
    """
    home = Store.at(store)
    marker = f" # san-search {hashlib.sha256(os.fsencode(home.root)).hexdigest()[:12]}"
    entry = _entry(home) + marker
    if len(os.fsencode(entry)) > LONGEST_ENTRY:
        raise InputError(f"the entry is longer than cron's {LONGEST_ENTRY} bytes; use shorter paths or fewer variables")
    notes = _secret_notes(home)
    home.schedules.mkdir(parents=True, exist_ok=True)
    if write:
        others = [line for line in _crontab("-l").splitlines() if not line.endswith(marker.encode())]
        _crontab("-", b"\n".join([*others, os.fsencode(entry), b""]))
    return {"entry": entry, "notes": notes}


def _secret_notes(store: Store) -> list[str]:
    kept = stored_secrets(store)
    return [
        f"{name} is a secret, so cron does not get it; "
        + (advice or f"write the line {name}=... into {store.secrets}, and run chmod 600 on it")
        for name, advice in SECRETS.items()
        if os.environ.get(name) and name not in kept
    ]


def _entry(store: Store) -> str:
    variables = {name: os.path.realpath(os.environ[name]) for name in PATHS.split() if os.environ.get(name)}
    variables |= {name: os.environ[name] for name in OTHERS.split() if name in os.environ}
    if uri := connection.given_uri():
        variables["MLFLOW_TRACKING_URI"] = uri
    for name, value in variables.items():
        if re.match(r"[\w+]+://[^/@]*:[^/@]*@", value):
            advice = "move it to ~/.mlflow/credentials" if name == "MLFLOW_TRACKING_URI" else "take it out"
            raise InputError(f"{name} holds a password, which cron would log; {advice}")
    words = ["env", *(f"{name}={value}" for name, value in variables.items())] if variables else []
    words += [sys.executable, "-P", "-m", "san_search", "schedule", "tick", "--store", str(store.root)]
    command = f"{shlex.join(words)} >>{shlex.quote(str(store.tick_log))} 2>&1"
    if set(command) & set("\r\n\\"):
        raise InputError("cron cannot take a line break or a backslash, and the store's path or a variable has one")
    return "* * * * * " + command.replace("%", r"\%")


def _crontab(argument: str, content: bytes = b"") -> bytes:
    if not shutil.which("crontab"):
        raise SanSearchError(
            "this machine has no crontab; install cron, or give the line from --print to another timer"
        )
    done = subprocess.run(["crontab", argument], input=content, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode and b"no crontab for" not in done.stderr:
        raise SanSearchError(f"crontab refused: {' '.join(done.stderr.decode(errors='replace').split())}")
    return done.stdout
