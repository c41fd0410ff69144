"""Finding the secrets that a record holds only in masked form."""

import json
import os
import re
import shlex
import stat
from collections.abc import Mapping
from typing import Any

from san_search.record.store import Store
from san_search.support.errors import InputError
from san_search.support.masking import masked_names

#: In the driver of a cluster's job, this variable holds the secrets that came with the job, as JSON.
SENT = "SAN_SEARCH_SENT_SECRETS"


def variable_of(name: str) -> str:
    """Return the environment variable for a setting, such as DB_PASSWORD for `db.password`."""
    return re.sub(r"\W", "_", name).upper()


def stored_secrets(store: Store) -> dict[str, str]:
    """Return the variables in the store's `secrets.env`. A file that other users can read or change is refused."""
    if not (path := store.secrets).exists():
        return {}
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise InputError(f"other users can read or change {path}; run: chmod 600 {shlex.quote(str(path))}")
    from dotenv import dotenv_values

    return {name: value for name, value in dotenv_values(path, interpolate=False).items() if value is not None}


def find_secrets(settings: Mapping[str, Any], given: Mapping[str, Any], store: Store) -> dict[str, Any]:
    """Return the value of each masked setting, from those `given`, or else the environment, or else `secrets.env`."""
    if not (names := masked_names(settings)):
        return {}
    found, stored = {}, stored_secrets(store)
    given = json.loads(os.environ.get(SENT, "{}")) | dict(given)
    for name in names:
        variable = variable_of(name)
        found[name] = given.get(name, os.environ.get(variable) or stored.get(variable))
        if found[name] is None:
            raise InputError(
                f"{name} is a secret, so it is not stored; give it in the space file, in the environment variable "
                f"{variable}, or as a line {variable}=... in {store.secrets}"
            )
    return found
