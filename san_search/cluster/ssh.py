"""The way to a head that `ray up` started: its address from the cluster's file, and SSH tunnels to its loopback."""

import io
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import yaml

from san_search.errors import InputError, SanSearchError
from san_search.internals.of_ray import ssh_options
from san_search.ports import answers

CONNECT_SECONDS = 20


def ssh_arguments(file: Path) -> list[str]:
    """The options and the destination with which `ray up` itself reaches the head."""
    try:
        config = yaml.safe_load(file.read_bytes())
        provider, user = config["provider"], config["auth"]["ssh_user"]
        own_machines = provider["type"] == "local" and "head_ip" in provider
    except OSError as error:
        advice = "give the file that `ray up` was given, or http://HOST:8265"
        raise InputError(f"--cluster {file}: {error.strerror}; {advice}") from error
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not a file for `ray up`, with provider.type and auth.ssh_user") from error
    if own_machines:
        auth, host = config["auth"], provider.get("external_head_ip") or provider["head_ip"]
    else:
        auth, host = _ask_the_cloud(file, config)
    options = ssh_options(auth.get("ssh_private_key"), auth.get("ssh_proxy_command"), CONNECT_SECONDS)
    return [*options, "-l", user, "--", host]


def _ask_the_cloud(file: Path, config: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The head is looked for first, since finding its key would create one for a cluster that was never started."""
    from ray.autoscaler import sdk

    try:
        with redirect_stdout(io.StringIO()):
            host = sdk.get_head_node_ip(config)
            return sdk.bootstrap_config(config)["auth"], host
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise SanSearchError(f"cannot find the head of {file} ({cause}); start it with: ray up {file}") from error


@contextmanager
def tunnel(arguments: list[str], port: int, head_port: int) -> Iterator[None]:
    """It lasts as long as the input of `cat` on the head, so it ends with this process, however that ends."""
    command = ["ssh", "-L", f"127.0.0.1:{port}:127.0.0.1:{head_port}", "-o", "LogLevel=ERROR", *arguments, "cat"]
    pipe = subprocess.PIPE
    # In a group of its own it outlasts a Ctrl-C, which still has a job to stop.
    with subprocess.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe, process_group=0) as ssh:
        try:
            while not answers(port):
                if ssh.poll() is not None:
                    cause = " ".join(ssh.communicate()[1].decode(errors="replace").split())[-300:]
                    raise SanSearchError(f"cannot reach the head at {arguments[-1]} ({cause}); is the cluster up?")
                time.sleep(0.05)
            yield
        finally:
            ssh.terminate()
