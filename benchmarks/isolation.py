"""Namespaces that give a command only loopback and its own processes and mounts, which all end with it."""

import os
import shutil

POSSIBLE = os.geteuid() == 0 and all(map(shutil.which, ("unshare", "ip")))
PRIVATE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
#: This variable is set inside the namespaces, where `ray stop` may be called and a disk filled.
INSIDE = "SAN_SEARCH_ISOLATED"
SCRIPT = f"""
set -e
ip link set lo up
export HOME=$(mktemp -d) {INSIDE}=1
export RAY_TMPDIR=$HOME RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
export AWS_EC2_METADATA_DISABLED=true MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI=
# A Ray that still runs may write a file meanwhile, which is no failure of the command.
trap 'rm -rf "$HOME" || true' EXIT
echo {{}} >~/ray_bootstrap_config.yaml
(umask 077; mkdir ~/.ray; head -c 32 /dev/urandom | sha256sum | cut -c -64 >~/.ray/auth_token)
"$@"
"""


def isolated(command: list[str]) -> list[str]:
    """Return the command line that runs `command` in namespaces of its own."""
    return [*PRIVATE, "bash", "-c", SCRIPT, "-", *command]
