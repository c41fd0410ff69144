"""The tunnel against a real sshd, which ssh starts as its proxy command, so that it needs no port."""

import json
import os
import pwd
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from san_search.cluster import ssh
from san_search.support.errors import SanSearchError
from san_search.support.ports import free_port

SSHD = shutil.which("sshd", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not SSHD, reason="needs sshd")


@pytest.fixture
def head(tmp_path, monkeypatch):
    """Gives a function that says hello through a tunnel to a head with the host key of that name."""
    (home := tmp_path / "my 100% home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    if not os.geteuid():
        Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("user", "one", "two"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)

    def greet(key, address="127.0.0.1", instance=None):
        options = ["UsePAM=no", "StrictModes=no", f"AuthorizedKeysFile={tmp_path}/user.pub"]
        proxy = f"{SSHD} -i -f /dev/null -h {tmp_path / key} -o {' -o '.join(options)}"
        auth = {"ssh_user": pwd.getpwuid(os.getuid()).pw_name, "ssh_private_key": f"{tmp_path}/user"}
        auth["ssh_proxy_command"] = proxy
        provider = {"type": "aws"} if instance else {"type": "local", "head_ip": address}
        (tmp_path / "c.yaml").write_text(json.dumps({"provider": provider, "auth": auth}))
        monkeypatch.setattr(ssh, "_ask_the_cloud", lambda *_: (auth, address, instance))
        with (
            socket.create_server(("127.0.0.1", 0)) as far,
            ssh.tunnel(ssh.ssh_arguments(tmp_path / "c.yaml"), free_port(None), far.getsockname()[1]),
        ):
            far.settimeout(60)
            far.accept()[0].close()

    return greet


def test_a_changed_key_is_refused_until_the_user_follows_the_advice(head):
    head("one")
    head("one")
    with pytest.raises(SanSearchError, match="has another host key than before") as caught:
        head("two")
    assert "\n" not in str(caught.value)
    subprocess.run(shlex.split(str(caught.value).partition("run: ")[2]), check=True, capture_output=True)
    head("two")


def test_a_clouds_head_is_known_by_its_machine_and_not_by_its_address(head):
    head("one", "127.0.0.1", "i-1")
    head("one", "127.0.0.2", "i-1")
    head("two", "127.0.0.1", "i-2")
    with pytest.raises(SanSearchError, match=r"-R i-1$"):
        head("two", "127.0.0.3", "i-1")
