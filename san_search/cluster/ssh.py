"""Reaching a head that `ray up` started: finding its address, and opening SSH tunnels to its loopback."""

import io
import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import yaml

from san_search.support.errors import InputError, SanSearchError
from san_search.support.internals.of_ray import head_id, ssh_options
from san_search.support.ports import answers

CONNECT_SECONDS = 20


def ssh_arguments(file: Path) -> list[str]:
    """Return the options and the destination with which `ray up` reaches the head, and a check of its host key."""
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
        auth, host, alias = config["auth"], provider.get("external_head_ip") or provider["head_ip"], None
    else:
        auth, host, alias = _ask_the_cloud(file, config)
    changes = {"ProxyCommand": auth.get("ssh_proxy_command"), **_host_key_options(alias)}
    return [*ssh_options(auth.get("ssh_private_key"), CONNECT_SECONDS, **changes), "-l", user, "--", host]


def _known_hosts() -> Path:
    return Path.home() / ".ssh" / "known_hosts"


def _host_key_options(alias: str | None) -> dict[str, str | None]:
    """Return the options that trust a host at first use, and refuse a changed key.

    A cloud's head is known by the `alias` of its machine. That outlasts a stop, and is never given to another machine,
    while neither is true of its address.
    """
    if not (file := _known_hosts()).exists():
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.touch(0o600)
    return {
        # If ssh could not save a key, it would trust every key each time.
        "StrictHostKeyChecking": "accept-new" if os.access(file, os.W_OK) else "yes",
        "UserKnownHostsFile": '"{}"'.format(re.sub(r'(["\\])', r"\\\1", str(file)).replace("%", "%%")),
        "HostKeyAlias": alias,
        "CheckHostIP": "no",
        # A shared connection may have been made without the check, and would keep the tunnel open after us.
        "ControlPath": "none",
    }


def _ask_the_cloud(file: Path, config: dict[str, Any]) -> tuple[dict[str, Any], str, str]:
    """Return the SSH settings, the address and the instance id of a cloud's head.

    The head is looked up first, because looking up its key would create one for a cluster that was never started.
    """
    from ray.autoscaler import sdk

    try:
        with redirect_stdout(io.StringIO()):
            host = sdk.get_head_node_ip(config)
            return sdk.bootstrap_config(config)["auth"], host, head_id(config)
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise SanSearchError(f"cannot find the head of {file} ({cause}); start it with: ray up {file}") from error


@contextmanager
def tunnel(arguments: list[str], port: int, head_port: int) -> Iterator[None]:
    """Forward a local port to a port on the head's loopback.

    The tunnel lasts as long as the input of `cat` on the head, so it ends with this process, however that ends.
    """
    command = ["ssh", "-L", f"127.0.0.1:{port}:127.0.0.1:{head_port}", "-o", "LogLevel=ERROR", *arguments, "cat"]
    pipe = subprocess.PIPE
    # In its own process group the tunnel survives Ctrl-C, after which it is needed to stop the job.
    with subprocess.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe, process_group=0) as ssh:
        try:
            while not answers(port):
                if ssh.poll() is not None:
                    raise SanSearchError(_explain_failure(arguments[-1], ssh.communicate()[1].decode(errors="replace")))
                time.sleep(0.05)
            yield
        finally:
            ssh.terminate()


def _explain_failure(host: str, stderr: str) -> str:
    if changed := re.search(r"Host key for (\S+) has changed", stderr):
        forget = shlex.join(["ssh-keygen", "-f", str(_known_hosts()), "-R", changed[1]])
        return (
            f"the head at {host} has another host key than before, so nothing was sent to it. Someone may be "
            f"intercepting the connection. If you know that its key was replaced, run: {forget}"
        )
    return f"cannot reach the head at {host} ({' '.join(stderr.split())[-300:]}); is the cluster up?"
