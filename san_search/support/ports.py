"""Ports on loopback."""

import contextlib
import os
import socket

from san_search.support.errors import InputError


def free_port(wanted: int | None, default: int = 0) -> int:
    """Return the `wanted` port, which must be free. For None, return `default` if it is free, or else any port."""
    try:
        with socket.create_server(("127.0.0.1", default if wanted is None else wanted)) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        if wanted is None:
            return free_port(0)
        raise InputError(f"port {wanted} is taken or not allowed; give another --port") from error


def answers(port: int) -> bool:
    """Return whether a server accepts connections on this port."""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def past_the_proxy() -> dict[str, str]:
    """Return the variables that keep loopback requests away from the user's proxy, which would see their tokens."""
    given = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    hosts = "*" if given.strip() == "*" else ",".join(filter(None, [given, "127.0.0.1,localhost,::1"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
