"""A laptop, a head and a worker on one machine, at the addresses that cluster-local.yaml ships with."""

import shutil
import site
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.isolation import PRIVATE
from tests.helpers import ROOT, wait_for

HOME = "/tmp/home"
PROFILE = f"""export PATH={HOME}/bin:$PATH RAY_OVERRIDE_RESOURCES='{{"CPU": 1}}' AUTOSCALER_UPDATE_INTERVAL_S=1
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_FILE=/dev/null
"""


class Lab:
    def __init__(self, folder):
        self.folder, key = folder, folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
        (folder / "passwd").write_text("\n".join([f"root:*:0:0::{HOME}:/bin/bash", *others, ""]))
        for host in ("laptop", "head", "worker"):
            (ssh := self.home(host) / ".ssh").mkdir(parents=True)
            shutil.copy(key, ssh / "san-search")
            shutil.copy(folder / "key.pub", ssh / "authorized_keys")
            (self.home(host) / ".bashrc").write_text(PROFILE)
        self._offer_the_libraries("head")
        self._offer_the_libraries("worker")
        visible = {ROOT, Path(sys.prefix), Path(sys.base_prefix)}
        self.process = subprocess.Popen([*PRIVATE, "bash", Path(__file__).with_name("hosts.sh"), folder, *visible])
        wait_for(lambda: len(list(folder.glob("*/ready"))) == 3, 30)
        firsts = (it for it in psutil.Process(self.process.pid).children(recursive=True) if it.name() == "bash")
        self.pids = {it.cmdline()[3]: it.pid for it in firsts if it.cmdline()[2] == "host"}

    def home(self, host):
        """As seen from outside."""
        return self.folder / host / "home"

    def start(self, *command, host="laptop", **options):
        """In the checkout, as the user would. A signal to the returned process's child reaches the command."""
        path = f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/bin"
        variables = {"HOME": HOME, "PATH": path, "SAN_SEARCH_STORE": f"{HOME}/store", "PYTHONPATH": str(ROOT)}
        enter = ["nsenter", "--all", f"--target={self.pids[host]}", "env", "--default-signal", f"--chdir={ROOT}"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*enter, *command], env=variables, text=True, **streams | options)

    def run(self, *command, code=0, **options):
        """What it printed on standard output, and on standard error."""
        with self.start(*command, **options) as process:
            printed = process.communicate(timeout=400)
        assert process.returncode == code, printed
        return printed

    def close(self):
        self.process.kill()
        self.process.wait()

    def _offer_the_libraries(self, host):
        """With no network, the node's own set-up finds every library there, and installs just the project."""
        (programs := self.home(host) / "bin").mkdir()
        (programs / "python3.11").symlink_to(Path(sys.executable).resolve())
        venv = self.home(host) / "san-search-node/.venv"
        subprocess.run([Path(sys.executable).resolve(), "-m", "venv", "--without-pip", venv], check=True)
        (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text("\n".join(site.getsitepackages()))
        for name, module in (("pip", "pip._internal.cli.main"), ("ray", "ray.scripts.scripts")):
            (venv / "bin" / name).write_text(
                f"#!{HOME}/san-search-node/.venv/bin/python\nfrom {module} import main\nmain()"
            )
            (venv / "bin" / name).chmod(0o755)
