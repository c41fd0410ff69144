"""The one crontab entry of a store. The user's other lines are kept byte for byte."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from typing import TypedDict
from urllib.parse import urlsplit

from san_search.errors import InputError, SanSearchError
from san_search.record.store import Location, Store

#: cron starts with a bare environment, so these go into the entry. None is a secret: cron logs its commands.
CARRIED = ("SAN_SEARCH_DATA", "MLFLOW_TRACKING_URI", "XDG_CACHE_HOME", "CUDA_VISIBLE_DEVICES")
#: Debian's cron takes no longer command.
LONGEST_ENTRY = 998


class Installed(TypedDict):
    entry: str
    installed: bool


def schedule_install(*, write: bool = True, store: Location = None) -> Installed:
    """Put the `entry` that calls `tick` every minute into the user's crontab, in place of this store's earlier one."""
    home = Store.at(store)
    marker = f" # san-search {hashlib.sha256(os.fsencode(home.root)).hexdigest()[:12]}"
    entry = _entry(home) + marker
    if len(os.fsencode(entry)) > LONGEST_ENTRY:
        raise InputError(f"the entry is longer than cron's {LONGEST_ENTRY} bytes; use a store with a shorter path")
    home.schedules.mkdir(parents=True, exist_ok=True)
    if write:
        others = [line for line in _crontab("-l").splitlines() if not line.endswith(marker.encode())]
        _crontab("-", b"\n".join([*others, os.fsencode(entry), b""]))
    return {"entry": entry, "installed": write}


def _entry(store: Store) -> str:
    variables = {name: os.environ[name] for name in CARRIED if name in os.environ}
    if urlsplit(variables.get("MLFLOW_TRACKING_URI", "")).password:
        raise InputError("MLFLOW_TRACKING_URI holds a password, which cron would log; move it to ~/.mlflow/credentials")
    if variables.get("SAN_SEARCH_DATA"):
        variables["SAN_SEARCH_DATA"] = os.path.realpath(variables["SAN_SEARCH_DATA"])
    words = ["env", *(f"{name}={value}" for name, value in variables.items())] if variables else []
    words += [sys.executable, "-P", "-m", "san_search", "schedule", "tick", "--store", str(store.root)]
    command = f"{shlex.join(words)} >>{shlex.quote(str(store.schedules / 'tick.log'))} 2>&1"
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
